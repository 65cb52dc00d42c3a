"""Samples the sessions for half a second, and reads the server's state, on one connection."""

import time
from typing import Any

from firsthand.core.literals import without_literals
from firsthand.core.text import one_line
from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.request import Request
from firsthand.integrations.postgres import PostgresSettings, postgres, queries
from firsthand.integrations.postgres.server import DATABASE, connected
from firsthand.servers import doctor
from firsthand.servers.answers import Unanswered, told

_SAMPLES, _INTERVAL, _MOST_WAITERS = 5, 0.1, 200


@postgres.query("postgres", order=40)
def collect(request: Request) -> CollectorResult:
    name, server = DATABASE.of(request)
    frames, blind = [], list[str]()
    try:
        with connected(name, server) as connection:
            counted = connection.execute(queries.COUNTERS).fetchone()
            for number in range(_SAMPLES):
                time.sleep(_INTERVAL * bool(number))
                at, rows = time.time(), sessions(connection, everyone=number == _SAMPLES - 1)
                frames.append(Frame(at, facts={"sessions": rows}))
            state = _state(connection, blind)
            state["counters"] = [counted, connection.execute(queries.COUNTERS).fetchone()]
    except Unanswered as failure:
        return failure.result(request, server)
    if not all(row["sees_all"] for row in state["server"]):
        blind.insert(0, f"other users' sessions are hidden; {_grant('pg_monitor', server.user)}")
    frames[-1].facts |= state | told(request) | {"can_fix": bool(server.fix_dsn)}
    return CollectorResult(frames, f"sampled its sessions {_SAMPLES} times", "; ".join(blind))


def sessions(
    connection: Any, everyone: bool = True, pid: int | None = None
) -> list[dict[str, Any]]:
    rows = connection.execute(queries.SESSIONS, {"all": everyone, "pid": pid}).fetchall()
    by_id = {row["id"]: row | {"query": without_literals(row["query"] or "")[:300]} for row in rows}
    if waiters := [row["id"] for row in rows if row["locked_out"]][:_MOST_WAITERS]:
        for row in connection.execute(queries.BLOCKERS, {"pids": waiters}):
            by_id[row["id"]] |= {"blockers": row["blockers"][:20], "table": row["table"] or ""}
    return list(by_id.values())


def _state(connection: Any, blind: list[str]) -> dict[str, Any]:
    """After one time-out the rest are left, since the server has enough to do."""
    psycopg = DATABASE.client()
    state: dict[str, Any] = {name: [] for name in queries.STATE}
    for name, query in queries.STATE.items():
        try:
            state[name] = connection.execute(query).fetchall()
        except psycopg.Error as error:
            blind.append(f"{name}: {one_line(str(error).splitlines()[0], 100)}")
            if isinstance(error, psycopg.OperationalError):
                break
    return state


def _grant(role: str, user: str) -> str:
    return f'GRANT {role} TO "{user or "USER"}";'


def _lacks(name: str, server: PostgresSettings, fix: bool) -> list[str]:
    roles = ["pg_signal_backend", "pg_read_all_stats"] if fix else ["pg_monitor"]
    query = (
        "SELECT role, current_user FROM unnest(%s::name[]) role WHERE NOT pg_has_role(role, "
        "'usage')"
    )
    with connected(name, server, fix) as connection:
        return [_grant(r["role"], r["current_user"]) for r in connection.execute(query, [roles])]


doctor.register(DATABASE, _lacks)
