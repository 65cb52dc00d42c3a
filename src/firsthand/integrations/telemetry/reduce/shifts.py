"""Compares slices of time. A baseline is their median, so an earlier fault doesn't move it."""

import math
from collections.abc import Iterable, Sequence
from statistics import median, median_low
from typing import NamedTuple

from firsthand.integrations.telemetry.comparison import STILL, Shift

_QUARTILE = 0.675  # of a normal distribution, in standard deviations


class Slice(NamedTuple):
    """Its index counts from the onset, so the baseline's are negative."""

    number: int
    size: float
    total: float
    squares: float = 0

    @property
    def mean(self) -> float:
        return self.total / self.size

    @property
    def deviation(self) -> float:
        return math.sqrt(max(0, self.squares / self.size - self.mean**2))


def split(slices: Iterable[Slice]) -> tuple[list[Slice], Slice]:
    """The baseline's slices, and the rest as one."""
    used = [one for one in slices if one.size]
    return [one for one in used if one.number < 0], pooled(one for one in used if one.number >= 0)


def pooled(slices: Iterable[Slice]) -> Slice:
    size, total, squares = map(sum, zip((0, 0, 0), *(one[1:] for one in slices), strict=True))
    return Slice(0, size, total, squares)


def of_means(slices: Iterable[Slice]) -> Shift:
    """One slow request is no shift, since it widens the noise as much as it lifts the mean."""
    past, now = split(slices)
    if not past or not now.size:
        level = now.mean if now.size else median(one.mean for one in past) if past else 0
        return rounded(level, level, 0)
    means = [one.mean for one in past]
    within = median(one.deviation for one in past)
    few = min(now.size, pooled(past).size)
    sampling = math.hypot(now.deviation / math.sqrt(now.size), within / math.sqrt(few))
    return rounded(median(means), now.mean, math.hypot(spread(means), sampling, median(means) / 20))


def of_shares(slices: Iterable[Slice]) -> Shift:
    """For how many of the requests something holds. With no baseline, it held for none."""
    past, now = split(slices)
    if not now.size or not now.total + sum(one.total for one in past):
        return STILL
    # Slices of a few requests have a median of 0 even where some requests always fail.
    calm = pooled(sorted(past, key=lambda one: one.mean)[: math.ceil(len(past) * 0.75)])
    before = calm.mean if calm.size else 0
    between = spread([one.mean for one in past if one.size >= now.size / 10])
    return rounded(before, now.mean, math.hypot(between, chance(pooled(past), now)))


def chance(past: Slice, now: Slice) -> float:
    """How far apart two samples of one share usually are."""
    share = (past.total + now.total + 1) / (past.size + now.size + 2)
    return math.sqrt(share * (1 - share) * (1 / max(past.size, 1) + 1 / now.size))


def spread(values: Sequence[float]) -> float:
    """A standard deviation, from the upper quartile."""
    if len(values) < 2:
        return 0
    middle = median(values)
    return (median_low([value for value in values if value >= middle]) - middle) / _QUARTILE


def rounded(*figures: float) -> Shift:
    return Shift(*(float(f"{figure:.4g}") for figure in figures))
