"""Faults in Redis."""

import threading
import time
from contextlib import suppress

from redis import RedisError

from chains.cases import Truth
from chains.faults.common import ROOMY, TIMED, fill_redis
from chains.registry import fault
from chains.scene import Scene
from chains.truths import DOWN, HUNG, READ_ONLY, REDIS, at, caused, endpoint
from support.stack import Redis


def _keep_running(server: Redis, *command: object) -> None:
    def work() -> None:
        with suppress(RedisError):  # the server ends with the lab
            while True:
                server.command(*command)

    threading.Thread(target=work, daemon=True).start()


@fault()
def redis_out_of_memory(scene: Scene) -> Truth:
    return caused(fill_redis(scene.start(redis=True, postgres=True)))


@fault()
def redis_snapshot_fails(scene: Scene) -> Truth:
    server = scene.start(redis=True).redis
    server.data.chmod(0o555)
    server.command("BGSAVE")
    return caused(at(REDIS, "persist|rdb|snapshot|save|misconf"))


@fault(alone=True)
def redis_script_never_ends(scene: Scene) -> Truth:
    server = scene.start(redis={"lua_time_limit": 300}, app=ROOMY).redis
    _keep_running(server, "EVAL", "while true do end", 0)
    return caused(at(REDIS, "script|lua|eval"))


@fault(alone=True)
def redis_keys_scans(scene: Scene) -> Truth:
    server = scene.build(redis={"save": '""'}, app=ROOMY | {"timeout": 0.3}, proxy=TIMED).redis
    server.command("EVAL", "for n = 1, 600000 do redis.call('SET', 'session:' .. n, n) end", 0)
    server.command("SLOWLOG", "RESET")
    scene.serve()
    for _ in range(8):
        _keep_running(server, "KEYS", "*:expired:*")
    return caused(at(REDIS, r"(?-i:KEYS)|slow.command|keys command"))


@fault()
def redis_out_of_clients(scene: Scene) -> Truth:
    stack = scene.start(redis={"maxclients": 20})
    stack.app.stop()
    with suppress(RedisError):
        for _ in range(25):
            stack.redis.client("worker").ping()
    stack.app.start()
    return caused(at(REDIS, "clients|connections"))


@fault()
def redis_demoted_by_a_failover(scene: Scene) -> Truth:
    scene.depends_on = ["redis:cache"]
    server = scene.start(redis=True, haproxy=True).redis
    server.command("REPLICAOF", "127.0.0.1", Redis(scene.lab).port)
    return caused(at(REDIS, READ_ONLY + "|replica"))


@fault()
def redis_too_few_replicas(scene: Scene) -> Truth:
    server = scene.build(redis={"min_replicas_to_write": 1}).redis
    replica = server.replica()
    time.sleep(1.1)  # the primary counts its good replicas once a second
    scene.serve()
    replica.stop()
    return caused(at(REDIS, "replica"))


@fault()
def redis_killed(scene: Scene) -> Truth:
    scene.start(redis=True, mysql=True).redis.stop()
    return caused(at(REDIS, DOWN))


@fault()
def redis_writes_paused(scene: Scene) -> Truth:
    scene.start(redis=True, app=ROOMY).redis.command("CLIENT", "PAUSE", 80_000, "WRITE")
    return caused(at(REDIS, "paus|block|" + HUNG))


@fault()
def redis_password_added(scene: Scene) -> Truth:
    stack = scene.start(redis=True)
    admin = stack.redis.client()
    admin.config_set("requirepass", "rotated")
    admin.client_kill_filter(_type="normal")
    return caused(at([REDIS, endpoint(stack.app)], "auth|password|credential"))
