"""Services' metrics and calls, from whichever of the known series Prometheus has."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from firsthand.integrations.telemetry.metrics import Metric, Metrics, Values
from firsthand.integrations.telemetry.sources import metric_queries
from firsthand.integrations.telemetry.sources.metric_queries import HISTOGRAMS, Histogram
from firsthand.integrations.telemetry.tables import Period
from firsthand.io import web
from firsthand.servers.prometheus import Queries

Series = dict[str, dict[Metric, Values]]  # by service

MOST_SERVICES = 200
_POINTS = 60
_LEAST_LOOKBACK = 300  # seconds, which hold a few of the slowest scrapes
_NOBODY = {"", "unknown", "user"}  # what a mesh or a service graph calls the outside
NO_SERIES = "it has no request metrics from OpenTelemetry, Tempo, Istio or Linkerd"


def reached(calls: Mapping[str, Iterable[str]], service: str) -> list[str]:
    """The service, and all that it calls, the nearest first."""
    found = [service]
    for caller in found:
        found += sorted(set(calls.get(caller, ())) - set(found))
    return found


async def scrape_intervals(queries: Queries, end: float, seconds: float = 0) -> dict[str, float]:
    """By the name of each known counter that it has."""
    query = metric_queries.scrape_intervals(max(_LEAST_LOOKBACK, math.ceil(seconds)))
    rows = await queries.need("its series", query, {"time": end}, share=0.5)
    return {labels.get("name", ""): points[0][1] for labels, points in rows}


async def read(queries: Queries, period: Period, service: str) -> Metrics:
    length = period.end - period.start
    intervals = await scrape_intervals(queries, period.end, length)
    present = [one for one in HISTOGRAMS if one.counter in intervals]
    if not present:
        raise web.Failed(NO_SERIES)
    # Points that are closer than the scrapes would only repeat each other.
    step = max(1, math.ceil(length / _POINTS), round(min(intervals[h.counter] for h in present)))
    points = max(1, int(length // step))
    grid = Metrics(start=round(period.end - points * step, 3), step=step)

    def window(counter: str) -> str:
        """A step's increase needs the sample before it too, and scrapes come a little late."""
        return f"{round((max(step, intervals[counter]) + 1.2 * intervals[counter]) * 1000)}ms"

    async def ask(counter: str, wanted: dict[Metric, str]) -> Series:
        return await _series(queries, counter, wanted, grid, points)

    calls = await _calls(queries, present, period)
    found = [
        await ask(h.counter, metric_queries.of_requests(h, window(h.counter))) for h in present
    ]
    names = {name for series in found for name in series}
    kept = [
        name for name in dict.fromkeys([*reached(calls, service), *sorted(names)]) if name in names
    ]
    if len(kept) > MOST_SERVICES:
        queries.problems["its services"] = f"only {MOST_SERVICES} of {len(kept):,} are kept"
    services = {name: _best(name, found) for name in kept[:MOST_SERVICES]}
    for counter in (metric_queries.CONTAINER_CPU, *metric_queries.PROCESS_CPU):
        if counter in intervals and (lacking := [n for n in services if "cpu" not in services[n]]):
            wanted = (
                metric_queries.of_containers(lacking, window(counter))
                if counter == metric_queries.CONTAINER_CPU
                else metric_queries.of_processes(counter, window(counter))
            )
            used = await ask(counter, wanted)
            for name in lacking:
                services[name] |= used.get(name, {})
    return grid.model_copy(update={"services": services, "calls": calls})


async def _series(
    queries: Queries, counter: str, wanted: dict[Metric, str], grid: Metrics, points: int
) -> Series:
    first = grid.start + grid.step
    span = {"start": first, "end": round(grid.start + points * grid.step, 3), "step": grid.step}
    asked = (queries.ask(f"{metric} by {counter}", wanted[metric], span) for metric in wanted)
    series: Series = defaultdict(dict)
    for metric, rows in zip(wanted, await asyncio.gather(*asked), strict=True):
        for labels, values in rows:
            if (name := labels.get("name", "")) not in _NOBODY:
                # Some servers move the times to a multiple of the step.
                placed = {round((at - first) / grid.step): value for at, value in values}
                series[name][metric] = [placed.get(place) for place in range(points)]
    return series


async def _calls(
    queries: Queries, present: list[Histogram], period: Period
) -> dict[str, list[str]]:
    seconds = max(_LEAST_LOOKBACK, math.ceil(period.end - period.start))
    calls = defaultdict(set)
    for one in present:
        if one.ends:
            query, when = metric_queries.calls(one, seconds), {"time": period.end}
            for labels, _ in await queries.ask(f"calls by {one.counter}", query, when):
                caller, callee = (labels.get(end, "") for end in one.ends)
                if caller != callee and not {caller, callee} & _NOBODY:
                    calls[caller].add(callee)
    return {caller: sorted(callees) for caller, callees in calls.items()}


def _best(service: str, found: list[Series]) -> dict[Metric, Values]:
    """The first source that sees most of its requests: HTTP may be only its health check."""
    sources = [series[service] for series in found if service in series]
    requests = [sum(filter(None, source.get("requests", ()))) for source in sources]
    best = next(s for s, count in zip(sources, requests, strict=True) if 2 * count >= max(requests))
    by_callers = [s["caller_latency"] for s in (best, *sources) if "caller_latency" in s]
    return best | {"caller_latency": by_callers[0]} if by_callers else best
