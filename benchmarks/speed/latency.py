"""From an alert to its report on this machine, beside its collectors with no Temporal."""

import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from itertools import groupby

from firsthand import Alert, DiagnoseRequest, DiagnoseWorkflow, Diagnosis
from firsthand.activities.diagnosis.collect import CollectActivities
from firsthand.hosts.collecting import CollectInput, collectors_for
from firsthand.workflows.diagnosis.incident import IncidentRequest, IncidentWorkflow
from speed.measure import Result, Setting, agree, took
from speed.server import WarmServer

_HOG = "import time\nend = time.time() + 120\nwhile time.time() < end: pass"


@contextmanager
def _hog() -> Iterator[int]:
    with subprocess.Popen([sys.executable, "-c", _HOG]) as process:
        try:
            yield process.pid
        finally:
            process.kill()


async def _longest(on: WarmServer, run: str) -> list[float]:
    """Each stage's longest collector, given what the run gave it, and run alone."""
    host = CollectActivities(on.settings, collectors_for(on.settings, None))
    scheduled = (event.activity_task_scheduled_event_attributes for event in await on.events(run))
    collects = [s for s in scheduled if s.activity_type.name == "firsthand.collect"]
    longest = []
    for _, stage in groupby(collects, lambda s: s.workflow_task_completed_event_id):
        seconds = []
        for step in stage:
            start = time.perf_counter()
            await host.collect(CollectInput.model_validate_json(step.input.payloads[0].data))
            seconds.append(time.perf_counter() - start)
        longest.append(max(seconds))
    return longest


async def _timed(on: WarmServer, name: str, rounds: int) -> tuple[Diagnosis, float, list[float]]:
    seconds, request = [], DiagnoseRequest(alert=Alert(name=name, host="localhost"))
    for _ in range(1 + rounds):  # the first warms the worker
        start = time.perf_counter()
        report = await (await on.start(DiagnoseWorkflow.run, request)).result()
        seconds.append(time.perf_counter() - start)
    return report, statistics.median(seconds[1:]), await _longest(on, report.run)


def _row(work: str, ours: float, name: str, peer: float, counts: bool = True) -> Result:
    goal, met = ("≤ 1 s more", ours - peer <= 1) if counts else ("", None)
    return Result(work, took(ours), f"{name} {took(peer)}", f"{took(ours - peer)} more", goal, met)


async def run(on: WarmServer, setting: Setting) -> AsyncIterator[Result]:
    with _hog():
        diagnosis = DiagnoseRequest(alert=Alert(name="HighCPU", host="localhost"), on_call=True)
        request = IncidentRequest(diagnosis=diagnosis, requester="bench")
        await (await on.start(IncidentWorkflow.run, request)).result()
    size = await on.size("An incident from the gateway, a CPU hog", await on.names())
    _, seconds, longest = await _timed(on, "HostOomKillDetected", setting.rounds(3))
    yield _row("Alert to report, OOM", seconds, "the longest collector", max(longest))
    with _hog() as pid:
        report, seconds, longest = await _timed(on, "HighCPU", setting.rounds(3))
    agree(
        f"The CPU hog, pid {pid} ({report.reason})", pid, report.cause and report.cause.subject.pid
    )
    what = "Alert to report, a CPU hog"
    yield _row(what, seconds, "the longest collector", max(longest))
    if len(longest) > 1:
        yield _row(what, seconds, "the longest of each stage", sum(longest), counts=False)
    yield size
