"""What /metrics shows. No label holds outside text, so it needs no token."""

import asyncio
from contextlib import suppress

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from temporalio.client import Client
from temporalio.service import RPCError

from firsthand.activities.attributes import KEYS
from firsthand.core.stops import Stop
from firsthand.oncall.occurrences import INCIDENT

_SECONDS = 3
_OUTCOMES = ("started", "repeated", "resolved", "malformed", "truncated")


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.alerts = Counter("firsthand_alerts", "Alerts received", ["outcome"], registry=registry)
        self.requests = Histogram(
            "firsthand_request_seconds",
            "Requests answered",
            ["route", "status"],
            buckets=(0.05, 0.25, 1, 5, 30),
            registry=registry,
        )
        self.failed_refunds = Counter(
            "firsthand_refunds_reversed",
            "Succeeded refunds that Stripe says failed",
            registry=registry,
        )
        self._up = Gauge("firsthand_temporal_up", "Whether Temporal answers", registry=registry)
        self._open = Gauge("firsthand_incidents_open", "Incidents not ended", registry=registry)
        self._stops = Gauge(
            "firsthand_incidents", "Incidents that Temporal has", ["stop"], registry=registry
        )
        for outcome in _OUTCOMES:
            self.alerts.labels(outcome)

    async def text(self, client: Client | None) -> bytes:
        self._up.set(0)
        self._stops.clear()
        if client:
            # The second kind of count fails where the search attributes are not registered.
            with suppress(RPCError, TimeoutError):
                async with asyncio.timeout(_SECONDS):
                    self._open.set(await _count(client, "ExecutionStatus = 'Running'"))
                    self._up.set(1)
                    for stop in Stop:
                        count = await _count(client, f"{KEYS['stop'].name} = '{stop}'")
                        self._stops.labels(stop).set(count)
        return generate_latest(self._registry)


async def _count(client: Client, condition: str) -> int:
    return (await client.count_workflows(f"WorkflowType = '{INCIDENT}' AND {condition}")).count
