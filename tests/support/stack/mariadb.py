import inspect
import signal
from contextlib import suppress

import pymysql

from support.cli import wait_for
from support.programs import program
from support.stack.server import give_away, unprivileged
from support.stack.sql import Session, SqlServer
from support.stack.templates import copy_template, run

_SETUP = """
FLUSH PRIVILEGES;
CREATE DATABASE shop;
USE shop;
CREATE USER admin IDENTIFIED BY 'admin-secret', monitor IDENTIFIED BY 'monitor-secret';
CREATE USER fixer IDENTIFIED BY 'fixer-secret', shop IDENTIFIED BY 'shop-secret';
CREATE USER batch IDENTIFIED BY 'batch-secret';
GRANT ALL ON *.* TO admin WITH GRANT OPTION;
GRANT PROCESS, REPLICATION CLIENT, SLAVE MONITOR ON *.* TO monitor, fixer;
GRANT SELECT ON performance_schema.* TO monitor, fixer;
GRANT CONNECTION ADMIN ON *.* TO fixer;
GRANT ALL ON shop.* TO shop, batch;
CREATE TABLE accounts (id int PRIMARY KEY, balance int);
CREATE TABLE invoices (id int AUTO_INCREMENT PRIMARY KEY, account int, email text, KEY (account));
CREATE TABLE reports (id int PRIMARY KEY, total int);
INSERT INTO accounts SELECT seq, 100000 FROM seq_1_to_20;
INSERT INTO invoices (account, email) SELECT seq, 'ann@example.com' FROM seq_1_to_20;
INSERT INTO reports SELECT seq, 0 FROM seq_1_to_20;
"""
_SMALL = {"innodb_log_file_size": "8M", "innodb_buffer_pool_size": "32M"}
_SETTINGS = _SMALL | {
    "bind_address": "127.0.0.1",
    "skip_name_resolve": "ON",
    "max_connections": 40,
    "performance_schema": "ON",
    "performance_schema_instrument": "wait/lock/metadata/sql/mdl=ON",
    "log_bin": "binlog",
    "relay_log": "relay",
    "innodb_flush_log_at_trx_commit": 2,
    "key_buffer_size": "1M",
    "aria_pagecache_buffer_size": "4M",
}


def _make_template(data):
    (setup := data.with_name("setup.sql")).write_text(_SETUP)
    options = [f"--datadir={data}", f"--extra-file={setup}", "--skip-test-db", "--force"]
    options += [f"--{name}={value}" for name, value in _SMALL.items()]
    run(unprivileged("mariadb-install-db", *options))


class MariaDb(SqlServer):
    """The database `shop`, with the tables accounts, invoices and reports.

    `settings` are server options. `disk` is a folder for its data. The DSNs of monitor and fixer
    name no database, since their grants don't let them enter `shop`.
    """

    _STOP = signal.SIGKILL
    _PROGRAM, _DEFAULTS, _make = "mariadbd", _SETTINGS, staticmethod(_make_template)

    def __init__(self, lab, disk=None, **settings):
        super().__init__(lab, "mariadb")
        self.data = give_away(disk or self.folder) / "mysql"
        copy_template(self.data, self._make, inspect.getfile(type(self)), program(self._PROGRAM))
        own = {"datadir": self.data, "tmpdir": self.data, "socket": self.data / "mysqld.sock"}
        self._settings = (
            self._DEFAULTS | own | {"port": self.port, "server_id": self.port} | settings
        )
        self.start()

    def dsn_of(self, user):
        database = "" if user in ("monitor", "fixer") else "/shop"
        return f"mysql://{user}:{user}-secret@{self.address}{database}"

    def replica(self, **settings):
        """A read-only replica that is replicating."""
        replica = MariaDb(self.lab, **{"read_only": "ON"} | settings)
        replica.sql(
            f"CHANGE MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT={self.port},"
            " MASTER_USER='admin', MASTER_PASSWORD='admin-secret', MASTER_CONNECT_RETRY=1",
            "START SLAVE",
        )
        wait_for(lambda: replica.sql("SHOW STATUS LIKE 'Slave_running'")[0][1] == "ON")
        return replica

    def _connect(self, user, name):
        connection = pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user=user,
            password=f"{user}-secret",
            database=None if user in ("monitor", "fixer") else "shop",
            program_name=name,
            autocommit=True,
            ssl_disabled=True,
        )
        return Session(connection, connection.thread_id(), connection._sock.fileno())

    def _command(self):
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        return unprivileged(self._PROGRAM, "--no-defaults", *options)

    def _is_ready(self):
        with suppress(pymysql.OperationalError):
            return self.sql("SELECT 1")
        return False
