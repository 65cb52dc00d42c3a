"""Dead rows and old transaction ids, and what keeps vacuum from them."""

from collections.abc import Iterator
from typing import Any

from firsthand.core.measurement import measurements
from firsthand.core.text import duration
from firsthand.integrations.postgres.checks.state import DIALECT, State, literal
from firsthand.servers.faults import Fault
from firsthand.servers.session_faults import describe, pinned

_WRAPAROUND = 2**31


def faults(state: State) -> Iterator[Fault]:
    oldest: dict[str, Any] = next(iter(state["oldest"]), {"xid_age": 0})
    dead = next((row for row in state["dead"] if row["dead"] >= 0.1 * row["live"]), None)
    is_old = oldest["xid_age"] > int(state.setting("autovacuum_freeze_max_age", "200000000"))
    if is_old:
        what = f"The database {oldest['name']} has used {oldest['xid_age']:,} of the "
        what += f"{_WRAPAROUND:,} transaction ids that it has before wraparound."
        command, values = "VACUUM;", measurements(oldest["name"], {"xid age": oldest["xid_age"]})
    elif dead:
        what = f"{dead['name']} has {dead['dead']:,} dead rows beside {dead['live']:,} live ones."
        command = f"VACUUM {dead['name']};"
        values = measurements(dead["name"], {"dead rows": dead["dead"]})
    else:
        return
    kind, why, step = "wraparound" if is_old else "dead_rows", "", f"Run `{command}`"
    subject: dict[str, object] = {"table": dead["name"]} if dead and not is_old else {}
    holder = max(_holders(state), key=lambda holder: holder[0], default=None)
    if holder and holder[0] >= (0.5 * oldest["xid_age"] if is_old else 1):
        kind, why = "vacuum_held_back", f" Vacuum is held back {holder[0]:,} ids by {holder[1]}."
        step, subject = holder[2], subject | holder[3]
    elif state.setting("autovacuum") == "off" or (dead and dead["switched_off"]):
        kind, why, step = (
            "autovacuum_off",
            " Autovacuum is off.",
            f"Turn it on, and run `{command}`",
        )
    yield Fault(
        kind,
        state.cite(what + why, values=values),
        step,
        topics=("vacuum",),
        errors="avoid wraparound" * is_old,
        minor=not is_old,
        subject=subject,
    )


def _holders(state: State) -> Iterator[tuple[int, str, str, dict[str, object]]]:
    """Each with its age in transactions, its name, the step to take and its subject."""
    by_id = {session.id: session for session in state.sessions}
    for row in state["horizons"]:
        if (session := by_id.get(row["pid"])) and (
            seconds := session.transaction_seconds or 0
        ) >= 1:
            name = f"{describe(session, DIALECT)}, in a transaction for {duration(seconds)}"
            step = f"Have its owner finish, or roll its work back: `{DIALECT.end(session)}`"
            yield row["xid_age"], name, step, pinned(session, "end", state.can_fix)
    for row in state["prepared"]:
        step = f"Ask its transaction manager, then: `COMMIT PREPARED {literal(row['gid'])};`"
        yield row["xid_age"], f"the prepared transaction {row['gid']}", f"{step}, or ROLLBACK.", {}
    for row in (row for row in state["slots"] if row["xid_age"]):
        step = (
            f"Restart its consumer, or `SELECT pg_drop_replication_slot({literal(row['name'])});`"
        )
        yield row["xid_age"], f"the replication slot {row['name']}", step, {"slot": row["name"]}
    for row in (row for row in state["standbys"] if row["xid_age"]):
        step = "Find its oldest query: `SELECT * FROM pg_stat_activity ORDER BY xact_start;`"
        yield row["xid_age"], f"a query on the standby {row['name']}", step, {}
