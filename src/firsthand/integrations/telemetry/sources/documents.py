"""Turns OTLP's and Jaeger's JSON into rows, in one pass that DuckDB makes without the GIL."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from firsthand.integrations.telemetry.sources import conventions
from firsthand.integrations.telemetry.tables import Period, Tables

# Numbers are read as text wherever a writer may give a name in their place.
_TEXT, _NUMBER = "VARCHAR", "BIGINT"
_ATTRIBUTES = [{"key": _TEXT, "value": {"stringValue": _TEXT, "intValue": _TEXT}}]
_SPAN = {
    **dict.fromkeys(("traceId", "spanId", "parentSpanId", "name", "kind"), _TEXT),
    **dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano"), _NUMBER),
    "status": {"code": _TEXT, "message": _TEXT},
    "attributes": _ATTRIBUTES,
    "events": [{"attributes": _ATTRIBUTES}],
}
_LOG = {
    **dict.fromkeys(("traceId", "spanId", "severityNumber", "severityText"), _TEXT),
    **dict.fromkeys(("timeUnixNano", "observedTimeUnixNano"), _NUMBER),
    "body": {"stringValue": _TEXT, "kvlistValue": {"values": _ATTRIBUTES}},
    "attributes": _ATTRIBUTES,
}
_RESOURCE = {"resource": {"attributes": _ATTRIBUTES}}
_SCOPES = ("scope", "instrumentationLibrary")
_SPANS = [_RESOURCE | {f"{scope}Spans": [{"spans": [_SPAN]}] for scope in _SCOPES}]
_LOGS = [_RESOURCE | {f"{scope}Logs": [{"logRecords": [_LOG]}] for scope in _SCOPES}]
_TAGS = [{"key": _TEXT, "value": _TEXT}]
_JAEGER_SPAN = {
    **dict.fromkeys(("traceID", "spanID", "operationName", "processID"), _TEXT),
    **dict.fromkeys(("startTime", "duration"), _NUMBER),
    "references": [{"traceID": _TEXT, "spanID": _TEXT}],
    "tags": _TAGS,
    "logs": [{"fields": _TAGS}],
}
_PROCESSES = "MAP(VARCHAR, STRUCT(serviceName VARCHAR, tags STRUCT(key VARCHAR, value VARCHAR)[]))"
_DOCUMENT = {
    "resourceSpans": _SPANS,
    "batches": _SPANS,  # Tempo
    "trace": {"resourceSpans": _SPANS},  # Tempo's second API
    "resourceLogs": _LOGS,
    "data": [{"spans": [_JAEGER_SPAN], "processes": _PROCESSES}],
}
_MOST_TEXT = 1000  # characters of a log line or an error, which may hold a whole stack

_MACROS = f"""
CREATE OR REPLACE MACRO in_hex(id, digits) AS CASE
    WHEN strlen(id) = digits THEN id
    WHEN suffix(id, '=') THEN lpad(hex(try(from_base64(id))), digits, '0')
    WHEN id <> '' THEN lpad(id, digits, '0') END;  -- Jaeger leaves out leading zeros
CREATE OR REPLACE MACRO id_of(trace, span) AS CASE
    WHEN trace <> '' AND span NOT IN ('', '0000000000000000', 'AAAAAAAAAAA=')
    THEN span_id(in_hex(trace, 32), in_hex(span, 16)) END;
CREATE OR REPLACE MACRO kind_of(kind) AS (CASE
    WHEN strlen(kind) = 1 THEN ascii(kind) - ascii('0')
    ELSE list_position(['INTERNAL', 'SERVER', 'CLIENT', 'PRODUCER', 'CONSUMER'],
                       replace(upper(kind), 'SPAN_KIND_', '')) END);
CREATE OR REPLACE MACRO from_otlp(pairs) AS {{
    keys: [pair.key FOR pair IN pairs],
    texts: [coalesce(nullif(pair.value.stringValue, ''), pair.value.intValue) FOR pair IN pairs]
}};
CREATE OR REPLACE MACRO from_jaeger(tags) AS {{
    keys: [tag.key FOR tag IN tags], texts: [nullif(tag.value, '') FOR tag IN tags]
}};
CREATE OR REPLACE MACRO tag(tags, name) AS
    nullif([tag.value FOR tag IN tags IF tag.key = name][1], '');

CREATE OR REPLACE MACRO otlp_span(span) AS {{
    id: id_of(span.traceId, span.spanId),
    parent: id_of(span.traceId, span.parentSpanId),
    name: span.name, kind: kind_of(span.kind),
    start: span.startTimeUnixNano, finish: span.endTimeUnixNano,
    failed: CASE WHEN span.status.code IN ('2', 'STATUS_CODE_ERROR', 'ERROR') THEN true
                 WHEN span.status.code IN ('1', 'STATUS_CODE_OK', 'OK') THEN false END,
    error: coalesce(nullif(span.status.message, ''), CASE WHEN len(span.events) > 0 THEN
        list_any_value([exception_of(from_otlp(event.attributes)) FOR event IN span.events]) END),
    attributes: from_otlp(span.attributes)
}};
CREATE OR REPLACE MACRO jaeger_span(span) AS {{
    id: id_of(span.traceID, span.spanID),
    parent: id_of(span.traceID,
        [link.spanID FOR link IN span.references IF link.traceID = span.traceID][1]),
    name: span.operationName, kind: kind_of(tag(span.tags, 'span.kind')),
    start: span.startTime * 1000, finish: (span.startTime + span.duration) * 1000,
    failed: CASE WHEN lower(tag(span.tags, 'error')) = 'true' THEN true
                 ELSE tag(span.tags, 'otel.status_code') = 'ERROR' END,
    error: coalesce(tag(span.tags, 'otel.status_description'),
        list_any_value([exception_of(from_jaeger(log.fields)) FOR log IN span.logs])),
    attributes: from_jaeger(span.tags)
}};
CREATE OR REPLACE MACRO span_row(span) AS {{
    id: span.id, parent: span.parent, name: name_of(span.name, span.attributes),
    kind: (CASE WHEN span.kind BETWEEN 1 AND 5 THEN span.kind ELSE 0 END)::UTINYINT,
    start: span.start, finish: span.finish,
    failed: coalesce(span.failed, answered_5xx(span.attributes)),
    error: CASE WHEN coalesce(span.failed, true)
        THEN left(coalesce(span.error, error_type_of(span.attributes)), {_MOST_TEXT}) END,
    peer: CASE WHEN is_call(span.kind) THEN peer_of(span.attributes) END,
    system: CASE WHEN is_call(span.kind) THEN system_of(span.attributes) END
}};
CREATE OR REPLACE MACRO log_row(log) AS {{
    time: coalesce(nullif(log.timeUnixNano, 0), log.observedTimeUnixNano),
    span: id_of(log.traceId, log.spanId),
    severe: coalesce(
        nullif(try_cast(log.severityNumber AS INTEGER), 0) >= 17, is_severe(log.severityText),
        CASE WHEN log.severityNumber NOT IN ('0', 'SEVERITY_NUMBER_UNSPECIFIED')
             THEN is_severe(log.severityNumber) END),
    text: left(coalesce(
        nullif(log.body.stringValue, ''),
        array_to_string([pair.key || '=' || coalesce(pair.value.stringValue, pair.value.intValue)
                         FOR pair IN log.body.kvlistValue.values], ' '),
        exception_of(from_otlp(log.attributes)), ''), {_MOST_TEXT})
}};
"""

# One row for each document, with all that it holds, so that a file is parsed once.
_PARSE = """
CREATE OR REPLACE TEMP TABLE parsed AS
WITH documents AS (
    SELECT coalesce(resourceSpans, batches, trace.resourceSpans) AS traces, resourceLogs, data
    FROM {source}
)
SELECT
    [{{
        origin: [origin_of(one) FOR one IN [from_otlp(batch.resource.attributes)]][1],
        rows: [span_row(span) FOR span IN flatten([
            [otlp_span(one) FOR one IN scope.spans]
            FOR scope IN coalesce(batch.scopeSpans, batch.instrumentationLibrarySpans)])]
    }} FOR batch IN traces] AS otlp,
    flatten([[{{
        origin: origin_of(from_jaeger(list_prepend(
            {{key: 'service.name', value: process.value.serviceName}}, process.value.tags))),
        rows: [span_row(span) FOR span IN
               [jaeger_span(one) FOR one IN trace.spans IF one.processID = process.key]]
    }} FOR process IN map_entries(trace.processes)] FOR trace IN data]) AS jaeger,
    [{{
        origin: origin_of(from_otlp(batch.resource.attributes)),
        rows: flatten([[log_row(log) FOR log IN scope.logRecords]
                       FOR scope IN coalesce(batch.scopeLogs, batch.instrumentationLibraryLogs)])
    }} FOR batch IN resourceLogs] AS logs,
    list_sum([len(trace.spans) FOR trace IN data]) AS jaeger_spans
FROM documents
"""
_ROWS = """(
    SELECT origin, unnest(row) FROM (
        SELECT hash(batch.origin) AS origin, unnest(batch.rows) AS row
        FROM (SELECT unnest({0}) AS batch FROM parsed))
)"""
_SPAN_ROWS = f"(FROM {_ROWS.format('otlp')} UNION ALL FROM {_ROWS.format('jaeger')})"
_WHOLE_SPAN = "id IS NOT NULL AND start > 0 AND finish >= start"
_KEEP_SPANS = f"""
INSERT INTO spans BY NAME SELECT * REPLACE (CASE WHEN failed THEN error END AS error)
FROM {_SPAN_ROWS} WHERE {_WHOLE_SPAN} AND finish >= $start AND start <= $end
"""
_KEEP_LOGS = f"""
INSERT INTO logs BY NAME FROM {_ROWS.format("logs")} WHERE time BETWEEN $start AND $end
"""
_KEEP_ORIGINS = """
INSERT INTO origins BY NAME SELECT hash(origin) AS id, unnest(origin) FROM (
    SELECT unnest([batch.origin FOR batch IN otlp]) AS origin FROM parsed
    UNION SELECT unnest([batch.origin FOR batch IN jaeger]) FROM parsed
    UNION SELECT unnest([batch.origin FOR batch IN logs]) FROM parsed)
"""
_TOTALS = """
SELECT
    coalesce(sum(list_sum([len(batch.rows) FOR batch IN otlp])), 0)
        + coalesce(sum(jaeger_spans), 0),
    coalesce(sum(list_sum([len(batch.rows) FOR batch IN logs])), 0),
    count_if(otlp IS NULL AND logs IS NULL AND coalesce(len(jaeger), 0) = 0)
FROM parsed
"""


class Counts(NamedTuple):
    spans: int = 0
    logs: int = 0
    outside: int = 0  # spans and log lines from before or after the period
    broken: int = 0  # those with no id, process or time
    unknown: int = 0  # documents that hold neither

    def describe(self, tables: Tables, where: str) -> None:
        for count, what in ((self.spans, "spans"), (self.logs, "log lines")):
            if count:
                tables.read.append(f"{count:,} {what} from {where}")
        if self.broken:
            tables.unread.append(f"{self.broken:,} records from {where} lack an id or a valid time")


def _type(shape: Any) -> str:
    if isinstance(shape, list):
        return f"{_type(shape[0])}[]"
    if isinstance(shape, dict):
        return f"STRUCT({', '.join(f'{json.dumps(key)} {_type(shape[key])}' for key in shape)})"
    return str(shape)


def add_files(tables: Tables, files: Sequence[str], period: Period | None, longest: int) -> Counts:
    """`longest` is the size of the largest document, of which DuckDB holds two for each thread."""
    columns = ", ".join(f"{name}: '{_type(shape)}'" for name, shape in _DOCUMENT.items())
    source = f"""read_json($given, columns = {{{columns}}}, format = 'auto', records = true,
        hive_partitioning = false, maximum_object_size = {longest})"""
    return _add(tables, source, files, period)


def add_texts(tables: Tables, texts: Sequence[str], period: Period | None) -> Counts:
    shape = json.dumps({name: _type(shape) for name, shape in _DOCUMENT.items()})
    source = (
        f"(SELECT unnest(from_json(text, '{shape}')) FROM unnest($given::VARCHAR[]) AS t(text))"
    )
    return _add(tables, source, texts, period)


def _add(tables: Tables, source: str, given: Sequence[str], period: Period | None) -> Counts:
    start, end = (int(at * 1e9) for at in period) if period else (1, 2**63 - 1)
    times = {"start": start, "end": end}

    def count(query: str, **values: int) -> int:
        return int(tables.db.execute(query, values).fetchall()[0][0])

    tables.db.execute(conventions.MACROS + _MACROS)
    tables.db.execute(_PARSE.format(source=source), {"given": list(given)})
    all_spans, all_logs, unknown = tables.db.execute(_TOTALS).fetchall()[0]
    spans = all_spans and count(_KEEP_SPANS, **times)
    logs = all_logs and count(_KEEP_LOGS, **times)
    tables.db.execute(_KEEP_ORIGINS)
    whole = spans + logs
    if whole < all_spans + all_logs:
        whole = count(f"SELECT count(*) FROM {_SPAN_ROWS} WHERE {_WHOLE_SPAN}")
        whole += count(f"SELECT count(*) FROM {_ROWS.format('logs')} WHERE time > 0")
    tables.db.execute("DROP TABLE parsed")
    return Counts(spans, logs, whole - spans - logs, all_spans + all_logs - whole, unknown or 0)
