"""kubectl's layouts: indented fields, tables, dates and ages."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

Json = dict[str, Any]

_NOTHING = ("", "<none>", "<unset>", "<nil>")
_SECONDS_IN = {"y": 365 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}


class Field:
    """A `Name: value` line, and the lines that are indented under it. A missing field is empty."""

    def __init__(self, name: str = "", value: str = "", body: list[str] | None = None) -> None:
        self.name, self.body = name, body or []
        self.value = "" if value in _NOTHING else value
        self._children: list[Field] | None = None

    @classmethod
    def of(cls, text: str) -> "Field":
        return cls(body=text.splitlines())

    def __iter__(self) -> Iterator["Field"]:
        if self._children is None:
            self._children = _split(self.body)
        return iter(self._children)

    def __getitem__(self, name: str) -> "Field":
        return next((child for child in self if child.name == name), Field())

    def lines(self) -> list[str]:
        """The value as a list that is printed one item a line."""
        return [line.strip() for line in (self.value, *self.body) if line.strip()]

    def mapping(self) -> dict[str, str]:
        return {child.name: child.value for child in self}

    def rows(self) -> list[dict[str, str]]:
        return table(self.body)


def _split(lines: list[str]) -> list[Field]:
    fields: list[Field] = []
    depth = next((_indent(line) for line in lines if line.strip()), 0)
    for line in lines:
        if line.strip() and _indent(line) == depth:
            name, _, value = line.strip().partition(":")
            fields.append(Field(name, value.strip()))
        elif fields:
            fields[-1].body.append(line)
    return fields


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def table(lines: list[str]) -> list[dict[str, str]]:
    """Cuts each row where the headings start, since a cell may be empty or hold spaces."""
    lines = [line for line in lines if line.strip(" -")]
    if not lines:
        return []
    headings = list(re.finditer(r"\S+(?: \S+)*", lines[0]))
    spans = list(pairwise([*(heading.start() for heading in headings), None]))
    return [
        {h[0]: line[start:end].strip() for h, (start, end) in zip(headings, spans, strict=True)}
        for line in lines[1:]
    ]


def pairs(items: list[str]) -> dict[str, str]:
    """Reads `key=value` items."""
    return {key: value for key, _, value in (item.partition("=") for item in items) if key}


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip() not in _NOTHING]


def number_or_name(text: str) -> int | str:
    return int(text) if text.isdigit() else text


def date(text: str) -> datetime | None:
    """Keeps the zone that kubectl printed it in."""
    try:
        when = datetime.strptime(text, "%a, %d %b %Y %H:%M:%S %z")
    except ValueError:
        return None
    return when if when.year > 1 else None


def age(text: str) -> timedelta | None:
    parts = re.findall(r"(\d+)([ydhms])", text)
    return (
        timedelta(seconds=sum(int(n) * _SECONDS_IN[unit] for n, unit in parts)) if parts else None
    )


def timestamp(when: datetime | None) -> str | None:
    return when.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if when else None


def present(**fields: Any) -> Json:
    """Leaves out what is empty, as the API does."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
