import re
from collections.abc import Callable
from functools import cache

from firsthand.engine.nfa import Pattern
from firsthand.engine.plan import Clock, Data, Line, LogSyntax, Span, Stamp
from firsthand.engine.pure_python.pattern import searcher
from firsthand.engine.pure_python.text import lines
from firsthand.engine.pure_python.timestamp import stamp_finder

_HEAD = 160
_ODD = (b"\0", b"\r", b"\x1b", b"\xc2\xa0", b"\n{")
_PRIORITY = re.compile(rb"<(\d{1,3})>")
_STANDS_AS_LEVEL = re.compile(
    rb"(?<=level=)|(?<=level=\")|(?<=[\[<:])[A-Za-z]+[\]>]|(?<![^ \t])[A-Za-z]+:"
    rb"|(?<=\t)[A-Za-z]+\t|(?<![^ \t\[|])[A-Z]+(?![^ \t\]:|])"
)


def find_lines(data: Data, pattern: Pattern) -> list[Span]:
    search = searcher(pattern)
    spans, start = [], 0
    for line in bytes(data).split(b"\n"):
        if search(line) and line.strip(b" \t"):
            spans.append((start, start + len(line)))
        start += len(line) + 1
    return spans


@cache
def level_finder(syntax: LogSyntax) -> Callable[[bytes, bytes | None], int]:
    """A function from a line and its glog letter to its severity."""
    levels = {word.encode(): level for word, level in syntax.levels}
    words = re.compile(rb"(?i)(?<![a-z])(?:%s)(?![a-z])" % b"|".join(levels))

    def find(line: bytes, letter: bytes | None) -> int:
        if line[0] in b" \t":
            return -1
        if (priority := _PRIORITY.match(line)) and int(priority[1]) < 192:
            return int(priority[1]) % 8
        if letter:
            return b"..FEW.I".index(letter)
        for word in words.finditer(line):
            if word.start() >= _HEAD:
                break
            if _STANDS_AS_LEVEL.match(line, word.start()):
                return levels[word[0].lower()]
        return -1

    return find


def is_plain(data: Data) -> bool:
    text = bytes(data)
    marked = text[:1] in (b"{", b"\xef", b"\xfe", b"\xff")
    return not marked and not any(odd in text for odd in _ODD)


def last_stamp(data: Data, syntax: LogSyntax, clock: Clock) -> Stamp | None:
    stamps = (stamp_finder(syntax)(line, clock)[0] for line in reversed(lines(data)))
    return next(filter(None, stamps), None)


class LogFilter:
    def __init__(
        self, syntax: LogSyntax, clock: Clock, window: Span | None, pattern: Pattern | None
    ) -> None:
        self._stamp_of, self._level_of = stamp_finder(syntax), level_finder(syntax)
        self._search = searcher(pattern) if pattern else None
        self._clock, self._window = clock, window
        self._time: int | None = None

    def feed(self, data: Data) -> list[Line]:
        found, window = [], self._window
        for line in lines(data):
            stamp, letter = self._stamp_of(line, self._clock)
            time = self._time = stamp[0] if stamp else self._time
            if window and (time is None or not window[0] <= time <= window[1]):
                continue
            if not self._search or self._search(line):
                found.append((line, stamp, self._level_of(line, letter)))
        return found


def read_log(
    data: Data, syntax: LogSyntax, clock: Clock, window: Span | None, pattern: Pattern | None
) -> list[Line]:
    return LogFilter(syntax, clock, window, pattern).feed(data)
