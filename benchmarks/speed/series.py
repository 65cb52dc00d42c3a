"""Puts series on one grid beside pandas. Each gets them in its own form, made beforehand."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from firsthand.engine import engine
from speed.measure import Result, Setting, Work, agree, faster, race

_POINTS, _STEP, _TOLERANCE = 10_000, 15.0, 22.5


def _made(count: int) -> tuple[list[tuple[Any, Any]], Any]:
    """Scrapes that are up to a second late, one in fifty of which is lost."""
    import numpy

    chance = numpy.random.default_rng(1)
    series = []
    for _ in range(count):
        scrapes = numpy.cumsum(1 + (chance.random(_POINTS) < 0.02))
        times = (scrapes + chance.random()) * _STEP + chance.random(_POINTS)
        series.append((times, chance.random(_POINTS)))
    return series, numpy.arange(_POINTS) * _STEP


def work(setting: Setting) -> Work:
    return partial(engine().align, *_made(setting.count(1000)), _TOLERANCE)


def run(setting: Setting) -> Iterator[Result]:
    import pandas

    series, grid = _made(setting.count(1000))
    left = pandas.DataFrame({"time": grid})
    frames = [pandas.DataFrame({"time": times, "value": values}) for times, values in series]
    merge = partial(pandas.merge_asof, left, on="time", tolerance=_TOLERANCE)
    ours, peer = race(
        partial(engine().align, series, grid, _TOLERANCE),
        lambda: [merge(frame)["value"].to_numpy() for frame in frames],
        rounds=setting.rounds(7),
    )
    what = "Align 1,000 series of 10,000 points"
    agree(what, bytes(ours.answer), b"".join(map(bytes, peer.answer)))
    yield faster(what, ours.seconds, "pandas", peer.seconds, 5)
