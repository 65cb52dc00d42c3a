"""Searches the parts of a large text log side by side."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from threading import Event

from firsthand.engine.plan import Clock, Record, Span
from firsthand.parsers.logs.files import LogFile
from firsthand.parsers.logs.plain import records

SMALLEST_PART = 8 * 2**20
PIECE = 2**21  # for a search, whose threads would otherwise wait for the GIL too often
_MOST_THREADS = 4  # more would only wait for memory
_HEAD_START = 8 * 2**20  # bytes of records that a thread holds until their turn comes
_RECORD_OVERHEAD = 250

Batches = Iterator[list[Record]]


def split(log: LogFile, part: Span, at: Clock) -> list[Span]:
    """Each begins with a dated line, so that it reads as it would after the one before."""
    start, end = part
    count = min(os.cpu_count() or 1, _MOST_THREADS, (end - start) // SMALLEST_PART)
    cuts = (_dated_line(log, start + (end - start) * n // count, at) for n in range(1, count))
    return list(pairwise([start, *sorted({cut for cut in cuts if start < cut < end}), end]))


def in_order(first: Batches, *others: Batches) -> Batches:
    left = Event()

    def head_start(batches: Batches) -> Batches:
        held, room = [], _HEAD_START
        for batch in batches:
            held.append(batch)
            room -= sum(len(text) + _RECORD_OVERHEAD for text, _, _ in batch)
            if room < 0 or left.is_set():
                break
        return chain(held, batches)

    with ThreadPoolExecutor(_MOST_THREADS) as threads:
        started = [threads.submit(head_start, batches) for batches in others]
        try:
            yield from first
            while started:
                yield from started.pop(0).result()
        finally:
            left.set()


def _dated_line(log: LogFile, offset: int, at: Clock) -> int:
    """Where one starts soon after `offset`, or else 0."""
    block = log.read_at(offset, 2**13)
    whole = block[block.find(b"\n") + 1 : block.rfind(b"\n") + 1]
    head = next((text for text, stamp, _ in records(whole, at) if stamp), None)
    return offset + block.find(b"\n" + head) + 1 if head else 0
