"""Carries Firsthand's values as plain JSON, and leaves all others to the user's converter."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, Self, TypeGuard

from temporalio.api.common.v1 import Payload
from temporalio.converter import (
    DataConverter,
    PayloadConverter,
    SerializationContext,
    WithSerializationContext,
)

from firsthand.core.redact import as_stored
from firsthand.core.value import Value


class _Wrapping(PayloadConverter, WithSerializationContext):
    inner_class: type[PayloadConverter]

    def __init__(self) -> None:
        self._inner = self.inner_class()

    def with_context(self, context: SerializationContext) -> Self:
        if not isinstance(self._inner, WithSerializationContext):
            return self
        copy = type(self).__new__(type(self))
        copy._inner = self._inner.with_context(context)
        return copy

    def to_payloads(self, values: Sequence[Any]) -> list[Payload]:
        if not any(isinstance(value, Value) for value in values):
            return self._inner.to_payloads(values)
        return [
            Payload(metadata={"encoding": b"json/plain"}, data=value.model_dump_json().encode())
            if isinstance(value, Value)
            else self._inner.to_payload(value)
            for value in values
        ]

    def from_payloads(
        self, payloads: Sequence[Payload], type_hints: list[type] | None = None
    ) -> list[Any]:
        if not any(map(_is_ours, type_hints or [])):
            return self._inner.from_payloads(payloads, type_hints)
        return [
            _read(hint, payload) if _is_ours(hint) else self._inner.from_payload(payload, hint)
            for payload, hint in zip_longest(payloads, (type_hints or [])[: len(payloads)])
        ]


def _read(hint: type[Value], payload: Payload) -> Value:
    with as_stored():  # or a history's ids would change with the rules of redaction
        return hint.model_validate_json(payload.data)


def _is_ours(hint: Any) -> TypeGuard[type[Value]]:
    return isinstance(hint, type) and issubclass(hint, Value)


def is_extended(converter: DataConverter) -> bool:
    return issubclass(converter.payload_converter_class, _Wrapping)


def extend(converter: DataConverter | None) -> DataConverter:
    """The same converter, with its codec and all else, but able to carry Firsthand's values."""
    converter = converter or DataConverter.default
    if is_extended(converter):
        return converter
    wrapping = type(
        "FirsthandPayloadConverter",
        (_Wrapping,),
        {"inner_class": converter.payload_converter_class},
    )
    return replace(converter, payload_converter_class=wrapping)
