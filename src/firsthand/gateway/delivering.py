"""Enters the backlog's alerts, several groups at once and each group's in order."""

import asyncio
from collections.abc import Sequence

import structlog
from temporalio.service import RPCError, RPCStatusCode

from firsthand.gateway import incidents
from firsthand.gateway.backlog import Arrival
from firsthand.gateway.state import GatewayState, NotReady

AWAY = (NotReady, RPCError, TimeoutError)
RETRY_SECONDS = 2

_AT_ONCE = 8  # calls to Temporal, for one delivery
_ALERT_SECONDS = 10

log = structlog.get_logger()


async def deliver_all(gateway: GatewayState, arrivals: Sequence[Arrival]) -> None:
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


def is_refusal(error: Exception) -> bool:
    """Temporal is there, and would say the same again."""
    return isinstance(error, RPCError) and error.status is RPCStatusCode.INVALID_ARGUMENT


async def _deliver(gateway: GatewayState, arrival: Arrival) -> None:
    try:
        taken = await incidents.enter(gateway, arrival)
    except Exception as error:
        if isinstance(error, AWAY) and not is_refusal(error):
            raise
        gateway.backlog.settle(arrival, error)  # or it would block its group for ever
        log_lost(gateway, arrival)
    else:
        gateway.backlog.settle(arrival, taken)
        gateway.metrics.alerts.labels(taken.outcome).inc()


def log_lost(gateway: GatewayState, arrival: Arrival) -> None:
    alert = arrival.received.alert
    gateway.metrics.alerts.labels("lost").inc()
    log.error(
        "An alert is lost unless it is sent again",
        alert=alert.name,
        host=alert.host,
        status=alert.status,
        reason=str(arrival.result),
    )
