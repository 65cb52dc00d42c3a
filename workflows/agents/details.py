"""An agent's details in the Temporal UI: what is verified, why it waits, and what to send."""

from firsthand.actions.approvals import NAME_GOES_HERE
from firsthand.agents.report import AgentReport
from firsthand.core.stops import Stop
from firsthand.core.text import markdown
from firsthand.workflows.actions import details as action


def details(report: AgentReport) -> str:
    if report.action and report.action.open:
        lines = [action.details(report.action, report.run)]
    else:
        lines = [action.headline(report.status, report.reason, report.open and not report.wakes_at)]
        if report.question:
            data = {"question": report.question.id, "text": "THE ANSWER", "by": NAME_GOES_HERE}
            lines += action.to_send(report.run, "answer", data, "`answer`")
        elif report.wakes_at and report.status is Stop.BUDGET_EXHAUSTED:
            data = {"by": NAME_GOES_HERE}
            lines += action.to_send(report.run, "extend_budget", data, "`extend_budget`")
        elif report.wakes_at:
            lines.append("Send the signal `recheck` to try again now.")
    conditions = (f"- {c.verdict.value}: {markdown(c.description)}" for c in report.conditions[:40])
    return "\n\n".join([*lines, "\n".join(conditions), *action.refusals(report.attempts)])
