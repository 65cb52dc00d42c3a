"""Writes what a store of logs gives as OTLP, so that it is read as an export is."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

LINES = 500  # in each slice

# Each attribute of an origin, and what else Promtail, Filebeat and Fluent Bit call it.
_ORIGIN = {
    "service.instance.id": ("service.node.name",),
    "service.version": (),
    "host.name": (),
    "k8s.node.name": ("kubernetes.node.name", "node_name"),
    "k8s.namespace.name": ("kubernetes.namespace", "kubernetes.namespace_name", "namespace"),
    "k8s.pod.name": ("kubernetes.pod.name", "kubernetes.pod_name", "pod"),
    "k8s.deployment.name": ("kubernetes.deployment.name",),
    "k8s.statefulset.name": ("kubernetes.statefulset.name",),
    "k8s.daemonset.name": ("kubernetes.daemonset.name",),
}
_RECORD = {
    "traceId": ("trace_id", "trace.id", "traceId"),
    "spanId": ("span_id", "span.id", "spanId"),
    "severityText": (
        *("severity_text", "severity.text", "severityText"),
        *("log.level", "level", "detected_level"),
    ),
}


class Line(NamedTuple):
    service: str
    nanoseconds: int
    text: str
    fields: Mapping[str, Any]


def as_otlp(lines: Iterable[Line], spelt: Callable[[str], str] = str) -> str:
    """`spelt` gives the store's own spelling of a field's name."""

    def first(line: Line, *names: str) -> str | None:
        values = (line.fields.get(spelt(name)) for name in names)
        return next((str(value) for value in values if value not in (None, "", "unknown")), None)

    by_origin = defaultdict(list)
    for line in lines:
        origin = [(key, first(line, key, *others)) for key, others in _ORIGIN.items()]
        record = {key: first(line, *names) for key, names in _RECORD.items()}
        by_origin[("service.name", line.service), *origin].append(
            record | {"timeUnixNano": line.nanoseconds, "body": {"stringValue": line.text}}
        )
    batches = [
        {
            "resource": {"attributes": [{"key": k, "value": {"stringValue": v}} for k, v in pairs]},
            "scopeLogs": [{"logRecords": records}],
        }
        for pairs, records in by_origin.items()
    ]
    # A line that was cut within a character has half a surrogate pair, which DuckDB refuses.
    text = json.dumps({"resourceLogs": batches}, ensure_ascii=False)
    return text.encode(errors="replace").decode()
