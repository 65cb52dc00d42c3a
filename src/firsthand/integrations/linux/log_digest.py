"""Reduces a log to what a diagnosis needs, where it is read."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice

from firsthand.core.redact import redact
from firsthand.core.text import one_line
from firsthand.core.times import to_micros
from firsthand.diagnosis.evidence import Window
from firsthand.engine import engine
from firsthand.engine.patterns import compile_pattern
from firsthand.engine.plan import Data, Record, Wanted
from firsthand.integrations.linux.facts import LogDigest, LogLine, LogPattern
from firsthand.parsers.logs.plain import plain, records
from firsthand.parsers.logs.rows import message_of
from firsthand.parsers.logs.syntax import SYNTAX, clock, zone_of

_TROUBLE = (
    r"(?i)^<[0-3]>|\b(?:err(?:or)?|fatal|panic|crit(?:ical)?|emerg|fail(?:ed|ure)|refused|denied"
    r"|cannot|segfault|timed out|in use|no space)\b|(?:error|exception):|^fail: "
)
_WARNING = 4
_TAIL = 256 * 1024  # the last errors are near the end
_UNINDENTED = re.compile(rb"\n(?=\S)")


def digest_log(
    source: str,
    data: bytes,
    window: Window,
    now: datetime,
    offset: int,
    modified: float | None = None,
) -> LogDigest:
    """`offset` is the host's zone, and `modified` the time of the file's last write."""
    text = plain(data, clock(now))
    last = engine().last_stamp(memoryview(text)[-_TAIL:], SYNTAX, clock(now))
    digester = LogDigester(window, now, zone_of(last, modified, offset))
    digester.add([text], modified)
    return digester.digest(source)


class LogDigester:
    """Takes a log's files, the newest first. `offset` is the zone of times that name none."""

    def __init__(self, window: Window, now: datetime, offset: int) -> None:
        self.clock = clock(now, offset)
        self.span = to_micros(window.start), to_micros(window.end or now) + 60_000_000
        self._window, self._now = window, now
        self._grouper = engine().LogGrouper(SYNTAX, self.clock, self.span)
        self._errors: list[LogLine] = []
        self._ending: list[LogLine] = []

    def add(self, pieces: Iterable[Data], modified: float | None) -> None:
        """One file's plain text."""
        tail = b""
        for piece in pieces:
            self._grouper.feed(piece)
            tail = (tail + memoryview(piece)[-_TAIL:])[-_TAIL:]
        if len(self._errors) < 5:
            self._read_ending(tail.partition(b"\n")[2] if len(tail) == _TAIL else tail, modified)

    def has_baseline(self) -> bool:
        return any(before for _, _, before, *_ in self._grouper.groups())

    def digest(self, source: str) -> LogDigest:
        new = sorted(
            (level if level >= 0 else _WARNING, -inside, first, sample, level >= 0)
            for _, level, before, inside, first, _, sample in self._grouper.groups()
            if inside and not before and level <= _WARNING
        )
        troubled = (one for one in new if one[4] or _is_trouble(one[3]))
        return LogDigest(
            source=source,
            has_baseline=self.has_baseline(),
            new=[
                LogPattern(sample=self._sample(text), level=level, count=-count, first=first / 1e6)
                for level, count, first, text, _ in islice(troubled, 5)
            ],
            errors=self._errors,
            ending=self._ending,
        )

    def _read_ending(self, tail: bytes, modified: float | None) -> None:
        end = b"\n".join(tail.rsplit(b"\n", 300)[-300:])
        # A log with no stamps has only the time of its last write.
        undated = not engine().last_stamp(end, SYNTAX, self.clock)
        is_fresh = modified is not None and self._window.holds(modified, modified)
        window = None if undated and is_fresh else self.span
        trouble, written = compile_pattern(_TROUBLE), modified or self._now.timestamp()
        last = records(end, self.clock, Wanted(window))[-3:]
        found = records(tail, self.clock, Wanted(window, trouble))

        def lines_of(record: Record) -> Iterator[tuple[Record, float]]:
            """A trace's own lines stand alone, since the last one says most."""
            (head, *rest), stamp = _UNINDENTED.split(record[0]), record[1]
            time = stamp[0] / 1e6 if stamp else written
            yield (head, stamp, record[2]), time
            # A program that crashes writes its trace long after its last record.
            time = written if last and record == last[-1] and is_fresh else time
            yield from (((text.partition(b"\n")[0], None, -1), time) for text in rest)

        errors = (
            LogLine(time=time, text=_text(line))
            for record in reversed(found)
            for line, time in reversed(list(lines_of(record)))
            if line[2] <= _WARNING and _is_trouble(line[0])
        )
        self._errors = [*reversed(list(islice(errors, 5))), *self._errors][-5:]
        ending = [pair for record in last for pair in lines_of(record)][-3:]
        self._ending = self._ending or [LogLine(time=time, text=_text(x)) for x, time in ending]

    def _sample(self, text: bytes) -> str:
        return _text((text, engine().last_stamp(text, SYNTAX, self.clock), -1))


def _is_trouble(text: bytes) -> bool:
    return bool(engine().find_lines(text, compile_pattern(_TROUBLE)))


def _text(record: Record) -> str:
    # Redacted before it is cut, or the cut could hide a secret's label from the rules.
    text = redact(message_of(record[0][:16_000], record[1])[:4000])
    return one_line(re.sub(r"\n\s*", " ", text), 300)
