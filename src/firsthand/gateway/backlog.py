"""The alerts that this process has received, and has yet to enter in their incidents.

Those with a promise are in a stored batch too. The others are only in memory, since a full disk is
one of the reasons why Temporal may be away.
"""

import asyncio
from bisect import insort
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple
from weakref import WeakValueDictionary

from firsthand.oncall.occurrences import Outcome, group_of, series_of, subject_digests
from firsthand.oncall.series import Series
from firsthand.parsers.alerts import Received

MAX_ALERTS, MAX_BYTES = 20_000, 32 * 2**20
STORM_ALERTS = 33


class Taken(NamedTuple):
    run: str | None
    outcome: Outcome


class Promise(NamedTuple):
    """What the reply says of an alert that is entered later."""

    run: str
    outcome: Outcome
    series: Series | None = None  # as it will then be, unless the promise was read from a batch
    fired_again: bool = False
    has_work: bool = True  # False for a mere repeat


@dataclass(eq=False)
class Arrival:
    received: Received
    series: str
    group: str
    subject: tuple[str, ...]  # as digests
    at: datetime
    delivered: datetime  # the same for all of one request
    promise: Promise | None = None
    result: Taken | Exception | None = None


class Backlog:
    """One queue for each group, so that a resolve never overtakes its alert."""

    def __init__(self) -> None:
        self._queues: dict[str, list[Arrival]] = {}
        self._locks = WeakValueDictionary[str, asyncio.Lock]()
        self._bytes = 0
        self.held: dict[Arrival, int] = {}  # those whose request has failed, with their sizes
        self.retrying: asyncio.Task[None] | None = None
        self.batches: dict[str, asyncio.Task[None]] = {}  # what drains each, by its run id
        self.latest = deque[datetime](maxlen=STORM_ALERTS)  # when the last alerts came
        self.symptoms: dict[str, str] = {}  # while there are batches: the first run of each
        self.storing, self.draining = asyncio.Lock(), asyncio.Lock()
        self.recovered = False  # the batches that an earlier process left have been read

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def add(self, received: Received, delivered: datetime) -> Arrival:
        """A sender's retry of one that is held takes no more room."""
        self.latest.append(delivered)
        series, group = series_of(received), group_of(received)
        queue = self._queues.setdefault(group, [])
        for earlier in reversed(queue):
            if earlier not in self.held or earlier.received.alert.status != received.alert.status:
                break
            if earlier.series == series:
                if _same(earlier.received, received):
                    return earlier
                break
        subject = subject_digests(received)
        queue.append(Arrival(received, series, group, subject, datetime.now(UTC), delivered))
        return queue[-1]

    def restore(self, arrivals: Sequence[Arrival]) -> None:
        for arrival in arrivals:
            insort(self._queues.setdefault(arrival.group, []), arrival, key=lambda one: one.at)

    def promise(self, arrival: Arrival, promise: Promise) -> None:
        arrival.promise = promise
        self._bytes -= self.held.pop(arrival, 0)

    def queue(self, group: str) -> list[Arrival]:
        return list(self._queues.get(group, ()))

    def lock(self, group: str) -> asyncio.Lock:
        return self._locks.setdefault(group, asyncio.Lock())

    def first(self, group: str) -> Arrival:
        return self._queues[group][0]

    def settle(self, arrival: Arrival, result: Taken | Exception) -> None:
        if not arrival.result:
            self._bytes -= self.held.pop(arrival, 0)
            self._queues[arrival.group].remove(arrival)
            if not self._queues[arrival.group]:
                del self._queues[arrival.group]
        arrival.result = result

    def hold(self, arrival: Arrival) -> bool:
        """False if there is no room."""
        if arrival not in self.held:
            size = len(arrival.received.alert.model_dump_json())
            if len(self.held) >= MAX_ALERTS or self._bytes + size > MAX_BYTES:
                self.settle(arrival, TimeoutError("there was no room to hold it"))
                return False
            self.held[arrival] = size
            self._bytes += size
        return True


def _same(one: Received, other: Received) -> bool:
    distinct = {(r.alert.status, r.alert.starts_at, r.dropped_by_sender) for r in (one, other)}
    return len(distinct) == 1
