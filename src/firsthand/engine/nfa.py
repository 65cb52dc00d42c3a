"""Builds the NFA that both engines run in linear time."""

from enum import IntEnum
from typing import Any, NamedTuple

from firsthand.engine import re_parser
from firsthand.engine.fragments import Run, fragments_of
from firsthand.engine.re_parser import ONE_BYTE, REPEATS, accepted

MAX_STEPS = 5000
MAX_WORK = 40 * MAX_STEPS  # an empty group makes no step, however often it is repeated
TOO_MANY_STEPS = f"it needs more than {MAX_STEPS} steps; shorten its repeats"
TOO_MANY_REPEATS = f"it repeats more than {MAX_STEPS} times; shorten the repeat"
TOO_MUCH_WORK = "its repeats multiply to too many; shorten them"


class PatternTooLarge(Exception):
    pass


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
    steps: tuple[Step, ...] = ()  # the last is the entry. With none, `re` matches `source`
    fragments: tuple[Run, ...] = ()


_ANCHORS = {
    "AT_BEGINNING": Op.LINE_START,
    "AT_BEGINNING_STRING": Op.LINE_START,
    "AT_END": Op.LINE_END,
    "AT_END_STRING": Op.LINE_END,
    "AT_BOUNDARY": Op.BOUNDARY,
    "AT_NON_BOUNDARY": Op.NO_BOUNDARY,
}


def build(source: bytes) -> Pattern:
    """Any error but `PatternTooLarge` means that `re_parser` gave something unexpected."""
    builder, tree = _Builder(), re_parser.parse(source)
    entry = builder.sequence(tree, 0, tree.state.flags)
    builder.add(Op.FORK, entry, entry)
    return Pattern(source, tuple(builder.steps), fragments_of(tree))


class _Builder:
    """Builds back to front, so that each step is made knowing the one that follows it."""

    def __init__(self) -> None:
        self.steps: list[Step] = [(Op.MATCH, 0, 0, b"")]
        self._work = 0

    def add(self, op: Op, then: int, other: int = 0, members: bytes = b"") -> int:
        if len(self.steps) >= MAX_STEPS:
            raise PatternTooLarge(TOO_MANY_STEPS)
        self.steps.append((op, then, other, members))
        return len(self.steps) - 1

    def sequence(self, nodes: Any, then: int, flags: int) -> int:
        self._work += 1 + len(nodes)
        if self._work > MAX_WORK:
            raise PatternTooLarge(TOO_MUCH_WORK)
        for kind, value in reversed(list(nodes)):
            then = self.node(kind.name, value, then, flags)
        return then

    def node(self, kind: str, value: Any, then: int, flags: int) -> int:
        if kind in ONE_BYTE:
            return self.add(Op.BYTE, then, members=accepted(kind, value, flags))
        if kind == "AT":
            return self.add(_ANCHORS[value.name], then)
        if kind == "SUBPATTERN":
            _, added, removed, nodes = value
            return self.sequence(nodes, then, (flags | added) & ~removed)
        if kind == "BRANCH":
            entry, *others = (self.sequence(nodes, then, flags) for nodes in value[1])
            for other in others:
                entry = self.add(Op.FORK, entry, other)
            return entry
        if kind in REPEATS:
            least, most, nodes = value
            return self.repeat(least, most, nodes, then, flags)
        raise LookupError(f"the opcode {kind} is unknown")

    def repeat(self, least: int, most: int, nodes: Any, then: int, flags: int) -> int:
        if least > MAX_STEPS:
            raise PatternTooLarge(TOO_MANY_REPEATS)
        entry = then
        if re_parser.is_unbounded(most):
            entry = self.add(Op.FORK, then)
            self.steps[entry] = (Op.FORK, then, self.sequence(nodes, entry, flags), b"")
        else:
            for _ in range(most - least):
                entry = self.add(Op.FORK, then, self.sequence(nodes, entry, flags))
        for _ in range(least):
            entry = self.sequence(nodes, entry, flags)
        return entry
