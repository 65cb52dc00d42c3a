"""Whether a series left its own baseline, when, and by how much."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median
from typing import NamedTuple

# One slow request lifts a rate for as long as the rate looks back, so less than this is a blip.
_LEAST_SECONDS, _LEAST_POINTS = 60, 3


class Departure(NamedTuple):
    """A stretch of time, with the baseline before it and the median during it."""

    start: float
    end: float
    before: float
    during: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def added(self) -> float:
        return self.during - self.before

    def share_within(self, other: "Departure") -> float:
        """How much of its time lies in the other's."""
        return max(0, min(self.end, other.end) - max(self.start, other.start)) / self.seconds


@dataclass(frozen=True)
class Series:
    """Evenly spaced values, with None for a gap. Those before `window_start` are the baseline."""

    start: float
    step: float
    window_start: float
    values: Sequence[float | None]

    def level(self, start: float, end: float) -> float | None:
        """The median from `start` up to `end`."""
        values = [value for at, value in self._points() if start <= at < end]
        return median(values) if values else None

    @property
    def baseline(self) -> float | None:
        """The median before the window, or that of its later half if it was still settling."""
        starts = self.start, (self.start + self.window_start) / 2
        levels = [self.level(start, self.window_start) for start in starts]
        return min((level for level in levels if level is not None), default=None)

    def over(self, stretch: Departure) -> Departure | None:
        """What it did while something else had departed. None if it wasn't measured."""
        before, during = self.baseline, self.level(stretch.start, stretch.end)
        if before is None or during is None:
            return None
        return Departure(stretch.start, stretch.end, before, during)

    def rise(self, times: float, by: float) -> Departure | None:
        """Its longest stay in the window at `times` its baseline, and `by` above it.

        None if that is a blip, or if the baseline has a like stay, as with a job that often runs.
        """
        before = self.baseline
        if before is None:
            return None
        stays = self._stays_above(max(before * times, before + by), before)
        recent = [stay for stay in reversed(stays) if stay.end > self.window_start]
        longest = max(recent, key=lambda stay: stay.seconds, default=None)  # or the later of two
        if not longest:
            return None
        is_usual = any(
            stay.seconds * 2 >= longest.seconds and stay.added * 2 >= longest.added
            for stay in stays
            if stay not in recent
        )
        return None if is_usual else longest

    def _stays_above(self, level: float, before: float) -> list[Departure]:
        """A gap doesn't end a stay: while requests hang, none finishes to be measured."""
        runs = groupby(self._points(), key=lambda point: point[1] >= level)
        stays = [
            Departure(run[0][0], run[-1][0] + self.step, before, median(v for _, v in run))
            for run in (list(points) for is_above, points in runs if is_above)
            if len(run) >= _LEAST_POINTS
        ]
        return [stay for stay in stays if stay.seconds >= _LEAST_SECONDS]

    def _points(self) -> list[tuple[float, float]]:
        return [(self.start + n * self.step, v) for n, v in enumerate(self.values) if v is not None]
