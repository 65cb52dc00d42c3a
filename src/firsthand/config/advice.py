"""Names the fix for the slips that people make in firsthand.toml."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, get_args

from pydantic_core import ErrorDetails

from firsthand.core.errors import slip
from firsthand.core.value import Setting

_NUMBER = "write a bare number, with no unit or separator"
_SLIPS = {
    r'^\s*(?:\{|---|- |"?[\w.-]+"?:)': "It looks like YAML or JSON; write `key = value` lines",
    r"^\s*(?://|;)": "Start a comment with #",
    r"=\s*(?i:true|false|yes|no|on|off)\s*(?:#|$)": "Write true or false, in lower case",
    r"=\s*\d[\d.,]* ?[a-zA-Z%]*\s*(?:#|$)": _NUMBER.capitalize(),
    r'"[^"]*\\': "Put text that has a backslash in single quotes",
    r"=\s*\[?\s*[a-zA-Z/~*]": "Put text in quotes",
}
_SHAPES = {
    "tuple_type": "write a list, with [...] around values or [[...]] around a table's name",
    "model_type": "write a table, with [...] around its name",
    "string_type": "put it in quotes, as one text",
    "float_parsing": _NUMBER,
    "int_parsing": _NUMBER,
}
_PATHS = {"logs", "deploys", "actions.audit", "refunds.ledger", "ops.log_paths", "ops.archive"}
_GLOBS = {"logs", "host_aliases", "ops.protected", "ops.log_paths"}


def on_syntax(text: str, error: Exception) -> str:
    line = re.search(r"at line (\d+)", str(error))
    return slip(text, int(line[1]) if line else text.rstrip().count("\n") + 1, _SLIPS)


def on_key(settings: type[Setting], fault: ErrorDetails) -> str | None:
    if fault["type"] != "extra_forbidden":
        return _SHAPES.get(fault["type"])
    *table, key = map(str, fault["loc"])
    tables = {name: _keys(field.annotation) for name, field in settings.model_fields.items()}
    if meant := get_close_matches(key.lower(), tables[table[0]] if table else tables, 1, 0.8):
        return f"unknown key (did you mean {meant[0]}?)"
    if key in tables:
        return "unknown key (put it above the first [table])"
    owners = [name for name, keys in tables.items() if key in keys]
    return f"unknown key (it is a key of {' and '.join(owners)})" if owners else None


def _keys(kind: Any) -> list[str]:
    """Of a table, or of the tables in a list or under names."""
    if isinstance(kind, type) and issubclass(kind, Setting):
        return list(kind.model_fields)
    return [key for inner in get_args(kind) for key in _keys(inner)]


def misreadings(place: str, written: Any, read: Any) -> Iterator[str]:
    """What is valid, but would be taken for something that nobody means."""
    if isinstance(written, dict):
        for key, value in written.items():
            inner = read.get(key) if isinstance(read, dict) else getattr(read, key, None)
            yield from misreadings(f"{place}.{key}".lstrip("."), value, inner)
    elif isinstance(written, list) and isinstance(read, tuple):
        for pair in zip(written, read, strict=False):
            yield from misreadings(place, *pair)
    elif isinstance(written, bool) and type(read) in (int, float):
        yield f"{place}: write a number, not true or false"
    elif isinstance(written, str):
        if "\b" in written:
            yield rf"{place}: in double quotes \b is a backspace; use single quotes"
        if place in _PATHS and written.startswith("$"):
            yield f"{place}: variables are not expanded; write the path, which may start with ~"
        if place in _GLOBS and (", " in written or written != written.strip()):
            yield f'{place}: {written!r} would match nothing; write each by itself, as ["a", "b"]'
