"""Gives the OpenTelemetry SDK's spans to Jaeger.

The Jaeger of conda-forge has no OTLP receiver, so spans go in its own Thrift format, with the tags
that its later versions give to OTLP's fields.
"""

import http.client
import struct

from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.trace import StatusCode

_BOOL, _I32, _I64, _STRING, _STRUCT, _LIST = 2, 8, 10, 11, 12, 15
_NUMBERS = {_BOOL: ">?", _I32: ">i", _I64: ">Q"}


def _struct(*fields):
    """Thrift's binary protocol. A field is (its number, its type, its value)."""
    parts = []
    for number, kind, value in fields:
        if kind == _STRING:
            value = struct.pack(">i", len(text := value.encode())) + text
        elif kind == _LIST:
            value = struct.pack(">bi", _STRUCT, len(value)) + b"".join(value)
        elif kind != _STRUCT:
            value = struct.pack(_NUMBERS[kind], value)
        parts.append(struct.pack(">bh", kind, number) + value)
    return b"".join(parts) + b"\0"


def _tags(given):
    kinds = {str: (0, 3, _STRING), bool: (2, 5, _BOOL), int: (3, 6, _I64)}
    return [
        _struct((1, _STRING, key), (2, _I32, code), (number, kind, value))
        for key, value in given.items()
        for code, number, kind in [kinds[type(value)]]
    ]


def _span(span):
    tags = {**span.attributes, "span.kind": span.kind.name.lower()}
    if span.status.status_code is StatusCode.ERROR:
        tags |= {"error": True, "otel.status_code": "ERROR"}
        tags |= {"otel.status_description": span.status.description or ""}
    events = [
        _struct(
            (1, _I64, e.timestamp // 1000), (2, _LIST, _tags({"event": e.name, **e.attributes}))
        )
        for e in span.events
    ]
    high, low = divmod(span.context.trace_id, 2**64)
    return _struct(
        (1, _I64, low),
        (2, _I64, high),
        (3, _I64, span.context.span_id),
        (4, _I64, span.parent.span_id if span.parent else 0),
        (5, _STRING, span.name),
        (7, _I32, 1),
        (8, _I64, span.start_time // 1000),
        (9, _I64, (span.end_time - span.start_time) // 1000),
        (10, _LIST, _tags(tags)),
        (11, _LIST, events),
    )


class JaegerExporter(SpanExporter):
    def __init__(self, collector):
        self._collector = collector

    def export(self, spans):
        resource = dict(spans[0].resource.attributes)
        process = _struct((1, _STRING, resource.pop("service.name")), (2, _LIST, _tags(resource)))
        batch = _struct((1, _STRUCT, process), (2, _LIST, [_span(span) for span in spans]))
        connection = http.client.HTTPConnection(self._collector, timeout=10)
        try:
            connection.request(
                "POST", "/api/traces", batch, {"Content-Type": "application/x-thrift"}
            )
            taken = connection.getresponse().status == 202
        finally:
            connection.close()
        return SpanExportResult.SUCCESS if taken else SpanExportResult.FAILURE
