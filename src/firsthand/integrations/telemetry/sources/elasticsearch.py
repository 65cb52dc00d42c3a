"""Logs from Elasticsearch or OpenSearch, in Elastic's common schema or in OpenTelemetry's."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from firsthand.config.environment import secret
from firsthand.integrations.telemetry.settings import ElasticsearchSettings
from firsthand.integrations.telemetry.sources.client import Store
from firsthand.integrations.telemetry.sources.log_lines import LINES, Line, as_otlp

_SERVICE = ("service.name", "resource.attributes.service.name", "resource.service.name")
_TEXT = ("message", "body.text", "body", "log", "msg")
_RESOURCE = re.compile(r"^resource\.(attributes\.)?")
# In milliseconds, whether the index keeps those or nanoseconds.
_LATEST_FIRST = {"@timestamp": {"order": "desc", "unmapped_type": "date", "numeric_type": "date"}}


class Elasticsearch(Store[ElasticsearchSettings]):
    name, token = "Elasticsearch", "ELASTICSEARCH_API_KEY"

    def headers(self) -> dict[str, str]:
        key = secret(self.token)
        return {"Authorization": f"ApiKey {key}"} if key else {}

    async def read_slice(self, services: Sequence[str], start: int, end: int) -> None:
        # With no template, a field is split into words, and its whole text is in FIELD.keyword.
        named = [
            {"terms": {field + ending: list(services)}}
            for field in self._fields
            for ending in ("", ".keyword")
        ]
        times = {"gte": start * 1000, "lt": end * 1000, "format": "epoch_millis"}
        wanted = [{"range": {"@timestamp": times}}, {"bool": {"should": named}}]

        def read(answer: Any) -> tuple[bool, str]:
            lines = [line for line in self._lines(answer) if line.service in services]
            partial = answer["timed_out"] or answer["_shards"]["failed"]
            return bool(partial) or len(answer["hits"]["hits"]) >= LINES, as_otlp(lines)

        query = self._search({"bool": {"filter": wanted}})
        (capped, document), _ = await self.ask(self._path, read, json=query)
        self.documents.append(document)
        self.capped |= capped

    async def services(self) -> list[str]:
        def read(answer: Any) -> list[str]:
            return list({line.service for line in self._lines(answer)} - {""})

        recent = self._search({"range": {"@timestamp": {"gte": "now-1h"}}})
        return (await self.ask(self._path, read, json=recent))[0]

    @property
    def _path(self) -> str:
        return f"/{quote(self.settings.index, safe='*,')}/_search"

    @property
    def _fields(self) -> tuple[str, ...]:
        return (self.settings.service_field,) if self.settings.service_field else _SERVICE

    def _search(self, query: dict[str, Any]) -> dict[str, Any]:
        return {"query": query, "size": LINES, "sort": [_LATEST_FIRST], "track_total_hits": False}

    def _lines(self, answer: Any) -> Iterator[Line]:
        for hit in answer["hits"]["hits"]:
            fields = dict(_flat(hit["_source"]))
            service, text = (
                next((str(fields[name]) for name in names if name in fields), "")
                for names in (self._fields, _TEXT)
            )
            plain = {_RESOURCE.sub("", name): value for name, value in fields.items()}
            yield Line(service, int(hit["sort"][0]) * 10**6, text, plain)


def _flat(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A document may nest a field's name, or have dots in it."""
    for name, value in document.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
