"""Gathers a server's faults, and weighs them against what was asked."""

import re
from collections.abc import Iterator
from typing import Any

from firsthand.core.measurement import measurements
from firsthand.diagnosis.case import Case
from firsthand.integrations.mysql import mysql
from firsthand.integrations.mysql.checks import locks, replication
from firsthand.integrations.mysql.checks.locks import DIALECT
from firsthand.servers import host_faults, session_faults
from firsthand.servers.facts import NoAnswer, Session
from firsthand.servers.faults import Fault, weigh

_FULL = r"Too many connections"
_READ_ONLY = r"read.only"
_NOT_AT_WORK = re.compile(r"semi-sync|Writing to net|Sending to client")
_REFUSALS = {
    "deadlock": (
        r"Deadlock found",
        "errors",
        "Make the transactions lock rows in one order. See both: `SHOW ENGINE INNODB STATUS;`",
    ),
    "connection_limit": (
        r"max_user_connections|max_connections_per_hour|max_questions|max_queries_per_hour",
        "connections",
        "Shrink that user's pools, or lift its limit. See it with `SHOW CREATE USER`.",
    ),
    "login_refused": (
        r"Access denied for user|not allowed to connect|is blocked because|account is locked"
        r"|Unknown database|password has expired",
        "connections",
        "Compare the client's credentials with `SELECT user, host FROM mysql.user;`",
    ),
    "permission_denied": (r"command denied", "errors", "Restore the grant. See `SHOW GRANTS FOR`."),
    "table_missing": (
        r"Table \S+ doesn't exist",
        "errors",
        "Check the last migration: `SHOW TABLES;`",
    ),
    "table_full": (r"table \S+ is full", "errors", "Check its limit, with `SHOW TABLE STATUS;`"),
    "table_damaged": (
        r"marked as crashed|is corrupt",
        "errors",
        "Copy its files, then `CHECK TABLE`.",
    ),
    "ids_exhausted": (
        r"auto-increment value|Out of range value for column \W*id\b",
        "errors",
        "Widen the column. Find it: `SELECT table_name, auto_increment FROM "
        "information_schema.tables;`",
    ),
    "packet_too_large": (
        r"max_allowed_packet",
        "errors",
        "Raise it: `SELECT @@max_allowed_packet;`",
    ),
    "statement_timeout": (
        r"max_statement_time|maximum statement execution",
        "slow",
        "Speed the statement up, or lift the limit: `SHOW VARIABLES LIKE 'max%time';`",
    ),
}


@mysql.check()
def check(case: Case) -> None:
    if not (frames := case.frames("mysql")):
        return
    state, refusals = frames[-1].facts, list(host_faults.refusals(case, "MySQL", _REFUSALS))
    if failure := state.get("no_answer"):
        answer = NoAnswer(**failure)
        command = f"{host_faults.addressed(case, 'mysqladmin', '-P', '-S')} ping"
        faults = host_faults.unanswered(case, "MySQL", answer, _FULL, command)
        weigh(case, faults + refusals, case.cite("mysql", f"It gave no session: {answer.message}."))
        return
    samples = session_faults.samples_of(case)
    sessions = samples[-1][1]
    faults = locks.faults(case, samples, state)
    faults += session_faults.slow_queries(
        case, samples, DIALECT, state["can_fix"], lambda s: bool(_NOT_AT_WORK.search(s.wait))
    )
    for full in _connections(case, state, sessions):
        faults += session_faults.blame_the_queue(faults, full, len(sessions))
    faults += [*_settings(case, state), *replication.faults(case, state, sessions)]
    if disk := list(host_faults.full_disk(case, "MySQL")):
        # It waits for room to write its logs, and each statement then seems slow.
        disk[0].stalls = bool(disk[0].agreeing)
        faults = disk + [f for f in faults if not (disk[0].stalls and f.victims)]
    counts = {
        "sessions": len(sessions),
        "active": sum(session.active for session in sessions),
        "waiting for a lock": sum(session.locked_out for session in sessions),
    }
    text = "MySQL answers. Of {} sessions, {} are active and {} wait for a lock."
    summary = case.cite(
        "mysql", text.format(*counts.values()), values=measurements(str(case.target), counts)
    )
    seen = {
        "down": False,
        "locks": counts["waiting for a lock"],
        "transactions": any(session.transaction_seconds for session in sessions),
        "connections": len(sessions) >= 0.25 * int(state["variables"]["max_connections"]),
    }
    absent = [topic for topic, some in seen.items() if not some]
    weigh(
        case, faults + refusals, summary, sessions, absent if case.saw_everything("mysql") else ()
    )


def _connections(case: Case, state: dict[str, Any], sessions: list[Session]) -> Iterator[Fault]:
    before, after = state["status"]
    used, most = int(after["threads_connected"]) - 1, int(state["variables"]["max_connections"])
    if sessions and used >= 0.5 * most:
        who, own = session_faults.holders_of(sessions)
        refused = "connection_errors_max_connections"
        yield Fault(
            "connections_exhausted",
            case.cite(
                "mysql",
                f"{used} of MySQL's {most} connections are in use. {who}",
                quoted=True,
                values=measurements(str(case.target), {"connections": used, "limit": most}),
            ),
            "Cap that client's pool. For now: `SET GLOBAL max_connections = "
            f"{most + most // 4 + 5};`",
            topics=("connections",),
            errors=_FULL,
            refuses=used >= most - 1 or before.get(refused) != after.get(refused),
            minor=used < 0.9 * most,
            subject={"user": own[0].user},
        )


def _settings(case: Case, state: dict[str, Any]) -> Iterator[Fault]:
    (before, after), variables = state["status"], state["variables"]
    if variables["read_only"] != "OFF":
        is_replica = bool(state["replication"])
        yield Fault(
            "read_only",
            case.cite(
                "mysql",
                f"read_only is on{', as it is a replica' * is_replica}, so it refuses writes.",
            ),
            "Point writers at the primary, which `SHOW REPLICA STATUS;` names."
            if is_replica
            else "If no failover has made another the primary: `SET GLOBAL read_only = OFF;`",
            topics=("errors",),
            errors=_READ_ONLY,
            refuses=not is_replica,
            minor=is_replica,
        )
    if int(level := variables.get("innodb_force_recovery", 0)):
        fact = case.cite("mysql", f"innodb_force_recovery is {level}, so InnoDB refuses writes.")
        step = "Once the data is dumped or sound, take it out of my.cnf and restart."
        yield Fault("forced_recovery", fact, step, ("errors", "other"), "force_recovery|read.only")
    used, most = int(after["prepared_stmt_count"]), int(variables["max_prepared_stmt_count"])
    if used >= 0.7 * most:
        fact = case.cite("mysql", f"{used} of its {most} prepared statements are in use.")
        step = (
            "Restart the client that leaks them, or `SET GLOBAL max_prepared_stmt_count = "
            f"{2 * most};`"
        )
        yield Fault("prepared_statements", fact, step, ("errors",), "max_prepared_stmt_count")
    new = int(after.get("innodb_deadlocks", 0)) - int(before.get("innodb_deadlocks", 0))
    pattern, _, step = _REFUSALS["deadlock"]
    yield from session_faults.deadlocks(case, new, pattern, step)
