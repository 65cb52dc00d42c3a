"""The errors that a server's logs hold from the time that counts as now."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from firsthand.core.literals import without_data
from firsthand.core.redact import redact
from firsthand.core.text import one_line
from firsthand.core.times import from_seconds
from firsthand.engine import engine
from firsthand.engine.plan import Record
from firsthand.hosts.host import Host
from firsthand.parsers.logs.plain import PlainText, records
from firsthand.parsers.logs.rows import message_of
from firsthand.parsers.logs.syntax import SYNTAX, clock, zone_of
from firsthand.servers.facts import LoggedError

TAIL = 512 * 1024
_WARNING = 4
_MOST = 8  # shapes from one log
_UNDATED_ENDING = 30  # records, in a log that has only the time of its last write
_TROUBLE = re.compile(
    rb"(?i)(?:error|exception)\b(?!s)|\b(?:fatal|panic|fail(?:ed|ure)|refused|denied|cannot|can't"
    rb"|could ?n.?t|timed? ?out|too many|exhausted|deadlock|oom|misconf|readonly|traceback)\b"
)
_AT_ANY_LEVEL = re.compile(
    rb"(?i)no space left|(?:terminated by|exited on) signal|out of memory|too many open files"
    rb"|shutdown request"
    rb"|received sigterm|normal shutdown|user requested shutdown"
)
_REQUEST_LINE = re.compile(rb'"[A-Z]{3,7} \S+ HTTP/[\d.]+" \d{3} ')
_FRAME = re.compile(
    r"\s|Traceback |During handling|The above exception|#\d+ |Stack trace|goroutine "
)
_QUERY_STRING = re.compile(r"(?<=[\w/])\?\w[^\s\"']*")
_VARIABLE = re.compile(r"\b(?=\w*\d)\w+")


class Tail(NamedTuple):
    source: str
    earlier: bytes
    new: bytes = b""  # written while it was watched
    modified: float = 0
    encoding: str | None = None


def errors_in(
    host: Host, tail: Tail, since: float, well: tuple[float, float] | None
) -> list[LoggedError]:
    """One that was as frequent while all was `well` is marked as old."""
    now, shapes = host.now(), defaultdict[str, list[tuple[float, bool, str]]](list)
    (start, end), oldest, before = well or (0, 0), now, defaultdict[str, int](int)
    for time, record in _dated(host, tail):
        oldest = min(oldest, time)
        if not _is_trouble(record):
            continue
        text = _told(record)
        shape = _VARIABLE.sub("0", text)[:300]
        if time >= since:
            shapes[shape].append((time, record[2] == _WARNING, text))
        before[shape] += start <= time <= end
    stretch = max(1, end - max(start, oldest))
    found = [
        LoggedError(
            source=tail.source,
            text=_safe(seen[-1][2]),
            count=len(seen),
            first=seen[0][0],
            last=seen[-1][0],
            is_warning=seen[-1][1],
            is_old=before[shape] >= 2
            and before[shape] / stretch >= 0.3 * len(seen) / (now - since + 1),
        )
        for shape, seen in shapes.items()
    ]
    return sorted(found, key=lambda error: (error.is_warning, -error.count))[:_MOST]


def _dated(host: Host, tail: Tail) -> Iterator[tuple[float, Record]]:
    now = from_seconds(host.now())
    earlier, new = (
        PlainText(clock(now), tail.encoding or "utf-8", head=data).feed(data, True)
        for data in (tail.earlier, tail.new)
    )
    last = engine().last_stamp(bytes(earlier) + new, SYNTAX, clock(now))
    at = clock(now, zone_of(last, tail.modified, host.utc_offset()))
    old, time = records(earlier, at), None
    dated = max((index for index, record in enumerate(old) if record[1]), default=-1)
    for index, record in enumerate(old):
        time = record[1][0] / 1e6 if record[1] else time
        # Undated lines at the end may be far younger than the start-up banner above them.
        if index >= dated and (index > dated or b"\n" in record[0]):
            if index >= len(old) - _UNDATED_ENDING and not new:
                yield max(time or 0, tail.modified), record
            elif record[1] and time:
                yield time, record
        elif time:
            yield time, record
    yield from ((now.timestamp(), record) for record in records(new, at))


def _is_trouble(record: Record) -> bool:
    text, _, level = record
    if level > _WARNING:
        return bool(_AT_ANY_LEVEL.search(text) or b"\nTraceback (" in text)
    if level >= 0:
        return True
    return bool(_TROUBLE.search(text) or _AT_ANY_LEVEL.search(text)) and not _REQUEST_LINE.search(
        text
    )


def _told(record: Record) -> str:
    """Its first line, and the lines of its trace that say what went wrong, the last first."""
    first, *rest = message_of(record[0][:32_000], record[1]).split("\n")
    said = [line for line in dict.fromkeys(reversed(rest)) if not _FRAME.match(line)]
    lines = [*said[:3], first[:200]] if said else [first, *(line.strip() for line in rest[-1:])]
    return "\n".join(line[:600] for line in lines if not line.startswith("Traceback "))


def _safe(text: str) -> str:
    lines = (without_data(_QUERY_STRING.sub("", line)) for line in text.split("\n"))
    return one_line(redact(" | ".join(lines)), 400)
