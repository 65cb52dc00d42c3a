import time

import pytest

from firsthand.diagnosis.targets import Caller, Target
from firsthand.hosts.host import Host
from firsthand.integrations.http.checks.dependencies import links_of
from firsthand.integrations.http.facts import Dependencies, Dependency
from firsthand.servers.facts import LoggedError, ServerProcess
from firsthand.servers.log_errors import Tail, errors_in


def errors(text, *routes):
    now = time.time()
    caller = Caller(at=now, since=now - 10, routes=routes)
    return [e.text for e in errors_in(Host(), Tail("a.log", text.encode(), now), now - 10, caller)]


def test_in_an_undated_log_an_earlier_faults_errors_are_left_out():
    text = (
        "oops /checkout -> statement timeout\n" * 9
        + "oops /items/7 -> 'currency'\nGET /items/7 500 3ms\n"
    )
    assert errors(text, "GET /items/:id") == ["oops /items/7 -> 'currency'"]


def test_a_client_that_left_is_no_error():
    text = "Exception occurred during processing of request from ('127.0.0.1', 50000)\n"
    assert errors(f"{text}Traceback (most recent call last):\n  a\nBrokenPipeError: 32\n") == []


def test_postgresqls_error_comes_with_its_statement_but_no_literal():
    head = time.strftime("%Y-%m-%d %H:%M:%S.000 UTC [7] shop@shop", time.gmtime())
    text = f"{head} ERROR:  statement timeout\n{head} STATEMENT:  SELECT a FROM t WHERE b = 'ann'\n"
    [error] = errors(text)
    assert error.endswith("statement timeout STATEMENT: SELECT a FROM t WHERE b = ?")


@pytest.mark.parametrize(
    ("text", "linked"),
    [
        ("Timeout reading from localhost:6380", ["Redis (cache)"]),
        ("Timeout reading from /run/r.sock", ["Redis (cache)"]),
        ("redis: Error 111 connecting to 127.0.0.1:6390. Connection refused", ["127.0.0.1:6390"]),
        ("GET http://127.0.0.1:9000/pay failed: timed out", ["127.0.0.1:9000"]),
        ("redis timed out client=127.0.0.1:50000 at main.go:120", ["Redis (cache)"]),
        ("timed out while serving http://127.0.0.1:80/cart for 10.0.0.9:50000", []),
    ],
)
def test_only_an_address_that_was_called_makes_a_link(text, linked):
    cache = Dependency(
        target=Target(type="redis", id="cache"),
        kind="redis_clients",
        product="Redis",
        host="127.0.0.1",
        port=6380,
        machine="127.0.0.1",
        mentions="redis",
        is_local=True,
    )
    process = ServerProcess(address="127.0.0.1:8000", listening=True, twins={"/run/r.sock": 6380})
    error = LoggedError(source="a.log", text=text, count=1, first=0, last=0)
    links = links_of(Dependencies(known=(cache,), front="127.0.0.1:80"), process, [error])
    assert [link.name for link in links] == linked
