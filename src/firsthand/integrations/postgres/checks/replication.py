"""Standbys, replication slots and WAL archiving."""

from collections.abc import Iterator

from firsthand.core.measurement import measurements
from firsthand.core.text import duration, size
from firsthand.integrations.postgres.checks.state import State, literal
from firsthand.servers import host_faults
from firsthand.servers.faults import TIMED_OUT, Fault

_BEHIND, _MUCH_WAL = 2, 2**30  # seconds; bytes


def faults(state: State) -> Iterator[Fault]:
    waiters = [s for _, sessions in state.samples for s in sessions if s.wait == "IPC:SyncRep"]
    if any(session.query_seconds >= 0.2 for session in waiters):
        names, count = state.setting("synchronous_standby_names"), len({s.id for s in waiters})
        there = ", ".join(row["name"] for row in state["standbys"] if row["sync_state"] != "async")
        yield Fault(
            "synchronous_standby",
            state.cite(
                f"{count} commit(s) wait for a synchronous standby ({names}), and "
                + (f"{there} doesn't confirm them." if there else "none is connected.")
            ),
            "Bring the standby back, and watch for it: `SELECT * FROM pg_stat_replication;` Going "
            "on without it risks committed data.",
            topics=("replication", "slow", "locks"),
            errors=TIMED_OUT,
            victims=[
                *waiters,
                *(s for s in state.sessions if {w.id for w in waiters} & {*s.blockers}),
            ],
        )
    for row in state["standbys"]:
        if row["bytes"] and ((row["seconds"] or 0) >= _BEHIND or row["state"] != "streaming"):
            name = f"The standby {row['name']} ({row['address'] or 'local'})"
            yield Fault(
                "replication_lag",
                state.cite(
                    f"{name} is {row['state']}, {size(row['bytes'])} and "
                    f"{duration(row['seconds'] or 0)} behind.",
                    values=measurements(
                        row["name"] or "the standby", {"behind": row["bytes"]}, "B"
                    ),
                ),
                "Look at it: `SELECT pg_is_wal_replay_paused(), * FROM pg_stat_wal_receiver;`",
                topics=("replication",),
                minor=(row["seconds"] or 0) < 30,
                subject={"standby": row["name"]},
            )
    for row in state["replay"]:
        age = f" Its last transaction is {duration(row['seconds'])} old." if row["seconds"] else ""
        if row["paused"]:
            kind, step = "replay_paused", "Let it go on: `SELECT pg_wal_replay_resume();`"
            text = (
                f"PostgreSQL's replay is paused, with {size(row['bytes'] or 0)} received and not "
                "applied."
            )
        elif row["receiver"] != "streaming":
            kind, step = "replication_broken", "Check the primary, and `SHOW primary_conninfo;`"
            text = "PostgreSQL is a standby that is not streaming from its primary."
        elif row["bytes"] and (row["seconds"] or 0) >= _BEHIND:
            kind, text = "replication_lag", f"{size(row['bytes'])} of WAL waits to be replayed."
            step = "Look for a query that holds replay up: `SELECT * FROM pg_stat_activity;`"
        else:
            continue
        said = host_faults.logged(state.case, r"primary server|WAL stream|already been removed")
        yield Fault(
            kind, state.cite(text + age), step, ("replication",), serves_old_data=True, more=said
        )


def retained_wal(state: State) -> Iterator[Fault]:
    """What keeps WAL is the cause of a full disk, if that WAL is most of it."""
    process = host_faults.process_of(state.case)
    used = (
        process.disk.used_bytes
        if process and process.disk and host_faults.has_no_room(process)
        else 0
    )

    def fault(kind: str, text: str, kept: int, step: str, **subject: str) -> Fault:
        fills = bool(used and kept >= 0.5 * used)
        fact = state.cite(
            text + " That is most of its full disk." * fills,
            values=measurements(str(state.case.target), {"WAL kept": kept}, "B"),
        )
        errors = host_faults.NO_SPACE * fills
        return Fault(kind, fact, step, ("wal", "replication"), errors, subject=subject)

    for row in state["slots"]:
        if not row["active"] and row["bytes"]:
            name = row["name"]
            text = (
                f"The replication slot {name} is not in use, and keeps {size(row['bytes'])} of WAL."
            )
            step = "Restart its consumer. If that is gone for good: "
            step += f"`SELECT pg_drop_replication_slot({literal(name)});`"
            found = fault("stale_slot", text, row["bytes"], step, slot=name)
            found.minor = row["bytes"] < _MUCH_WAL and not found.errors
            yield found
    for row in state["archiver"]:
        text = f"WAL archiving fails at {row['segment']}: {row['failures']} failure(s), the last "
        text += f"{duration(row['seconds'])} ago. {size(row['bytes'])} waits to be archived."
        step = "Mend its command or its destination: `SHOW archive_command;` Never delete WAL."
        found = fault("archiving_fails", text, row["bytes"], step)
        found.topics, found.agreeing = ("wal",), host_faults.logged(state.case, "archiv")
        yield found
