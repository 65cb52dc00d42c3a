"""The errors that a server's logs hold from the time that counts as now."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from firsthand.core.times import from_seconds
from firsthand.diagnosis.targets import Caller
from firsthand.engine import engine
from firsthand.engine.plan import Record
from firsthand.hosts.host import Host
from firsthand.parsers.logs.plain import PlainText, records
from firsthand.parsers.logs.rows import message_of
from firsthand.parsers.logs.syntax import SYNTAX, clock, zone_of
from firsthand.servers.error_text import TROUBLE, safe
from firsthand.servers.facts import LoggedError

TAIL = 512 * 1024
_WARNING = 4
_MOST = 8  # shapes from one log
_UNDATED_ENDING, _PER_ROUTE = 200, 4  # records at a log's end; errors among them that are recent
_AT_ANY_LEVEL = re.compile(
    rb"(?i)no space left|(?:terminated by|exited on) signal|out of memory|too many open files"
    rb"|shutdown request|received sigterm|normal shutdown|user requested shutdown"
)
_REQUEST_LINE = re.compile(rb'/\S*(?: HTTP/[\d.]+)?"? (?:-> |status=)?[1-5]\d\d(?:\s|$)')
# A proxy that has stopped waiting is an effect.
_CLIENT_LEFT = re.compile(rb"BrokenPipeError|EPIPE|processing of request from|write: broken pipe")
_STATEMENT = re.compile(rb"[^\n]{0,200}? (STATEMENT:  .*)", re.S)  # PostgreSQL's, after its error
_FRAME = re.compile(
    r"\s|Traceback |During handling|The above exception|#\d+ |Stack trace|goroutine "
)
_VARIABLE = re.compile(r"\b(?=\w*\d)\w+")


class Tail(NamedTuple):
    source: str
    data: bytes
    modified: float = 0
    encoding: str | None = None


def errors_in(host: Host, tail: Tail, since: float, caller: Caller | None) -> list[LoggedError]:
    """One that was as frequent while all was well is marked as old."""
    now, shapes = host.now(), defaultdict[str, list[tuple[float, bool, str]]](list)
    (start, end), before = (caller and caller.well) or (0, 0), defaultdict[str, int](int)
    oldest, troubles = _troubles(host, tail, caller.routes if caller else ())
    for time, record in troubles:
        text = _told(record)
        shape = _VARIABLE.sub("0", text)[:300]
        if time >= since:
            shapes[shape].append((time, record[2] == _WARNING, text))
        before[shape] += start <= time <= end
    stretch = max(1, end - max(start, oldest))
    found = [
        LoggedError(
            source=tail.source,
            text=safe(seen[-1][2]),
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


def _troubles(
    host: Host, tail: Tail, routes: Sequence[str]
) -> tuple[float, list[tuple[float, Record]]]:
    """The time of its first record, and each error with its time."""
    now = from_seconds(host.now())
    text = PlainText(clock(now), tail.encoding or "utf-8", head=tail.data).feed(tail.data, True)
    last = engine().last_stamp(text, SYNTAX, clock(now))
    found = records(text, clock(now, zone_of(last, tail.modified, host.utc_offset())))
    paths = (re.escape(route.rpartition(" ")[2]).replace(":id", r"[^/\s]+") for route in routes)
    failing = re.compile(rf"(?<![\w/])(?:{'|'.join(paths) or '(?!)'})(?![\w/])".encode())
    last_dated = max((index for index, record in enumerate(found) if record[1]), default=-1)
    dated, undated, time = list[tuple[float, Record]](), list[Record](), None
    for index, record in enumerate(found):
        time = record[1][0] / 1e6 if record[1] else time
        if statement := _STATEMENT.match(record[0]):
            for at, (said, stamp, level) in dated[-1:]:
                dated[-1] = at, (b"%b %b" % (said, statement[1].replace(b"\n", b" ")), stamp, level)
        elif not _is_trouble(record, failing):
            continue
        # Undated lines at the end may be far younger than the last dated one above them.
        elif index > last_dated or (index == last_dated and b"\n" in record[0]):
            undated += [record] * (index >= len(found) - _UNDATED_ENDING)
        elif time:
            dated.append((time, record))
    # Only their order is known. An earlier fault's errors are further up, or name other routes.
    undated = undated[-_PER_ROUTE * max(1, len(routes)) :]
    undated = [record for record in undated if failing.search(record[0])] or undated
    oldest = next((record[1][0] / 1e6 for record in found if record[1]), now.timestamp())
    return oldest, dated + [(max(tail.modified, time or 0), record) for record in undated]


def _is_trouble(record: Record, failing: re.Pattern[bytes]) -> bool:
    text, _, level = record
    if _CLIENT_LEFT.search(text):
        return False
    if level > _WARNING:
        return bool(_AT_ANY_LEVEL.search(text) or b"\nTraceback (" in text)
    if level >= 0 or _AT_ANY_LEVEL.search(text):
        return True
    return bool(TROUBLE.search(text) or failing.search(text)) and not _REQUEST_LINE.search(text)


def _told(record: Record) -> str:
    """Its first line, and the lines of its trace that say what went wrong, the last first."""
    first, *rest = message_of(record[0], record[1]).split("\n")
    said = [line for line in dict.fromkeys(reversed(rest[-300:])) if not _FRAME.match(line)]
    lines = [*said[:3], first[:200]] if said else [first, *(line.strip() for line in rest[-1:])]
    return "\n".join(line[:600] for line in lines if not line.startswith("Traceback "))
