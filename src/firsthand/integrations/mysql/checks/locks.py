"""Row and metadata locks."""

from collections.abc import Iterator
from typing import Any

from firsthand.core.text import duration
from firsthand.diagnosis.case import Case
from firsthand.servers import session_faults
from firsthand.servers.faults import Fault
from firsthand.servers.session_faults import Dialect, Sample, describe, pinned

DIALECT = Dialect(
    "MySQL",
    "session",
    end=lambda session: f"KILL {session.id};",
    cancel=lambda session: f"KILL QUERY {session.id};",
    explain="EXPLAIN",
)
_LONG = 60  # seconds


def faults(case: Case, samples: list[Sample], state: dict[str, Any]) -> list[Fault]:
    found = session_faults.lock_queues(case, samples, DIALECT, state["can_fix"])
    for fault in found:
        wait = fault.victims[0].wait
        if wait.startswith("Waiting for"):
            fault.kind = "metadata_lock"
            fault.more.append(case.cite("mysql", f'Their state is "{wait}".'))
        if "session" not in fault.subject and not any(s.blockers for s in fault.victims):
            _name_the_likeliest(case, fault, samples[-1])
    named = {fault.subject.get("session") for fault in found}
    return found + [f for f in _open(case, samples[-1], state) if f.subject["session"] not in named]


def _name_the_likeliest(case: Case, fault: Fault, sample: Sample) -> None:
    """Without its instrument, all that is known is who has been there since before the queue."""
    waited = max(session.query_seconds for session in fault.victims)
    older = [
        s for s in sample[1]
        if not s.locked_out and max(s.transaction_seconds or -1, s.query_seconds - 1) + 1 >= waited
    ]  # fmt: skip
    at_work = [s for s in older if s.transaction_start or s.active]
    if names := [f"{describe(s, DIALECT)}, {s.state}" for s in (at_work or older)[:3]]:
        some = "The only one" if len(at_work or older) == 1 else "Among those"
        which = "with work open" if at_work else "connected and idle"
        text = f"{fault.fact.content} {some} {which} since before the queue: {'; '.join(names)}."
        fault.fact = case.cite("mysql", text, quoted=True)
        first = (at_work or older)[0]
        fault.next_step = f"Check that it is the holder, then: `{DIALECT.end(first)}`"


def _open(case: Case, sample: Sample, state: dict[str, Any]) -> Iterator[Fault]:
    """Clients that give up at once, or have stopped trying, leave no queue to see."""
    locked = {row["id"]: row.get("rows_locked", 0) for row in state["sessions"]}
    for session in [s for s in sample[1] if (s.transaction_seconds or 0) >= 2 and not s.active][:5]:
        seconds, rows = session.transaction_seconds or 0, locked[session.id]
        yield Fault(
            "lock_held" if rows else "long_transaction",
            case.cite(
                "mysql",
                f"{describe(session, DIALECT)} has had a transaction open for {duration(seconds)}, "
                f"and is idle. It holds locks on {rows} row(s).",
                quoted=True,
            ),
            f"Have its owner finish, or roll its work back: `{DIALECT.end(session)}`",
            topics=("transactions",),
            errors="Lock wait timeout|NOWAIT" * bool(rows),
            minor=seconds < _LONG,
            last_resort=bool(case.caller),
            subject=pinned(session, "end", state["can_fix"]),
        )
