"""Finds a window of time in a large log by bisection."""

from bisect import bisect_left
from itertools import pairwise

from firsthand.engine import engine
from firsthand.engine.plan import Clock, Span, Stamp
from firsthand.parsers.logs.files import LogFile
from firsthand.parsers.logs.plain import plain
from firsthand.parsers.logs.syntax import SYNTAX

SEEK_FROM = 32 * 2**20  # a smaller file is read whole in a moment, whatever its order
_BLOCK, _SAMPLES = 4096, 32
_REACH = (1, 16, 256)  # in blocks; a long line or trace may fill the first
_DISORDER = 60_000_000  # microseconds; threads and buffers write a little out of turn


def stamp_before(log: LogFile, offset: int, at: Clock) -> Stamp | None:
    """Of the last whole line that has one, if that is near."""
    for blocks in _REACH:
        start = max(0, offset - blocks * _BLOCK)
        data = log.read_at(start, offset - start)
        data = data.partition(b"\n")[2] if start else data
        data = data if offset == log.length else data.rpartition(b"\n")[0]
        stamp = engine().last_stamp(plain(data, at, log.head), SYNTAX, at)
        if stamp or not start:
            return stamp
    return None


def find_window(log: LogFile, window: Span, at: Clock) -> Span | None:
    """The bytes that hold it. None if the log is small, has no times, or is out of order."""
    length = log.length or 0
    if length < SEEK_FROM:
        return None
    blocks = length // _BLOCK
    times: dict[int, int] = {}

    def time_of(block: int) -> int:
        if block not in times:
            if not (stamp := stamp_before(log, (block + 1) * _BLOCK, at)):
                raise LookupError
            times[block] = stamp[0]
        return times[block]

    try:
        for sample in range(1, _SAMPLES + 1):
            time_of((blocks - 1) * sample // _SAMPLES)
        # The first block is never asked, since it may be a banner or a hole with no time above it.
        first, last = (
            bisect_left(range(blocks), time, lo=1, key=time_of)
            for time in (window[0] - _DISORDER, window[1] + _DISORDER)
        )
    except LookupError:
        return None
    if any(times[a] > times[b] + _DISORDER for a, b in pairwise(sorted(times))):
        return None
    # One block earlier, for the stamp that the first block's undated lines go by.
    start = log.line_after((first - 1) * _BLOCK) if first > 1 else 0
    end = log.line_after((last + 1) * _BLOCK) if last + 1 < blocks else length
    return (start, end) if start <= end else None
