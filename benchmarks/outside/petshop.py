"""PetShop's tables of metrics, as a `metrics.json`."""

import csv
import json
import random
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

from firsthand import Alert
from firsthand.core.times import from_seconds
from outside import services
from outside.services import Json

_CALM = 5  # points, as in a case
_HEAD = 4  # rows: the service, the metric, the statistic, and the name of the time's column
# The product's name for each column, and how a value becomes one in its unit.
_COLUMNS = {
    ("latency", "Average"): ("latency", lambda seconds, step: seconds * 1000),
    ("latency", "p95"): ("tail_latency", lambda seconds, step: seconds * 1000),
    ("availability", "Average"): ("errors", lambda percent, step: 1 - percent / 100),
    ("requests", "Sum"): ("requests", lambda count, step: count / step),
}


def convert(case: Path, work: Path) -> Alert:
    calls = _calls(case / "graph.csv")
    services.write_metrics(work / "files", _metrics(case / "metrics.csv") | {"calls": calls})
    services.write_metrics(work / "reference", _metrics(case / "normal.csv"))
    alert = json.loads((case / "case.json").read_text())["alert"]
    labels = {"service": alert["node"]}
    return Alert(name=alert["metric"], labels=labels, starts_at=from_seconds(alert["timestamp"]))


def convert_calm(case: Path, work: Path) -> Alert:
    """In place of the fault, a stretch of the normal period, which is cut out of the reference."""
    alert, normal = convert(case, work), _metrics(case / "normal.csv")
    length = len(next(iter(normal["services"].values()))["requests"])
    first = random.Random(case.name).randrange(length - _CALM)

    def each(change: Callable[[list[Any]], list[Any]]) -> Json:
        changed = {
            s: {m: change(v) for m, v in one.items()} for s, one in normal["services"].items()
        }
        return normal | {"services": changed, "calls": _calls(case / "graph.csv")}

    services.write_metrics(work / "files", each(lambda v: v[first : first + _CALM]))
    services.write_metrics(work / "reference", each(lambda v: v[:first] + v[first + _CALM :]))
    fired = from_seconds(normal["start"] + _CALM // 2 * normal["step"])
    return alert.model_copy(update={"starts_at": fired})


async def diagnose(case: Path, work: Path, temporal: str, calm: bool = False) -> Json:
    alert = (convert_calm if calm else convert)(case, work)
    return services.answer(await services.diagnose(alert, work, temporal))


def _rows(file: Path) -> list[list[str]]:
    with file.open(newline="") as text:
        return list(csv.reader(text))


def _metrics(file: Path) -> Json:
    stamps, *columns = zip(*_rows(file), strict=True)
    times = [float(time) for time in stamps[_HEAD:]]
    step = min(later - time for time, later in pairwise(times))
    places = [round((time - times[0]) / step) for time in times]
    found = defaultdict[str, Json](dict)
    for service, metric, statistic, _, *cells in columns:
        if (metric, statistic) in _COLUMNS:
            name, converted = _COLUMNS[metric, statistic]
            given = {n: converted(float(c), step) for n, c in zip(places, cells, strict=True) if c}
            found[service][name] = [given.get(place) for place in range(places[-1] + 1)]
    return {"start": times[0], "step": step, "services": found}


def _calls(file: Path) -> dict[str, list[str]]:
    (_, *names), *rows = _rows(file)
    return {
        caller: [name for name, cell in zip(names, cells, strict=True) if float(cell)]
        for caller, *cells in rows
    }
