"""From an alert at the front to its cause and its fix, through the workflow, on a real stack."""

import os
import sys

import pytest

from chains import demo
from support import as_nobody
from support.as_nobody import NOBODY
from support.cli import Cli, wait_for
from support.examine import approve, configure
from support.stack import Gunicorn, Stack

ALERT = ("diagnose", "--alert", "HighErrorRate", "--label", "service=shop")


def failing(stack, inject, paths=None):
    configure(stack.toml())
    load = stack.load(paths, rate=10)
    wait_for(lambda: len(load.results()) >= 8)
    made = inject()
    wait_for(lambda: len(load.failed()) >= 8)
    return made


def types(report):
    return [link["target"]["type"] for link in report["chain"]]


def test_a_lock_is_found_behind_nginx_and_ended_and_the_front_recovers(lab, cli):
    stack = Stack(lab, postgres=True, redis=True)
    holder = failing(
        stack,
        lambda: stack.postgres.session("BEGIN", "UPDATE reports SET total = 1", "LOCK orders"),
    )
    printed = " ".join(cli.run(*ALERT).stdout.split())
    assert (
        printed.index("Symptom")
        < printed.index("Cause")
        < printed.index("Chain")
        < printed.index("Next")
    )
    assert "%) failed with" in printed and "pg_terminate_backend" in printed.partition("Next")[2]
    waiting = cli.json(*ALERT, "--fix")
    assert types(waiting) == ["service", "endpoint", "postgres"]
    assert waiting["cause"]["subject"]["pid"] == holder.id and not waiting["alternatives"]
    assert "work on orders, reports will be rolled back" in waiting["reason"]
    done = approve(cli, waiting)
    assert (done["status"], done["after"]["symptom"]) == ("SUCCEEDED", "FAIL"), done["reason"]
    assert stack.postgres.sql("SELECT max(total) FROM reports") == [(0,)]


def test_a_fix_after_which_the_front_still_fails_is_no_success(lab, cli):
    stack = Stack(lab, postgres=True)
    failing(stack, lambda: stack.postgres.session("BEGIN", "LOCK orders"), ["/orders"])
    waiting = cli.json(*ALERT, "--fix")
    stack.app.deploy("if path == '/orders': raise KeyError('total')")
    done = approve(cli, waiting)
    assert (done["action"]["status"], done["status"]) == ("SUCCEEDED", "FAILED"), done["reason"]


def test_a_fault_off_the_failing_path_is_context(lab, cli):
    stack = Stack(lab, postgres=True, redis=True)
    stack.postgres.session("BEGIN", "LOCK reports")
    stack.postgres.session().begin("SELECT * FROM reports")
    failing(stack, lambda: stack.redis.command("CONFIG", "SET", "maxmemory", 1))
    report = cli.json(*ALERT)
    assert (types(report), report["cause"]["kind"]) == (
        ["service", "endpoint", "redis"],
        "maxmemory",
    )
    context = [e["content"] for e in report["evidence"] if e["id"] in report["context"]]
    assert not report["alternatives"] and any("lock on reports" in text for text in context)


@pytest.mark.parametrize("options", [{"haproxy": True}, {"php": True}], ids=str)
def test_an_application_that_is_down(lab, cli, options):
    stack = Stack(lab, **options)
    failing(stack, stack.app.stop)
    report = cli.json(*ALERT)
    assert (types(report), report["cause"]["kind"]) == (["service", "endpoint"], "not_listening")


def test_a_config_that_was_never_loaded_is_tested_and_reloaded(lab, cli):
    stack, moved = Stack(lab), Gunicorn(lab)

    def move():
        stack.proxy.edit(stack.app.address, moved.address, reload=False)
        stack.app.stop()

    failing(stack, move)
    stack.proxy.edit("events {", "nonsense; events {", reload=False)
    refused = cli.json(*ALERT, "--fix")
    assert (refused["status"], refused["effect"]) == ("FAILED", "none")
    assert 'unknown directive "nonsense"' in refused["reason"]
    stack.proxy.edit("nonsense; ", "", reload=False)
    done = approve(cli, cli.json(*ALERT, "--fix"))
    assert (done["cause"]["kind"], done["status"]) == ("stale_config", "SUCCEEDED"), done["reason"]


def test_the_demo_shows_three_links_and_their_fix(capfd):
    assert demo.main() == 0
    printed = " ".join(capfd.readouterr().out.split())
    assert "3. postgres main:" in printed and "The alert's condition has cleared" in printed


def test_an_error_that_it_lived_with_before_is_no_cause_and_a_lasting_one_still_is(lab, cli):
    stack = Stack(lab, postgres=True, redis=True)
    stack.redis.command("CONFIG", "SET", "maxmemory", 1)
    stack.app.deploy("""
        try:
            sessions().set("seen", 1)
        except redis.RedisError:
            log.exception("cache write failed")
    """)
    configure(stack.toml())
    load = stack.load(["/orders"], rate=5)
    wait_for(lambda: len(load.results()) >= 25)
    stack.postgres.sql("REVOKE ALL ON orders FROM shop")
    wait_for(lambda: len(load.failed()) >= 70)  # for longer than the time that counts as now
    report = cli.json(*ALERT)
    assert (report["cause"]["kind"], report["alternatives"]) == ("permission_denied", [])


def test_each_link_is_read_over_ssh(lab, cli, sshd):
    stack = Stack(lab, postgres=True, haproxy=True)
    holder = failing(stack, lambda: stack.postgres.session("BEGIN", "LOCK orders"), ["/orders"])
    text = stack.toml().replace("[services.shop]", '[services.shop]\nhost = "web-1"')
    text = text.replace("[postgres.main]", '[postgres.main]\nhost = "web-1"')
    configure(f'{text}[[fleet]]\nhosts = ["web-*"]\n{sshd.toml}')
    report = cli.json(*ALERT)
    assert (report["cause"]["subject"]["pid"], report["missing"]) == (holder.id, [])
    assert sshd.logins and types(report) == ["service", "endpoint", "postgres"]


def test_slowness_is_seen_without_times_in_the_log_and_is_never_cleared_by_it(lab, cli):
    stack = Stack(lab, proxy={"timeout": 5})
    configure(stack.toml())
    load, alert = (
        stack.load(rate=4),
        ("diagnose", "--alert", "HighLatency", "--label", "service=shop"),
    )
    wait_for(lambda: len(load.results()) >= 4)
    assert cli.json(*alert)["symptom"] != "FAIL"
    stack.app.deploy("if path == '/about': time.sleep(1)")
    wait_for(lambda: load.results()[-1].seconds >= 1)
    assert cli.json(*alert)["cause"]["kind"] == "application_slow"


def test_of_two_upstreams_only_the_one_that_fails_is_named(lab, cli):
    stack = Stack(lab, postgres=True, copies=2)
    broken = stack.apps[1]
    failing(stack, lambda: broken.deploy("if path == '/orders': raise KeyError('a')"), ["/orders"])
    report = cli.json(*ALERT)
    assert (report["cause"]["target"]["id"], report["alternatives"]) == (broken.url, [])


@pytest.mark.skipif(os.getuid() != 0, reason="running as another user needs root")
def test_a_user_who_cannot_see_the_processes_still_reaches_the_lock(lab, address, monkeypatch):
    stack = Stack(lab, postgres=True)
    (home := lab.folder / "home").mkdir()
    os.chown(home, NOBODY, NOBODY)
    monkeypatch.chdir(home)
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(home / "none.toml"))
    holder = failing(stack, lambda: stack.postgres.session("BEGIN", "LOCK orders"), ["/orders"])
    nobody = Cli(
        [sys.executable, as_nobody.__file__], TEMPORAL_ADDRESS=address, FIRSTHAND_HOME=str(home)
    )
    with nobody:
        report = nobody.json(*ALERT, "--config", home / "firsthand.toml")
    cause = report["cause"]
    assert (cause["subject"]["pid"], cause["confidence"]) == (holder.id, "medium")
    assert any("permission denied" in gap["reason"] for gap in report["missing"])
