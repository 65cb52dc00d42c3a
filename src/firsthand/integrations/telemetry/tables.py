"""What every source fills and the reductions read: tables in a DuckDB of this process's memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from firsthand.hosts.host import Unavailable
from firsthand.integrations.telemetry.metrics import Metrics

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

INTERNAL, SERVER, CLIENT, PRODUCER, CONSUMER = range(1, 6)  # OTLP's kinds of span; 0 is unknown
_MOST_THREADS = 4  # each holds over 100 MB while it parses a file

# Times are Unix nanoseconds. Ids are hashes, since a million of them as text would fill memory.
_SCHEMA = """
SET enable_progress_bar = false;  -- it would go to standard output
CREATE TABLE origins (  -- the processes that spans and logs come from
    id UBIGINT, service VARCHAR, instance VARCHAR, version VARCHAR, host VARCHAR,
    namespace VARCHAR, workload VARCHAR  -- in Kubernetes, as "Deployment/cart" or "Pod/cart-0"
);
CREATE TABLE spans (
    origin UBIGINT,
    id UBIGINT,  -- span_id(trace, span)
    parent UBIGINT,  -- likewise, and NULL for a root
    name VARCHAR,  -- with the route, where the name is only an HTTP method
    kind UTINYINT, start BIGINT, finish BIGINT, failed BOOLEAN,
    error VARCHAR,  -- the message of its status or its exception, if it failed
    peer VARCHAR,  -- for a call: the service's name, or else HOST:PORT, or else HOST
    system VARCHAR  -- for a call to a database or a queue: its product, such as postgresql
);
CREATE TABLE logs (
    origin UBIGINT, time BIGINT,
    span UBIGINT,  -- span_id(trace, span), if it is known
    severe BOOLEAN,  -- its level is error or worse; NULL if it has none
    text VARCHAR
);
CREATE MACRO span_id(trace, span) AS hash(lower(trace), lower(span));
"""


class Period(NamedTuple):
    """In Unix seconds."""

    start: float
    end: float


@dataclass
class Tables:
    """A span may come twice, and an origin's row may too."""

    db: "DuckDBPyConnection"
    metrics: list[Metrics] = field(default_factory=list)
    read: list[str] = field(default_factory=list)  # for `coverage`: "1,200 spans from Jaeger"
    unread: list[str] = field(default_factory=list)  # for `blind`: what is missing, and why
    # A store gave only some of what it has, so a count says nothing of the traffic.
    spans_capped: bool = False
    logs_capped: bool = False


@contextmanager
def open_tables() -> Iterator[Tables]:
    try:
        import duckdb
    except ImportError:
        raise Unavailable(
            "DuckDB is not installed; run `pip install 'firsthand[telemetry]'`"
        ) from None
    threads = min(_MOST_THREADS, os.cpu_count() or 1)
    options = {"autoinstall_known_extensions": False, "preserve_insertion_order": False}
    with duckdb.connect(config={**options, "threads": threads}) as db:
        db.execute("SET enable_progress_bar = false")  # which would go to standard output
        db.execute(_SCHEMA)
        yield Tables(db)
