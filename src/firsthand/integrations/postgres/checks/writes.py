"""What makes a server that answers turn statements away."""

import re
from collections.abc import Iterator

from firsthand.core.text import duration
from firsthand.integrations.postgres.checks.state import State, identifier
from firsthand.servers import host_faults, session_faults
from firsthand.servers.faults import Fault

_READ_ONLY = r"read.?only.?(?:sql.?)?transaction|during recovery"
_ENDED = (
    r"terminating connection|server closed|database system is|connection is (?:closed|lost)"
    r"|AdminShutdown"
)
_JUST_NOW = 120  # seconds

REFUSALS = {
    "deadlock": (
        r"deadlock detected",
        "errors",
        "Make the transactions lock rows in one order. Its log has both: `grep -A4 'deadlock "
        "detected'`.",
    ),
    "login_refused": (
        r"authentication failed|no pg_hba|pg_hba.conf rejects|not permitted to log in"
        r"|not currently accepting|(?:role|database) \S+ does not exist|no password supplied",
        "connections",
        r"Compare the client's credentials with the role and pg_hba.conf: `\du` in psql.",
    ),
    "permission_denied": (
        r"permission denied for",
        "errors",
        r"Restore the grant. See `\dp` in psql.",
    ),
    "relation_missing": (
        r"relation \S+ does not exist",
        "errors",
        r"Check the last migration, and search_path: `\dt *.*` in psql.",
    ),
    "sequence_exhausted": (
        r"nextval: reached|(?:integer|smallint) out of range",
        "errors",
        "Widen the column and its sequence. Find it: `SELECT * FROM pg_sequences ORDER BY "
        "last_value DESC;`",
    ),
    "temporary_file_limit": (
        r"temp_file_limit",
        "temporary",
        "Make the query sort less, or raise the limit: `SHOW temp_file_limit;`",
    ),
    "lock_table_full": (
        r"out of shared memory",
        "locks",
        "Find who holds them: `SELECT pid, count(*) FROM pg_locks GROUP BY 1 ORDER BY 2 DESC;`",
    ),
    "recovery_conflict": (
        r"conflict with recovery",
        "replication",
        "Turn on hot_standby_feedback, or allow more time: `SHOW max_standby_streaming_delay;`",
    ),
    "serialization_failures": (
        r"could not serialize access",
        "errors",
        "Have the client retry them, or lower its level: `SHOW default_transaction_isolation;`",
    ),
    "data_corruption": (
        r"invalid page|could not read block|could not open file|checksum",
        "errors",
        "Stop writes and copy its files before anything else. Then run `pg_amcheck --all`.",
    ),
    "slow_query": (
        r"statement timeout",
        "slow",
        "Find the statement in its log, and read its plan with `EXPLAIN`.",
    ),
    "wraparound": (r"avoid wraparound", "vacuum", "End what holds vacuum back, and run `VACUUM;`"),
}


def faults(state: State) -> Iterator[Fault]:
    case, said = state.case, host_faults.logged(state.case, _READ_ONLY)
    if state.server.get("standby"):
        yield Fault(
            "read_only",
            state.cite(
                "PostgreSQL is a standby in recovery, so it is read-only and refuses writes."
            ),
            "Point writers at the primary. Find it: `SELECT sender_host FROM "
            "pg_stat_wal_receiver;`",
            errors=_READ_ONLY,
            refuses=bool(said),
            minor=True,
            agreeing=said,
        )
    for scope, value in _set(state, "default_transaction_read_only"):
        if value in ("on", "true", "1", "yes"):
            yield Fault(
                "read_only",
                state.cite(
                    f"default_transaction_read_only is on for {scope}, so writes are refused."
                ),
                f"If that isn't meant: `{_reset(scope, 'default_transaction_read_only')}`",
                topics=("errors",),
                errors=_READ_ONLY,
                refuses=True,
                agreeing=said,
            )
    for scope, value in _set(state, "statement_timeout"):
        if value != "0" and case.caller:
            yield Fault(
                "statement_timeout",
                state.cite(
                    f"statement_timeout is {value} for {scope}, and cancels longer statements."
                ),
                "Speed the statement up, or lift the limit: "
                f"`{_reset(scope, 'statement_timeout')}`",
                errors="statement timeout",
                last_resort=True,
            )
    uptime, caller = state.server.get("uptime", _JUST_NOW), case.caller
    if uptime < _JUST_NOW and caller and re.search(_ENDED, " ".join(caller.errors)):
        yield Fault(
            "server_restarted",
            state.cite(
                f"PostgreSQL was started {duration(uptime)} ago, which ended all earlier sessions."
            ),
            "Read why in its log. Restart clients whose pools keep dead connections.",
            errors=_ENDED,
            last_resort=True,
        )
    before, after = (row["deadlocks"] for row in state["counters"])
    pattern, _, step = REFUSALS["deadlock"]
    yield from session_faults.deadlocks(case, after - before, pattern, step)


def _set(state: State, name: str) -> Iterator[tuple[str, str]]:
    """Where a setting is made, as ALTER names that place, and its value."""
    rows = [row for row in state["overrides"] if row["setting"].startswith(f"{name}=")]
    for row in rows:
        role, database = (row[key] and identifier(row[key]) for key in ("role", "database"))
        scope = f"ROLE {role}{f' IN DATABASE {database}' * bool(database)}"
        yield scope if role else f"DATABASE {database}", row["setting"].partition("=")[2]
    if not rows:  # otherwise this session's own value may be one of those
        yield "SYSTEM", state.setting(name, "0")


def _reset(scope: str, name: str) -> str:
    return f"ALTER {scope} RESET {name};{' SELECT pg_reload_conf();' * (scope == 'SYSTEM')}"
