"""`firsthand runs` and `firsthand show`."""

import asyncio
import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python
from temporalio.client import Client, WorkflowExecution, WorkflowExecutionDescription

from firsthand.actions.report import Slate
from firsthand.activities.actions import runs
from firsthand.activities.agents.messages import AGENT
from firsthand.agents.report import AgentReport
from firsthand.agents.why import grounds
from firsthand.cli import history, render, session, watch
from firsthand.cli.agent_report import add_why
from firsthand.cli.crew import Crew
from firsthand.cli.follow import carry_on
from firsthand.cli.report import output
from firsthand.cli.sheet import Sheet
from firsthand.config import Settings
from firsthand.core.errors import InputError
from firsthand.core.stops import StopReport
from firsthand.core.times import short
from firsthand.diagnosis.capture import Capture
from firsthand.workflows import diagnose, fix

_UNREADABLE = Slate(reason=session.UNREADABLE, effect="unknown")


def list_runs(limit: int, as_json: bool, config: Path | None) -> None:
    rows = session.run(_list(Settings.load(config), limit))
    if as_json:
        print(json.dumps({"runs": rows}))
    elif rows:
        render.table(
            [
                {
                    "run": row["run"],
                    "status": "running" if row["open"] and not row["paused"] else row["status"],
                    "reason": row["reason"],
                }
                for row in rows
            ]
        )
    else:
        print("No runs yet. Try `firsthand demo`.")


async def _list(settings: Settings, limit: int) -> list[dict[str, Any]]:
    async with session.connect(settings) as connected:
        client, newest = connected.client, dict[str, WorkflowExecution]()
        query = " OR ".join(f"WorkflowType = '{kind}'" for kind in watch.KINDS)
        async for run in client.list_workflows(query):
            if not run.id.endswith(fix.STAGES) and (
                run.id not in newest or run.start_time > newest[run.id].start_time
            ):
                newest[run.id] = run
            if len(newest) >= limit:
                break
        # The row of a fix or an agent stands for its action too.
        wholes = [run for run in newest.values() if run.workflow_type in (fix.NAME, AGENT)]
        parts = {(await _slate(run)).part for run in wholes}
        listed = [run for run in newest.values() if run.id not in parts]
        listed.sort(key=lambda run: run.start_time, reverse=True)
        # The list can lag behind a run's end, and behind its deletion.
        found = await asyncio.gather(*(runs.describe(client, run.id) for run in listed))
        return await asyncio.gather(*(_row(client, run) for run in found if run))


async def _slate(run: WorkflowExecution) -> Slate:
    try:
        return await runs.slate_of(run)
    except ValidationError:
        return _UNREADABLE


async def _row(client: Client, run: WorkflowExecutionDescription) -> dict[str, Any]:
    running = watch.is_running(run)
    slate = await _slate(run)
    fields = slate.model_dump(mode="json", include={"status", "reason", "effect"})
    if not running:
        try:
            report = await watch.result(client, run)
            fields = report.model_dump(mode="json", include={"status", "reason", "effect", "kind"})
        except ValidationError:
            fields = _UNREADABLE.model_dump(mode="json", include=set(fields))
    state = {"open": running, "paused": running and slate.paused, "started": short(run.start_time)}
    return {"run": run.id, **fields, **state} | ({"what": slate.what} if slate.what else {})


def show(
    name: str, raw: str | None, why: bool, wait: float | None, as_json: bool, config: Path | None
) -> int:
    report, captures = session.run(_show(config, name, wait, raw is not None))
    if why and isinstance(report, AgentReport):
        if as_json:
            return output([report], True, as_json, grounds=grounds(report).model_dump(mode="json"))
        add_why(sheet := Sheet(verbose=True), report)
        render.show(sheet.grid)
        return report.status.exit_code
    if raw is None:
        return output([report], verbose=True, as_json=as_json)
    capture = next((capture for capture in captures if capture.collector == raw), None)
    if not capture:
        names = ", ".join(capture.collector for capture in captures)
        raise InputError(f"That run has no collector {raw!r}. It has: {names or 'none'}.")
    if as_json:
        frames = to_jsonable_python(capture.frames() if capture.raw else [])
        print(json.dumps(capture.model_dump(exclude={"raw"}) | {"frames": frames}))
    else:
        render.capture(capture)
    return 0


async def _show(
    config: Path | None, name: str, wait: float | None, raw: bool
) -> tuple[StopReport, list[Capture]]:
    settings = Settings.load(config)
    async with session.connect(settings) as connected:
        described = await watch.find(connected.client, name)
        with session.interruption() as interrupted:
            if described.workflow_type == diagnose.NAME:
                report = await carry_on(connected, described, wait, interrupted)
            else:
                async with Crew(connected, settings, config) as crew:
                    report = await watch.follow(crew, name, wait, interrupted)
        if isinstance(report, AgentReport):
            report = await history.with_whole_trace(connected.client, report)
        source = name + fix.STAGES[0] if described.workflow_type == fix.NAME else name
        return report, await history.captures(connected.client, source) if raw else []
