from support.cli import wait_for
from support.stack.mariadb import MariaDb
from support.stack.server import unprivileged
from support.stack.templates import run

_SETUP = """
CREATE DATABASE shop;
USE shop;
CREATE USER admin IDENTIFIED BY 'admin-secret', monitor IDENTIFIED BY 'monitor-secret';
CREATE USER fixer IDENTIFIED BY 'fixer-secret', shop IDENTIFIED BY 'shop-secret';
CREATE USER batch IDENTIFIED BY 'batch-secret';
GRANT ALL ON *.* TO admin WITH GRANT OPTION;
GRANT PROCESS, REPLICATION CLIENT ON *.* TO monitor;
GRANT PROCESS, CONNECTION_ADMIN ON *.* TO fixer;
GRANT SELECT ON performance_schema.* TO monitor, fixer;
GRANT ALL ON shop.* TO shop, batch;
CREATE TABLE accounts (id int PRIMARY KEY, balance int);
CREATE TABLE invoices (id int AUTO_INCREMENT PRIMARY KEY, account int, email text, KEY (account));
CREATE TABLE reports (id int PRIMARY KEY, total int);
INSERT INTO accounts WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 20)
  SELECT i, 100000 FROM n;
INSERT INTO reports SELECT id, 0 FROM accounts;
"""
_SMALL = {"innodb_redo_log_capacity": "8M", "innodb_buffer_pool_size": "32M"}


class OracleMysql(MariaDb):
    """MySQL itself, with the same users and tables."""

    _PROGRAM = "mysqld"
    _DEFAULTS = _SMALL | {
        "bind_address": "127.0.0.1",
        "mysqlx": "OFF",
        "skip_name_resolve": "ON",
        "innodb_flush_log_at_trx_commit": 2,
    }

    @staticmethod
    def _make(data):
        (setup := data.with_name("setup.sql")).write_text(_SETUP)
        options = [f"--datadir={data}", f"--init-file={setup}"]
        options += [f"--{name}={value}" for name, value in _SMALL.items()]
        run(unprivileged("mysqld", "--no-defaults", "--initialize-insecure", *options))
        (data / "auto.cnf").unlink()  # or each copy would have the same id

    def replica(self, **settings):
        replica = OracleMysql(self.lab, **{"read_only": "ON"} | settings)
        file, position, *_ = self.sql("SHOW BINARY LOG STATUS")[0]
        replica.sql(
            f"CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT={self.port},"
            f" SOURCE_LOG_FILE='{file}', SOURCE_LOG_POS={position}, SOURCE_AUTO_POSITION=0,"
            " SOURCE_USER='admin', SOURCE_PASSWORD='admin-secret', SOURCE_SSL=1",
            "START REPLICA",
        )
        wait_for(lambda: "Yes" in replica.sql("SHOW REPLICA STATUS")[0][10:11])
        return replica
