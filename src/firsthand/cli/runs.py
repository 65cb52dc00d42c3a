"""`firsthand runs` and `firsthand show`."""

import asyncio
import json
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from temporalio.client import Client, WorkflowExecution, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from firsthand.cli import diagnose, history, render, session
from firsthand.cli.follow import Open, follow, outcome
from firsthand.config import Settings
from firsthand.core.errors import InputError
from firsthand.core.stops import StopReport
from firsthand.core.times import short
from firsthand.diagnosis.capture import Capture
from firsthand.workflows.diagnose import NAME, DiagnoseWorkflow


def list_runs(limit: int, as_json: bool, config: Path | None) -> None:
    rows = session.run(_list(Settings.load(config), limit))
    if as_json:
        print(json.dumps({"runs": rows}))
    elif rows:
        render.table(
            [
                {
                    "run": row["run"],
                    "status": "running" if row["open"] else row["status"],
                    "reason": row["reason"],
                }
                for row in rows
            ]
        )
    else:
        print("No runs yet. Try `firsthand demo`.")


async def _list(settings: Settings, limit: int) -> list[dict[str, Any]]:
    async with session.connect(settings) as connected:
        found = connected.client.list_workflows(f"WorkflowType = '{NAME}'", limit=limit)
        executions = sorted(
            [run async for run in found], key=lambda run: run.start_time, reverse=True
        )
        return await asyncio.gather(*(_row(connected.client, run) for run in executions))


async def _row(client: Client, run: WorkflowExecution) -> dict[str, Any]:
    handle = client.get_workflow_handle_for(DiagnoseWorkflow.run, run.id, run_id=run.run_id)
    # The list can lag behind a run's end.
    running = run.status is (await handle.describe()).status is WorkflowExecutionStatus.RUNNING
    report = Open(run=run.id) if running else await outcome(handle)
    fields = report.model_dump(mode="json", include={"run", "status", "reason", "effect", "kind"})
    return fields | {"open": running, "started": short(run.start_time)}


def show(name: str, raw: str | None, wait: float | None, as_json: bool, config: Path | None) -> int:
    report, captures = session.run(_show(Settings.load(config), name, wait, raw is not None))
    if raw is None:
        return diagnose.output([report], verbose=True, as_json=as_json)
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
    settings: Settings, name: str, wait: float | None, raw: bool
) -> tuple[StopReport, list[Capture]]:
    async with session.connect(settings) as connected:
        handle = connected.client.get_workflow_handle_for(DiagnoseWorkflow.run, name)
        try:
            described = await handle.describe()
        except RPCError as error:
            if error.status not in (RPCStatusCode.NOT_FOUND, RPCStatusCode.INVALID_ARGUMENT):
                raise
            described = None
        if not described or described.workflow_type != NAME:
            raise InputError(f"There is no run {name!r}. `firsthand runs` lists them.")
        if described.status is not WorkflowExecutionStatus.RUNNING:
            report = await outcome(handle)
        else:
            if described.task_queue != connected.task_queue:
                render.warn(
                    f"This run waits for a worker on {described.task_queue}: one with the user, "
                    "config and model that started it."
                )
                wait = 5 if wait is None else wait
            with session.interruption() as interrupted:
                async with connected.worker():
                    [report] = await follow([handle], wait, interrupted, cancel=False)
        return report, await history.captures(connected.client, name) if raw else []
