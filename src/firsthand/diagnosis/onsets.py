"""The order in which several series rose."""

from array import array
from itertools import groupby

from firsthand.engine import engine


def order_of_rise(
    series: dict[str, tuple[list[float], list[float]]], grid: list[float], step: float
) -> str | None:
    """In words, if more than one series rose by 1."""
    names, packed = list(series), [(array("d", t), array("d", v)) for t, v in series.values()]
    onsets = engine().onsets(engine().align(packed, array("d", grid), 1.5 * step), len(grid), 1.0)
    order = [
        [names[row] for _, row in group] for _, group in groupby(onsets, key=lambda onset: onset[0])
    ]
    if sum(map(len, order)) < 2:
        return None
    return ", then ".join(" and ".join(group) + " together" * (len(group) > 1) for group in order)
