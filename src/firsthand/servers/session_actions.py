"""Cancelling a query and ending a session, on any SQL server."""

import time
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import Field

from firsthand.actions.interface import ActionError, Check, Facts, Failure, Observation, Operation
from firsthand.actions.ops import OnHost
from firsthand.core.text import duration, one_line
from firsthand.diagnosis.report import Hypothesis, Proposal
from firsthand.hosts.action import HostAction, Note, cut_short
from firsthand.hosts.journal import Entry
from firsthand.servers.answers import Unanswered
from firsthand.servers.databases import Database
from firsthand.servers.facts import Session
from firsthand.servers.settings import Name, SqlSettings

_STOP_SECONDS = 20


class SessionParams(OnHost):
    """Attributes:
    server: Its name in the config.
    session: Its id there.
    since: When its transaction or query began, so that a later one is left alone.
    """

    ends: ClassVar[bool]

    server: Name
    session: int = Field(gt=0, lt=2**63)
    since: Annotated[str, Field(pattern=r"^[\w :.+/-]{1,60}$")]


P = TypeVar("P", bound=SessionParams)


def propose(
    cause: Hypothesis, cancel: type[SessionParams], end: type[SessionParams]
) -> Proposal | None:
    subject = cause.subject.model_dump()
    if "remedy" not in subject or not cause.target:
        return None
    kind = end if subject["remedy"] == "end" else cancel
    params = kind(server=cause.target.id or "", session=subject["session"], since=subject["since"])
    proposal = Proposal.of(params, _describe(params))
    return proposal.model_copy(update={"takes_host": False, "anywhere": True})


def is_pinned(session: Session, params: SessionParams) -> bool:
    if params.ends:
        return session.transaction_start == params.since
    return session.active and session.query_start == params.since


def failure_of(error: Unanswered) -> ActionError:
    """For a connection that failed before anything was sent."""
    failure = Failure.AUTH if error.answer.kind == "denied" else Failure.TRANSIENT
    return ActionError(failure, f"fix_dsn gave no session: {error}.")


def _describe(params: SessionParams) -> str:
    verb = "End" if params.ends else "Cancel the query of"
    return f"{verb} session {params.session} on {params.server}"


class SessionAction(HostAction[P]):
    """The worker's journal keeps its key, since the server has no place for one."""

    database: ClassVar[Database[Any]]

    @abstractmethod
    def find(self, params: P) -> tuple[Session, Facts] | None:
        """The session, if it is still at the pinned work, with its `loss` and any `objection`."""

    @abstractmethod
    def stop(self, params: P) -> bool:
        """False if it was no longer at the pinned work."""

    def server(self, params: P) -> SqlSettings:
        table = self.database.integration.name
        found: SqlSettings | None = self.database.all(self.settings).get(params.server)
        if not found or not found.fix_dsn:
            raise ActionError(
                Failure.REFUSED, f"Set {table}.{params.server}.fix_dsn to allow this."
            )
        return found

    def seconds(self, params: P) -> float:
        return _STOP_SECONDS + 20

    def describe(self, params: P) -> str:
        return f"{_describe(params)} ({self.database.product})"

    def resource(self, params: P) -> str:
        return f"{self.database.integration.name}:{params.server}:session:{params.session}"

    def observe(self, op: Operation[P]) -> Observation:
        if not (found := self.find(op.params)):
            work = "transaction" if op.params.ends else "query"
            gone = f"Session {op.params.session} is no longer in the {work} of {op.params.since}."
            return Observation(facts={"summary": gone, "objection": gone})
        session, facts = found
        seconds = (op.params.ends and session.transaction_seconds) or session.query_seconds
        summary = f"Session {session.id} ({session.owner}) has been {session.state} for "
        summary += f"{duration(seconds)}"
        summary += f", last in `{one_line(session.query, 120)}`" if session.query else ""
        names = [session.user, session.application]
        return Observation(facts=facts | {"summary": f"{summary}. {facts['loss']}", "names": names})

    def objection(self, op: Operation[P]) -> str | None:
        facts = op.seen.facts
        return facts.get("objection") or self.protects("Its client", *facts["names"])

    def act(self, op: Operation[P], note: Note) -> Facts:
        if not self.stop(op.params):
            raise ActionError(Failure.REFUSED, "Its work had just ended, so nothing was done.")
        return {}

    def check(self, op: Operation[P], entry: Entry) -> Check:
        deadline = time.monotonic() + _STOP_SECONDS
        while (found := self.find(op.params)) and time.monotonic() < deadline:
            time.sleep(0.1)
        work = f"The {'transaction' if op.params.ends else 'query'} of session {op.params.session}"
        if entry.state != "done":
            return cut_short(f"{work.lower()} {'goes on' if found else 'has ended somehow'}")
        if found:
            return Check.unknown(f"{work} was told to stop, and may still be rolling back.")
        return Check.passed(f"{work} has ended.")
