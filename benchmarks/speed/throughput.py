"""Runs a second beside a bare workflow with as many activities, on one server."""

import asyncio
import statistics
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from itertools import cycle
from pathlib import Path

from temporalio.api.history.v1 import HistoryEvent

from firsthand import DiagnoseRequest, DiagnoseWorkflow, Refund, Stop, run_action
from firsthand.actions.payments import Payment
from firsthand.activities.payments.ledger import Ledger
from firsthand.diagnosis.recording import load_manifest
from speed.measure import Result, Setting, agree, times
from speed.station import QUEUE, Station, stages

Run = Callable[[], Awaitable[object]]

_RECORDED = Path(__file__).parents[2] / "tests/recorded"
_AT_ONCE, _RUNS = 12, 72


async def _rate(run: Run, count: int) -> float:
    left = iter(range(count))

    async def lane() -> None:
        for _ in left:
            await run()

    start = time.perf_counter()
    await asyncio.gather(*(lane() for _ in range(_AT_ONCE)))
    return count / (time.perf_counter() - start)


async def _rates(setting: Setting, count: int, *runs: Run) -> list[float]:
    rounds = [[await _rate(run, count) for run in runs] for _ in range(setting.rounds(3))]
    return [statistics.median(rates) for rates in zip(*rounds, strict=True)]


def _bare(on: Station, shapes: list[list[int]]) -> Run:
    turns = cycle(shapes)

    async def run() -> None:
        shape = next(turns)
        agree("A bare workflow", await on.bare(shape), sum(shape))

    return run


def _row(work: str, ours: float, name: str, bare: float, target: float | None) -> Result:
    goal, met = (f"≥ {target}×", ours / bare >= target) if target else ("", None)
    return Result(work, f"{ours:.1f}", f"{name} {bare:.1f}", times(ours / bare), goal, met)


def _size(work: str, events: list[HistoryEvent], runs: int) -> Result:
    activities = sum(e.HasField("activity_task_scheduled_event_attributes") for e in events)
    tasks = sum(e.HasField("workflow_task_completed_event_attributes") for e in events)
    kb = sum(event.ByteSize() for event in events) / 1000
    counts = f"{activities / runs:.1f} activities, {tasks / runs:.1f} workflow tasks"
    return Result(work, counts, "", f"{len(events) / runs:.0f} events, {kb / runs:.0f} kB")


async def diagnoses(on: Station, setting: Setting) -> AsyncIterator[Result]:
    """Each of the lab's recordings in turn. One at a time, they give the answers to keep to."""
    folders = sorted(_RECORDED.glob("*/recording"))[: setting.count(_RUNS)]
    requests = [DiagnoseRequest(alert=load_manifest(f).alert, recording=str(f)) for f in folders]
    alone = [await (await on.start(DiagnoseWorkflow.run, r)).result() for r in requests]
    histories = [await on.events(report.run) for report in alone]
    turns = cycle(zip(requests, alone, strict=True))

    async def diagnose() -> None:
        request, expected = next(turns)
        report = await (await on.start(DiagnoseWorkflow.run, request)).result()
        agree("A diagnosis", (report.status, report.cause), (expected.status, expected.cause))

    shapes = [stages(events) for events in histories]
    peers = _bare(on, [[1] * sum(shape) for shape in shapes]), _bare(on, shapes)
    ours, in_turn, alike = await _rates(setting, setting.count(_RUNS), diagnose, *peers)
    yield _row("Diagnoses a second", ours, "bare, in turn", in_turn, 0.7)
    yield _row("Diagnoses a second", ours, "bare, as many at once", alike, None)
    yield _size("A diagnosis, mean", [e for events in histories for e in events], len(histories))


async def refunds(on: Station, setting: Setting) -> AsyncIterator[Result]:
    """Each of a payment of its own, in the ledger, from the call to the verified report."""
    ledger, count = Ledger(on.settings), setting.count(_RUNS)
    payments = [uuid.uuid4().hex for _ in range(1 + count * setting.rounds(3))]
    for payment in payments:
        ledger.add(Payment(id=payment, amount=5000, currency="USD"))
    act = partial(run_action, key="return", requester="bench", client=on.client, task_queue=QUEUE)

    async def refund() -> None:
        report = await act(Refund(payment=payments.pop(), amount=1200, currency="USD"))
        agree("A refund", report.status, Stop.SUCCEEDED)

    await refund()
    await asyncio.sleep(2)  # for the listing, which lags
    names = [run.id async for run in on.client.list_workflows()]
    events = await on.events(*names)
    activities = sum(e.HasField("activity_task_scheduled_event_attributes") for e in events)
    ours, bare = await _rates(setting, count, refund, _bare(on, [[1] * activities]))
    agree("The ledger", {payment.refunded for payment in ledger.payments()}, {1200})
    yield _row("Refunds a second", ours, "bare, in turn", bare, 0.4)
    yield _size(f"A refund, in its {len(names)} workflows", events, 1)
