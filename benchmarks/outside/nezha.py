"""Nezha's traces and logs as OTLP JSON, and its tables of metrics as a `metrics.json`.

A case names no alert, so it becomes one about all services. The export is what a store would
hold three minutes after its start, which is how far the set follows each fault.
"""

import csv
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean

import duckdb

from firsthand import Alert
from firsthand.integrations.telemetry import DEGRADED, EVERY
from outside import services
from outside.services import Json

_BEFORE, _AFTER = timedelta(hours=1), timedelta(minutes=3)
_STEP = 60
_OF_A_POD = r"-[^-]+-[^-]+$"
_POD_COLUMNS = {
    "CpuUsageRate(%)": ("cpu", 0.01),
    "MemoryUsageRate(%)": ("memory", 0.01),
    "PodServerLatencyP90(s)": ("tail_latency", 1000),
    "PodWorkload(Ops)": ("requests", 1),
}
_EDGE_FILES = {"source_50.csv": "caller_latency", "destination_50.csv": "latency"}
_CAUSES = {"cpu_saturated": "cpu_contention", "slow_network": "network_delay"}

_READ = """read_csv($files, header = true, all_varchar = true, delim = ',', quote = '"',
    escape = '"', strict_mode = false)"""
_SERVICE = f"regexp_replace(PodName, '{_OF_A_POD}', '')"
_RESOURCE = f"""{{'attributes': [
    {{'key': 'service.name', 'value': {{'stringValue': {_SERVICE}}}}},
    {{'key': 'k8s.pod.name', 'value': {{'stringValue': PodName}}}}]}}"""
_QUERIES = {
    "trace": f"""
        SELECT [{{'resource': {_RESOURCE}, 'scopeSpans': [{{'spans': list({{
            'traceId': TraceID, 'spanId': SpanID, 'parentSpanId': replace(ParentID, 'root', ''),
            'name': OperationName,
            'startTimeUnixNano': StartTimeUnixNano, 'endTimeUnixNano': EndTimeUnixNano
        }})}}]}}] AS resourceSpans
        FROM {_READ} WHERE try_cast(StartTimeUnixNano AS BIGINT) < $end
        GROUP BY PodName, StartTimeUnixNano[:9]""",
    "log": f"""
        SELECT [{{'resource': {_RESOURCE}, 'scopeLogs': [{{'logRecords': list({{
            'traceId': TraceID, 'spanId': SpanID, 'timeUnixNano': TimeUnixNano,
            'body': {{'stringValue': coalesce(try_cast(Log AS JSON) ->> 'log', Log)}}
        }})}}]}}] AS resourceLogs
        FROM {_READ} WHERE try_cast(TimeUnixNano AS BIGINT) < $end
        GROUP BY PodName, TimeUnixNano[:9]""",
}


def convert(case: Path, work: Path, calm: bool = False) -> Alert:
    """With `calm`, it takes the minute before the fault in its place."""
    given = json.loads((case / "case.json").read_text())
    day, began = case.parent / "days" / given["day"], datetime.fromisoformat(given["starts_at"])
    began, end = (began - timedelta(seconds=_STEP), began) if calm else (began, began + _AFTER)
    start = began - _BEFORE
    for kind in _QUERIES:
        files = [f for f in day.glob(f"{kind}/*.csv") if start <= _minute(f, began) <= end + _AFTER]
        _export(kind, files, end.timestamp(), work / "files")
        _export(kind, list(day.glob(f"normal/{kind}/*.csv")), 2**33, work / "reference")
    services.write_metrics(work / "files", _metrics(day / "metric", start, end))
    return Alert(name="Review", labels={"service": EVERY, "kind": DEGRADED}, starts_at=began)


async def diagnose(case: Path, work: Path, temporal: str, calm: bool = False) -> Json:
    report = await services.diagnose(convert(case, work, calm), work, temporal)
    return services.answer(report, report.cause and _CAUSES.get(report.cause.kind))


def _minute(file: Path, day: datetime) -> datetime:
    hour, minute, _ = file.name.split("_")
    return day.replace(hour=int(hour), minute=int(minute))


def _export(kind: str, files: list[Path], end: float, folder: Path) -> None:
    if files:
        folder.mkdir(parents=True, exist_ok=True)
        given = {"files": list(map(str, files)), "end": int(end) * 10**9}
        with duckdb.connect() as db:
            db.execute("SET enable_progress_bar = false")
            db.execute(f"CREATE TABLE export AS {_QUERIES[kind]}", given)
            db.execute("COPY export TO $file (FORMAT json)", {"file": str(folder / f"{kind}.json")})


def _rows(file: Path, start: datetime, end: datetime) -> Iterator[tuple[int, dict[str, str]]]:
    """Each is for the minute before its time, and is given the step that has most of that."""
    with file.open(newline="") as text:
        for row in csv.DictReader(text):
            time = datetime.fromisoformat(f"{(row.get('Time') or row['time'])[:19]}Z")
            place = round((time - start).total_seconds() / _STEP) - 1
            if place >= 0 and time <= end:
                yield place, row


def _metrics(folder: Path, start: datetime, end: datetime) -> Json:
    """A service's value is the mean of its pods', or of its callers'."""
    cells = defaultdict[tuple[str, str, int], list[float]](list)
    calls = defaultdict[str, set[str]](set)

    def add(service: str, metric: str, place: int, text: str | None, scale: float) -> None:
        if text and math.isfinite(float(text)):
            cells[service, metric, place].append(float(text) * scale)

    for file in folder.glob("*_metric.csv"):
        for place, row in _rows(file, start, end):
            for column, (metric, scale) in _POD_COLUMNS.items():
                add(re.sub(_OF_A_POD, "", row["PodName"]), metric, place, row.get(column), scale)
    for name, metric in _EDGE_FILES.items():
        for place, row in _rows(folder / name, start, end) if (folder / name).exists() else ():
            for caller, _, callee in (edge.partition("_") for edge in row if edge and "_" in edge):
                calls[caller].add(callee)
                add(callee, metric, place, row[f"{caller}_{callee}"], 1000)
    found = defaultdict[str, Json](dict)
    for (service, metric, place), values in cells.items():
        length = round((end - start).total_seconds() / _STEP)
        found[service].setdefault(metric, [None] * length)[place] = fmean(values)
    graph = {caller: sorted(callees) for caller, callees in calls.items()}
    return {"start": start.timestamp(), "step": _STEP, "services": found, "calls": graph}
