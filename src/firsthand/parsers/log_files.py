"""Filters a log file of any size: in pieces, and by bisection where it is in order of time."""

import io
from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from typing import BinaryIO

from firsthand.core.errors import InputError
from firsthand.core.text import is_wide, size
from firsthand.core.times import to_micros
from firsthand.engine import engine
from firsthand.engine.patterns import compile_pattern
from firsthand.engine.plan import Clock, Line, Span
from firsthand.parsers.limits import MAX_BYTES, prepared
from firsthand.parsers.logs import SYNTAX, check_is_text, clock, plain, rows_of
from firsthand.parsers.result import Parsed

_PIECE = 2**20  # stays in the processor's cache from its read to its search
_BLOCK, _SAMPLES = 16 * 1024, 32
_SEEK_FROM = 32 * 2**20  # a smaller file is read whole in a moment, whatever its order
_DISORDER = 60_000_000  # microseconds; threads and buffers write a little out of turn
_FOREVER = 2**62


def filter_log(
    file: BinaryIO,
    match: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    zone: tzinfo | None = None,
    seek: bool = True,
) -> Parsed:
    """The records that match, from `since` to `until`. `zone` is for times that name none."""
    pattern = compile_pattern(match) if match else None
    start = file.read(4096)
    if is_wide(start):
        file = io.BytesIO(prepared(start + file.read(MAX_BYTES)))
        start = file.read(4096)
    check_is_text(prepared(start) if len(start) < 4096 else start)
    now = datetime.now(UTC)
    at = clock(now, _offset(zone, since or until or now))
    within = to_micros(since) if since else -_FOREVER, to_micros(until) if until else _FOREVER
    # The engine knows one offset, so its window is wider by what the zone's clocks move.
    margin = abs(at.offset - _offset(zone, until or now)) * 1_000_000
    window = (within[0] - margin, within[1] + margin) if since or until else None
    length, notes = None, []
    if window and seek and file.seekable() and (part := _part(file, window, at)):
        start, length = b"", part[1] - part[0]
        notes.append(
            f"Only {size(length)} of {size(file.seek(0, io.SEEK_END))} was read, since samples "
            "show the log in order of time. To read it all, pipe it in with `cat`."
        )
        file.seek(part[0])
    wanted = engine().LogFilter(SYNTAX, at, window, pattern)
    lines: list[Line] = []
    kept, dated = 0, not window
    for piece in map(plain, _pieces(file, start, length)):
        for line in wanted.feed(piece):
            lines.append(line)
            kept += len(line[0])
        dated = dated or bool(engine().last_stamp(piece, SYNTAX, at))
        if kept > MAX_BYTES:
            raise InputError(
                f"Over {size(MAX_BYTES)} of the log was chosen. Narrow --match, --since or --until."
            )
    if not dated and length is None:
        raise InputError("No line has a time that can be read. Leave out --since and --until.")
    parsed = rows_of(lines, zone, at, whole_records=not pattern, within=within)
    return Parsed(parsed.mode, parsed.rows, (*parsed.notes, *notes))


def _offset(zone: tzinfo | None, time: datetime) -> int:
    return int((time.astimezone(zone or UTC).utcoffset() or timedelta()).total_seconds())


def _part(file: BinaryIO, window: Span, at: Clock) -> Span | None:
    """The bytes that hold the window, unless that is most of the file or it is out of order."""
    place = file.tell()
    length = file.seek(0, io.SEEK_END)
    blocks = length // _BLOCK
    times: dict[int, int] = {}

    def time_of(block: int) -> int:
        file.seek(block * _BLOCK)
        lines = file.read(_BLOCK).partition(b"\n")[2].rpartition(b"\n")[0]
        if not (stamp := engine().last_stamp(plain(lines), SYNTAX, at)):
            raise LookupError
        times[block] = stamp[0]
        return stamp[0]

    def line_after(block: int) -> int:
        file.seek(block * _BLOCK)
        return block * _BLOCK + len(file.readline(MAX_BYTES))

    try:
        if length < _SEEK_FROM:
            return None
        for sample in range(_SAMPLES + 1):
            time_of((blocks - 1) * sample // _SAMPLES)
        first = bisect_left(range(blocks), window[0] - _DISORDER, key=time_of)
        last = bisect_left(range(blocks), window[1] + _DISORDER, key=time_of) + 1
        in_order = all(times[a] <= times[b] + _DISORDER for a, b in pairwise(sorted(times)))
        # One block earlier, for the stamp that the first block's undated lines go by.
        start = line_after(first - 1) if first > 1 else 0
        end = line_after(last) if last < blocks else length
        return (start, end) if in_order and 0 <= end - start < 0.9 * length else None
    except LookupError:
        return None
    finally:
        file.seek(place)


def _pieces(file: BinaryIO, start: bytes, length: int | None) -> Iterator[memoryview]:
    """`start`, then the file, in whole lines. Each piece is overwritten by the next."""
    buffer, held = bytearray(start.ljust(_PIECE)), len(start)
    left = _FOREVER if length is None else length
    while count := file.readinto(memoryview(buffer)[held : held + left]):  # type: ignore[attr-defined]
        held, left = held + count, left - count
        end = buffer.rfind(b"\n", 0, held) + 1 or buffer.rfind(b"\r", 0, held) + 1
        if end:
            yield memoryview(buffer)[:end]
            buffer[: held - end], held = buffer[end:held], held - end
        elif held >= MAX_BYTES:
            raise InputError(f"The log has a line of over {size(MAX_BYTES)}, so it is no text log.")
        elif held == len(buffer):
            buffer = buffer * 2
    yield memoryview(buffer)[:held]
