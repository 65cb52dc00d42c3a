"""Small OTLP and Jaeger documents, and the rows that they become."""

START = 1_800_000_000
TRACE = "0af7651916cd43dd8448eb211c80319c"


def attributes(given):
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in given.items()
    ]


def span(number, parent=None, *, at=START, trace=TRACE, tags=None, **more):
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": "work",
        "kind": 2,
        "startTimeUnixNano": str(int(at * 1000) * 10**6),
        "endTimeUnixNano": str(int(at * 1000 + 250) * 10**6),
        "attributes": attributes(tags or {}),
        "status": {},
        **more,
    }


def resource(service, tags=None):
    return {"resource": {"attributes": attributes({"service.name": service, **(tags or {})})}}


def batch(service, *spans, tags=None):
    return {**resource(service, tags), "scopeSpans": [{"spans": list(spans)}]}


def traces(*batches):
    return {"resourceSpans": list(batches)}


def logs(service, *records):
    return {"resourceLogs": [{**resource(service), "scopeLogs": [{"logRecords": list(records)}]}]}


def rows(tables, columns, table="spans"):
    """With the columns of each row's origin, in a fixed order."""
    joined = f"{table} JOIN (SELECT DISTINCT * RENAME id AS origin FROM origins) USING (origin)"
    return tables.db.execute(f"SELECT {columns} FROM {joined} ORDER BY ALL").fetchall()


def calls(tables):
    """(caller, callee) for each span whose parent is there."""
    named = "(SELECT DISTINCT s.id, parent, service FROM spans s JOIN origins o ON origin = o.id)"
    query = f"SELECT a.service, b.service FROM {named} a JOIN {named} b ON b.parent = a.id"
    return sorted(tables.db.execute(query).fetchall())
