"""Ways of breaking things that several faults use."""

import time
from contextlib import suppress

from chains.cases import Culprit
from chains.truths import MYSQL, POSTGRES, REDIS, at, endpoint, number
from support.stack import Stack
from support.stack.sql import SqlServer

ROOMY = {"threads": 32}  # enough that /health answers while other requests wait
PER_REQUEST = {"threads": 16, "pool": 0}
SYNC = {"workers": 2, "threads": 1, "pool": 0}
TIMED = {"timings": True}


def lock_orders(stack: Stack) -> Culprit:
    holder = stack.postgres.session("BEGIN", "ALTER TABLE orders ADD coupon text", name="psql")
    return at(POSTGRES, "lock|block", number(holder.id))


def lock_accounts(stack: Stack) -> Culprit:
    holder = stack.mysql.session("BEGIN", "UPDATE accounts SET balance = balance + 5")
    return at(MYSQL, "lock|block", number(holder.id))


def fill_redis(stack: Stack) -> Culprit:
    client = stack.redis.client()
    for key in range(40):
        client.set(f"export:{key}", "x" * 100_000)
    client.config_set("maxmemory", "3mb")
    return at(REDIS, "memory|oom")


def deploy_bug(stack: Stack, path: str = "/about") -> Culprit:
    stack.app.deploy(f"if path == {path!r}:\n    return {{'eur': 1}}['currency']")
    return at(endpoint(stack.app), rf"KeyError|exception|{path}")


def take_all_connections(server: SqlServer, user: str, name: str) -> None:
    """In rounds, since a request may have had a connection at the moment of one."""
    for _ in range(4):
        with suppress(Exception):
            for _ in range(60):
                server.session("SELECT 1", user=user, name=name)
        time.sleep(0.07)
