"""Which server an alert or an error is about, and a connection to it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from firsthand.config.environment import secret
from firsthand.integrations.mysql import TOPICS, MysqlSettings, mysql
from firsthand.servers.answers import Unanswered
from firsthand.servers.databases import Database
from firsthand.servers.settings import password_variable

DATABASE = Database[MysqlSettings](
    mysql,
    "MySQL",
    "pymysql",
    names=r"my_?sql\w*?|maria_?db",
    topics=TOPICS,
    mentions=r"mysql|mariadb|Lock wait timeout exceeded|Deadlock found when|ER_[A-Z_]{6}"
    r"|Too many connections(?! for)|max_user_connections|running with the --\S*read-only"
    r"|Access denied for user|command denied to user|Table \S+ doesn't exist|The table \S+ is full"
    r"|max_statement_time|maximum statement execution time|max_prepared_stmt_count",
)
DATABASE.register()

_FAILURES = {
    "full": r"Too many connections",
    "denied": r"Access denied|max_user_connections|not allowed to connect|is blocked|SSL|certif",
}


class Refused(Exception):
    """The server answered a statement with an error."""


class Connection:
    def __init__(self, link: Any) -> None:
        self._link = link
        self.is_mariadb = "mariadb" in link.get_server_info().lower()

    def rows(self, query: str, values: Sequence[object] | None = None) -> list[dict[str, Any]]:
        try:
            with self._link.cursor() as cursor:
                cursor.execute(query, values)
                return list(cursor.fetchall())
        except DATABASE.client().Error as error:
            if isinstance(code := error.args[0], int) and code and not 2000 <= code < 3000:
                raise Refused(error.args[-1]) from None
            raise  # the client's own codes, which mean that the connection is lost


@contextmanager
def connected(name: str, server: MysqlSettings, fix: bool = False) -> Iterator[Connection]:
    """Raises Unanswered. No statement can wait long."""
    pymysql, url, seconds = DATABASE.client(), urlsplit(server.urls[fix]), server.timeout_seconds
    (host, port), options = server.place(server.urls[fix]), dict(parse_qsl(url.query))
    tls = {"ssl_ca": options["ssl_ca"], "ssl_verify_identity": True} if "ssl_ca" in options else {}
    try:
        with pymysql.connect(
            **({"unix_socket": host} if host.startswith("/") else {"host": host, "port": port}),
            user=unquote(url.username or ""),
            password=secret(password_variable("mysql", name, fix)) or unquote(url.password or ""),
            autocommit=True,
            program_name="firsthand",
            connect_timeout=seconds,
            read_timeout=seconds,
            write_timeout=seconds,
            cursorclass=pymysql.cursors.DictCursor,
            **tls,
        ) as link:
            connection = Connection(link)
            limit = f"max_execution_time = {int(seconds * 800)}"
            limit = f"max_statement_time = {seconds * 0.8}" if connection.is_mariadb else limit
            connection.rows(f"SET SESSION lock_wait_timeout = 1, time_zone = '+00:00', {limit}")
            yield connection
    except pymysql.Error as error:
        raise Unanswered(Exception(error.args[-1]), _FAILURES) from None
