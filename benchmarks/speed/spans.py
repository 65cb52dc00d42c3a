"""The whole telemetry collector on a million spans, beside one sum in DuckDB.

Each run has a fresh process, so that its peak memory is its own.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from firsthand import Alert, Settings
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.report import Focus
from firsthand.diagnosis.request import Request
from firsthand.diagnosis.targets import Target
from firsthand.integrations.telemetry import DEGRADED, SERVICE, collector
from firsthand.parsers import procfs
from speed import sample_spans
from speed.measure import Result, Setting, agree, times, took

# It names its columns, so that DuckDB neither guesses them nor converts any other.
_SUM = """
WITH batches AS (
    SELECT unnest(resourceSpans) AS batch FROM read_json(?,
        format = 'newline_delimited', records = true, auto_detect = false,
        columns = {resourceSpans: 'STRUCT(
        resource STRUCT(attributes STRUCT(key VARCHAR, value STRUCT(stringValue VARCHAR))[]),
        scopeSpans STRUCT(spans STRUCT(startTimeUnixNano BIGINT, endTimeUnixNano BIGINT)[])[])[]'})
), spans AS (
    SELECT [a.value.stringValue FOR a IN batch.resource.attributes IF a.key = 'service.name'][1]
        AS service, unnest(flatten([scope.spans FOR scope IN batch.scopeSpans])) AS span
    FROM batches
)
SELECT service, count(*), sum(span.endTimeUnixNano - span.startTimeUnixNano) FROM spans GROUP BY 1
"""
_Answer = tuple[str, set[str]]  # the count of spans, and the services


class _Cost(NamedTuple):
    seconds: float
    peak: int  # bytes
    answer: _Answer


def _collect(path: Path) -> _Answer:
    def at(seconds: int) -> datetime:
        return datetime.fromtimestamp(seconds, UTC)

    request = Request(
        Alert(name="HighLatency", starts_at=at(sample_spans.ONSET + 60)),
        Window(start=at(sample_spans.START), end=at(sample_spans.START + 2 * sample_spans.SECONDS)),
        Focus(),
        Settings(telemetry={"files": [str(path)]}),
        Target(type=SERVICE, id=sample_spans.SERVICES[0]),
        DEGRADED,
    )
    got = asyncio.run(collector.collect(request))
    return got.coverage.split()[1], set(got.frames[0].facts["services"]) & set(
        sample_spans.SERVICES
    )


def _sum(path: Path) -> _Answer:
    import duckdb

    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        rows = database.execute(_SUM, [str(path)]).fetchall()
    return f"{sum(row[1] for row in rows):,}", {row[0] for row in rows}


def _measure(work: Callable[[Path], Any], path: Path) -> _Cost:
    import duckdb  # noqa: F401  (a worker has it after its first alert)

    start = time.perf_counter()
    answer = work(path)
    seconds = time.perf_counter() - start
    return _Cost(seconds, procfs.counters(Path("/proc/self/status").read_text())["VmHWM"], answer)


def _race(path: Path, count: int, rounds: int) -> list[_Cost]:
    """The median time and the highest peak, of the collector and of the sum."""
    sample_spans.write(path, count)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = [pool.submit(_measure, work, path).result() for work in [_collect, _sum] * rounds]
    agree("Spans", *(run.answer for run in runs))
    return [
        _Cost(median(run.seconds for run in own), max(run.peak for run in own), own[0].answer)
        for own in (runs[::2], runs[1::2])
    ]


def run(setting: Setting) -> Iterator[Result]:
    path, count = setting.folder / "traces.jsonl", max(2000, setting.count(10**6))
    what = "Read and compare 1,000,000 spans"
    ours, peer = _race(path, count, setting.rounds(5))
    ratio, summed = ours.seconds / peer.seconds, f"DuckDB's sum by service {took(peer.seconds)}"
    yield Result(what, took(ours.seconds), summed, f"{times(ratio)} the time", "≤ 2×", ratio <= 2)
    sizes = (f"{cost.peak / 1e6:.0f} MB" for cost in (ours, peer))
    yield Result("Its peak memory", *sizes, "", "< 1 GB", ours.peak < 1e9)
    tenfold, _ = _race(path, 10 * count, 1)
    slower, larger = tenfold.seconds / ours.seconds, tenfold.peak / ours.peak
    yield Result(
        "Ten times the spans",
        f"{took(tenfold.seconds)}, {tenfold.peak / 1e6:.0f} MB",
        "",
        f"time {times(slower)}, memory {times(larger)}",
        "≤ 12×",
        max(slower, larger) <= 12,
    )
