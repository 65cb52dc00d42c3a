"""Locks, slow queries, open transactions and connections."""

import re
from collections.abc import Iterator

from firsthand.core.measurement import measurements
from firsthand.core.text import duration, one_line, size
from firsthand.integrations.postgres.checks.state import DIALECT, State, identifier, literal
from firsthand.servers import host_faults, session_faults
from firsthand.servers.faults import Fault
from firsthand.servers.session_faults import LOCKED, describe, pinned

FULL = r"too many clients|remaining connection slots"
_BLOCKS_WRITES = ("AccessExclusiveLock", "ExclusiveLock", "ShareRowExclusiveLock", "ShareLock")
_GAVE_UP = r"lock timeout|obtain lock"
_NOT_AT_WORK = re.compile(r"IPC:SyncRep|Client:|Activity:")
_LONG, _TEMPORARY = 60, 2**20  # seconds; bytes


def faults(state: State) -> list[Fault]:
    case, samples = state.case, state.samples
    found = list(_prepared(state)) or session_faults.lock_queues(
        case, samples, DIALECT, state.can_fix
    )
    found += session_faults.slow_queries(
        case,
        samples,
        DIALECT,
        state.can_fix,
        lambda s: bool(_NOT_AT_WORK.match(s.wait)) or s.application == "autovacuum worker",
    )
    named = {fault.subject.get("session") for fault in found}
    found += [f for f in _open_transactions(state) if f.subject["session"] not in named]
    for full in _connections(state):
        found += session_faults.blame_the_queue(found, full, len(state.sessions))
    return [*found, *_temporary_files(state)]


def _prepared(state: State) -> Iterator[Fault]:
    """PostgreSQL names any prepared transaction as the blocker 0."""
    waiters = session_faults.queues(state.sessions).get(0)
    if not waiters or not (prepared := state["prepared"]):
        return
    oldest, table = prepared[0], session_faults.table_of(waiters)
    which = f", or by one of {len(prepared) - 1} later ones" * (len(prepared) > 1)
    fact = state.cite(
        f"{len(waiters)} session(s) wait for a lock{table and f' on {table}'} that is held by the "
        f"prepared transaction {oldest['gid']} of {oldest['owner']}, "
        f"{duration(oldest['seconds'])} old{which}."
    )
    step = "Ask its transaction manager whether it was to commit, since the other parts may have. "
    step += f"Then: `COMMIT PREPARED {literal(oldest['gid'])};`, or ROLLBACK PREPARED."
    subject = {"transaction": oldest["gid"], "table": table or None}
    yield Fault(
        "prepared_transaction", fact, step, ("locks", "slow"), LOCKED, waiters, subject=subject
    )


def _open_transactions(state: State) -> Iterator[Fault]:
    """Clients that give up at once, or have stopped trying, leave no queue to see."""
    errors = " ".join(state.case.caller.errors) if state.case.caller else ""
    for session in [s for s in state.sessions if (s.transaction_seconds or 0) >= 1][:5]:
        held = [row for row in state["held"] if row["pid"] == session.id]
        strong = [row["name"] for row in held if row["mode"] in _BLOCKS_WRITES]
        named = [r["name"] for r in held if re.search(rf"\b{re.escape(r['name'])}\b", errors)]
        if session.locked_out or (session.active and not held):
            continue
        seconds, tables = session.transaction_seconds or 0, sorted({row["name"] for row in held})
        fact = state.cite(
            f"{describe(session, DIALECT)} has had a transaction open for {duration(seconds)}, "
            f"and is {session.state}. It holds "
            + (f"locks on {', '.join(tables[:5])}." if held else "no lock that blocks a query."),
            values=measurements(f"pid {session.id}", {"transaction age": round(seconds, 1)}, "s"),
        )
        yield Fault(
            "lock_held" if held else "long_transaction",
            fact,
            f"Have its owner finish, or roll its work back: `{DIALECT.end(session)}`",
            topics=("transactions", *["locks"] * bool(strong)),
            errors=f"{_GAVE_UP}|statement timeout" if strong or named else _GAVE_UP * bool(held),
            minor=seconds < _LONG,
            last_resort=bool(state.case.caller),
            subject=pinned(session, "end", state.can_fix)
            | {"table": next(iter(named + strong), None)},
        )


def _connections(state: State) -> Iterator[Fault]:
    reserved = ("superuser_reserved_connections", "reserved_connections")
    most = int(state.setting("max_connections", "0"))
    most -= sum(int(state.setting(name, "0")) for name in reserved)
    used = state.server.get("connections", 0)
    if state.sessions and used >= 0.5 * most > 0:
        who, own = session_faults.holders_of(state.sessions)
        fact = state.cite(
            f"{used} of PostgreSQL's {most} connections are in use. {who}",
            values=measurements(str(state.case.target), {"connections": used, "limit": most}),
        )
        client = (
            f"usename = {literal(own[0].user)} AND application_name = {literal(own[0].application)}"
        )
        yield Fault(
            "connections_exhausted",
            fact,
            "Cap that client's pool. For now, end its idle sessions: `SELECT "
            "pg_terminate_backend(pid) "
            f"FROM pg_stat_activity WHERE {client} AND state = 'idle';`",
            topics=("connections",),
            errors=FULL,
            refuses=used >= most - 1,
            minor=used < 0.9 * most,
            agreeing=host_faults.logged(state.case, FULL),
            subject={"user": own[0].user, "application": own[0].application or None},
        )
    for row in state["limits"]:
        kind, name = row["kind"], row["name"]
        errors = rf"too many connections for {kind} \W*{re.escape(name)}\b"
        said = host_faults.logged(state.case, errors)
        if said or row["used"] >= row["most"] - 1:
            text = f"The {kind.lower()} {name} has a connection limit of {row['most']}"
            fact = state.cite(f"{text}, and {row['used']} are in use.")
            yield Fault(
                "connection_limit",
                fact,
                f"Shrink its pools, or lift the limit: `ALTER {kind} {identifier(name)} "
                "CONNECTION LIMIT -1;`",
                topics=("connections",),
                errors=errors,
                refuses=bool(said),
                agreeing=said,
                subject={kind.lower(): name},
            )


def _temporary_files(state: State) -> Iterator[Fault]:
    by_id = {session.id: session for session in state.sessions}
    for row in state["temporary"][:1]:
        if row["bytes"] >= _TEMPORARY and (session := by_id.get(row["pid"])):
            fact = state.cite(
                f"{describe(session, DIALECT)} has {size(row['bytes'])} in temporary files, for "
                f"`{one_line(session.query, 160)}`, with work_mem at {state.setting('work_mem')} "
                "kB.",
                values=measurements(f"pid {session.id}", {"temporary files": row["bytes"]}, "B"),
            )
            yield Fault(
                "temporary_files",
                fact,
                f"Give it an index or more work_mem. To stop it now: `{DIALECT.cancel(session)}`",
                topics=("temporary",),
                minor=row["bytes"] < 1024 * _TEMPORARY,
                subject=pinned(session, "cancel", state.can_fix),
            )
