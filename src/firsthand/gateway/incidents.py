"""Starts, repeats or resolves the incident that one alert belongs to."""

from datetime import datetime, timedelta

from firsthand.actions.request import for_action
from firsthand.core.alert import Alert
from firsthand.diagnosis.fleet import route
from firsthand.diagnosis.routing import route_alert
from firsthand.gateway import resolving
from firsthand.gateway.backlog import Arrival, Taken
from firsthand.gateway.state import GatewayState
from firsthand.oncall.occurrences import Outcome
from firsthand.oncall.series import on_firing, on_resolved
from firsthand.oncall.settings import REQUESTER
from firsthand.temporal.records import series
from firsthand.temporal.records.incidents import IncidentOptions, NewIncident, start_once
from firsthand.temporal.store import markers
from firsthand.workflows.diagnosis.incident import IncidentRequest
from firsthand.workflows.diagnosis.request import DiagnoseRequest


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
    started = plan.start and await _start_once(gateway, plan.run, alert, arrival)
    for run in () if started else plan.resolves:
        await resolving.signal(gateway, run)
    if plan.series:
        await series.write(gateway.client, name, plan.series)
    return Taken(plan.run, outcome_of(arrival, started))


async def _join_group(gateway: GatewayState, arrival: Arrival) -> None:
    if subject := arrival.subject:
        group = await series.read_group(gateway.client, arrival.group)
        if arrival.series not in group.firing:
            group = group.with_series(arrival.series, subject)
            await series.write_group(gateway.client, arrival.group, group)


def outcome_of(arrival: Arrival, started: bool) -> Outcome:
    if started:
        return "started"
    if arrival.received.alert.status == "resolved":
        return "resolved"
    return "unresolved" if arrival.received.dropped_by_sender else "repeated"


def options_of(gateway: GatewayState) -> IncidentOptions:
    settings, line = gateway.settings, gateway.connection
    request = IncidentRequest(
        diagnosis=DiagnoseRequest(alert=Alert(name="-"), budget=settings.budget, on_call=True),
        requester=REQUESTER,
        budget=for_action(settings.budget),
        task_queue=line.actions_queue,
        fix=settings.serve.fix,
        notify=bool(settings.notify.channels),
    )
    return IncidentOptions(request=request, task_queue=line.task_queue, url=settings.serve.url)


async def _start_once(gateway: GatewayState, run: str, alert: Alert, arrival: Arrival) -> bool:
    new = NewIncident(
        run=run,
        alert=alert,
        group=arrival.group,
        received=arrival.delivered,
        host=route(alert, gateway.settings.fleet).host,
        kind=route_alert(alert, gateway.settings).kind,
    )
    return await start_once(gateway.client, options_of(gateway), new)


async def _first_seen(gateway: GatewayState, arrival: Arrival) -> datetime:
    """For an alert with no start time, which lasts until it resolves or for `repeat_minutes`."""
    marker = markers.Marker(by=REQUESTER, at=arrival.at)
    life = timedelta(minutes=gateway.settings.serve.repeat_minutes)
    summary = "Keeps an alert's repeats in one run"
    name = resolving.firing_marker(arrival.series)
    earlier = await markers.place(gateway.client, name, marker, summary, life)
    return (earlier or marker).at
