"""Gives alerts to Temporal in order, and holds those that it can't take until it can.

Alertmanager tries again after a 503, but Grafana doesn't.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import structlog

from firsthand.gateway import batching
from firsthand.gateway.backlog import Arrival
from firsthand.gateway.delivering import AWAY, RETRY_SECONDS, deliver_all, log_lost
from firsthand.gateway.state import GatewayState, NotReady
from firsthand.parsers.alerts import Delivery

log = structlog.get_logger()


class NotTaken(NotReady):
    def __init__(self, cause: Exception, held: int, lost: int) -> None:
        super().__init__(str(cause))
        self.held, self.lost = held, lost


async def take(gateway: GatewayState, delivery: Delivery) -> dict[str, Any]:
    """Raises unless Temporal has them all. Sending them again is harmless."""
    counted = gateway.metrics.alerts
    for fault in delivery.faults[:10]:
        log.warning("An alert can't be read", reason=fault)
    if delivery.truncated:
        log.warning("The sender left alerts out; raise its max_alerts", count=delivery.truncated)
    counted.labels("malformed").inc(len(delivery.faults))
    counted.labels("truncated").inc(delivery.truncated)
    now = datetime.now(UTC)
    arrivals = [gateway.backlog.add(received, now) for received in delivery.alerts]
    try:
        await _enter(gateway, arrivals)
    except AWAY as error:
        raise NotTaken(error, *_hold(gateway, arrivals)) from None
    except asyncio.CancelledError:
        _hold(gateway, arrivals)
        raise
    return {
        "runs": list(map(_answer, arrivals)),
        "malformed": delivery.faults[:100],
        "truncated": delivery.truncated,
    }


async def finish(gateway: GatewayState) -> None:
    """Before the process ends: one more try, and then each alert that is left goes to the log."""
    backlog = gateway.backlog
    if backlog.retrying:
        backlog.retrying.cancel()
    with suppress(*AWAY):
        await _enter(gateway, list(backlog.held))
    for draining in backlog.batches.values():  # the next gateway takes them up
        draining.cancel()
    for arrival in list(backlog.held):
        backlog.settle(arrival, NotReady("the gateway has stopped"))
        log_lost(gateway, arrival)


def _hold(gateway: GatewayState, arrivals: Sequence[Arrival]) -> tuple[int, int]:
    """How many are held, and how many there was no room for."""
    backlog, waiting = gateway.backlog, [a for a in arrivals if not (a.result or a.promise)]
    lost = [arrival for arrival in waiting if not backlog.hold(arrival)]
    for arrival in lost:
        log_lost(gateway, arrival)
    if not backlog.retrying or backlog.retrying.done():
        backlog.retrying = asyncio.create_task(_retry(gateway))
    return len(waiting) - len(lost), len(lost)


async def _retry(gateway: GatewayState) -> None:
    while gateway.backlog.held:
        await asyncio.sleep(RETRY_SECONDS)
        with suppress(*AWAY):
            await _enter(gateway, list(gateway.backlog.held))


async def _enter(gateway: GatewayState, arrivals: Sequence[Arrival]) -> None:
    if arrivals:
        await batching.recover(gateway)
    if batching.is_wanted(gateway.backlog, len(arrivals)):
        await batching.store(gateway, arrivals)
    await deliver_all(gateway, [arrival for arrival in arrivals if not arrival.promise])


def _answer(arrival: Arrival) -> dict[str, Any]:
    taken = arrival.promise or arrival.result
    assert taken
    if isinstance(taken, Exception):
        raise taken
    return {"run": taken.run, "outcome": taken.outcome}
