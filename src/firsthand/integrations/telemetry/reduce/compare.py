"""Finds the onset, and puts what each source shows of each service together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from firsthand.hosts.host import Unavailable
from firsthand.integrations.telemetry import EVERY
from firsthand.integrations.telemetry.comparison import Comparison, Key, Service
from firsthand.integrations.telemetry.metrics import Metric, Metrics
from firsthand.integrations.telemetry.reduce import onset, operations, series, slices, steps, visits
from firsthand.integrations.telemetry.reduce.slices import Grid, Sums, Visits
from firsthand.integrations.telemetry.tables import Period, Tables

_SLICES, _SHORTEST, _LONGEST = 60, 2, 60  # seconds
_REFERENCE = -(10**8)  # the index of the reference's last slice
_LEAST_RISE: dict[Metric, float] = {"latency": 1, "errors": 0.01}
_SMALL_SHARE = 0.02

Fields = defaultdict[str, dict[str, Any]]  # of each service


def compare(
    tables: Tables, reference: Tables, service: str, fired: float | None, until: float
) -> Comparison:
    """With no time of firing, the trouble is taken to last until the end."""
    fields = Fields(lambda: defaultdict(list))
    traced = _extent(tables)
    periods = [*filter(None, [traced]), *(_period(one, until) for one in tables.metrics)]
    if not periods:
        raise Unavailable("; ".join(tables.unread) or "there are no traces, logs or metrics")
    start, end = min(one.start for one in periods), max(one.end for one in periods)
    began = None
    if traced:
        began = _of_traces(tables, reference, service, _grid(traced, fired), fields)
    else:
        visits.build(tables)
    if began is None and tables.metrics:
        began = min(_onset_in(one, service, fired, end) for one in tables.metrics)
    began = began or fired or end
    for metrics in tables.metrics:
        _of_metrics(metrics, reference.metrics, Period(began, end), fields)
    services = {name: Service(**given) for name, given in fields.items()}
    return Comparison(start=start, onset=began, end=end, services=services)


def _extent(tables: Tables) -> Period | None:
    times = "SELECT start AS time FROM spans UNION ALL SELECT time FROM logs"
    [row] = tables.db.execute(f"SELECT min(time) / 1e9, max(time) / 1e9 FROM ({times})").fetchall()
    return Period(*row) if row[0] is not None else None


def _period(metrics: Metrics, until: float) -> Period:
    lengths = (len(values) for one in metrics.services.values() for values in one.values())
    return Period(metrics.start, min(until, metrics.start + metrics.step * max(lengths, default=0)))


def _grid(period: Period, fired: float | None) -> Grid:
    step = min(_LONGEST, max(_SHORTEST, (period.end - period.start) / _SLICES))
    return Grid(fired or period.end - 2 * step, step)


def _of_traces(
    tables: Tables, reference: Tables, service: str, grid: Grid, fields: Fields
) -> float | None:
    """Gives the onset, unless there are no requests since the alert to tell it by."""
    visits.build(tables)
    sums = slices.read(tables, grid)
    first = _first_slice(sums, service)
    sums = slices.moved(sums, -(first or 0))
    for name, rate in operations.rates(sums, grid.step).items() if not tables.spans_capped else ():
        fields[name]["rate"] = rate
    for name, variants in operations.variants(sums).items():
        fields[name]["variants"] = variants
    if known := _extent(reference):
        visits.build(reference)
        usual = slices.read(reference, Grid(known.end, grid.step))
        sums = slices.joined(sums, slices.moved(usual, _REFERENCE - 1))
    for operation in operations.operations(sums, _REFERENCE):
        fields[operation.key.service]["operations"].append(operation)
    for key, rows in sums.operations.items():
        fields[key.service]["system"] = next(iter(rows.values())).system
    for caller, callee in {(caller.service, callee.service) for caller, callee in sums.calls}:
        fields[caller]["calls"].append(callee)
    for name, patterns in steps.patterns(sums).items():
        fields[name]["patterns"] = patterns
    return None if first is None else grid.time(first)


def _first_slice(sums: Sums, service: str) -> int | None:
    def is_meant(key: Key, rows: Mapping[int, Visits]) -> bool:
        return (
            any(row.roots for row in rows.values()) if service == EVERY else key.service == service
        )

    meant = [rows for key, rows in sums.operations.items() if is_meant(key, rows)]

    def summed(figure: Callable[[Visits], float]) -> Counter[int]:
        return sum((Counter({i: figure(v) for i, v in rows.items()}) for rows in meant), Counter())

    counts = summed(lambda row: row.requests)
    if max(counts, default=-1) < 0:
        return None
    totals = {"latency": summed(lambda row: row.total), "errors": summed(lambda row: row.failed)}
    return min(
        onset.earliest({i: totals[name][i] / n for i, n in counts.items()}, 0, least)
        for name, least in _LEAST_RISE.items()
    )


def _onset_in(metrics: Metrics, service: str, fired: float | None, end: float) -> float:
    called = {callee for callees in metrics.calls.values() for callee in callees}
    meant = metrics.services.keys() - called if service == EVERY else {service}
    zero = fired or end - 2 * metrics.step
    firsts = [
        onset.earliest(series.points(metrics, values, zero, end), 0, _LEAST_RISE[name])
        for one in meant
        for name, values in metrics.services.get(one, {}).items()
        if name in _LEAST_RISE
    ]
    return zero + min(firsts, default=0) * metrics.step


def _of_metrics(
    metrics: Metrics, reference: Sequence[Metrics], since: Period, fields: Fields
) -> None:
    for name in metrics.services:
        own = fields[name]
        for metric, *figures in series.compare(metrics, name, *since, reference):
            for field, figure in zip(("metrics", "since", "swings"), figures, strict=True):
                own.setdefault(field, {})[metric] = figure
        requests = own.get("metrics", {}).get("requests")
        counted = series.points(metrics, metrics.services[name].get("requests", []), *since)
        has_begun = min(counted, default=-1) >= 0  # a counter appears with its first request
        own["is_new"] = has_begun or bool(
            requests and requests.before < requests.now * _SMALL_SHARE
        )
    for caller, callees in metrics.calls.items():
        fields[caller]["calls"] += callees
