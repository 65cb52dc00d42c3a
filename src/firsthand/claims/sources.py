"""Evidence as the verifier reads it: a sentence with typed values, or a tool's JSON."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from firsthand.claims.tokenizer import is_name
from firsthand.core.measurement import Measurement

_DECIMAL = re.compile(r"-?\d{1,12}(?:\.\d{1,3})?")
_ID_KEYS = (
    r"id|pid",
    r"name|host|hostname|path|url|order|session|service|pod|mount",
    r"(?!block).*_id",
)
_KEY_UNITS = {"bytes": "B", "percent": "%", "pct": "%", "seconds": "s", "ms": "ms"}


@dataclass(frozen=True)
class Source:
    """One piece of evidence.

    Attributes:
        words: The text whose words a claim may use.
        sentence: What it says in prose. JSON has none.
        values: What it says as typed values.
    """

    words: str
    sentence: str | None
    values: tuple[Measurement, ...]

    @classmethod
    def of_sentence(cls, sentence: str, values: Sequence[Measurement] = ()) -> Self:
        """A number's name lends no word: "interrupts: 0%" must not let a claim blame them."""
        said = [str(v) if v.number is None else f"{v.subject} {v.value}" for v in values]
        return cls(" ".join([sentence, *said]), sentence, tuple(values))

    @classmethod
    def of_data(cls, data: Any, tool: str, args: Mapping[str, Any] | None = None) -> Self:
        """`args` are those of the call, where they can be trusted to say what the data is about."""
        args = args or {}
        only = [str(value) for value in args.values() if _is_scalar(value)]
        subject = _subject(args) or (only[0] if len(only) == 1 else tool)
        values = (*_measurements(data, subject, ""), *_measurements(args, subject, ""))
        return cls(" ".join(_texts([data, list(args.values())])), None, values)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool) and value != ""


def _is_subject_key(key: str) -> bool:
    """A key such as web-1 is a name; one such as "disputed" says nothing."""
    return is_name(key.replace("_", ""))


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        yield from filter(_is_subject_key, data)
    if isinstance(data, dict | list):
        for inner in data.values() if isinstance(data, dict) else data:
            yield from _texts(inner)
    elif _is_scalar(data):
        yield str(data)


def _subject(record: Mapping[str, Any]) -> str | None:
    for pattern in _ID_KEYS:
        for key, value in record.items():
            if re.fullmatch(pattern, key) and _is_scalar(value):
                label = key.removesuffix("_id") if str(value).isdecimal() else ""
                return f"{label} {value}".strip()[:200]
    return None


def _measurements(data: Any, subject: str, name: str) -> Iterator[Measurement]:
    """Each value is about the nearest record with an id, and is named by its keys from there."""
    if isinstance(data, list):
        for inner in data:
            yield from _measurements(inner, subject, name)
    elif isinstance(data, Mapping):
        own = _subject(data)
        if own and name:
            yield Measurement(subject=subject, name=name, other=own)
        subject, name = (own, "") if own else (subject, name)
        paired = dict(_paired_keys(data))
        for (active, passive), relation in paired.items():
            yield Measurement(subject=str(data[active]), name=relation, other=str(data[passive]))
        for key, inner in data.items():
            if any(key in pair for pair in paired):
                continue
            if _is_subject_key(key) and (isinstance(inner, dict) or not key.isalnum()):
                yield from _measurements(inner, key, name)
            elif not (own and _subject({key: inner}) == own):
                yield from _measurements(inner, subject, f"{name} {key.replace('_', ' ')}".strip())
    elif data is not None:
        text = str(data).lower() if isinstance(data, bool) else str(data)
        if _DECIMAL.fullmatch(text):
            unit = next((_KEY_UNITS[w] for w in name.split()[-1:] if w in _KEY_UNITS), "")
            yield Measurement(subject=subject, name=name or "value", number=float(text), unit=unit)
        else:
            yield Measurement(subject=subject, name=name or "value", other=text)


def _paired_keys(record: Mapping[str, Any]) -> Iterator[tuple[tuple[str, str], str]]:
    """blocking_pid and blocked_pid are the two ends of one relation."""
    for key, value in record.items():
        if match := re.fullmatch(r"([a-z]{3,})(?:ing|er)(_\w+)?", key):
            passive = f"{match[1]}ed{match[2] or ''}"
            if _is_scalar(value) and _is_scalar(record.get(passive)):
                yield (key, passive), f"{match[1]}s"
