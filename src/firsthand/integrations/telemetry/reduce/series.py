"""Compares each service's metrics with their baselines."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median, median_low, quantiles
from typing import NamedTuple

from firsthand.integrations.telemetry.comparison import Shift
from firsthand.integrations.telemetry.metrics import Metric, Metrics, Values
from firsthand.integrations.telemetry.reduce import shifts

_BASELINE_POINTS = 60
_ENOUGH = 8  # points, to tell the noise by
_PERCENTILE_95 = 1.645  # of a normal distribution, in standard deviations
# Less than this is never a change: as a share of the level, and in the metric's own unit.
_FLOORS: dict[Metric, tuple[float, float]] = {"errors": (0, 0.002), "cpu": (0.1, 0.02)}
_FLOOR = (0.05, 1e-6)


def points(metrics: Metrics, values: Values, zero: float, end: float) -> dict[int, float]:
    """By an index that is 0 for the first point that is mostly after `zero`."""
    first = math.ceil((zero - metrics.start) / metrics.step - 0.5)
    return {
        index - first: value
        for index, value in enumerate(values)
        if value is not None and metrics.start + index * metrics.step < end
    }


class Compared(NamedTuple):
    metric: Metric
    shift: Shift
    since: float  # when it had gone half of the way
    swing: float  # the most that it rose in the reference, over two points


def compare(
    metrics: Metrics, service: str, onset: float, end: float, reference: Sequence[Metrics]
) -> Iterator[Compared]:
    for name, values in metrics.services[service].items():
        known = points(metrics, values, onset, end)
        past = [value for index, value in known.items() if -_BASELINE_POINTS <= index < 0]
        now = {index: value for index, value in known.items() if index >= 0}
        usual = [v for one in reference for v in one.services.get(service, {}).get(name, ())]
        calm = [value for value in usual if value is not None]
        if not now or not (past or calm):
            continue
        # The last point before an alert may hold the start of the fault.
        before = median_low(past) if past else median(calm)
        # Its worse half, since a rate lags, and the fault may have ended.
        level = fmean(sorted(now.values())[len(now) // 2 :])
        share, least = _FLOORS.get(name, _FLOOR)
        noise = max(_noise(past, calm, before, name), before * share, least)
        since = min((i for i, value in now.items() if value >= (before + level) / 2), default=0)
        swing = max(map(fmean, pairwise(calm))) - median(calm) if len(calm) > 1 else 0
        shift = shifts.rounded(before, level, noise)
        yield Compared(name, shift, onset + since * metrics.step, swing)


def _noise(past: list[float], calm: list[float], before: float, name: Metric) -> float:
    """A reference has no fault, so all of its peaks are noise. The baseline may hold a fault."""
    if len(calm) < _ENOUGH:
        return (
            shifts.spread(past) if len(past) >= _ENOUGH else max(past or calm) - min(past or calm)
        )
    middle = median(calm)
    noise = (quantiles(calm, n=20, method="inclusive")[-1] - middle) / _PERCENTILE_95
    return noise * max(1, before / middle) if middle and name != "errors" else noise
