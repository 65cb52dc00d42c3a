import re
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from firsthand.engine.nfa import Pattern
from firsthand.engine.patterns import compile_pattern
from firsthand.engine.plan import Clock, Data, LogSyntax, Oddity, Record, Span, Stamp, Wanted
from firsthand.engine.pure_python.levels import level_finder
from firsthand.engine.pure_python.pattern import searcher
from firsthand.engine.pure_python.text import LONGEST_RECORD, lines
from firsthand.engine.pure_python.timestamp import stamp_finder

_PLAIN_IN_TRACE = 8
_LINE = re.compile(rb"((?:[ \t]*\n)*+)([ \t]*+[^\n]+\n?)?")  # after the blank ones above it


def find_lines(data: Data, pattern: Pattern) -> list[Span]:
    search = searcher(pattern)
    spans, start = [], 0
    for line in bytes(data).split(b"\n"):
        if search(line) and line.strip(b" \t"):
            spans.append((start, start + len(line)))
        start += len(line) + 1
    return spans


def oddities(data: Data) -> int:
    text = bytes(data)
    return (
        Oddity.CONTROL * any(byte in text for byte in b"\0\r\x1b")
        | Oddity.JSON * (text.startswith(b"{") or b"\n{" in text)
        | Oddity.NOT_ASCII * (not text.isascii())
    )


def last_stamp(data: Data, syntax: LogSyntax, clock: Clock) -> Stamp | None:
    stamps = (stamp_finder(syntax)(line, clock)[0] for line in reversed(lines(data)))
    return next(filter(None, stamps), None)


class _Kind(Enum):
    INDENTED, TRACE, DATED, PLAIN = range(4)


class _Line(NamedTuple):
    text: bytes
    above: bytes  # the blank lines there
    kind: _Kind
    stamp: Stamp | None
    level: int
    time: int | None


@dataclass
class _Record:
    head: _Line
    text: bytearray
    level: int
    matches: bool
    in_trace: bool
    awaits_level: bool
    plain: int = 0

    def takes(self, line: _Line, has_frames: bool) -> bool:
        dated = bool(self.head.stamp)
        is_open = dated or self.in_trace or self.level >= 0
        if not is_open or line.kind is _Kind.DATED or len(self.text) > LONGEST_RECORD:
            return False
        if line.kind is not _Kind.PLAIN:
            return True
        if self.awaits_level and line.level >= 0:
            self.level = line.level
            return True
        runs_on = self.in_trace and line.level < 0
        return (
            dated or runs_on if has_frames else runs_on and dated and self.plain < _PLAIN_IN_TRACE
        )


class LogFilter:
    def __init__(self, syntax: LogSyntax, clock: Clock, wanted: Wanted) -> None:
        self._stamp_of, self._level_of = stamp_finder(syntax), level_finder(syntax)
        self._is_trace = searcher(compile_pattern(syntax.trace))
        self._search = searcher(wanted.pattern) if wanted.pattern else bool
        self._clock, self._wanted = clock, wanted
        self._time: int | None = None
        self._blank = b""
        self._line: _Line | None = None  # it waits for the next, which may be indented
        self._record: _Record | None = None

    def feed(self, data: Data, last: bool) -> list[Record]:
        found: list[Record] = []
        for blank, text in _LINE.findall(bytes(data)):
            self._blank += blank
            if text:
                line = self._classified(text.removesuffix(b"\n"))
                found += self._advance(line)
        return found + self._advance(None) + self._finished() if last else found

    def _classified(self, text: bytes) -> _Line:
        stamp, letter = self._stamp_of(text, self._clock)
        before, self._time = self._time, stamp[0] if stamp else self._time
        above, self._blank = self._blank, b""
        if text[0] in b" \t":
            return _Line(text, above, _Kind.INDENTED, None, -1, before)
        if self._is_trace(text):
            return _Line(text, above, _Kind.TRACE, None, self._level_of(text, None, None), before)
        kind = _Kind.DATED if stamp else _Kind.PLAIN
        return _Line(text, above, kind, stamp, self._level_of(text, stamp, letter), self._time)

    def _advance(self, following: _Line | None) -> list[Record]:
        line, record, self._line = self._line, self._record, following
        if not line:
            return []
        if record and record.takes(line, bool(following and following.kind is _Kind.INDENTED)):
            record.text += b"\n" + line.above + line.text
            record.matches = record.matches or bool(self._search(line.text))
            record.in_trace |= line.kind is _Kind.TRACE
            record.plain = record.plain + 1 if line.kind is _Kind.PLAIN else 0
            record.awaits_level = False
            return []
        finished = self._finished()
        self._record = _Record(
            line,
            bytearray(line.text),
            line.level,
            matches=bool(self._search(line.text)),
            in_trace=line.kind is _Kind.TRACE,
            awaits_level=bool(
                line.stamp and line.level < 0 and line.text[: line.stamp[3]].endswith(b"M")
            ),
        )
        return finished

    def _finished(self) -> list[Record]:
        record, self._record = self._record, None
        if not record or not record.matches:
            return []
        (window, _, level), time = self._wanted, record.head.time
        if window and (time is None or not window[0] <= time <= window[1]):
            return []
        if level is not None and not 0 <= record.level <= level:
            return []
        return [(bytes(record.text), record.head.stamp, record.level)]
