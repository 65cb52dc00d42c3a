"""Gathers a server's faults, and weighs them against what was asked."""

from firsthand.core.measurement import measurements
from firsthand.diagnosis.case import Case
from firsthand.integrations.postgres import postgres
from firsthand.integrations.postgres.checks import replication, sessions, vacuum, writes
from firsthand.integrations.postgres.checks.state import State
from firsthand.servers import host_faults
from firsthand.servers.facts import NoAnswer
from firsthand.servers.faults import weigh
from firsthand.servers.session_faults import samples_of


@postgres.check()
def check(case: Case) -> None:
    if not (frames := case.frames("postgres")):
        return
    if failure := frames[-1].facts.get("no_answer"):
        answer = NoAnswer(**failure)
        command = host_faults.addressed(case, "pg_isready")
        faults = host_faults.unanswered(case, "PostgreSQL", answer, sessions.FULL, command)
        faults += host_faults.refusals(case, "PostgreSQL", writes.REFUSALS)
        weigh(case, faults, case.cite("postgres", f"It gave no session: {answer.message}."))
        return
    state = State(case, samples_of(case), frames[-1].facts)
    wal = list(replication.retained_wal(state))
    faults = [
        *sessions.faults(state),
        *writes.faults(state),
        *replication.faults(state),
        *wal,
        *([] if any(fault.errors for fault in wal) else host_faults.full_disk(case, "PostgreSQL")),
        *vacuum.faults(state),
        *host_faults.refusals(case, "PostgreSQL", writes.REFUSALS),
    ]
    counts = {
        "sessions": state.server.get("connections", len(state.sessions)),
        "active": sum(session.active for session in state.sessions),
        "waiting for a lock": sum(session.locked_out for session in state.sessions),
    }
    summary = case.cite(
        "postgres",
        "PostgreSQL answers. Of {} sessions, {} are active and {} wait for a lock.".format(
            *counts.values()
        ),
        values=measurements(str(case.target), counts),
    )
    seen = {
        "down": False,
        "locks": counts["waiting for a lock"] or state["held"],
        "slow": any(s.active and s.query_seconds >= 0.1 for s in state.sessions),
        "transactions": any((s.transaction_seconds or 0) >= 1 for s in state.sessions),
        "connections": counts["sessions"] >= 0.25 * int(state.setting("max_connections", "0")),
    }
    absent = [topic for topic, some in seen.items() if not some]
    weigh(case, faults, summary, state.sessions, absent if case.saw_everything("postgres") else ())
