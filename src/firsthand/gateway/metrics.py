"""What /metrics shows. No label holds outside text, so it needs no token."""

import asyncio
from contextlib import suppress
from functools import partial

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from firsthand.core.stops import Stop
from firsthand.gateway.recent import Recent
from firsthand.oncall.occurrences import INCIDENT
from firsthand.temporal.store import retention, visibility
from firsthand.temporal.store.attributes import KEYS

_SECONDS = 3
_COUNTS_SECONDS = 10  # anyone may scrape, and the counts use up Temporal's visibility limit
_OUTCOMES = ("started", "repeated", "resolved", "unresolved", "malformed", "truncated", "lost")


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
        self.held = Gauge("firsthand_alerts_held", "Alerts that await Temporal", registry=registry)
        self.waiting = Gauge(
            "firsthand_alerts_waiting", "Alerts that await their incident", registry=registry
        )
        self._counted = Recent[None](_COUNTS_SECONDS)
        self._up = Gauge("firsthand_temporal_up", "Whether Temporal answers", registry=registry)
        self._open = Gauge("firsthand_incidents_open", "Incidents not ended", registry=registry)
        self._stops = Gauge(
            "firsthand_incidents", "Incidents that Temporal has", ["stop"], registry=registry
        )
        for outcome in _OUTCOMES:
            self.alerts.labels(outcome)

    async def text(self, client: Client | None) -> bytes:
        up = False
        if client:
            with suppress(RPCError, TimeoutError):
                async with asyncio.timeout(_SECONDS):
                    await retention.of(client)
                    up = True
                    await self._counted.get(partial(self._count, client))
        self._up.set(up)
        if not up:
            self._stops.clear()
        return generate_latest(self._registry)

    async def _count(self, client: Client) -> None:
        incidents = f"WorkflowType = '{INCIDENT}' AND"
        self._open.set(await visibility.count(client, f"{incidents} ExecutionStatus = 'Running'"))
        try:
            for stop in Stop:
                count = await visibility.count(
                    client, f"{incidents} {KEYS['stop'].name} = '{stop}'"
                )
                self._stops.labels(stop).set(count)
        except RPCError as error:  # the search attributes may not be registered
            if error.status is not RPCStatusCode.INVALID_ARGUMENT:
                raise
