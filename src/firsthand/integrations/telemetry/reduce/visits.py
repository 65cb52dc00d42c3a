"""Joins spans into visits: one request's stay in one service, with the calls that it makes.

A call to what has no spans, such as a database, is given a visit as long as the call.
"""

from firsthand.integrations.telemetry.comparison import UNANSWERED
from firsthand.integrations.telemetry.tables import CLIENT, CONSUMER, PRODUCER, SERVER, Tables

_DEEPEST = 64  # spans within one service, which also ends a ring of parents

_LINKED = f"""
CREATE TABLE processes AS SELECT DISTINCT ON (id) * FROM origins;
CREATE TABLE linked AS
WITH named AS NOT MATERIALIZED (
    SELECT s.*, p.service FROM spans s JOIN processes p ON p.id = s.origin
)
SELECT s.*,
    p.id IS NULL OR p.service != s.service OR s.kind IN ({SERVER}, {CONSUMER}) AS enters,
    CASE WHEN p.id IS NOT NULL THEN s.parent END AS above
FROM named s LEFT JOIN named p ON p.id = s.parent
"""
# The entry that each other span belongs to. One level is added at a time.
_OWNERS = """
CREATE TABLE owners AS
WITH RECURSIVE found(id, visit, depth) AS (
    SELECT id, above, 1 FROM linked
    WHERE NOT enters AND above IN (SELECT id FROM linked WHERE enters)
    UNION ALL
    SELECT s.id, f.visit, f.depth + 1 FROM found f JOIN linked s ON s.above = f.id AND NOT s.enters
    WHERE f.depth < $deepest
)
SELECT id, visit FROM found
"""
# `span` is the caller's own span around a call, if it has one for that call alone.
_CALLS = f"""
CREATE TABLE calls AS
WITH children AS (
    SELECT above AS id, count(*) AS many FROM linked WHERE above IS NOT NULL GROUP BY ALL
), inner_spans AS (
    SELECT s.id, s.kind, s.start, s.finish, s.failed, s.error, s.peer, s.system, s.name,
        o.visit, coalesce(c.many, 0) AS many
    FROM linked s JOIN owners o USING (id) LEFT JOIN children c USING (id)
), answered AS (
    SELECT coalesce(span.visit, s.above) AS caller, s.id AS callee, s.service, s.name,
        NULL::VARCHAR AS system, span.peer,
        coalesce(span.many = 1 AND span.kind != {PRODUCER}, false) AS timed,
        if(timed, span.start, s.start) AS start, if(timed, span.finish, s.finish) AS finish,
        s.finish - s.start AS inside, s.failed,
        timed AND span.failed AND NOT s.failed AS lost, if(lost, span.error, NULL) AS error,
        s.kind = {CONSUMER} AS queued
    FROM linked s LEFT JOIN inner_spans span ON span.id = s.above
    WHERE s.enters AND s.above IS NOT NULL
), peers AS (
    SELECT peer, mode(service) AS service FROM (
        SELECT peer, service FROM answered WHERE peer IS NOT NULL AND NOT queued
        UNION ALL SELECT service, service FROM processes
    ) GROUP BY ALL
), leaves AS (
    SELECT s.*, if(s.system IS NULL, peers.service, NULL) AS known
    FROM inner_spans s LEFT JOIN peers USING (peer)
    WHERE s.many = 0 AND s.kind IN ({CLIENT}, {PRODUCER}) AND coalesce(s.peer, s.system) IS NOT NULL
)
SELECT * EXCLUDE (peer, timed) FROM answered
UNION ALL BY NAME
SELECT visit AS caller, if(known IS NULL, id, NULL) AS callee,
    coalesce(known, concat_ws(' ', system, peer)) AS service,
    if(known IS NULL, 'calls', '{UNANSWERED}') AS name,
    if(known IS NULL, coalesce(system, ''), NULL) AS system, start, finish,
    if(known IS NULL, finish - start, 0) AS inside,
    known IS NULL AND failed AS failed, known IS NOT NULL AND leaves.failed AS lost,
    error, false AS queued
FROM leaves
"""
# Each call is given the time by which it extends those that began before it, up to the reply.
_VISITS = """
CREATE TABLE waits AS
SELECT c.*, v.service AS from_service, v.name AS from_name, v.failed AS from_failed,
    v.start AS from_start, greatest(0, c.finish - c.start - c.inside) AS gap,
    if(c.queued, 0, greatest(0, least(c.finish, v.finish) - greatest(
        c.start, v.start, max(if(c.queued, NULL, c.finish)) OVER (
            PARTITION BY c.caller ORDER BY c.start
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        )
    ))) AS wait,
    lead(c.start) OVER (PARTITION BY c.caller ORDER BY c.start) IS NULL AS is_last
FROM calls c JOIN linked v ON v.id = c.caller AND v.enters;

CREATE TABLE visits AS
WITH below AS (
    SELECT caller AS id, sum(wait)::BIGINT AS waited, bool_or(failed OR lost) AS call_failed
    FROM waits GROUP BY ALL
)
SELECT s.id, s.origin, s.service, s.name, NULL::VARCHAR AS system, s.start,
    s.above IS NULL AS is_root,
    (s.finish - s.start) / 1e6 AS total, greatest(0, total - coalesce(waited, 0) / 1e6) AS own,
    coalesce(w.gap, 0) / 1e6 AS gap,
    s.failed, s.failed AND NOT coalesce(call_failed, false) AS began, s.error
FROM linked s LEFT JOIN below USING (id) LEFT JOIN waits w ON w.callee = s.id
WHERE s.enters
UNION ALL
SELECT callee, NULL, service, name, system, start, false, inside / 1e6, inside / 1e6, 0,
    failed, failed, error
FROM waits WHERE system IS NOT NULL
"""


def build(tables: Tables) -> None:
    db = tables.db
    if db.execute("SELECT count(*) > count(DISTINCT id) FROM spans").fetchall()[0][0]:
        db.execute("CREATE OR REPLACE TABLE spans AS SELECT DISTINCT ON (id) * FROM spans")
    db.execute(_LINKED)
    db.execute("DROP TABLE spans")
    db.execute(_OWNERS, {"deepest": _DEEPEST})
    db.execute(_CALLS)
    db.execute(_VISITS)
    db.execute("DROP TABLE calls")
