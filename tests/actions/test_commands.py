"""The commands. On the embedded server, nothing runs between two of them."""

import json
import time
from pathlib import Path

import pytest

from support.cli import Cli, processes_in, wait_for
from support.servers import keygen

BIG = ["refund", "p", "--amount", "1,200.5", "--currency", "cny", "--key", "k", "--as", "bob"]


def add_payment(cli):
    return cli.json("ledger", "add", "p", "--amount", "5000", "--currency", "CNY", code=0)


def refunded(cli):
    return cli.json("ledger", "list")["payments"][0]["refunded"]


def test_a_refund_waits_through_a_restart_and_approve_finishes_it(tmp_path, monkeypatch):
    Path("firsthand.toml").write_text("[actions]\naudit = 'books/audit.jsonl'\n")
    with Cli() as cli:
        add_payment(cli)
        paused = cli.run(*BIG, "--json")
        run = json.loads(paused.stdout)["run"]
        assert paused.returncode == 4 and "timers wait" in paused.stderr
        assert not processes_in(tmp_path / "home")
        [listed] = cli.json("runs")["runs"]
        assert (listed["run"], listed["status"], listed["effect"]) == (
            run,
            "NEEDS_APPROVAL",
            "none",
        )

        Path("firsthand.toml").write_text("actions.audit = 'books/audit.jsonl'\nlogs = ['x']\n")
        monkeypatch.chdir(tmp_path / "home")
        own = cli.run("approve", run, "--by", "Bob")
        assert own.returncode == 4 and "changed nothing (self-made)" in own.stderr
        done = cli.json("approve", run, "--by", "alice", code=0)
        assert (done["run"], done["amount"], done["currency"]) == (run, 120050, "CNY")
        late = cli.json("approve", run, "--by", "carol", code=0)
        assert late["signal"]["refused"] == "duplicate" and refunded(cli) == 120050

        monkeypatch.chdir(tmp_path)
        [record] = cli.json("audit", "--payment", "p")["records"]
        assert [attempt["by"] for attempt in record["attempts"]] == ["Bob", "alice", "carol"]
        assert (record["provider_ref"], record["approval"]["by"]) == (done["provider_ref"], "alice")
        assert cli.json("audit", "--host", "localhost")["records"] == []


def test_an_approval_that_expires_with_nothing_running_is_asked_for_again():
    Path("firsthand.toml").write_text("approval.expiry_minutes = 0.08\n")
    with Cli() as cli:
        add_payment(cli)
        first = cli.json(*BIG, code=4)
        Path("firsthand.toml").write_text("")
        time.sleep(4.8)
        second = cli.json(*BIG, code=4)
        assert second["open"] and second["run_id"] != first["run_id"]
        assert cli.json("cancel", second["run"], code=6)["effect"] == "none" and not refunded(cli)


def test_only_a_signed_approval_counts_where_keys_are_listed(cli):
    keygen(Path("eve"))
    Path("firsthand.toml").write_text(f"approval.keys.alice = '{keygen(Path('alice'))}'")
    add_payment(cli)
    approve = ["approve", cli.json(*BIG, code=4)["run"], "--by", "alice"]
    for more in ([], ["--sign", "eve"]):
        assert cli.json(*approve, *more, code=4)["signal"]["refused"] == "unsigned"
    assert cli.json(*approve, "--sign", "alice", code=0)["approval"]["signed"]


def test_a_command_that_is_killed_mid_send_pays_once(cli, stripe):
    stripe.script, charge = ["hold reply"], stripe.charge(10000)
    command = ["refund", charge, "--amount=30", "--currency=USD", "--key=k", "--provider=stripe"]
    first = cli.start(*command)
    wait_for(lambda: stripe.refunds)
    first.kill()
    report = cli.json(*command, code=0)
    assert report["provider_ref"] == stripe.refunds[0]["id"] and len(stripe.posts) == 1
    stripe.refunds[0]["status"] = "failed"
    assert cli.json("recheck", report["run"], code=1)["effect"] == "none"


def test_extend_resumes_a_run_that_is_out_of_budget(cli):
    Path("firsthand.toml").write_text("budget.max_steps = 0\n")
    add_payment(cli)
    run = cli.json("refund", "p", "--amount=1", "--currency=CNY", "--key=k", code=5)["run"]
    assert cli.json("extend", run, "--steps", "5", code=0)["signal"]["refused"] is None


def test_a_named_queue_is_left_to_its_own_workers(cli, tmp_path):
    Path("firsthand.toml").write_text(f"actions.task_queue = '{tmp_path.name}'\n")
    add_payment(cli)
    worker = cli.start("worker", "--role", "payments")
    with Cli(**cli.environment, FIRSTHAND_HOME=str(tmp_path / "laptop")) as laptop:
        run = laptop.json(*BIG, code=4)["run"]
        assert laptop.json("reject", run, "--by", "alice", code=1)["effect"] == "none"
    assert not (tmp_path / "laptop").exists() and cli.json("audit", "k")["records"]
    worker.terminate()
    assert worker.wait(30) == 0


def test_a_live_key_is_refused_on_the_embedded_server(stripe):
    command = ["refund", "ch_1", "--amount=1", "--currency=USD", "--key=k", "--provider=stripe"]
    with Cli(STRIPE_API_KEY="sk_live_" + "0" * 24) as cli:
        assert "stripe.allow_live" in cli.json(*command, code=2)["error"]
        Path("firsthand.toml").write_text("stripe.allow_live = true\n")
        report = cli.run(*command)
    assert report.returncode == 1 and "401" in report.stdout and "sk_live" not in report.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("refund p --amount 1,200 --currency USD --key k", "ambiguous"),
        ("refund p --amount 1 --currency USD --key k --provider stripe", "Set STRIPE_API_KEY"),
        ("act reboot --key k", "Choose from: refund, "),
        ("act terminate_process --param pdi=1 --key k", "pdi: unknown key"),
        ("diagnose --alert A --fix --record r", "Leave out"),
        ("approve run --sign /dev/null", "no Ed25519 private key"),
    ],
)
def test_bad_input_exits_with_2_and_starts_nothing(tmp_path, arguments, message):
    with Cli() as cli:
        assert message in cli.json(*arguments.split(), code=2)["error"]
    assert not (tmp_path / "home" / "temporal.db").exists()
