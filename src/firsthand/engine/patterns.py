"""Compiles a regular expression to the NFA that the native matcher runs in linear time.

Patterns work on bytes, one line at a time. Python's own parser reads the syntax, so the twin can
hand the same text to `re`.
"""

import importlib
import re
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from firsthand.core.errors import InputError

_sre: Any = importlib.import_module("re._parser")

MAX_STEPS = 5000
_ALL = frozenset(range(256))


class Op(IntEnum):
    MATCH = 0
    BYTE = 1
    FORK = 2
    LINE_START = 3
    LINE_END = 4
    BOUNDARY = 5
    NO_BOUNDARY = 6


Step = tuple[Op, int, int, bytes]  # op, next step, a fork's other step, the bytes accepted


class Pattern(NamedTuple):
    source: bytes
    steps: tuple[Step, ...]  # the last is the entry


_ANCHORS = {
    _sre.AT_BEGINNING: Op.LINE_START,
    _sre.AT_BEGINNING_STRING: Op.LINE_START,
    _sre.AT_END: Op.LINE_END,
    _sre.AT_END_STRING: Op.LINE_END,
    _sre.AT_BOUNDARY: Op.BOUNDARY,
    _sre.AT_NON_BOUNDARY: Op.NO_BOUNDARY,
}
_CATEGORIES = {
    _sre.CATEGORY_DIGIT: rb"\d",
    _sre.CATEGORY_NOT_DIGIT: rb"\D",
    _sre.CATEGORY_SPACE: rb"\s",
    _sre.CATEGORY_NOT_SPACE: rb"\S",
    _sre.CATEGORY_WORD: rb"\w",
    _sre.CATEGORY_NOT_WORD: rb"\W",
}


@lru_cache(maxsize=256)
def compile_pattern(text: str) -> Pattern:
    source = text.encode()
    builder = _Builder()
    try:
        tree = _sre.parse(source)
        entry = builder.sequence(tree, 0, tree.state.flags)
        builder.add(Op.FORK, entry, entry)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"The pattern {text!r} can't be used: {error}.") from None
    return Pattern(source, tuple(builder.steps))


class _Builder:
    """Builds back to front, so that each step is made knowing the one that follows it."""

    def __init__(self) -> None:
        self.steps: list[Step] = [(Op.MATCH, 0, 0, b"")]

    def add(self, op: Op, then: int, other: int = 0, accepted: bytes = b"") -> int:
        if len(self.steps) >= MAX_STEPS:
            raise re.error(f"it needs more than {MAX_STEPS} steps; shorten its repeats")
        self.steps.append((op, then, other, accepted))
        return len(self.steps) - 1

    def sequence(self, nodes: Any, then: int, flags: int) -> int:
        for kind, value in reversed(list(nodes)):
            then = self.node(kind, value, then, flags)
        return then

    def node(self, kind: Any, value: Any, then: int, flags: int) -> int:
        if kind in (_sre.LITERAL, _sre.NOT_LITERAL, _sre.ANY, _sre.IN):
            return self.add(Op.BYTE, then, accepted=_accepted(kind, value, flags))
        if kind is _sre.AT:
            return self.add(_ANCHORS[value], then)
        if kind is _sre.SUBPATTERN:
            _, added, removed, nodes = value
            return self.sequence(nodes, then, (flags | added) & ~removed)
        if kind is _sre.BRANCH:
            entry, *others = (self.sequence(nodes, then, flags) for nodes in value[1])
            for other in others:
                entry = self.add(Op.FORK, entry, other)
            return entry
        if kind in (_sre.MAX_REPEAT, _sre.MIN_REPEAT):
            least, most, nodes = value
            return self.repeat(least, most, nodes, then, flags)
        raise re.error(
            "back-references, look-around and atomic groups can't be matched in linear time; "
            "write it without them"
        )

    def repeat(self, least: int, most: int, nodes: Any, then: int, flags: int) -> int:
        if least > MAX_STEPS:
            raise re.error(f"it repeats more than {MAX_STEPS} times; shorten the repeat")
        entry = then
        if most == _sre.MAXREPEAT:
            entry = self.add(Op.FORK, then)
            self.steps[entry] = (Op.FORK, then, self.sequence(nodes, entry, flags), b"")
        else:
            for _ in range(most - least):
                entry = self.add(Op.FORK, then, self.sequence(nodes, entry, flags))
        for _ in range(least):
            entry = self.sequence(nodes, entry, flags)
        return entry


def _accepted(kind: Any, value: Any, flags: int) -> bytes:
    negated = kind in (_sre.NOT_LITERAL, _sre.ANY)
    items = value if kind is _sre.IN else [] if kind is _sre.ANY else [(_sre.LITERAL, value)]
    members: set[int] = set()
    for item, detail in items:
        if item is _sre.NEGATE:
            negated = True
        elif item is _sre.LITERAL:
            members.add(detail)
        elif item is _sre.RANGE:
            members.update(range(detail[0], detail[1] + 1))
        else:
            members.update(b"".join(re.findall(_CATEGORIES[detail], bytes(_ALL))))
    if flags & re.IGNORECASE:
        members.update(bytes(members).swapcase())
    return bytes(sorted(_ALL - members if negated else members))
