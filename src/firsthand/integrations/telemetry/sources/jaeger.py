"""Traces from the HTTP API that Jaeger's own page uses."""

from collections.abc import Sequence

from firsthand.integrations.telemetry.settings import StoreSettings
from firsthand.integrations.telemetry.sources.client import Store

TRACES = 50  # in each slice


class Jaeger(Store[StoreSettings]):
    name, token, tenant_header = "Jaeger", "JAEGER_TOKEN", "x-tenant"

    async def read_slice(self, services: Sequence[str], start: int, end: int) -> None:
        times = {"start": start * 10**6, "end": end * 10**6 - 1}
        count, text = await self.ask(
            "/api/traces",
            lambda answer: len(answer["data"] or ()),
            params={"service": services[0], "limit": TRACES, **times},
        )
        self.documents.append(text)
        self.capped |= count >= TRACES

    async def services(self) -> list[str]:
        return (await self.ask("/api/services", lambda answer: list(answer["data"] or ())))[0]
