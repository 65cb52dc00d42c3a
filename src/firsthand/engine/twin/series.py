from bisect import bisect_right
from collections.abc import Sequence

from firsthand.engine.plan import Aligned, Series, Span


def align(series: Sequence[Series], grid: Sequence[float], tolerance: float) -> Aligned:
    if list(grid) != sorted(grid):
        raise ValueError("the grid must be in order")
    rows: Aligned = []
    for times, values in series:
        if len(times) != len(values) or list(times) != sorted(times):
            raise ValueError("a series needs ordered times and one value for each")
        latest = ((at, bisect_right(times, at) - 1) for at in grid)
        rows.append(
            [values[i] if i >= 0 and at - times[i] <= tolerance else None for at, i in latest]
        )
    return rows


def onsets(rows: Aligned, rise: float) -> list[Span]:
    order = []
    for index, row in enumerate(rows):
        known = [(at, value) for at, value in enumerate(row) if value is not None]
        onset = None
        for at, value in reversed(known):
            if not value >= known[0][1] + rise:
                break
            onset = at
        if onset is not None:
            order.append((onset, index))
    return sorted(order)
