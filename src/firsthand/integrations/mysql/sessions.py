"""Reads the sessions, their transactions, and who waits for whom."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

from firsthand.core.literals import without_literals
from firsthand.integrations.mysql.server import Connection, Refused

Row = dict[str, Any]

_PROCESSES = """
SELECT * FROM information_schema.processlist WHERE id <> CONNECTION_ID()
  AND command IN ('Query', 'Execute', 'Sleep', 'Killed') AND user NOT IN ('system user')
ORDER BY command = 'Sleep', time DESC LIMIT 1000"""
# Its times are in the zone of the server's system, whatever the session's is.
_TRANSACTIONS = """
SELECT trx_mysql_thread_id AS id, CAST(trx_started AS CHAR) AS started, trx_state AS state,
  TIMESTAMPDIFF(SECOND, trx_started, CONVERT_TZ(NOW(), '+00:00', 'SYSTEM')) AS seconds,
  trx_rows_modified AS modified, trx_rows_locked AS locked
FROM information_schema.innodb_trx LIMIT 2000"""
_ROW_WAITS_IN_MARIADB = """
SELECT r.trx_mysql_thread_id AS waiter, b.trx_mysql_thread_id AS holder, l.lock_table AS name
FROM information_schema.innodb_lock_waits w
  JOIN information_schema.innodb_trx r ON r.trx_id = w.requesting_trx_id
  JOIN information_schema.innodb_trx b ON b.trx_id = w.blocking_trx_id
  JOIN information_schema.innodb_locks l ON l.lock_id = w.requested_lock_id LIMIT 2000"""
# data_locks would name the table, but reading it stalls a busy server.
_ROW_WAITS = """
SELECT r.processlist_id AS waiter, b.processlist_id AS holder, '' AS name
FROM performance_schema.data_lock_waits w
  JOIN performance_schema.threads r ON r.thread_id = w.requesting_thread_id
  JOIN performance_schema.threads b ON b.thread_id = w.blocking_thread_id LIMIT 2000"""
_METADATA_LOCKS = """
SELECT processlist_id AS id, object_type AS kind, object_schema AS db, object_name AS name,
  lock_type AS mode, lock_status = 'GRANTED' AS granted
FROM performance_schema.metadata_locks
  JOIN performance_schema.threads ON thread_id = owner_thread_id
WHERE processlist_id <> CONNECTION_ID() LIMIT 5000"""
_QUERY_IDS = """
SELECT processlist_id AS id, event_id FROM performance_schema.events_statements_current
  JOIN performance_schema.threads USING (thread_id)
WHERE end_event_id IS NULL AND nesting_event_level = 0"""
_WAITS_FOR_A_LOCK = re.compile(r"Waiting for .*(?:lock|flush)|User lock|Table lock")
# These are held by any statement, and never block one another.
_EVERYDAY = re.compile(
    r"INTENTION_EXCLUSIVE|SHARED_(?:READ|WRITE|HIGH_PRIO)$|BACKUP_(?:\w*DML|COMMIT)"
)


def transactions(connection: Connection) -> dict[int, Row]:
    return {row["id"]: row for row in connection.rows(_TRANSACTIONS)}


def read(connection: Connection, blind: dict[str, None]) -> list[Row]:
    """As the fields of a `Session`."""
    found = {row["ID"]: _session(row) for row in connection.rows(_PROCESSES)}
    try:
        _add_transactions(connection, found)
        if any(row["locked_out"] and not row["blockers"] for row in found.values()):
            _add_metadata_locks(connection, found, blind)
    except Refused as error:
        blind[f"{error}; see `firsthand doctor`"] = None
    if not connection.is_mariadb:
        with suppress(Refused):
            for row in connection.rows(_QUERY_IDS):
                found.get(row["id"], {})["query_start"] = f"query {row['event_id']}"
    return list(found.values())


def _session(row: Row) -> Row:
    host, _, port = row["HOST"].rpartition(":")
    is_active, state = row["COMMAND"] != "Sleep", row["STATE"] or ""
    return {
        "id": row["ID"],
        "user": row["USER"],
        "database": row["DB"] or "",
        "address": host if port.isdecimal() else row["HOST"],
        "port": int(port) if port.isdecimal() else None,
        "active": is_active,
        "state": "active" if is_active else "idle",
        "wait": state,
        "query": without_literals((row["INFO"] or "")[:1000], mysql=True)[:300],
        "query_seconds": float(row["TIME_MS"]) / 1000 if "TIME_MS" in row else row["TIME"],
        "query_start": f"query {row['QUERY_ID']}" if "QUERY_ID" in row else None,
        "locked_out": bool(_WAITS_FOR_A_LOCK.match(state)),
        "blockers": [],
    }


def _add_transactions(connection: Connection, found: dict[int, Row]) -> None:
    open_now = transactions(connection)
    for number, row in open_now.items():
        if session := found.get(number):
            session |= {"transaction_start": row["started"], "transaction_seconds": row["seconds"]}
            session["locked_out"] |= row["state"] == "LOCK WAIT" and session["active"]
            session["state"] = "active" if session["active"] else "idle in transaction"
            session["rows_locked"] = row["locked"]
    if any(row["state"] == "LOCK WAIT" for row in open_now.values()):
        for row in connection.rows(_ROW_WAITS_IN_MARIADB if connection.is_mariadb else _ROW_WAITS):
            if (session := found.get(row["waiter"])) and len(session["blockers"]) < 20:
                session["blockers"].append(row["holder"] or 0)
                session["table"] = row["name"].rpartition(".")[2].strip("`")


def _add_metadata_locks(
    connection: Connection, found: dict[int, Row], blind: dict[str, None]
) -> None:
    by_object = defaultdict[tuple[str, ...], list[Row]](list)
    with suppress(Refused):
        for row in connection.rows(_METADATA_LOCKS):
            by_object[row["kind"], row["db"], row["name"]].append(row)
    if not by_object:
        blind["it doesn't say who holds metadata locks; see `firsthand doctor`"] = None
    for (kind, _, name), locks in by_object.items():
        for wanted in (lock for lock in locks if not lock["granted"] and lock["id"] in found):
            others = [lock for lock in locks if lock["id"] != wanted["id"]]
            if _EVERYDAY.match(wanted["mode"]):  # it queues behind a pending DDL too
                blockers = [lock["id"] for lock in others if not _EVERYDAY.match(lock["mode"])]
            else:
                blockers = [lock["id"] for lock in others if lock["granted"]]
            table = name if kind == "TABLE" else ""
            found[wanted["id"]] |= {"blockers": blockers[:20], "table": table}
