"""Queries to Prometheus's HTTP API, which Thanos, Mimir and Cortex serve too."""

import math
import time
from typing import Any, NamedTuple

from firsthand.config.environment import secret
from firsthand.core.text import one_line
from firsthand.diagnosis.evidence import Window
from firsthand.io import web
from firsthand.oncall.settings import PrometheusSettings

Points = list[tuple[float, float]]
Row = tuple[dict[str, str], Points]

_WEB = web.Web()
_AFTER_END = 600  # seconds of calm that show a resolved alert's spike as over


class QueryResult(NamedTuple):
    rows: list[Row]
    warnings: list[str]  # with any, series or points may be missing


async def send(
    settings: PrometheusSettings, method: str, path: str, seconds: float, **given: Any
) -> Any:
    headers = web.headers_for(secret("PROMETHEUS_TOKEN"), settings.tenant)
    try:
        url = f"{settings.url}/api/v1/{path}"
        return await _WEB.send(method, url, headers=headers, seconds=seconds, **given)
    except web.Failed as error:
        if error.status == 401 and not settings.tenant:
            raise web.Failed(f"{error} (Mimir and Cortex need prometheus.tenant)") from None
        raise


def span_of(window: Window, points: int) -> dict[str, float]:
    """A range query's times. They end at the present, or soon after a resolved alert's end."""
    start, now = window.start.timestamp(), time.time()
    end = min(now, window.end.timestamp() + _AFTER_END) if window.end else now
    step = max(1, math.ceil((end - start) / points))
    first = round(end - step * points, 3)
    first += step * max(0, int((start - first) // step))
    return {"start": first, "end": round(end, 3), "step": step}


async def _query(
    settings: PrometheusSettings, query: str, seconds: float, when: dict[str, float]
) -> QueryResult:
    # The server stops its own work at `timeout`, which a closed connection may not make it do.
    form = {"query": query, "timeout": seconds, **when}
    path = "query_range" if "step" in when else "query"
    answer = await send(settings, "POST", path, seconds, data=form)
    try:
        rows = [(dict(row["metric"]), _points(row)) for row in answer["data"]["result"]]
        warnings = [str(warning) for warning in answer.get("warnings") or ()]
    except (LookupError, TypeError, ValueError):
        raise web.Failed("its answer is not that of Prometheus") from None
    # Prometheus 2 has no `infos`, and puts its remarks on a query's style here.
    warnings = [warning for warning in warnings if not warning.startswith("PromQL info")]
    return QueryResult([row for row in rows if row[1]], warnings)


class Queries:
    """Those for one alert. They share a time limit, and each may fail alone."""

    def __init__(self, settings: PrometheusSettings) -> None:
        self._settings = settings
        self._deadline = time.monotonic() + settings.timeout_seconds
        self.problems: dict[str, str] = {}  # by the name of each query that may lack data

    async def ask(self, name: str, query: str, when: dict[str, float]) -> list[Row]:
        """With half of the time that is left, so that one that hangs leaves some for the rest."""
        try:
            return await self.need(name, query, when, share=0.5)
        except web.Failed as error:
            self.problems[name] = str(error)
            return []

    async def need(
        self, name: str, query: str, when: dict[str, float], share: float = 1
    ) -> list[Row]:
        seconds = round((self._deadline - time.monotonic()) * share, 1)
        if seconds <= 0:
            raise web.Failed("prometheus.timeout_seconds had passed")
        rows, warnings = await _query(self._settings, query, seconds, when)
        if warnings:
            self.problems[name] = f"its answer may be partial ({one_line(warnings[0], 150)})"
        return rows

    def blind(self) -> str:
        names: dict[str, list[str]] = {}
        for name, problem in self.problems.items():
            names.setdefault(problem, []).append(name)
        return "; ".join(f"for {', '.join(of)}, {problem}" for problem, of in names.items())


def _points(row: dict[str, Any]) -> Points:
    pairs = [(float(at), float(value)) for at, value in row.get("values") or [row["value"]]]
    return [(at, round(value, 4)) for at, value in pairs if math.isfinite(value)]
