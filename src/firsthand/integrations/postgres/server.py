"""Which server an alert or an error is about, and a connection to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from firsthand.config.environment import secret
from firsthand.integrations.postgres import TOPICS, PostgresSettings, postgres
from firsthand.servers.answers import Unanswered
from firsthand.servers.databases import Database
from firsthand.servers.settings import password_variable

DATABASE = Database[PostgresSettings](
    postgres,
    "PostgreSQL",
    "psycopg",
    names=r"pg|postgre_?sql|postgres|cnpg",
    topics=TOPICS,
    mentions=r"psycopg|postgres|asyncpg|npgsql|\bpq:|\bpgx|\bPG::|pg_(?:connect|query|hba)|pgsql"
    r"|canceling statement due|too many clients|remaining connection slots|deadlock detected"
    r"|in a read-only transaction|the database system is|relation \S+ does not exist"
    r"|could not extend file|terminating connection due|connection to server (?:at|on socket)"
    r"|server closed the connection|could not obtain lock|permission denied for \w+ "
    r"|too many connections for (?:role|database)|temp_file_limit|nextval: |out of shared memory",
)
DATABASE.register()

FAILURES = {
    "full": r"too many clients|remaining connection slots",
    "starting": r"the database system is",
    "denied": r"authentication|pg_hba|password|does not exist|not permitted|too many connections"
    r"|permission denied|not currently accepting",
}


@contextmanager
def connected(name: str, server: PostgresSettings, fix: bool = False) -> Iterator[Any]:
    """Raises Unanswered. No statement can wait long, or keep another waiting."""
    psycopg, milliseconds = DATABASE.client(), int(server.timeout_seconds * 1000)
    password = secret(password_variable("postgres", name, fix))
    try:
        with psycopg.connect(
            server.urls[fix],
            autocommit=True,
            application_name="firsthand",
            connect_timeout=round(server.timeout_seconds),
            tcp_user_timeout=2 * milliseconds,
            prepare_threshold=None,
            row_factory=psycopg.rows.dict_row,
            **({"password": password} if password else {}),
        ) as connection:
            connection.execute(
                f"SET statement_timeout = {milliseconds}; SET lock_timeout = 500; "
                "SET search_path = pg_catalog; SET TimeZone = 'UTC'; SET DateStyle = 'ISO'"
            )
            yield connection
    except psycopg.OperationalError as error:
        raise Unanswered(error, FAILURES) from None
