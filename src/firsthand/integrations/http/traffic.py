"""Finds the latest run of failed or slow requests, and whether it still goes on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from firsthand.integrations.http.facts import Episode, Route, Traffic
from firsthand.integrations.http.proxies.access_log import CLIENT_LEFT, Served

_FEWEST = 3  # bad requests
_SILENCE = 180  # seconds with no bad request, which end a run however little traffic there is
_LATEST = 10  # seconds of a run that show how it fails now
NOTICEABLE, _SLOWER = 0.25, 5  # seconds; times a route's usual time
_LEAST_SHARE = {True: 0.03, False: 0.2}  # of a route's requests, for errors and for slowness
_LEAST_OF_ALL = 0.005


class _Run(NamedTuple):
    route: str
    bad: list[Served]
    total: int
    goes_on: bool
    usual: float | None
    is_always_slow: bool


def has_failed(request: Served, client_errors: bool = False) -> bool:
    least = 400 if client_errors else 500
    return request.status >= least or request.status in (CLIENT_LEFT, 429, 413)


def traffic_of(
    source: str, served: Sequence[Served], now: float, slow: float, client_errors: bool
) -> Traffic:
    """`served` are in order of time, and `slow` is in seconds."""
    by_route = defaultdict[str, list[Served]](list)
    for request in served:
        by_route[request.route].append(request)
    # With a path for each product or user, no one route has enough requests to tell.
    rare = [request for request in served if len(by_route[request.route]) < _FEWEST]
    groups = {name: some for name, some in by_route.items() if len(some) >= _FEWEST}
    runs = [
        run
        for name, some in (groups | {"other routes": rare}).items()
        if (run := _last_run(name, some, now, slow, client_errors))
    ]
    current = [run for run in runs if run.goes_on]
    current = [run for run in current if not run.is_always_slow] or current
    return Traffic(
        source=source,
        requests=len(served),
        start=served[0].ended,
        last=served[-1].ended,
        is_timed=served[-1].seconds is not None,
        episode=_episode(current, served),
        ended=_episode([run for run in runs if not run.goes_on], served),
    )


def _last_run(
    route: str, served: list[Served], now: float, slow: float, client_errors: bool
) -> _Run | None:
    times = sorted(r.seconds for r in served if r.seconds is not None and not has_failed(r, True))
    usual = times[len(times) // 10] if times else None
    limit = slow if usual is None else min(slow, max(NOTICEABLE, _SLOWER * usual))
    places = [
        index
        for index, request in enumerate(served)
        if has_failed(request, client_errors) or (request.seconds or 0) >= limit
    ]
    if len(places) < _FEWEST:
        return None
    # More good requests in a row than chance would give, at the latest rate, are a break.
    gaps = sorted(b - a - 1 for a, b in pairwise(places[-12:]))
    allowed, first = 3 + 8 * fmean(gaps[:-1]), len(places) - 1
    while first and places[first] - places[first - 1] - 1 <= allowed:
        if served[places[first]].ended - served[places[first - 1]].ended > _SILENCE:
            break
        first -= 1
    bad, total = [served[index] for index in places[first:]], places[-1] - places[first] + 1
    fails = any(has_failed(request, client_errors) for request in bad)
    if len(bad) < _FEWEST or len(bad) < _LEAST_SHARE[fails] * total:
        return None
    goes_on = len(served) - 1 - places[-1] <= allowed and now - bad[-1].ended <= _SILENCE
    return _Run(route, bad, total, goes_on, usual, not fails and (usual or 0) >= slow)


def _episode(runs: list[_Run], served: Sequence[Served]) -> Episode | None:
    bad = sorted((request for run in runs for request in run.bad), key=lambda r: r.ended)
    total = sum(bad[0].ended <= r.ended <= bad[-1].ended for r in served) if bad else 0
    if not bad or len(bad) < _LEAST_OF_ALL * total:
        return None
    latest = [request for request in bad if request.ended >= bad[-1].ended - _LATEST]
    times = [request.seconds for request in latest if request.seconds is not None]
    runs = sorted(runs, key=lambda run: -len(run.bad))
    since = min(request.ended - (request.seconds or 0) for request in bad)
    earlier = [request for request in served if request.ended < since]
    failures = [request.ended for request in earlier if has_failed(request)]
    return Episode(
        since=since,
        well_since=max([earlier[0].ended, *failures]) if earlier else None,
        last=bad[-1].ended,
        recent=min(request.ended - (request.seconds or 0) for request in latest),
        from_the_start=bad[0].ended <= served[0].ended,
        bad=len(bad),
        total=total,
        statuses=dict(Counter(request.status for request in latest).most_common()),
        routes=tuple(Route(name=run.route, bad=len(run.bad), total=run.total) for run in runs[:8]),
        seconds=median(times) if times else None,
        usual_seconds=runs[0].usual,
        upstreams=dict(Counter(r.upstream for r in latest if r.upstream).most_common(8)),
        flags=dict(Counter(request.flags for request in latest if request.flags).most_common(8)),
    )
