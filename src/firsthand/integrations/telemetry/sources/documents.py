"""Turns OTLP's and Jaeger's JSON into rows, in DuckDB, which works without the GIL."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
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
    WHEN kind < 'A' THEN ascii(kind) - ascii('0')
    ELSE list_position(['INTERNAL', 'SERVER', 'CLIENT', 'PRODUCER', 'CONSUMER'],
                       replace(upper(kind), 'SPAN_KIND_', '')) END);
CREATE OR REPLACE MACRO from_otlp(pairs) AS {{
    keys: [pair.key FOR pair IN pairs], pairs: pairs
}};
CREATE OR REPLACE MACRO from_jaeger(tags) AS from_otlp(
    [{{key: tag.key, value: {{stringValue: tag.value, intValue: NULL::VARCHAR}}}} FOR tag IN tags]);
CREATE OR REPLACE MACRO tag(tags, name) AS
    nullif([tag.value FOR tag IN tags IF tag.key = name][1], '');

CREATE OR REPLACE MACRO otlp_span(span) AS {{
    id: id_of(span.traceId, span.spanId),
    parent: id_of(span.traceId, span.parentSpanId),
    name: span.name, kind: kind_of(span.kind),
    start: span.startTimeUnixNano, finish: span.endTimeUnixNano,
    failed: CASE WHEN span.status.code IN ('2', '2.0', 'STATUS_CODE_ERROR', 'ERROR') THEN true
                 WHEN span.status.code IN ('1', '1.0', 'STATUS_CODE_OK', 'OK') THEN false END,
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


class _Format(NamedTuple):
    """`query` gives a row for each record. A value that `unnest([...])` puts beside many is in only
    the first of their rows, which saves copying it.
    """

    table: str
    columns: dict[str, Any]
    query: str


_SPAN_ROWS = """
    , scopes AS (
        SELECT hash(about) AS origin, unnest([about]) AS about, unnest([other]) AS other,
            unnest({scopes}) AS scope
        FROM (SELECT *, origin_of(from_otlp(batch.resource.attributes)) AS about FROM batches)
    ), records AS (
        SELECT origin, unnest([about]) AS about, unnest([other]) AS other,
            unnest(scope.spans) AS record
        FROM scopes
    )
    SELECT origin, about, other, record IS NOT NULL AS is_record, unnest(span_row(span))
    FROM (SELECT *, otlp_span(record) AS span FROM records)
"""
_THERE = [{"schemaUrl": _TEXT}]  # reads no more of a list than that it is there
# The usual format also notes which others a file holds, so that most files are parsed once.
_OTLP_SPANS = _Format(
    "spans",
    {
        "resourceSpans": [_SPANS[0] | {"instrumentationLibrarySpans": _THERE}],
        "trace": {"resourceSpans": _THERE},
        **dict.fromkeys(("batches", "resourceLogs", "data"), _THERE),
    },
    """
    , batches AS (
        SELECT batch, CASE WHEN batch.instrumentationLibrarySpans IS NULL THEN other
                           ELSE ['older', filename] END AS other
        FROM (SELECT filename, unnest(resourceSpans) AS batch, unnest([CASE
            WHEN resourceLogs IS NOT NULL THEN ['logs', filename]
            WHEN data IS NOT NULL THEN ['jaeger', filename]
            WHEN coalesce(batches, trace.resourceSpans) IS NOT NULL THEN ['older', filename]
            WHEN resourceSpans IS NULL THEN ['unknown', filename] END]) AS other FROM documents)
    )"""
    + _SPAN_ROWS.format(scopes="batch.scopeSpans"),
)
_OTHERS = {
    "older": _Format(  # OTLP's older names, and Tempo's two
        "spans",
        {"resourceSpans": _SPANS, "batches": _SPANS, "trace": {"resourceSpans": _SPANS}},
        """
        , batches AS (
            SELECT NULL AS other, unnest(coalesce(batches, trace.resourceSpans,
                [batch FOR batch IN resourceSpans IF batch.scopeSpans IS NULL])) AS batch
            FROM documents
        )"""
        + _SPAN_ROWS.format(scopes="coalesce(batch.scopeSpans, batch.instrumentationLibrarySpans)"),
    ),
    "jaeger": _Format(
        "spans",
        {"data": [{"spans": [_JAEGER_SPAN], "processes": _PROCESSES}]},
        """
        , records AS (
            SELECT record, processes[record.processID] AS process FROM (
                SELECT trace.processes, unnest(trace.spans) AS record
                FROM (SELECT unnest(data) AS trace FROM documents))
        ), described AS (
            SELECT jaeger_span(record) AS span, process,
                origin_of(from_jaeger(list_prepend(
                    {key: 'service.name', value: process.serviceName}, process.tags))) AS about
            FROM records
        )
        SELECT CASE WHEN process IS NOT NULL THEN hash(about) END AS origin,
            CASE WHEN process IS NOT NULL THEN about END AS about,
            true AS is_record, unnest(span_row(span))
        FROM described
        """,
    ),
    "logs": _Format(
        "logs",
        {"resourceLogs": _LOGS},
        """
        , scopes AS (
            SELECT origin_of(from_otlp(batch.resource.attributes)) AS about,
                unnest(coalesce(batch.scopeLogs, batch.instrumentationLibraryLogs)) AS scope
            FROM (SELECT unnest(resourceLogs) AS batch FROM documents)
        ), records AS (
            SELECT hash(about) AS origin, unnest([about]) AS about,
                unnest(scope.logRecords) AS record
            FROM scopes
        )
        SELECT origin, about, record IS NOT NULL AS is_record, unnest(log_row(record)) FROM records
        """,
    ),
}
# By table: its columns, what makes a record usable, and what puts it in the period.
_KEPT = {
    "spans": (
        "origin, id, parent, name, kind, start, finish, failed,"
        " CASE WHEN failed THEN error END AS error, peer, system",
        "origin IS NOT NULL AND id IS NOT NULL AND start > 0 AND finish >= start",
        "finish >= $start AND start <= $end",
    ),
    "logs": ("origin, time, span, severe, text", "time > 0", "time BETWEEN $start AND $end"),
}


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

    def source(columns: dict[str, str]) -> str:
        typed = ", ".join(f"{name}: '{kind}'" for name, kind in columns.items())
        return f"""FROM read_json($given, columns = {{{typed}}}, format = 'auto', records = true,
            auto_detect = false, filename = true, hive_partitioning = false,
            maximum_object_size = {longest})"""

    return _add(tables, source, files, period)


def add_texts(tables: Tables, texts: Sequence[str], period: Period | None) -> Counts:
    def source(columns: dict[str, str]) -> str:
        return f"""SELECT unnest(from_json(text, '{json.dumps(columns)}')), '' AS filename
            FROM unnest($given::VARCHAR[]) AS texts(text)"""

    return _add(tables, source, texts, period)


def _add(
    tables: Tables,
    source: Callable[[dict[str, str]], str],
    given: Sequence[str],
    period: Period | None,
) -> Counts:
    start, end = (int(at * 1e9) for at in period) if period else (1, 2**63 - 1)
    db, counts = tables.db, Counter[str]()

    def add(form: _Format, only: str = "true", **values: list[str]) -> None:
        documents = source({name: _type(shape) for name, shape in form.columns.items()})
        db.execute(
            f"""CREATE OR REPLACE TEMP TABLE parsed AS
            WITH documents AS (FROM ({documents}) WHERE {only}) {form.query}""",
            {"given": list(given), **values},
        )
        columns, usable, in_period = _KEPT[form.table]
        [(kept,)] = db.execute(
            f"INSERT INTO {form.table} BY NAME SELECT {columns} FROM parsed"
            f" WHERE {usable} AND {in_period}",
            {"start": start, "end": end},
        ).fetchall()
        [(records, whole)] = db.execute(
            f"SELECT count(*) FILTER (is_record), count(*) FILTER ({usable}) FROM parsed"
        ).fetchall()
        counts.update({form.table: kept, "outside": whole - kept, "broken": records - whole})
        db.execute(
            """INSERT INTO origins BY NAME SELECT id, unnest(about) FROM (
                SELECT origin AS id, any_value(about) AS about FROM parsed WHERE about IS NOT NULL
                GROUP BY origin HAVING bool_or(is_record))"""
        )

    db.execute(conventions.MACROS + _MACROS)
    add(_OTLP_SPANS)
    others = "SELECT other[1], list(DISTINCT other[2]), count(*) FROM parsed WHERE other NOT NULL"
    for holds, files, count in db.execute(f"{others} GROUP BY ALL").fetchall():
        if holds in _OTHERS:
            add(_OTHERS[holds], "filename IN $files", files=files)
        else:
            counts["unknown"] += count
    db.execute("DROP TABLE parsed")
    return Counts(**counts)
