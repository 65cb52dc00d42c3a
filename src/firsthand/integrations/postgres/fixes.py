"""Cancels a query, or ends a session."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar, cast

from firsthand.actions.interface import ActionError, Facts, Failure
from firsthand.diagnosis.report import Hypothesis, Proposal
from firsthand.hosts.host import Unavailable
from firsthand.integrations.postgres import PostgresSettings, postgres, queries
from firsthand.integrations.postgres.collector import sessions
from firsthand.integrations.postgres.server import DATABASE, connected
from firsthand.servers import session_actions
from firsthand.servers.answers import Unanswered
from firsthand.servers.facts import Session
from firsthand.servers.session_actions import SessionAction, SessionParams

P = TypeVar("P", bound=SessionParams)

# One statement tests the pin and sends the signal, which leaves the least time between them.
_END = """SELECT pg_terminate_backend(pid) AS done FROM pg_stat_activity
    WHERE pid = %s AND xact_start::text = %s AND wait_event IS DISTINCT FROM 'SyncRep'"""
_CANCEL = """SELECT pg_cancel_backend(pid) AS done FROM pg_stat_activity
    WHERE pid = %s AND query_start::text = %s AND state = 'active'
      AND wait_event IS DISTINCT FROM 'SyncRep'"""
_HAS_WRITTEN = "SELECT backend_xid IS NOT NULL AS wrote FROM pg_stat_activity WHERE pid = %s"


class CancelPostgresQuery(SessionParams):
    action: ClassVar[str] = "cancel_postgres_query"
    ends: ClassVar[bool] = False


class EndPostgresSession(SessionParams):
    action: ClassVar[str] = "end_postgres_session"
    ends: ClassVar[bool] = True


@postgres.fix
def propose(cause: Hypothesis) -> Proposal | None:
    if not cause.target or cause.target.type != "postgres":
        return None
    return session_actions.propose(cause, CancelPostgresQuery, EndPostgresSession)


class PostgresAction(SessionAction[P]):
    database = DATABASE

    @contextmanager
    def _connected(self, params: P) -> Iterator[Any]:
        server = cast(PostgresSettings, self.server(params))
        try:
            with connected(params.server, server, fix=True) as connection:
                yield connection
        except Unavailable as error:
            raise ActionError(Failure.REFUSED, f"{error}.") from None
        except Unanswered as error:
            raise session_actions.failure_of(error) from None

    def find(self, params: P) -> tuple[Session, Facts] | None:
        with self._connected(params) as connection:
            rows = sessions(connection, pid=params.session) if params.session < 2**31 else []
            if not rows or not session_actions.is_pinned(session := Session(**rows[0]), params):
                return None
            held = connection.execute(queries.STATE["held"]).fetchall()
            wrote = any(row["wrote"] for row in connection.execute(_HAS_WRITTEN, [session.id]))
        tables = ", ".join(sorted({row["name"] for row in held if row["pid"] == session.id})[:8])
        loss = "It has changed no data, so there is nothing to roll back."
        if wrote:
            loss = f"Its uncommitted work{tables and f' on {tables}'} will be rolled back."
        facts: Facts = {"loss": loss}
        if session.wait == "IPC:SyncRep":
            facts["objection"] = "It has committed, and waits for a standby to keep that safe."
        elif "to prevent wraparound" in session.query:
            facts["objection"] = "It is a vacuum that prevents wraparound, and would start again."
        return session, facts

    def stop(self, params: P) -> bool:
        errors = DATABASE.client().errors
        with self._connected(params) as connection:
            try:
                rows = connection.execute(
                    _END if params.ends else _CANCEL, [params.session, params.since]
                )
            except errors.InsufficientPrivilege as error:
                message = f"{str(error).splitlines()[0]}. See `firsthand doctor` for the grant."
                raise ActionError(Failure.AUTH, message) from None
            except errors.OperationalError as error:
                raise ActionError(Failure.TIMEOUT, f"No answer came: {error}") from None
            return any(row["done"] for row in rows)


@postgres.action
class CancelAction(PostgresAction[CancelPostgresQuery]):
    params = CancelPostgresQuery


@postgres.action
class EndAction(PostgresAction[EndPostgresSession]):
    params = EndPostgresSession
