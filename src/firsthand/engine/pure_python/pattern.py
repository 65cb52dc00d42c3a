"""Runs a pattern's steps as a DFA that is built as it is needed, as native/pattern.cpp does.

Python's `re` would backtrack, for years on some short patterns.
"""

import re
from collections.abc import Callable
from enum import Enum
from functools import lru_cache

from firsthand.engine.nfa import Op, Pattern

_END = 256
_MAX_STATES = 2048
_WORD = frozenset(b"_0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")


class _Before(Enum):
    START, WORD, OTHER = range(3)


class _State(dict[int, "_State | bool"]):
    """Its moves by byte. True is a match, and False that none can follow."""

    def __init__(self, matcher: "Matcher", before: _Before, pending: frozenset[int]) -> None:
        self.matcher, self.before, self.pending = matcher, before, pending

    def __missing__(self, symbol: int) -> "_State | bool":
        move = self[symbol] = self.matcher.advance(self, symbol)
        return move


class Matcher:
    def __init__(self, pattern: Pattern) -> None:
        self._steps = pattern.steps
        self._states: dict[tuple[_Before, frozenset[int]], _State] = {}
        self._start = _State(self, _Before.START, frozenset())
        self._anchored = not self._reach(set(), {Op.BOUNDARY, Op.NO_BOUNDARY, Op.LINE_END})

    def search(self, line: bytes) -> bool:
        state = self._start
        for symbol in line:
            move = state[symbol]
            if move is True or move is False:
                return move
            state = move
        return state[_END] is True

    def advance(self, state: _State, symbol: int) -> _State | bool:
        word = symbol in _WORD
        passing = {Op.BOUNDARY if word != (state.before is _Before.WORD) else Op.NO_BOUNDARY}
        passing |= {Op.LINE_START} if state.before is _Before.START else set()
        passing |= {Op.LINE_END} if symbol == _END else set()
        waiting = self._reach(set(state.pending), passing)
        if 0 in waiting:
            return True
        steps = (self._steps[index] for index in waiting if symbol != _END)
        reached = frozenset(then for _, then, _, members in steps if symbol in members)
        if self._anchored and not reached:
            return False
        if len(self._states) >= _MAX_STATES:  # bounds memory; the time stays linear in the text
            for old in (self._start, *self._states.values()):
                old.clear()
            self._states = {}
        key = _Before.WORD if word else _Before.OTHER, reached
        return self._states.setdefault(key, _State(self, *key))

    def _reach(self, seen: set[int], passing: set[Op]) -> set[int]:
        """The steps that take a byte or match, from those `seen` and from the entry."""
        seen.add(len(self._steps) - 1)
        pending = list(seen)
        while pending:
            op, then, other, _ = self._steps[pending.pop()]
            for index in (then, other) if op is Op.FORK else (then,) if op in passing else ():
                if index not in seen:
                    seen.add(index)
                    pending.append(index)
        return {index for index in seen if self._steps[index][0] in (Op.BYTE, Op.MATCH)}


@lru_cache(maxsize=32)
def searcher(pattern: Pattern) -> Callable[[bytes], object]:
    """Tells whether a line holds a match."""
    return Matcher(pattern).search if pattern.steps else re.compile(pattern.source).search
