"""Lists the runs that users and alerts started."""

import asyncio
from typing import Any

from pydantic import ValidationError
from temporalio.client import Client, WorkflowExecution

from firsthand.actions.report import RunMemo
from firsthand.core.times import short
from firsthand.oncall.occurrences import INCIDENT
from firsthand.temporal.records import reports, workers
from firsthand.temporal.store import runs, visibility
from firsthand.workflows.diagnosis import fix

Row = dict[str, Any]

_UNREADABLE = RunMemo(reason=reports.UNREADABLE, effect="unknown")
_OURS = " OR ".join(f"WorkflowType = '{kind}'" for kind in reports.KINDS)
_AT_ONCE = 16
_MAX_OPEN = 5000


async def latest(client: Client, limit: int, ended: bool = False) -> list[Row]:
    query = f"({_OURS}) AND ExecutionStatus != 'Running'" if ended else _OURS
    return await _rows(client, await _listed(client, query, limit))


async def still_open(client: Client, limit: int) -> tuple[list[Row], list[Row], int]:
    """Those that are paused, those at work, and how many are open in all."""
    listed = await _listed(client, f"({_OURS}) AND ExecutionStatus = 'Running'", _MAX_OPEN)
    paused = {run.id for run in listed if (await _run_memo(run)).paused}
    waiting = await _rows(client, [run for run in listed if run.id in paused][: 10 * limit])
    working = await _rows(client, [run for run in listed if run.id not in paused][:limit])
    return waiting, working, len(listed)


async def _listed(client: Client, query: str, limit: int) -> list[WorkflowExecution]:
    newest: dict[str, WorkflowExecution] = {}
    size = min(1000, 2 * limit + 10)
    async for run in visibility.list_runs(client, query, page_size=size):
        if not run.id.endswith(fix.STAGES) and (
            run.id not in newest or run.start_time > newest[run.id].start_time
        ):
            newest[run.id] = run
        if len(newest) >= limit:
            break
    # The row of a fix or an agent stands for its action too.
    parts = {(await _run_memo(run)).part for run in newest.values()}
    listed = [run for run in newest.values() if run.id not in parts]
    return sorted(listed, key=lambda run: run.start_time, reverse=True)


async def _run_memo(run: WorkflowExecution) -> RunMemo:
    try:
        return await runs.run_memo_of(run)
    except ValidationError:
        return _UNREADABLE


async def _rows(client: Client, listed: list[WorkflowExecution]) -> list[Row]:
    turn, queues = asyncio.Semaphore(_AT_ONCE), _Queues(client)

    async def row(run: WorkflowExecution) -> Row | None:
        async with turn:
            return await _row(client, run, queues)

    return list(filter(None, await asyncio.gather(*map(row, listed))))


class _Queues:
    """Asks once for each task queue whether a worker serves it."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._served: dict[str, asyncio.Task[bool]] = {}

    async def unserved(self, run: WorkflowExecution, run_memo: RunMemo) -> dict[str, str]:
        """Empty if the run has a worker, and so has any action that it follows."""
        if run.task_queue not in self._served:
            self._served[run.task_queue] = asyncio.create_task(workers.is_served(self._client, run))
        if not await self._served[run.task_queue]:
            return workers.unserved(run, run_memo)
        part = await runs.describe(self._client, run_memo.part) if run_memo.part else None
        if part and reports.is_running(part):
            return await self.unserved(part, await _run_memo(part))
        return {}


async def _row(client: Client, run: WorkflowExecution, queues: _Queues) -> Row | None:
    run_memo, shown = await _run_memo(run), {"status", "reason", "effect", "kind"}
    report: Any = run_memo
    if run.workflow_type != INCIDENT or reports.is_running(run) or not run_memo.ended:
        # The list can lag behind a run's end, and behind its deletion.
        if not (found := await runs.describe(client, run.id)):
            return None
        run, report = found, (run_memo := await _run_memo(found))
        try:
            report = report if reports.is_running(run) else await reports.result(client, found)
        except ValidationError:
            report = _UNREADABLE
    running = reports.is_running(run)
    unserved = await queues.unserved(run, run_memo) if running else {}
    return {
        "run": run.id,
        **report.model_dump(mode="json", include=shown, exclude_none=True),
        **(unserved | {"no_worker": True} if unserved else {}),
        "open": running,
        "paused": running and run_memo.paused,
        "started": short(run.start_time),
        **({"what": run_memo.what} if run_memo.what else {}),
        **({"effect_of": run_memo.effect_of} if run_memo.effect_of else {}),
        **({"reversed": True} if run_memo.reversed else {}),
    }
