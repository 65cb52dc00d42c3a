"""On a real server, from alerts about the server itself."""

import time

import pytest

from firsthand import Verdict
from support.cli import wait_for
from support.examine import approve, cause, configure, doctor, examine, table
from support.stack import Postgres


@pytest.fixture
def server(lab):
    return Postgres(lab, max_connections=12)


def config(server):
    return table("postgres.main", dsn=server.dsn, fix_dsn=server.fix_dsn)


def blocked(server, *statements):
    count = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    for statement in statements:
        before = server.sql(count)
        server.session(user="shop", name="shop").begin(statement)
        wait_for(lambda before=before: server.sql(count) != before)


def test_the_root_of_a_queue_is_named_and_no_literal_is_kept(server):
    holder = server.session("BEGIN", "SELECT 'ann-the-customer' FROM orders")
    blocked(
        server, "ALTER TABLE orders ADD a int", "SELECT * FROM orders WHERE email = 'bo-secret'"
    )
    found, history = examine(config(server), "PostgresLocks")
    assert (found.cause.kind, found.cause.confidence) == ("lock_queue", "high")
    assert f"2 session(s) wait for a lock on orders that pid {holder.id}" in found.cause.summary
    assert "idle in transaction" in found.cause.summary and "ALTER TABLE" in found.cause.summary
    assert "ann-the-customer" not in history and "-secret" not in history
    # The command is exact: it can be run as it stands.
    assert server.sql(found.cause.next_step.split("`")[1]) == [(True,)]


def test_a_prepared_transaction_is_named_and_gets_no_fix(server):
    server.session("BEGIN", "UPDATE products SET stock = 1", "PREPARE TRANSACTION 'order-7'")
    blocked(server, "UPDATE products SET stock = 2 WHERE id = 1")
    found = cause(config(server), "PostgresLocks")
    assert (found.kind, found.subject.transaction, found.fix) == (
        "prepared_transaction",
        "order-7",
        None,
    )


def test_a_healthy_server_clears_only_what_was_counted_as_none(server):
    assert examine(config(server), "PostgresqlDown")[0].symptom is Verdict.FAIL
    assert examine(config(server), "PostgresLowCacheHitRate")[0].symptom is Verdict.UNKNOWN


@pytest.mark.parametrize("clients", [7, 9], ids=["nearly", "none left for the monitor"])
def test_who_holds_the_connections(server, clients):
    for _ in range(clients):
        server.session(name="exporter")
    found = cause(config(server), "PostgresqlTooManyConnections")
    who = "7 belong to one client (exporter" if clients == 7 else "holds 9 of the"
    assert found.kind == "connections_exhausted" and who in found.summary


def test_a_server_that_is_suspended_or_down_is_a_finding(server):
    server.freeze()
    assert cause(config(server), "PostgresqlDown").kind == "server_suspended"
    server.stop()
    found = cause(config(server), "PostgresqlDown")
    assert (found.kind, found.confidence) == ("server_down", "high")


def test_a_wrong_password_is_a_gap_and_no_finding(server, monkeypatch):
    text = table("postgres.main", dsn=server.dsn.replace("-secret", "-wrong"))
    found, history = examine(text, "PostgresqlDown")
    assert not found.cause and "authentication failed" in found.missing[0].reason
    assert "monitor-wrong" not in history
    monkeypatch.setenv("FIRSTHAND_PASSWORD_POSTGRES_MAIN", "monitor-secret")
    assert examine(text, "PostgresqlDown")[0].symptom is Verdict.FAIL


def test_what_keeps_wal(lab):
    server = Postgres(lab, archive_mode="on", archive_command="false")
    server.sql("SELECT pg_create_physical_replication_slot('old_standby', true)")
    server.sql("UPDATE products SET stock = 1", "SELECT pg_switch_wal()")
    wait_for(lambda: server.sql("SELECT failed_count FROM pg_stat_archiver")[0][0])
    found, _ = examine(config(server), "PostgresWalArchivingFails")
    assert [(h.kind, h.fix) for h in found.hypotheses] == [
        ("stale_slot", None),
        ("archiving_fails", None),
    ]
    assert "old_standby" in found.cause.summary


def test_a_paused_and_a_cut_off_standby(server):
    standby = server.standby()
    standby.sql("SELECT pg_wal_replay_pause()")
    assert cause(config(standby), "PostgresqlReplicationLag").kind == "replay_paused"
    standby.sql("SELECT pg_wal_replay_resume()")
    server.stop()
    wait_for(
        lambda: not standby.sql("SELECT 1 FROM pg_stat_wal_receiver WHERE status = 'streaming'")
    )
    assert cause(config(standby), "PostgresqlReplicationLag").kind == "replication_broken"


def test_what_holds_vacuum_back(server):
    holder = server.session("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    server.sql("DELETE FROM visits")
    wait_for(lambda: server.sql("SELECT 1 FROM pg_stat_user_tables WHERE n_dead_tup > 1000"))
    time.sleep(1)
    found = cause(config(server), "PostgresqlTooManyDeadTuples")
    assert (found.kind, found.subject.pid) == ("vacuum_held_back", holder.id)


def test_who_writes_temporary_files(server):
    sorter = server.session("SET work_mem = '64kB'")
    sorter.begin("SELECT pg_sleep(n / 200000 * 30) FROM generate_series(1, 200000) n ORDER BY -n")
    wait_for(lambda: server.sql("SELECT 1 FROM pg_ls_tmpdir() HAVING sum(size) > 2e6"))
    found = cause(config(server), "PostgresTempFiles")
    assert (found.kind, found.subject.pid) == ("temporary_files", sorter.id)


def test_doctor_prints_the_grants_that_are_lacking(server, cli):
    rows = doctor(cli, config(server))
    assert rows["postgres.main"]["status"] == rows["postgres.main fixes"]["status"] == "ok"
    rows = doctor(cli, table("postgres.main", dsn=server.app_dsn, fix_dsn=server.dsn))
    assert rows["postgres.main"]["detail"] == 'it needs: GRANT pg_monitor TO "shop";'
    assert (
        rows["postgres.main fixes"]["detail"] == 'it needs: GRANT pg_signal_backend TO "monitor";'
    )


def test_a_query_is_cancelled_and_its_session_stays(server, cli):
    configure(config(server))
    slow = server.session().begin("SELECT pg_sleep(100)")
    wait_for(lambda: server.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    done = approve(cli, cli.json("diagnose", "--alert", "PostgresSlowQueries", "--fix"))
    assert (done["status"], done["action"]["action"]) == ("SUCCEEDED", "cancel_postgres_query")
    assert "canceling statement" in str(slow.error) and slow.run("SELECT 1") == [(1,)]


def test_a_later_transaction_of_the_same_session_is_left_alone(server, cli):
    configure(config(server))
    holder = server.session("BEGIN", "UPDATE products SET stock = 1")
    blocked(server, "UPDATE products SET stock = 2 WHERE id = 1")
    waiting = cli.json("diagnose", "--alert", "PostgresLocks", "--fix")
    holder.run("COMMIT", "BEGIN", "UPDATE reports SET total = 5")
    done = approve(cli, waiting)
    assert (done["status"], done["effect"]) == ("FAILED", "none")
    holder.run("COMMIT")
    assert server.sql("SELECT min(total) FROM reports") == [(5,)]


def test_without_fix_dsn_nothing_is_proposed(server):
    server.session("BEGIN", "LOCK orders")
    blocked(server, "SELECT * FROM orders")
    found = cause(table("postgres.main", dsn=server.dsn), "PostgresLocks")
    assert found.fix is None and "pg_terminate_backend" in found.next_step


def test_transaction_ids_that_run_towards_wraparound(lab):
    server = Postgres(lab, autovacuum_freeze_max_age=100_000, synchronous_commit="off")
    server.session("BEGIN", "UPDATE reports SET total = 1", "PREPARE TRANSACTION 'forgotten'")
    server.sql(
        "DO $$ BEGIN FOR n IN 1..101000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$"
    )
    found = cause(config(server), "PostgresXidWraparound")
    assert (found.kind, found.fix) == ("vacuum_held_back", None)
    assert "before wraparound" in found.summary and "transaction forgotten" in found.summary
