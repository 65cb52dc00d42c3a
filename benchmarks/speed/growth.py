"""Time and memory at ten times the usual input, each in a fresh process."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from speed import filtering, grouping, memory, series, tables, validation
from speed.measure import Result, Setting, Work, race, times, took

_WORKS = {
    "parse top": tables.work,
    "filter": filtering.work,
    "group": grouping.work,
    "align": series.work,
    "validate": validation.work,
}
_LINEAR = 15  # ten times, and half as much again for the processor's caches
_TARGETS = {"parse top": 12}
_FLOOR = 2**20  # below this, memory is noise


def _cost(make: Callable[[Setting], Work], setting: Setting) -> tuple[float, int]:
    work = make(setting)
    added = memory.added_by(work)
    return race(work, rounds=setting.rounds(5))[0].seconds, max(added, _FLOOR)


def run(setting: Setting) -> Iterator[Result]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, make in _WORKS.items():
            scales = setting, setting._replace(scale=10 * setting.scale)
            usual, tenfold = pool.map(_cost, [make, make], scales)
            slower, larger = (ten / one for ten, one in zip(tenfold, usual, strict=True))
            most = _TARGETS.get(name, _LINEAR)
            yield Result(
                f"Ten times the input: {name}",
                f"{took(tenfold[0])}, {tenfold[1] / 1e6:.0f} MB",
                f"the usual {took(usual[0])}, {usual[1] / 1e6:.0f} MB",
                f"time {times(slower)}, memory {times(larger)}",
                f"≤ {most}×",
                max(slower, larger) <= most,
            )
