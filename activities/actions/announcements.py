"""Which of an action's occasions people hear of."""

from firsthand.actions.report import is_reversed
from firsthand.activities.actions.messages import RecordInput
from firsthand.activities.notices import AnnounceInput
from firsthand.oncall.notices import Event, Notice
from firsthand.oncall.occurrences import PREFIX
from firsthand.oncall.settings import REQUESTER


def announcement(step: RecordInput) -> AnnounceInput | None:
    """An action that never waited for anyone makes no noise."""
    order, report, event = step.order, step.report, step.occasion
    id = f"{report.run}/{report.run_id}/{step.number}"
    incident = next((name for name in order.followers if name.startswith(PREFIX)), None)
    if incident and report.requester == REQUESTER:
        if event not in ("reminder", "escalation"):  # the incident tells the rest itself
            return None
        notice = Notice.of(id, event, report.what, report, run=incident)
        return AnnounceInput(key=id, thread=incident, notice=notice, opens=False)
    told: Event = "reversed" if event == "stop" and is_reversed(order, report.status) else event
    notice = Notice.of(id, told, report.what, report, last=event == "stop")
    thread = f"{report.run}-{report.run_id}"
    return AnnounceInput(key=id, thread=thread, notice=notice, opens=told != "stop")
