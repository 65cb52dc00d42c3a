from array import array
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from math import isnan, nan

from firsthand.engine.plan import Doubles, Series, Span


def align(series: Sequence[Series], grid: Doubles, tolerance: float) -> Doubles:
    if not _in_order(grid):
        raise ValueError("the grid must be in order")
    rows = array("d")
    for times, values in series:
        if len(times) != len(values) or not _in_order(times):
            raise ValueError("a series needs ordered times and one value for each")
        latest = ((at, bisect_right(times, at) - 1) for at in grid)
        rows.extend(values[i] if i >= 0 and at - times[i] <= tolerance else nan for at, i in latest)
    return rows


def _in_order(times: Doubles) -> bool:
    return not any(map(isnan, times)) and all(a <= b for a, b in pairwise(times))


def onsets(rows: Doubles, width: int, rise: float) -> list[Span]:
    order = []
    for index in range(len(rows) // width if width else 0):
        row = rows[index * width : (index + 1) * width]
        known = [(at, value) for at, value in enumerate(row) if not isnan(value)]
        onset = None
        for at, value in reversed(known):
            if not value >= known[0][1] + rise:
                break
            onset = at
        if onset is not None:
            order.append((onset, index))
    return sorted(order)
