"""The faults that samples of a SQL server's sessions show: lock queues and slow queries."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from firsthand.core.measurement import measurements, relations
from firsthand.core.text import duration, one_line, percent
from firsthand.diagnosis.case import Case
from firsthand.servers import host_faults
from firsthand.servers.facts import Session
from firsthand.servers.faults import TIMED_OUT, Fault

LOCKED = rf"lock|{TIMED_OUT}"
_LASTING = 1  # seconds for which a transaction has been open
_SLOW = 0.1
_TABLE = re.compile(r"(?i)\b(?:from|update|into|table)\s+(?:only\s+)?([\w.`\"]+)")

Sample = tuple[float, list[Session]]


@dataclass(frozen=True)
class Dialect:
    product: str
    noun: str  # for a session's id
    end: Callable[[Session], str]  # the commands that a person would run
    cancel: Callable[[Session], str]
    explain: str


def samples_of(case: Case) -> list[Sample]:
    frames = case.frames(case.target.type if case.target else "")
    return [
        (frame.at, [Session(**row) for row in frame.facts["sessions"]])
        for frame in frames
        if "sessions" in frame.facts
    ]


def brief(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else duration(seconds)


def describe(session: Session, dialect: Dialect) -> str:
    return f"{dialect.noun} {session.id}{f' ({session.owner})' if session.owner else ''}"


def pinned(session: Session, action: str, can_fix: bool) -> dict[str, Any]:
    """A subject from which a fix can be proposed, if the config allows one."""
    start = session.transaction_start if action == "end" else session.query_start
    fix = {"remedy": action, "since": start} if start and can_fix else {}
    return {"pid": session.id, "session": session.id, "user": session.user or None, **fix}


def table_of(sessions: Sequence[Session]) -> str:
    named = [s.table for s in sessions if s.table]
    named = named or [m[1].replace("`", "") for s in sessions if (m := _TABLE.search(s.query))]
    return Counter(named).most_common(1)[0][0] if named else ""


def queues(sessions: list[Session]) -> dict[int, list[Session]]:
    """Each session that waits for nothing and holds others up, with all that wait behind it."""
    by_id, found = {s.id: s for s in sessions}, defaultdict(list)
    for waiter in (s for s in sessions if s.locked_out):
        seen, pending = {waiter.id}, list(waiter.blockers)
        while pending:
            if (number := pending.pop()) not in seen:
                seen.add(number)
                if (holder := by_id.get(number)) and holder.locked_out:
                    pending += holder.blockers
                else:
                    found[number].append(waiter)
    return found


def lock_queues(case: Case, samples: list[Sample], dialect: Dialect, can_fix: bool) -> list[Fault]:
    source, faults = case.target.type if case.target else "", []
    seen = defaultdict[int, list[tuple[float, Session, list[Session]]]](list)
    for at, sessions in samples:
        by_id = {session.id: session for session in sessions}
        for root, waiters in queues(sessions).items():
            if root in by_id:
                seen[root].append((at, by_id[root], waiters))
    for root, looks in sorted(seen.items(), key=lambda pair: -len(pair[1][-1][2])):
        at, holder, waiters = looks[-1]
        held = holder.transaction_seconds or holder.query_seconds
        if held < _LASTING and len(looks) < len(samples):
            continue
        table = table_of(waiters)
        doing = f"running `{one_line(holder.query, 120)}`" if holder.active else holder.state
        between = next((s for s in waiters if _is_ddl(s) and root in s.blockers), None)
        queued = f" The others queue behind `{one_line(between.query, 60)}`." if between else ""
        name = f"{dialect.noun} {root}"
        fact = case.cite(
            source,
            f"{len(waiters)} session(s) wait for a lock{table and f' on {table}'} that "
            f"{describe(holder, dialect)} holds. It has been {doing} for {brief(held)}."
            + queued
            * (len(waiters) > 1),
            at=at,
            quoted=True,
            values=[
                *measurements(name, {"sessions blocked": len(waiters)}),
                *measurements(name, {"transaction age": round(held, 1)}, "s"),
                *(
                    r
                    for w in waiters[:5]
                    for r in relations(name, {"blocks": f"{dialect.noun} {w.id}"})
                ),
            ],
        )
        earlier = [
            case.cite(source, f"{brief(at - t)} earlier it held up {len(w)} session(s).", at=t)
            for t, _, w in looks[:-1][:1]
        ]
        action = "cancel" if holder.active and not _has_earlier_work(holder) else "end"
        command = dialect.cancel(holder) if action == "cancel" else dialect.end(holder)
        faults.append(
            Fault(
                "lock_queue",
                fact,
                f"Have its owner finish, or roll its work back: `{command}`",
                topics=("locks", "slow", "transactions"),
                errors=LOCKED,
                victims=[waiter for _, _, some in looks for waiter in some],
                agreeing=earlier,
                subject=pinned(holder, action, can_fix) | {"table": table or None},
            )
        )
    return faults or list(_contention(case, source, samples))


def _has_earlier_work(session: Session) -> bool:
    """Then its locks may be an earlier statement's, which outlast a cancelled query."""
    return (session.transaction_seconds or 0) > session.query_seconds + 1 or not session.query_start


def _is_ddl(session: Session) -> bool:
    return bool(
        re.match(r"(?i)alter|drop|truncate|lock|vacuum|create|reindex|flush", session.query)
    )


def _contention(case: Case, source: str, samples: list[Sample]) -> Iterator[Fault]:
    waiters = [s for _, sessions in samples for s in sessions if s.locked_out]
    if (mean := len(waiters) / len(samples)) < 1:
        return
    query, table = Counter(s.query for s in waiters).most_common(1)[0][0], table_of(waiters)
    holder = "no one session holds for long" if any(s.blockers for s in waiters) else None
    fact = case.cite(
        source,
        f"On average {mean:.0f} session(s) wait for a lock{table and f' on {table}'} that "
        f"{holder or 'a session holds which the server does not name'}, mostly in "
        f"`{one_line(query, 120)}`.",
        quoted=True,
        values=measurements(table or "the server", {"sessions waiting": round(mean)}),
    )
    step = "Shorten the transactions that run it, or spread them over more rows."
    yield Fault(
        "lock_contention" if holder else "lock_queue",
        fact,
        step if holder else "Look for a session with an open transaction or LOCK TABLES.",
        topics=("locks", "slow"),
        errors=LOCKED,
        victims=waiters,
        subject={"table": table or None},
    )


def slow_queries(
    case: Case,
    samples: list[Sample],
    dialect: Dialect,
    can_fix: bool,
    is_idle: Callable[[Session], bool],
) -> list[Fault]:
    """`is_idle` tells an active session that waits for something other than its own work."""
    source, groups = case.target.type if case.target else "", defaultdict[str, list[Session]](list)
    active = [s for _, sessions in samples for s in sessions if s.active]
    running = [s for s in active if not s.locked_out and not is_idle(s)]
    for session in running:
        groups[session.query].append(session)
    process, busy = host_faults.process_of(case), len(running) / len(samples)
    if process and running and host_faults.is_crowded_out(process, busy):
        fact, cpu = host_faults.to_cpu(case, f"{source}.host", process, dialect.product)
        step = "See what else runs there: `top`."
        return [Fault("cpu_starved", fact, step, ("slow",), TIMED_OUT, running, because=cpu)]
    slow = [
        sessions
        for sessions in sorted(groups.values(), key=len, reverse=True)[:4]
        if len(sessions) >= 0.5 * len(samples) and max(s.query_seconds for s in sessions) >= _SLOW
    ]
    # Those that fill the CPUs hold up all the others.
    is_full = process and host_faults.is_starved(process, busy)
    heavy = (
        max(slow, key=lambda some: sum(s.query_seconds for s in some)) if is_full and slow else None
    )
    faults = []
    for sessions in slow:
        oldest, mean = max(sessions, key=lambda s: s.query_seconds), len(sessions) / len(samples)
        if heavy and oldest.query_seconds < 0.2 * max(s.query_seconds for s in heavy):
            continue
        waits = Counter(s.wait for s in sessions).most_common(1)[0][0]
        fact = case.cite(
            source,
            f"The query `{one_line(oldest.query, 160)}` takes "
            f"{percent(len(sessions) / len(running))} "
            f"of the server's working time: {mean:.1f} session(s) on average, for up to "
            f"{brief(oldest.query_seconds)}, as {describe(oldest, dialect)}"
            f"{waits and f', mostly in {waits}'}."
            + " It leaves too little CPU for the others."
            * (sessions is heavy),
            quoted=True,
            values=measurements(
                f"{dialect.noun} {oldest.id}", {"query age": oldest.query_seconds}, "s"
            ),
        )
        is_one = len({(s.id, s.query_start) for s in sessions}) == 1
        step = (
            f"Look at its plan, and for a missing index: `{dialect.explain} "
            f"{one_line(oldest.query, 200)}`"
        )
        faults.append(
            Fault(
                "slow_query",
                fact,
                f"Cancel it: `{dialect.cancel(oldest)}`" if is_one else step,
                topics=(
                    "slow",
                    "transactions",
                    *["temporary"] * bool(re.search(r"(?i)file|tmp", waits)),
                ),
                errors=TIMED_OUT,
                victims=active if sessions is heavy else sessions,
                minor=oldest.query_seconds < 5,
                subject={"query": one_line(oldest.query, 160), "table": table_of(sessions) or None}
                | (pinned(oldest, "cancel", can_fix) if is_one else {}),
            )
        )
    return faults


def holders_of(sessions: Sequence[Session]) -> tuple[str, list[Session]]:
    """Who has the most connections, in words, and those."""
    owner, count = Counter(s.owner for s in sessions).most_common(1)[0]
    own = [s for s in sessions if s.owner == owner]
    state, many = Counter(s.state for s in own).most_common(1)[0]
    return (
        f"{count} belong to one client ({owner or 'unnamed'}), and {many} of those are {state}.",
        own,
    )


def blame_the_queue(faults: list[Fault], connections: Fault, total: int) -> list[Fault]:
    """Connections that ran out because most of them wait are an effect, not a cause."""
    for fault in faults:
        if len({session.id for session in fault.victims}) >= 0.5 * total:
            fault.topics = (*fault.topics, *connections.topics)
            fault.errors += f"|{connections.errors}"
            fault.more.append(connections.fact)
            return []
    return [connections]


def deadlocks(case: Case, count: int, pattern: str, step: str) -> Iterator[Fault]:
    """`count` is how many the server found while it was watched."""
    if count > 0:
        fact = case.cite(
            case.target.type if case.target else "",
            f"It counted {count} deadlock(s) while it was watched.",
            values=measurements(str(case.target), {"new deadlocks": count}),
        )
        yield Fault(
            "deadlock",
            fact,
            step,
            topics=("errors", "locks"),
            errors=pattern,
            refuses=True,
            effects=("lock_contention",),
            agreeing=host_faults.logged(case, pattern),
        )
