"""Gives alerts to Temporal in order, and holds those that it can't take until it can.

Alertmanager tries again after a 503, but Grafana doesn't.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import structlog
from temporalio.service import RPCError, RPCStatusCode

from firsthand.gateway import incidents
from firsthand.gateway.backlog import Arrival, Taken
from firsthand.gateway.state import GatewayState, NotReady
from firsthand.parsers.alerts import Delivery

_AT_ONCE = 8  # calls to Temporal, for one delivery
_ALERT_SECONDS, _RETRY_SECONDS = 10, 2
_AWAY = (NotReady, RPCError, TimeoutError)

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
    arrivals = [gateway.backlog.add(received) for received in delivery.alerts]
    try:
        await _deliver_all(gateway, arrivals)
    except _AWAY as error:
        raise NotTaken(error, *_hold(gateway, arrivals)) from None
    except asyncio.CancelledError:
        _hold(gateway, arrivals)
        raise
    for arrival in arrivals:
        if isinstance(arrival.result, Exception):
            raise arrival.result
    return {
        "runs": [a.result._asdict() for a in arrivals if isinstance(a.result, Taken)],
        "malformed": delivery.faults[:100],
        "truncated": delivery.truncated,
    }


async def finish(gateway: GatewayState) -> None:
    """Before the process ends: one more try, and then each alert that is left goes to the log."""
    backlog = gateway.backlog
    if backlog.retrying:
        backlog.retrying.cancel()
    with suppress(*_AWAY):
        await _deliver_all(gateway, list(backlog.held))
    for arrival in list(backlog.held):
        backlog.settle(arrival, NotReady("the gateway has stopped"))
        _log_lost(gateway, arrival)


def _hold(gateway: GatewayState, arrivals: Sequence[Arrival]) -> tuple[int, int]:
    """How many are held, and how many there was no room for."""
    backlog, waiting = gateway.backlog, [arrival for arrival in arrivals if not arrival.result]
    lost = [arrival for arrival in waiting if not backlog.hold(arrival)]
    for arrival in lost:
        _log_lost(gateway, arrival)
    if not backlog.retrying or backlog.retrying.done():
        backlog.retrying = asyncio.create_task(_retry(gateway))
    return len(waiting) - len(lost), len(lost)


async def _retry(gateway: GatewayState) -> None:
    while gateway.backlog.held:
        await asyncio.sleep(_RETRY_SECONDS)
        with suppress(*_AWAY):
            await _deliver_all(gateway, list(gateway.backlog.held))


async def _deliver_all(gateway: GatewayState, arrivals: Sequence[Arrival]) -> None:
    waiting = iter(arrivals)

    async def work() -> None:
        for arrival in waiting:
            async with asyncio.timeout(_ALERT_SECONDS), gateway.backlog.lock(arrival.group):
                while not arrival.result:
                    await _deliver(gateway, gateway.backlog.first(arrival.group))

    try:
        async with asyncio.TaskGroup() as group:
            for _ in arrivals[:_AT_ONCE]:
                group.create_task(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def _deliver(gateway: GatewayState, arrival: Arrival) -> None:
    try:
        taken = await incidents.enter(gateway, arrival)
    except Exception as error:
        refused = isinstance(error, RPCError) and error.status is RPCStatusCode.INVALID_ARGUMENT
        if isinstance(error, _AWAY) and not refused:
            raise
        gateway.backlog.settle(arrival, error)  # or it would block its group for ever
        _log_lost(gateway, arrival)
    else:
        gateway.backlog.settle(arrival, taken)
        gateway.metrics.alerts.labels(taken.outcome).inc()


def _log_lost(gateway: GatewayState, arrival: Arrival) -> None:
    alert = arrival.received.alert
    gateway.metrics.alerts.labels("lost").inc()
    log.error(
        "An alert is lost unless it is sent again",
        alert=alert.name,
        host=alert.host,
        status=alert.status,
        reason=str(arrival.result),
    )
