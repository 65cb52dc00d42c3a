"""Times contenders in turn, so that a slow spell of the machine falls on all of them."""

import gc
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

Work = Callable[[], Any]


class Result(NamedTuple):
    work: str
    ours: str
    peer: str
    outcome: str
    target: str = ""
    met: bool | None = None  # None for a row that is only context


class Timed(NamedTuple):
    seconds: float  # the median
    answer: Any


class Setting(NamedTuple):
    folder: Path  # for scratch files
    scale: float = 1  # of the inputs; the targets hold at 1
    loghub: Path | None = None

    def count(self, usual: int) -> int:
        return max(2, round(usual * self.scale))

    def rounds(self, usual: int) -> int:
        return usual if self.scale >= 1 else 1


class Disagreement(Exception):
    """A time counts only for the same answer."""


def race(*works: Work, rounds: int) -> list[Timed]:
    seconds: list[list[float]] = [[] for _ in works]
    answers: list[Any] = [None] * len(works)
    for _ in range(rounds):
        for index, work in enumerate(works):
            answers[index] = None
            gc.collect()
            start = time.perf_counter()
            answers[index] = work()
            seconds[index].append(time.perf_counter() - start)
    return [Timed(statistics.median(s), a) for s, a in zip(seconds, answers, strict=True)]


def agree(what: str, first: object, *others: object) -> None:
    if not first or any(other != first for other in others):
        raise Disagreement(f"{what}: the answers differ, or are empty.")


def faster(work: str, ours: float, name: str, peer: float, target: float | None) -> Result:
    ratio = peer / ours
    return Result(
        work,
        took(ours),
        f"{name} {took(peer)}",
        times(ratio),
        f"≥ {target:g}×" if target else "",
        ratio >= target if target else None,
    )


def took(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def times(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 3 else 2}f}×"
