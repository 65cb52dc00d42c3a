"""Cancels a query, or ends a session."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, TypeVar, cast

from firsthand.actions.interface import ActionError, Facts, Failure
from firsthand.diagnosis.report import Hypothesis, Proposal
from firsthand.hosts.host import Unavailable
from firsthand.integrations.mysql import MysqlSettings, mysql, sessions
from firsthand.integrations.mysql.server import DATABASE, Connection, Refused, connected
from firsthand.servers import session_actions
from firsthand.servers.answers import Unanswered
from firsthand.servers.facts import Session
from firsthand.servers.session_actions import SessionAction, SessionParams

P = TypeVar("P", bound=SessionParams)


class CancelMysqlQuery(SessionParams):
    action: ClassVar[str] = "cancel_mysql_query"
    ends: ClassVar[bool] = False


class EndMysqlSession(SessionParams):
    action: ClassVar[str] = "end_mysql_session"
    ends: ClassVar[bool] = True


@mysql.fix
def propose(cause: Hypothesis) -> Proposal | None:
    if not cause.target or cause.target.type != "mysql":
        return None
    return session_actions.propose(cause, CancelMysqlQuery, EndMysqlSession)


class MysqlAction(SessionAction[P]):
    database = DATABASE

    @contextmanager
    def _connected(self, params: P) -> Iterator[Connection]:
        server = cast(MysqlSettings, self.server(params))
        try:
            with connected(params.server, server, fix=True) as connection:
                yield connection
        except Unavailable as error:
            raise ActionError(Failure.REFUSED, f"{error}.") from None
        except Refused as error:
            raise ActionError(Failure.AUTH, f"{error}. See `firsthand doctor`.") from None
        except Unanswered as error:
            raise session_actions.failure_of(error) from None

    def find(self, params: P) -> tuple[Session, Facts] | None:
        with self._connected(params) as connection:
            rows = sessions.transactions(connection).get(params.session, {}).get("modified")
            if not (session := _pinned(connection, params)):
                return None
        work = "transaction" if params.ends else "statement"
        loss = f"Its {work} will be rolled back. It has changed {rows} row(s) without a commit."
        facts: Facts = {"loss": loss if rows else "It has no uncommitted changes to roll back."}
        if "semi-sync" in session.wait:
            facts["objection"] = "It has committed, and waits for a replica to keep that safe."
        return session, facts

    def stop(self, params: P) -> bool:
        with self._connected(params) as connection:
            if not _pinned(connection, params):
                return False
            kill = f"KILL {'CONNECTION' if params.ends else 'QUERY'} {params.session}"
            if connection.is_mariadb and not params.ends:  # this form can't hit a later query
                kill = f"KILL QUERY ID {int(params.since.split()[-1])}"
            try:
                connection.rows(kill)
            except Refused as error:
                if "unknown" in str(error).lower():
                    return False
                raise
            except DATABASE.client().Error as error:
                raise ActionError(Failure.TIMEOUT, f"No answer came: {error}") from None
        return True


def _pinned(connection: Connection, params: SessionParams) -> Session | None:
    found = (Session(**row) for row in sessions.read(connection, {}) if row["id"] == params.session)
    return next((one for one in found if session_actions.is_pinned(one, params)), None)


@mysql.action
class CancelAction(MysqlAction[CancelMysqlQuery]):
    params = CancelMysqlQuery


@mysql.action
class EndAction(MysqlAction[EndMysqlSession]):
    params = EndMysqlSession
