"""Logs from Loki."""

from collections.abc import Sequence
from typing import Any

from firsthand.integrations.telemetry.settings import LokiSettings
from firsthand.integrations.telemetry.sources.client import Store
from firsthand.integrations.telemetry.sources.log_lines import LINES, Line, as_otlp
from firsthand.servers.promql import any_of


class Loki(Store[LokiSettings]):
    name, token = "Loki", "LOKI_TOKEN"

    async def read_slice(self, services: Sequence[str], start: int, end: int) -> None:
        query = f"{{{self.settings.service_label}=~{any_of(services)}}}"
        params = {"query": query, "start": start * 10**9, "end": end * 10**9, "limit": LINES}
        (count, document), _ = await self.ask("/loki/api/v1/query_range", self._read, params=params)
        self.documents.append(document)
        self.capped |= count >= LINES

    def _read(self, answer: Any) -> tuple[int, str]:
        """Loki gives a line's structured metadata among its stream's labels."""
        lines = [
            Line(one["stream"][self.settings.service_label], int(at), text, one["stream"])
            for one in answer["data"]["result"]
            for at, text, *_ in one["values"]
        ]
        return len(lines), as_otlp(lines, lambda name: name.replace(".", "_"))

    async def services(self) -> list[str]:
        def names(answer: Any) -> list[str]:
            return list(answer.get("data") or ()) if answer["status"] == "success" else []

        return (await self.ask(f"/loki/api/v1/label/{self.settings.service_label}/values", names))[
            0
        ]
