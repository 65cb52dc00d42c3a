"""Traces from Tempo: a search, and then each trace by its id."""

import asyncio
from collections.abc import Sequence
from typing import Any

from firsthand.integrations.telemetry.settings import StoreSettings
from firsthand.integrations.telemetry.sources.client import Store
from firsthand.io import web
from firsthand.servers.promql import quoted

TRACES = 15  # in each slice; each costs a request
_AT_ONCE = 3


class Tempo(Store[StoreSettings]):
    name, token = "Tempo", "TEMPO_TOKEN"

    def __init__(self, settings: StoreSettings, seconds: float) -> None:
        super().__init__(settings, seconds)
        self._seen: set[str] = set()

    async def read_slice(self, services: Sequence[str], start: int, end: int) -> None:
        query = f"{{ resource.service.name = {quoted(services[0])} }}"
        search = {"q": query, "start": start, "end": end, "limit": TRACES}
        found, _ = await self.ask("/api/search", _ids, params=search)
        self.capped |= len(found) >= TRACES
        new = [trace for trace in found if trace not in self._seen]
        self._seen.update(new)
        for first in range(0, len(new), _AT_ONCE):
            some = map(self._read_trace, new[first : first + _AT_ONCE])
            for error in filter(None, await asyncio.gather(*some, return_exceptions=True)):
                raise error

    async def _read_trace(self, trace: str) -> None:
        try:
            self.documents.append((await self.ask(f"/api/traces/{trace}", dict.keys))[1])
        except web.Failed as error:
            if error.status != 404:  # as it may be while a block moves to storage
                raise
            self.capped = True

    async def services(self) -> list[str]:
        path = "/api/search/tag/service.name/values"
        return (await self.ask(path, lambda answer: list(answer.get("tagValues", ()))))[0]


def _ids(answer: Any) -> list[str]:
    """They go into a path, so they must be numbers. An empty answer has only `metrics`."""
    traces = answer["traces"] if "metrics" not in answer else answer.get("traces") or ()
    return [f"{int(trace['traceID'], 16):032x}" for trace in traces]
