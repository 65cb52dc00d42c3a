"""Sends a person's approval or rejection, and learns whether it counted."""

import asyncio
import secrets

import structlog
from fastapi import HTTPException

from firsthand.actions.approvals import Attempt, Decision
from firsthand.actions.report import ActionReport
from firsthand.activities.actions import runs
from firsthand.activities.actions.messages import ACTION
from firsthand.core.errors import checked
from firsthand.core.stops import StopReport
from firsthand.gateway.station import Station
from firsthand.records import reports

QUERY_SECONDS = 3

_LOOKS, _INTERVAL = 20, 0.1


async def action_of(station: Station, name: str, report: StopReport) -> ActionReport | None:
    """A fix's or an agent's own copy may be behind, or out of reach, so the action is asked."""
    if isinstance(report, ActionReport):
        return report
    known: ActionReport | None = getattr(report, "action", None)
    if not reports.is_open(report):
        return known
    client = station.client
    part = known.run if known else (await runs.slate_of(await reports.find(client, name))).part
    if not part or not (run := await runs.describe(client, part)):
        return known
    fresh, answered = await reports.read(client, run, QUERY_SECONDS)
    return fresh if isinstance(fresh, ActionReport) and (answered or not known) else known


async def decide(
    station: Station, name: str, signal: str, by: str, form: dict[str, str]
) -> Attempt | None:
    """Bound to the request and the run that the person saw. None if no worker has judged it."""
    client = station.client
    run = await reports.find(client, name)
    part = name if run.workflow_type == ACTION else (await runs.slate_of(run)).part
    action = await runs.describe(client, part) if part else None
    if not action or not reports.is_running(action):
        raise HTTPException(409, "Nothing of this run waits for a decision any longer.")
    if not form.get("request"):
        raise HTTPException(400, "Give `request`, the id of the request that you decide on.")
    await station.line.attend(action.task_queue)
    seen, _ = await reports.read(client, action, QUERY_SECONDS)
    run_id = getattr(seen, "run_id", "") or action.run_id
    if form.get("run_id", run_id) != run_id:
        raise HTTPException(409, "It has been asked for anew since you looked. Load it again.")
    said = {"request": form["request"], "note": form.get("note", ""), "id": secrets.token_hex(8)}
    decision = checked(Decision, by=by, **said)
    handle = client.get_workflow_handle(action.id, run_id=action.run_id)
    data = decision.to_send(signal, run_id, station.access.signing_key)
    with runs.unless_gone():
        await handle.signal(signal, data, rpc_timeout=runs.PATIENCE)
        structlog.get_logger().info("Decision sent", run=name, signal=signal, by=by)
        return await _judgement(station, action.id, decision.id)
    raise HTTPException(409, "The run ended before your decision reached it.")


async def _judgement(station: Station, name: str, id: str) -> Attempt | None:
    for _ in range(_LOOKS):
        run = await reports.find(station.client, name)
        report, answered = await reports.read(station.client, run, QUERY_SECONDS)
        attempt = next((a for a in getattr(report, "attempts", ()) if a.id == id), None)
        if attempt or not answered:
            return attempt
        await asyncio.sleep(_INTERVAL)
    return None
