"""Finds short runs of bytes, one of which each match of a pattern must hold.

The native engine looks for these first, many bytes at a time, and runs the pattern only on the
lines that have one.
"""

from functools import cache
from math import prod
from typing import Any

from firsthand.engine.re_parser import ONE_BYTE, REPEATS, accepted

_WIDTH = 4  # as in native/sieve.h
_MOST, _LONGEST = 64, 24
_TOO_COMMON = 0.2  # past this, the pattern alone is as quick
# Roughly, each byte's share of a log.
_SHARES = {
    b" ": 0.1,
    b"012e": 0.06,
    b"3456789taoinsr:-.": 0.03,
    b"cdlupm": 0.02,
    b"hgfbv/[]=_INFOET": 0.008,
}

Run = tuple[bytes, ...]  # the bytes accepted at each place
_NONE: list[Run] = [()]  # every text holds the empty run


def fragments_of(tree: Any) -> tuple[Run, ...]:
    """None at all, if they would not help."""
    runs, _ = _sequence(tree, tree.state.flags)
    return () if _cost(runs) > _TOO_COMMON else tuple(sorted(set(runs)))


def _sequence(nodes: Any, flags: int) -> tuple[list[Run], bool]:
    """The least likely runs, and whether they are all that the nodes can match."""
    choices, growing = [], _NONE
    for kind, value in nodes:
        runs, whole = _node(kind.name, value, flags)
        longest = max(map(len, growing)) + max(map(len, runs))
        if whole and len(growing) * len(runs) <= _MOST and longest <= _LONGEST:
            growing = [head + tail for head in growing for tail in runs]
        else:
            choices += [growing, runs]
            growing = runs if whole else _NONE
    return min([*choices, growing], key=_cost), not choices


def _node(kind: str, value: Any, flags: int) -> tuple[list[Run], bool]:
    if kind in ONE_BYTE:
        return [(accepted(kind, value, flags),)], True
    if kind == "SUBPATTERN":
        _, added, removed, nodes = value
        return _sequence(nodes, (flags | added) & ~removed)
    if kind == "BRANCH":
        branches = [_sequence(nodes, flags) for nodes in value[1]]
        runs = [run for found, _ in branches for run in found]
        return (runs, all(whole for _, whole in branches)) if len(runs) <= _MOST else (_NONE, False)
    if kind in REPEATS and value[0]:
        return _sequence(value[2], flags)[0], False
    return _NONE, kind == "AT"


def _cost(runs: list[Run]) -> float:
    """A run is compared where its rarest places fit, and where all do, its line is read."""
    return sum(_rarest(run) + 10 * prod(map(_share, run)) for run in runs)


def _rarest(run: Run) -> float:
    starts = range(max(1, len(run) - _WIDTH + 1))
    return min(prod(map(_share, run[at : at + _WIDTH])) for at in starts)


@cache
def _share(place: bytes) -> float:
    each = (next((s for common, s in _SHARES.items() if byte in common), 0.002) for byte in place)
    return min(1, sum(each))
