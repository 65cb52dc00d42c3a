"""What PostgreSQL and MariaDB have in common for a test: users, statements and open sessions."""

import os
import socket
import threading
from contextlib import suppress

from support.stack.server import Server


class Session:
    """An open connection. `id` is the server's pid or thread id for it."""

    def __init__(self, connection, id, fd):
        self.connection, self.id, self.error = connection, id, None
        self._socket, self._thread = socket.socket(fileno=os.dup(fd)), None

    def run(self, *statements):
        """Returns the last one's rows."""
        rows = []
        with self.connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
                rows = list(cursor.fetchall()) if cursor.description else []
        return rows

    def begin(self, *statements, repeat=False):
        """Runs them in the background, until one fails: that is then in `error`."""

        def work():
            try:
                self.run(*statements)
                while repeat:
                    self.run(*statements)
            except Exception as error:
                self.error = error

        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()
        return self

    def close(self):
        # The drivers can't be closed while another thread waits in them.
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        if self._thread:
            self._thread.join(5)
        with suppress(Exception):
            self.connection.close()


class SqlServer(Server):
    """Users: `admin`, `monitor`, `fixer`, `shop` (the application) and `batch` (other jobs).

    Each one's password is its name and `-secret`. `dsn`, `fix_dsn` and `app_dsn` are those of
    monitor, fixer and shop.
    """

    dsn = property(lambda self: self.dsn_of("monitor"))
    fix_dsn = property(lambda self: self.dsn_of("fixer"))
    app_dsn = property(lambda self: self.dsn_of("shop"))

    def sql(self, *statements):
        """Runs them as admin, and returns the last one's rows."""
        session = self._connect("admin", "admin")
        try:
            return session.run(*statements)
        finally:
            session.close()

    def session(self, *statements, user="batch", name="batch"):
        """Runs them, in autocommit, in a `Session` that stays open. `name` is the client's."""
        session = self._connect(user, name)
        self.lab.callback(session.close)
        session.run(*statements)
        return session
