"""Gives each alert to Temporal, as the one run of its occurrence."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

import structlog
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from firsthand.actions.report import MEMO, Slate
from firsthand.actions.request import for_action
from firsthand.activities import attributes, markers
from firsthand.activities.actions import runs
from firsthand.core.text import markdown
from firsthand.diagnosis.fleet import route
from firsthand.gateway.station import Station
from firsthand.oncall.notices import title_of
from firsthand.oncall.occurrences import INCIDENT, RESOLVED, run_of, series_of
from firsthand.oncall.settings import REQUESTER
from firsthand.parsers.alert_kinds import classify
from firsthand.parsers.alerts import Delivery, Received
from firsthand.workflows.diagnose import DiagnoseRequest
from firsthand.workflows.incident import IncidentRequest

_AT_ONCE = 8  # calls to Temporal, for one delivery
_PATIENCE = timedelta(seconds=5)

log = structlog.get_logger()


class Taken(NamedTuple):
    run: str | None
    outcome: Literal["started", "repeated", "resolved"]


async def take(station: Station, delivery: Delivery) -> dict[str, Any]:
    """Raises unless Temporal has them all. Sending them again is harmless."""
    counted = station.metrics.alerts
    for fault in delivery.faults[:10]:
        log.warning("An alert can't be read", reason=fault)
    if delivery.truncated:
        log.warning("The sender left alerts out; raise its max_alerts", count=delivery.truncated)
    counted.labels("malformed").inc(len(delivery.faults))
    counted.labels("truncated").inc(delivery.truncated)
    waiting, taken = iter(enumerate(delivery.alerts)), dict[int, Taken]()

    async def work() -> None:
        for number, received in waiting:
            taken[number] = await _take(station, received)
            counted.labels(taken[number].outcome).inc()

    try:
        async with asyncio.TaskGroup() as group:
            for _ in delivery.alerts[:_AT_ONCE]:
                group.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return {
        "runs": [taken[number]._asdict() for number in sorted(taken)],
        "malformed": delivery.faults[:100],
        "truncated": delivery.truncated,
    }


async def _take(station: Station, received: Received) -> Taken:
    alert, series = received.alert, series_of(received)
    if alert.status == "resolved" and not alert.starts_at:
        return await _resolve_all(station, series)
    run = run_of(series, alert.starts_at or await _first_seen(station, series))
    try:
        # A resolved alert takes its id too, so that a firing one that was overtaken starts nothing.
        await _start(station, run, received)
    except WorkflowAlreadyStartedError:
        if alert.status == "firing":
            return Taken(run, "repeated")
        await _resolve(station, run)
        return Taken(run, "resolved")
    log.info("Run started", run=run, alert=alert.name, host=alert.host, status=alert.status)
    return Taken(run, "started")


async def _start(station: Station, run: str, received: Received) -> None:
    settings, line, alert = station.settings, station.line, received.alert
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
        {"host": host, "kind": classify(alert, settings.kinds)},
        id=run,
        task_queue=line.task_queue,
        id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
        memo={MEMO: Slate(what=title, reason="It is being diagnosed.")},
        static_summary=markdown(title),
        static_details="\n".join(details),
        rpc_timeout=_PATIENCE,
    )


async def _resolve(station: Station, run: str) -> None:
    with runs.unless_gone():
        await station.client.get_workflow_handle(run).signal(RESOLVED, rpc_timeout=_PATIENCE)


def _firing(series: str) -> str:
    return f"firsthand-firing-{series}"


async def _first_seen(station: Station, series: str) -> datetime:
    """For an alert with no start time, which lasts until it resolves or for `repeat_minutes`."""
    marker = markers.Marker(by=REQUESTER, at=datetime.now(UTC))
    life = timedelta(minutes=station.settings.serve.repeat_minutes)
    summary = "Keeps an alert's repeats in one run"
    return (
        await markers.place(station.client, _firing(series), marker, summary, life) or marker
    ).at


async def _resolve_all(station: Station, series: str) -> Taken:
    client = station.client
    marker = await markers.read(client, _firing(series))
    query = f"WorkflowType = '{INCIDENT}' AND WorkflowId STARTS_WITH '{series}-'"
    listed = client.list_workflows(
        f"{query} AND ExecutionStatus = 'Running'", rpc_timeout=_PATIENCE
    )
    # The list can lag behind the latest run, which the marker names.
    names = [run.id async for run in listed] + ([run_of(series, marker.at)] if marker else [])
    for name in set(names):
        await _resolve(station, name)
    await markers.remove(client, _firing(series))
    return Taken(max(names, default=None), "resolved")
