"""Decides which of a server's faults explain the alert or the caller. The rest are context."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from firsthand.core.alert import OVERVIEW
from firsthand.diagnosis.case import Case, Fact
from firsthand.diagnosis.report import Subject
from firsthand.diagnosis.targets import Caller, Neighbour
from firsthand.servers.facts import Session

TIMED_OUT = r"time.?out|timed out|canceling statement|deadline exceeded|max_statement_time"
_NOT_FOUND = re.compile(
    r"(?i)not.?found|no (?:rows?|results?|records?|such (?:row|key|record))|DoesNotExist"
    r"|NoResult|stale"
)


@dataclass
class Fault:
    """Something that is wrong with a server, whether or not it is what was asked about.

    Attributes:
        fact: The evidence, which is also its summary.
        topics: The alerts that it would explain, as the end of their kind.
        errors: A pattern for what a client that it hurts would log.
        victims: The sessions that it holds up.
        stalls: Every client waits for it.
        refuses: It is turning commands away now.
        serves_old_data: Its clients don't find what was just written.
        effects: The kinds of fault that it brings about.
        minor: It is only a sign of a problem that may come, or of one that is over.
        last_resort: It counts only if no other does.
    """

    kind: str
    fact: Fact
    next_step: str
    topics: Collection[str] = ()
    errors: str = ""
    victims: Sequence[Session] = ()
    stalls: bool = False
    refuses: bool = False
    serves_old_data: bool = False
    effects: Collection[str] = ()
    minor: bool = False
    last_resort: bool = False
    agreeing: list[Fact] = field(default_factory=list)  # from another source or time
    more: list[Fact] = field(default_factory=list)
    subject: dict[str, Any] = field(default_factory=dict)
    because: Neighbour | None = None


def weigh(
    case: Case,
    faults: Sequence[Fault],
    state: Fact,
    sessions: Iterable[Session] = (),
    absent: Collection[str] = (),
) -> None:
    """`state` sums the server up, and `absent` are the topics of which nothing at all was seen."""
    caller, topic = case.caller, case.kind.partition("_")[2]
    if caller:
        own = _own_sessions(caller, list(sessions))
        chosen = [fault for fault in faults if _hurts(fault, caller, own)]
    elif case.kind == OVERVIEW:
        chosen = [fault for fault in faults if not fault.minor]
    else:
        chosen = [fault for fault in faults if topic in fault.topics]
    effects = {kind for fault in chosen for kind in fault.effects}
    chosen = [fault for fault in chosen if fault.kind not in effects]
    chosen = [fault for fault in chosen if not fault.last_resort] or chosen[:1]
    for fault in chosen:
        case.symptom(True, fault.fact)
        suspect = case.propose(
            fault.kind,
            fault.fact.content,
            [fault.fact, *fault.more],
            explains=True,
            next_step=fault.next_step,
            subject=Subject(**fault.subject),
            because=fault.because,
        )
        for other in fault.agreeing:
            case.cross_check(suspect, other, agrees=True)
        suspect.capped = fault.last_resort or bool(caller and not caller.suspected)
    case.context += [f.fact for f in faults if not any(f.fact is own.fact for own in chosen)]
    if chosen:
        return
    # An alert's own threshold isn't known, so only a count of zero clears it.
    is_clear = bool(absent) and (caller or case.kind == OVERVIEW or topic in absent)
    case.symptom(False if is_clear else None, state)


def _own_sessions(caller: Caller, sessions: list[Session]) -> set[int] | None:
    """None if its connections can't be told, as behind NAT or a pooler."""
    ports = set(caller.ports)
    known = [session for session in sessions if session.port in ports]
    if not known:
        return None
    owners = {session.owner for session in known}
    # One that is like its own and younger than the look at it may be its own too.
    young = (s for s in sessions if s.owner in owners and s.seconds is not None and s.seconds < 3)
    return {session.id for session in (*known, *young)}


def _hurts(fault: Fault, caller: Caller, own: set[int] | None) -> bool:
    if caller.suspected is False:
        return False
    if fault.serves_old_data and any(map(_NOT_FOUND.search, caller.errors)):
        return True
    said = caller.errors if caller.suspected and fault.errors else ()
    logged = any(re.search(fault.errors, error, re.I) for error in said)
    if fault.victims:
        if own is not None:
            is_among = any(session.id in own for session in fault.victims)
            return is_among and (logged or caller.waits or not caller.suspected)
        return logged or (caller.waits and (bool(caller.suspected) or not caller.ports))
    if caller.suspected:
        return logged or (fault.stalls and (caller.waits or bool(caller.errors)))
    return fault.stalls or (fault.refuses and caller.fails)
