"""On a real server, from alerts about the server itself."""

import threading
from contextlib import suppress

import pytest
import redis

from support.cli import wait_for
from support.examine import cause, doctor, examine, table
from support.stack import Redis


@pytest.fixture
def server(lab):
    return Redis(lab, maxclients=40, busy_reply_threshold=50)


def config(server):
    return table("redis.cache", url=server.url)


@pytest.mark.parametrize(
    ("policy", "kind"), [("noeviction", "maxmemory"), ("allkeys-lru", "evictions")]
)
def test_a_server_at_its_memory_limit(lab, policy, kind):
    client = (server := Redis(lab, maxmemory="3mb", maxmemory_policy=policy)).client()
    with suppress(redis.ResponseError):
        for number in range(400):
            client.set(number, "x" * 10_000)
    assert cause(config(server), "RedisOutOfConfiguredMaxmemory").kind == kind


def test_a_failed_snapshot_comes_with_the_reason_from_its_log(server):
    server.data.chmod(0o500)
    server.command("BGSAVE")
    wait_for(lambda: server.command("INFO")["rdb_last_bgsave_status"] == "err")
    found = cause(config(server), "RedisSaveFailing")
    assert found.kind == "persistence_fails" and "Permission denied" in found.summary


def test_a_slow_command_is_named_without_its_keys_or_values(server):
    script = "local t = redis.call('TIME') for i = 1, 8e6 do end return 1"
    server.command("CONFIG", "SET", "slowlog-log-slower-than", 5000)
    server.client("reports").eval(script, 1, "cart:ann-the-customer", "her-address")
    found, history = examine(config(server), "RedisSlowCommands")
    assert found.cause.subject.command == "EVAL" and "reports" in found.cause.summary
    assert "ann-the-customer" not in history and "her-address" not in history


def test_a_script_that_never_ends(server):
    def spin():
        with suppress(redis.RedisError):
            server.client().eval("while true do end", 0)

    threading.Thread(target=spin, daemon=True).start()
    wait_for(lambda: "Slow script" in server.log.read_text())
    assert cause(config(server), "RedisDown").kind == "busy_script"


def test_a_server_with_no_client_left(server):
    with suppress(redis.ConnectionError):
        for _ in range(41):
            server.client().ping()
    assert cause(config(server), "RedisRejectedConnections").kind == "connections_exhausted"


def test_a_replica_that_has_lost_its_primary(server):
    replica = server.replica()
    server.stop()
    wait_for(lambda: replica.command("INFO")["master_link_status"] == "down")
    assert server.address in cause(config(replica), "RedisMasterLinkDown").summary


def test_doctor_prints_the_rights_that_are_lacking(server, cli):
    server.command("ACL", "SETUSER", "watcher", "on", ">watcher-secret", "+info")
    text = table("redis.cache", url=f"redis://watcher:watcher-secret@{server.address}")
    lacking = "it needs: ACL SETUSER watcher +client|list +slowlog|get"
    assert doctor(cli, text)["redis.cache"]["detail"] == lacking
    server.command(*lacking.split()[2:])
    assert doctor(cli, text)["redis.cache"]["status"] == "ok"


def test_the_command_that_blocks_a_server_without_a_break_is_named(lab):
    server = Redis(lab, enable_debug_command="local")

    def sleep():
        with suppress(redis.RedisError, ValueError, AttributeError):
            while True:
                client.execute_command("DEBUG", "SLEEP", 0.8)

    client = server.client()
    threading.Thread(target=sleep, daemon=True).start()
    wait_for(lambda: server.command("SLOWLOG", "LEN"))
    assert cause(config(server), "RedisLatencyHigh").subject.command == "DEBUG"
