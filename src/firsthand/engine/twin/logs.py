import re
from collections.abc import Callable
from functools import cache

from firsthand.engine.patterns import Pattern
from firsthand.engine.plan import Clock, Line, LogSyntax, Span
from firsthand.engine.twin.text import lines
from firsthand.engine.twin.timestamp import stamp_finder

_HEAD = 160
_PRIORITY = re.compile(rb"<(\d{1,3})>")
_STANDS_AS_LEVEL = re.compile(
    rb"(?<=level=)|(?<=level=\")|(?<=[\[<:])[A-Za-z]+[\]>]|(?<![^ \t])[A-Za-z]+:"
    rb"|(?<=\t)[A-Za-z]+\t|(?<![^ \t\[|])[A-Z]+(?![^ \t\]:|])"
)


def find_lines(data: bytes, pattern: Pattern) -> list[Span]:
    search = re.compile(pattern.source).search
    spans, start = [], 0
    for line in data.split(b"\n"):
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


def read_log(
    data: bytes, syntax: LogSyntax, clock: Clock, window: Span | None, pattern: Pattern | None
) -> list[Line]:
    stamp_of, level_of = stamp_finder(syntax), level_finder(syntax)
    search = re.compile(pattern.source if pattern else b"").search
    found, time = [], None
    for line in lines(data):
        stamp, letter = stamp_of(line, clock)
        time = stamp[0] if stamp else time
        if window and (time is None or not window[0] <= time <= window[1]):
            continue
        if search(line):
            found.append((line, stamp, level_of(line, letter)))
    return found
