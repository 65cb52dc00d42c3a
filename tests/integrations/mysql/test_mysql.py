"""On real MariaDB and MySQL, from alerts about the server itself."""

import pytest

from support.cli import wait_for
from support.examine import approve, cause, configure, doctor, examine, table
from support.stack import MariaDb, OracleMysql


@pytest.fixture(params=[MariaDb, OracleMysql])
def server(lab, request):
    return request.param(lab, max_connections=12)


def config(server):
    return table("mysql.legacy", dsn=server.dsn, fix_dsn=server.fix_dsn)


def running(server, *statements):
    for statement in statements:
        session = server.session(user="shop").begin(statement)
        query = "SELECT 1 FROM information_schema.processlist WHERE time >= 1"
        query += f" AND id = {session.id}"
        wait_for(lambda query=query: server.sql(query))
    return session


def test_a_row_lock_is_ended_once_approved_and_only_uncommitted_work_is_lost(server, cli):
    configure(config(server))
    holder = server.session(
        "UPDATE reports SET total = 3", "BEGIN", "UPDATE accounts SET balance = 0"
    )
    running(server, "UPDATE accounts SET balance = 77 WHERE id = 1 AND 'bo-secret' > ''")
    found, history = examine(config(server), "MysqlLockWaits")
    assert (
        f"on accounts that session {holder.id}" in found.cause.summary and "-secret" not in history
    )
    waiting = cli.json("diagnose", "--alert", "MysqlLockWaits", "--fix")
    assert "rolled back. It has changed 20 row(s)" in waiting["reason"]
    assert approve(cli, waiting)["status"] == "SUCCEEDED"
    kept = "SELECT min(balance), (SELECT min(total) FROM reports) FROM accounts"
    assert server.sql(kept) == [(77, 3)]


def test_the_root_of_a_metadata_lock_queue_is_not_the_ddl_that_waits(server):
    holder = server.session("BEGIN", "SELECT * FROM invoices")
    running(server, "ALTER TABLE invoices ADD a int", "SELECT * FROM invoices")
    found = cause(config(server), "MysqlLockWaits")
    assert (found.kind, found.subject.session, found.subject.table) == (
        "metadata_lock",
        holder.id,
        "invoices",
    )


def test_without_the_instrument_the_holder_is_only_suggested(lab):
    server = MariaDb(lab, performance_schema="OFF")
    holder = server.session("BEGIN", "SELECT * FROM invoices")
    running(server, "ALTER TABLE invoices ADD a int")
    found = cause(config(server), "MysqlLockWaits")
    assert found.fix is None and f"KILL {holder.id};" in found.next_step


def test_a_slow_query_is_cancelled_by_its_own_id(server, cli):
    configure(config(server))
    slow = running(server, "SELECT SLEEP(100)")
    done = approve(cli, cli.json("diagnose", "--alert", "MysqlSlowQueries", "--fix"))
    assert (done["action"]["status"], done["action"]["action"]) == (
        "SUCCEEDED",
        "cancel_mysql_query",
    )
    assert slow.run("SELECT 1") == [(1,)]


def test_who_holds_the_connections(server):
    for _ in range(9):
        server.session()
    assert (
        "9 belong to one client (user batch"
        in cause(config(server), "MysqlTooManyConnections").summary
    )


def test_replication_that_has_stopped_gives_its_error_without_the_row(server):
    replica = server.replica()
    replica.sql("INSERT INTO reports VALUES (424242, 0)")
    server.sql("INSERT INTO reports VALUES (424242, 1)")
    wait_for(lambda: "No" in replica.sql("SHOW REPLICA STATUS")[0][10:12])
    found, history = examine(config(replica), "MysqlSlaveSqlThreadNotRunning")
    assert found.cause.kind == "replication_stopped" and "Its last error" in found.cause.summary
    assert "'424242'" not in history


def test_doctor_prints_the_grants_that_are_lacking(server, cli):
    rows = doctor(cli, config(server))
    assert rows["mysql.legacy"]["status"] == rows["mysql.legacy fixes"]["status"] == "ok"
    rows = doctor(cli, table("mysql.legacy", dsn=server.app_dsn, fix_dsn=server.dsn))
    assert "GRANT PROCESS ON *.* TO 'shop'@'%';" in rows["mysql.legacy"]["detail"]
    assert (
        rows["mysql.legacy fixes"]["detail"].replace("_", " ")
        == "it needs: GRANT CONNECTION ADMIN ON *.* TO 'monitor'@'%';"
    )
