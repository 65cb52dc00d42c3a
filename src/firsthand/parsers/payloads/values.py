"""A payload's JSON, and its values as text."""

import json
from collections.abc import Callable
from typing import Any

from firsthand.core.errors import InputError
from firsthand.core.text import normalise

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 32

Item = dict[str, Any]


class TooLarge(InputError):
    """Past a stated limit."""


def read_json(data: bytes, advice: str) -> Any:
    if len(data) > MAX_BYTES:
        raise TooLarge(f"The payload is over {MAX_BYTES // 2**20} MiB. Send less at once.")
    too_deep = InputError(f"The payload is nested over {MAX_DEPTH} deep. {advice}")
    try:
        payload = json.loads(normalise(data).decode(errors="replace"), strict=False)
    except ValueError as error:
        raise InputError(f"The payload is not JSON ({error}). {advice}") from None
    except RecursionError:
        raise too_deep from None
    level = [payload]
    for _ in range(MAX_DEPTH):
        inside = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        level = [v for values in inside for v in values if v and type(v) in (dict, list)]
    if level:
        raise too_deep
    return payload


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def is_given(value: Any) -> bool:
    return value not in (None, "", {}, [])


def json_text(value: Any) -> str:
    # Through bytes, because JSON can spell half a surrogate pair.
    return (
        (value if isinstance(value, str) else json.dumps(value)).encode(errors="replace").decode()
    )


def text_of(value: Any) -> str:
    """JSON has one kind of number, so 8080.0 is "8080"."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return json_text(int(value) if is_whole else value)


def raw_pairs(item: Item, key: str) -> Item:
    found = item.get(key) or {}
    if not isinstance(found, dict):
        raise InputError(f'"{key}" must be an object, such as {{"mountpoint": "/data"}}.')
    return {name: value for name, value in found.items() if value is not None}


def pairs(item: Item, key: str, text: Callable[[Any], str] = text_of) -> dict[str, str]:
    return {text(name): text(value) for name, value in raw_pairs(item, key).items()}


def tag_pairs(tags: Any) -> dict[str, str]:
    """From an object, "a:1, b:2", ["a:1", "b=2"] or [{"name": "a", "value": 1}]."""
    if isinstance(tags, dict):
        return pairs({"tags": tags}, "tags")
    found = {}
    for tag in tags.split(",") if isinstance(tags, str) else listed(tags):
        name = value = None
        if isinstance(tag, dict):
            tag = {key.lower(): each for key, each in tag.items()}
            name, value = tag.get("name") or tag.get("key") or tag.get("tag"), tag.get("value")
        elif isinstance(tag, str):
            name, _, value = tag.partition("=" if "=" in tag.partition(":")[0] else ":")
        if is_given(name) and is_given(value):
            found[text_of(name).strip()] = text_of(value).strip()
    return found


def fingerprint_of(labels: dict[str, str]) -> str:
    """As Alertmanager makes it: FNV-1a over the labels, in the order of their names."""
    value = 0xCBF29CE484222325
    for pair in sorted(labels.items()):
        for byte in b"".join(text[:4096].encode(errors="replace") + b"\xff" for text in pair):
            value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"
