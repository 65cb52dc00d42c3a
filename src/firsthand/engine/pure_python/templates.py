import re
from collections import defaultdict
from dataclasses import dataclass

from firsthand.engine.plan import Clock, Data, Group, LogSyntax, Span
from firsthand.engine.pure_python.levels import level_finder
from firsthand.engine.pure_python.text import WORD, lines
from firsthand.engine.pure_python.timestamp import stamp_finder

_MAX_WORDS, _MAX_SHAPES, _COMPARED, _LONGEST_SAMPLE = 48, 50_000, 64, 4096
_ANY = b"<*>"
_VARIABLE = re.compile(rb"(?<![^ \t])((?>[^ \t\d]*[=\[(:])?)[^ \t\d]*+\d[^ \t]*")


@dataclass
class _Group:
    words: list[bytes]
    level: int
    before: int = 0
    inside: int = 0
    first: int = 0
    last: int = 0
    sample: bytes = b""


class _Templates:
    def __init__(self) -> None:
        self.groups: list[_Group] = []
        self._shapes: dict[tuple[tuple[bytes, ...], int], _Group] = {}
        self._peers: defaultdict[tuple[int, int], list[_Group]] = defaultdict(list)

    def find(self, words: list[bytes], level: int) -> _Group:
        shape = tuple(words), level
        if shape not in self._shapes:
            if len(self._shapes) >= _MAX_SHAPES:
                return self._place([_ANY], level)
            self._shapes[shape] = self._place(words, level)
        return self._shapes[shape]

    def _place(self, words: list[bytes], level: int) -> _Group:
        peers = self._peers[len(words), level]
        for group in reversed(peers[-_COMPARED:]):
            pairs = list(zip(words, group.words, strict=True))
            if sum(ours == theirs for ours, theirs in pairs) * 5 >= len(words) * 4:
                group.words = [ours if ours == theirs else _ANY for ours, theirs in pairs]
                return group
        peers.append(_Group(words, level))
        self.groups.append(peers[-1])
        return peers[-1]


class LogGrouper:
    def __init__(self, syntax: LogSyntax, clock: Clock, window: Span) -> None:
        self._stamp_of, self._level_of = stamp_finder(syntax), level_finder(syntax)
        self._clock, self._window, self._templates = clock, window, _Templates()
        self._time: int | None = None

    def feed(self, data: Data) -> None:
        sampled = None  # the group whose sample is the line above
        for line in lines(data):
            if sampled and line[0] in b" \t":
                sampled.sample += b"\n" + line[:_LONGEST_SAMPLE]
            sampled = None
            stamp, letter = self._stamp_of(line, self._clock)
            time = self._time = stamp[0] if stamp else self._time
            if line[0] in b" \t" or time is None or time > self._window[1]:
                continue
            text = line[: stamp[2]] + b" " + line[stamp[3] :] if stamp else line
            words = WORD.findall(_VARIABLE.sub(lambda match: match[1] + _ANY, text))
            group = self._templates.find(words[:_MAX_WORDS], self._level_of(line, stamp, letter))
            if time < self._window[0]:
                group.before += 1
                continue
            if not group.inside:
                group.first, group.last, group.sample = time, time, line[:_LONGEST_SAMPLE]
                sampled = group
            group.inside += 1
            group.first, group.last = min(group.first, time), max(group.last, time)

    def groups(self) -> list[Group]:
        return [
            (b" ".join(g.words), g.level, g.before, g.inside, g.first, g.last, g.sample)
            for g in self._templates.groups
        ]
