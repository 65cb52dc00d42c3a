"""Works out the run and the outcome that each alert of a large delivery will have."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from firsthand.gateway import incidents, resolving
from firsthand.gateway.backlog import Arrival, Promise
from firsthand.gateway.state import GatewayState
from firsthand.oncall.occurrences import former_series_of
from firsthand.oncall.series import Series, SeriesPlan, on_firing, on_resolved
from firsthand.temporal.records import series
from firsthand.temporal.store import markers

_AT_ONCE = 96


@dataclass
class _State:
    series: Series | None = None
    first_seen: datetime | None = None  # of an alert with no start time
    is_stored: bool = True  # no alert in the backlog changes it


async def make(gateway: GatewayState, arrivals: Sequence[Arrival]) -> dict[Arrival, Promise]:
    """Leaves out an alert whose outcome only entering it can tell, and the rest of its group."""
    own = set(arrivals)
    queues = [
        _foreseeable(gateway.backlog.queue(group), own)
        for group in dict.fromkeys(arrival.group for arrival in arrivals)
    ]
    states = await _read(gateway, [arrival for queue in queues for arrival in queue])
    promises = {}
    for queue in queues:
        if any(arrival.result for arrival in queue if not arrival.promise):
            continue  # another request is entering them, so what was read may be out of date
        for arrival in queue:
            if not (promise := _next(states[arrival.series], arrival)):
                break
            if not arrival.promise:
                promises[arrival] = promise
    return promises


def _foreseeable(queue: Sequence[Arrival], own: set[Arrival]) -> Sequence[Arrival]:
    for number, arrival in enumerate(queue):
        if not arrival.promise and not (arrival in own and _is_of_one_series(arrival)):
            return queue[:number]
    return queue


def _is_of_one_series(arrival: Arrival) -> bool:
    """A resolve with a subject, or with no start, may end the incidents of others."""
    received, alert = arrival.received, arrival.received.alert
    if alert.status == "firing":
        return True
    as_released = received.former and (former_series_of(received), received.former.start)
    is_same = as_released in (None, (arrival.series, alert.starts_at))
    return bool(alert.starts_at and received.subject is None and is_same)


async def _read(gateway: GatewayState, arrivals: Sequence[Arrival]) -> dict[str, _State]:
    """The state of each series before the first of these alerts, or after it if that is known."""
    firsts = {arrival.series: arrival for arrival in reversed(arrivals)}
    undated = {arrival.series for arrival in arrivals if not arrival.received.alert.starts_at}
    client, states, waiting = gateway.client, {}, iter(firsts.items())

    async def work() -> None:
        for name, first in waiting:
            foreseen = first.promise and first.promise.series
            states[name] = state = _State(foreseen or await series.read(client, name))
            if name in undated:
                marker = await markers.read(client, resolving.firing_marker(name))
                state.first_seen = marker.at if marker else None

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return states


def _next(state: _State, arrival: Arrival) -> Promise | None:
    """Moves the state on. An alert that it already reflects changes nothing."""
    alert, name, known = arrival.received.alert, arrival.series, state.series
    if not alert.starts_at:
        state.first_seen = state.first_seen or arrival.at
    start = alert.starts_at or state.first_seen or arrival.at
    if alert.status == "firing":
        plan = on_firing(name, known, start, arrival.at)
    else:
        plan = on_resolved(name, known, start, alert.ends_at, arrival.at)
    if plan.fired_again and arrival.received.dropped_by_sender and known:
        plan = SeriesPlan(known.occurrences[-1].run)
    if plan.start and not plan.series:  # a late copy, perhaps, and only a start can tell
        return None
    has_work = plan.start or plan.resolves or arrival.subject or not state.is_stored
    state.series, state.is_stored = plan.series or known, False
    outcome = incidents.outcome_of(arrival, plan.start)
    return Promise(plan.run, outcome, state.series, plan.fired_again, bool(has_work))
