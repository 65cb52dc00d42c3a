"""The tables `[[senders]]`, which say in JMESPath where a sender puts an alert's fields."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Self

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from pydantic import AfterValidator, BeforeValidator, field_validator, model_validator

from firsthand.core.errors import InputError
from firsthand.core.text import one_line
from firsthand.core.times import read_zone
from firsthand.core.value import Setting
from firsthand.parsers.payloads.fields import is_resolved
from firsthand.parsers.payloads.values import Item, is_given, listed, tag_pairs, text_of

_FIELDS = ("name", "host", "status", "starts_at", "ends_at", "fingerprint", "summary")


def _checked_path(path: str) -> str:
    try:
        tree = jmespath.compile(path).parsed
    except (JMESPathError, RecursionError):
        raise ValueError(
            f"{one_line(path, 80)!r} is not JMESPath; write it like check.name or tags[0], and "
            'put a key that has other signs in double quotes, like "host-name"'
        ) from None
    # The library finds these only when it has data.
    for name in _functions(tree):
        if name not in Functions.FUNCTION_TABLE:
            raise ValueError(f"JMESPath has no function {name}()")
    return path


def _functions(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from [node["value"]] if node["type"] == "function_expression" else []
        for child in node["children"]:
            yield from _functions(child)


def _search(path: str, value: Any) -> Any:
    try:
        return jmespath.search(path, value)
    except (ValueError, TypeError, ArithmeticError) as error:
        # Its own message holds the payload's values.
        cause = type(error).__name__
        raise InputError(f"The [[senders]] path {path!r} doesn't fit it ({cause}).") from None


def _is_true(path: str, payload: Any) -> bool:
    with suppress(InputError):
        found = _search(path, payload)
        return found is not False and is_given(found)
    return False


def _words(given: Any) -> list[str]:
    words = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(word, str | int | float) for word in words):
        raise ValueError('write a list of words, such as ["ok", "closed"]')
    return [text_of(word).strip().lower() for word in words]


_Path = Annotated[str, AfterValidator(_checked_path)]
_Words = Annotated[tuple[str, ...], BeforeValidator(_words)]


class Sender(Setting):
    """`match` and `alerts` start at the payload, and the other paths at each alert."""

    match: _Path
    alerts: _Path = "@"
    name: _Path | None = None
    host: _Path | None = None
    status: _Path | None = None
    resolved: _Words = ()
    starts_at: _Path | None = None
    ends_at: _Path | None = None
    timezone: str | None = None
    fingerprint: _Path | None = None
    summary: _Path | None = None
    labels: dict[str, _Path] = {}
    labels_from: _Path | None = None

    @field_validator("match")
    @classmethod
    def _picks_some(cls, match: str) -> str:
        if _is_true(match, {}):
            raise ValueError(
                "it would match other senders' payloads too; put text in single quotes, as in "
                "\"source == 'mine'\""
            )
        return match

    @field_validator("timezone")
    @classmethod
    def _is_zone(cls, name: str | None) -> str | None:
        if name is not None:
            read_zone(name)
        return name

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        mapped = any(getattr(self, key) for key in (*_FIELDS, "labels", "labels_from"))
        if not self.name and (mapped or (self.alerts == "@" and not self.timezone)):
            raise ValueError("add `name`, the path to an alert's name")
        if self.resolved and not self.status:
            raise ValueError("add `status`, the path to the word that `resolved` lists")
        return self

    def applies_to(self, payload: Item) -> bool:
        return _is_true(self.match, payload)

    def alerts_in(self, payload: Item) -> list[Any]:
        found = _search(self.alerts, payload)
        if found is None:
            raise InputError(f"The payload has nothing at the [[senders]] path {self.alerts!r}.")
        return listed(found)

    def mapped(self, alert: Any, payload: Item) -> Item:
        """In the plain form."""
        alert = {"_payload": payload} | alert if isinstance(alert, dict) else alert
        item = {key: _search(path, alert) for key in _FIELDS if (path := getattr(self, key))}
        item = {key: value for key, value in item.items() if is_given(value)}
        if "name" not in item:
            raise InputError(f"It has no name at the [[senders]] path {self.name!r}.")
        for key in item.keys() & {"name", "host", "status"}:
            if isinstance(item[key], dict | list):
                path = getattr(self, key)
                raise InputError(f"Its {key} at the [[senders]] path {path!r} is not text.")
            item[key] = text_of(item[key])
        if self.resolved and "status" in item:
            is_over = item["status"].strip().lower() in self.resolved
            item["status"] = "resolved" if is_over else "firing"
        if self.starts_at == self.ends_at:  # the time of the change
            item.pop("starts_at" if is_resolved(item.get("status")) else "ends_at", None)
        if "fingerprint" in item:
            item["fingerprint"] = json.dumps(item["fingerprint"], sort_keys=True)
        labels = tag_pairs(_search(self.labels_from, alert)) if self.labels_from else {}
        own = {name: _search(path, alert) for name, path in self.labels.items()}
        return item | {
            "labels": labels | {name: value for name, value in own.items() if is_given(value)},
            "annotations": {"summary": item.pop("summary", None)},
        }


# Both give only the time of each notice, which differs between an alert's repeats.
BUILT_IN = (
    Sender(  # Uptime Kuma
        match="heartbeat && monitor.name",
        name="monitor.name",
        host="contains(['http', 'keyword', 'json-query', 'real-browser'], monitor.type || 'http')"
        " && monitor.url != 'https://' && monitor.url || monitor.hostname",
        status="heartbeat.status",
        resolved=("1",),
        fingerprint="monitor.id",
        summary="msg",
        labels={"port": "monitor.type == 'port' && monitor.port || null"},
    ),
    Sender(  # HertzBeat up to 1.6
        match="target && (triggerTime || tags.monitorId) && !name",
        name="target",
        host="tags.monitorHost",
        status="status",
        resolved=("2", "3"),
        fingerprint="target == 'availability' && tags.monitorId || tags",
        summary="content",
        labels_from="tags",
    ),
)
