"""Starts, repeats or resolves the incident that one alert belongs to."""

from datetime import datetime, timedelta

import structlog
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from firsthand.actions.report import MEMO, RunMemo
from firsthand.actions.request import for_action
from firsthand.core.alert import Alert
from firsthand.core.text import markdown
from firsthand.diagnosis.fleet import route
from firsthand.diagnosis.routing import route_alert
from firsthand.gateway import released, resolving
from firsthand.gateway.backlog import Arrival, Taken
from firsthand.gateway.state import GatewayState
from firsthand.oncall.notices import title_of
from firsthand.oncall.occurrences import INCIDENT, subject_digests
from firsthand.oncall.series import on_firing, on_resolved
from firsthand.oncall.settings import REQUESTER
from firsthand.temporal.records import series
from firsthand.temporal.store import attributes, markers
from firsthand.workflows.diagnosis.incident import IncidentRequest
from firsthand.workflows.diagnosis.request import DiagnoseRequest

_PATIENCE = timedelta(seconds=5)

log = structlog.get_logger()


async def enter(gateway: GatewayState, arrival: Arrival) -> Taken:
    """The series is written last, so that a try that was cut short is repeated in full."""
    alert, name, dropped = (
        arrival.received.alert,
        arrival.series,
        arrival.received.dropped_by_sender,
    )
    known = await series.read(gateway.client, name)
    if alert.status == "firing":
        await _join_group(gateway, arrival)
        start = alert.starts_at or await _first_seen(gateway, arrival)
        plan = on_firing(name, known, start, arrival.at)
    else:
        ended = await resolving.end_related(gateway, arrival)
        if not alert.starts_at or (ended and not known):
            own = await resolving.end_series(gateway, arrival, name)
            return Taken(max(own or ended, default=None), "resolved")
        plan = on_resolved(name, known, alert.starts_at, alert.ends_at, arrival.at)
    if plan.fired_again:
        if dropped and known:  # which is no sign of firing either
            return Taken(known.occurrences[-1].run, "unresolved")
        # The start picks the window, and is a part of the fix's key.
        alert = alert.model_copy(update={"starts_at": arrival.at})
    started = plan.start and await _start_once(gateway, plan.run, alert, arrival.group)
    for run in () if started else plan.resolves:
        await resolving.signal(gateway, run)
    if plan.series:
        await series.write(gateway.client, name, plan.series)
    if started:
        return Taken(plan.run, "started")
    if alert.status == "resolved":
        return Taken(plan.run, "resolved")
    return Taken(plan.run, "unresolved" if dropped else "repeated")


async def _join_group(gateway: GatewayState, arrival: Arrival) -> None:
    if subject := subject_digests(arrival.received):
        group = await series.read_group(gateway.client, arrival.group)
        if arrival.series not in group.firing:
            group = group.with_series(arrival.series, subject)
            await series.write_group(gateway.client, arrival.group, group)


async def _start_once(gateway: GatewayState, run: str, alert: Alert, group: str) -> bool:
    try:
        await _start(gateway, run, alert, group)
    except WorkflowAlreadyStartedError:
        return False
    log.info("Run started", run=run, alert=alert.name, host=alert.host, status=alert.status)
    return True


async def _start(gateway: GatewayState, run: str, alert: Alert, group: str) -> None:
    settings, line = gateway.settings, gateway.connection
    request = IncidentRequest(
        diagnosis=DiagnoseRequest(alert=alert, budget=settings.budget, on_call=True),
        requester=REQUESTER,
        budget=for_action(settings.budget),
        task_queue=line.actions_queue,
        fix=settings.serve.fix,
        notify=bool(settings.notify.channels),
    )
    host = route(alert, settings.fleet).host
    title = title_of(alert.model_copy(update={"host": host}))
    details = [
        f"- {markdown(key)}: {markdown(text)}" for key, text in list(alert.labels.items())[:20]
    ]
    details += [f"\n[Report](<{settings.serve.url}/runs/{run}>)"] * bool(settings.serve.url)
    await attributes.start(
        line.client,
        INCIDENT,
        request,
        {"host": host, "kind": route_alert(alert, settings).kind},
        id=run,
        task_queue=line.task_queue,
        id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
        memo={MEMO: RunMemo(what=title, reason="It is being diagnosed."), released.GROUP: group},
        static_summary=markdown(title),
        static_details="\n".join(details),
        rpc_timeout=_PATIENCE,
    )


async def _first_seen(gateway: GatewayState, arrival: Arrival) -> datetime:
    """For an alert with no start time, which lasts until it resolves or for `repeat_minutes`."""
    marker = markers.Marker(by=REQUESTER, at=arrival.at)
    life = timedelta(minutes=gateway.settings.serve.repeat_minutes)
    summary = "Keeps an alert's repeats in one run"
    name = resolving.firing_marker(arrival.series)
    earlier = await markers.place(gateway.client, name, marker, summary, life)
    return (earlier or marker).at
