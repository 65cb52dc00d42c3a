import signal
from contextlib import suppress

import psycopg

from support.programs import program
from support.stack.server import give_away, unprivileged
from support.stack.sql import Session, SqlServer
from support.stack.templates import copy_template, run

_SETUP = """
ALTER ROLE admin PASSWORD 'admin-secret';
CREATE ROLE monitor LOGIN PASSWORD 'monitor-secret' IN ROLE pg_monitor;
CREATE ROLE fixer LOGIN PASSWORD 'fixer-secret' IN ROLE pg_monitor, pg_signal_backend;
CREATE ROLE shop LOGIN PASSWORD 'shop-secret';
CREATE ROLE batch LOGIN PASSWORD 'batch-secret' IN ROLE shop;
ALTER DATABASE shop OWNER TO shop;
CREATE EXTENSION pg_stat_statements;
SET ROLE shop;
CREATE TABLE products (id int PRIMARY KEY, name text, stock int);
CREATE TABLE orders (id serial PRIMARY KEY, product int, email text, note text);
ALTER TABLE orders ALTER note SET STORAGE PLAIN;
CREATE TABLE reports (id int PRIMARY KEY, total int);
CREATE TABLE visits (product int, visitor text);
CREATE INDEX visits_product ON visits (product);
INSERT INTO products SELECT n, 'product ' || n, 100000 FROM generate_series(1, 20) n;
INSERT INTO orders (product, email) SELECT n, 'ann@example.com' FROM generate_series(1, 20) n;
INSERT INTO reports SELECT n, 0 FROM generate_series(1, 20) n;
INSERT INTO visits SELECT n, 'visitor ' || n FROM generate_series(1, 2000) n;
RESET ROLE;
ANALYZE;
"""
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": 40,
    "max_prepared_transactions": 5,
    "shared_buffers": "16MB",
    "dynamic_shared_memory_type": "mmap",  # so that nothing is left in /dev/shm
    "shared_preload_libraries": "pg_stat_statements",
    "log_line_prefix": "%m [%p] %q%u@%d ",
    "fsync": "off",
    "jit": "off",
}


def _make_template(data):
    options = ["--username=admin", "--auth=trust", "--no-sync", "--no-locale", "--wal-segsize=1"]
    run(unprivileged("initdb", *options, "--encoding=UTF8", data))
    single = unprivileged("postgres", "--single", "-F", "-c", "exit_on_error=on", "-D", data)
    run([*single, "postgres"], "CREATE DATABASE shop STRATEGY FILE_COPY")
    run([*single, "shop"], _SETUP)
    rules = [f"host {what} all 127.0.0.1/32 scram-sha-256\n" for what in ("all", "replication")]
    (data / "pg_hba.conf").write_text("".join(rules))


class Postgres(SqlServer):
    """The database `shop`, with the tables products, orders, visits and reports.

    `settings` go into postgresql.conf. `disk` is a folder for its data, such as a small tmpfs.
    """

    _STOP = signal.SIGQUIT

    def __init__(self, lab, disk=None, primary=None, **settings):
        super().__init__(lab, "postgresql")
        self.data, self._settings = give_away(disk or self.folder) / "pgdata", settings
        if primary:
            source = f"--dbname={primary.dsn_of('admin')}"
            run(unprivileged("pg_basebackup", source, "-RN", "-cfast", "-D", self.data))
        else:
            copy_template(self.data, _make_template, __file__, program("postgres"))
        lines = _SETTINGS | settings | {"port": self.port}
        with open(self.data / "postgresql.conf", "a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in lines.items())
        self.start()

    def dsn_of(self, user):
        return f"postgresql://{user}:{user}-secret@{self.address}/shop"

    def standby(self, **settings):
        """A streaming standby, whose application_name is `standby`."""
        settings = self._settings | {"cluster_name": "standby"} | settings
        return Postgres(self.lab, primary=self, **settings)

    def set(self, **settings):
        """ALTER SYSTEM, and a reload."""
        changes = [f"ALTER SYSTEM SET {name} = '{value}'" for name, value in settings.items()]
        self.sql(*changes, "SELECT pg_reload_conf()")

    def _connect(self, user, name):
        connection = psycopg.connect(self.dsn_of(user), autocommit=True, application_name=name)
        return Session(connection, connection.info.backend_pid, connection.fileno())

    def _command(self):
        return unprivileged("postgres", "-D", self.data)

    def _is_ready(self):
        # From its pid file, as pg_ctl does: an early connection would leave a FATAL in the log.
        with suppress(OSError, IndexError):
            lines = (self.data / "postmaster.pid").read_text().splitlines()
            return int(lines[0]) == self.pid and lines[7].strip() == "ready"
        return False
