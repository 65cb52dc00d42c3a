"""`firsthand agent` and the commands round it, as a user runs them."""

import json
import shutil
import sqlite3
import uuid
from contextlib import closing

import pytest

from firsthand import InputError, Settings
from firsthand.cli import agent, ledger
from firsthand.config.environment import home
from firsthand.payments.ledger_orders import LedgerOrders
from firsthand.payments.providers.ledger import Ledger
from firsthand.testing import ScriptedModel
from support.cli import ROOT
from support.helpdesk import refunded, say, steps, stock

ORDER = ["ledger", "add-order", "O-1003", "--customer", "C-1", "--item", "sofa [bold]"]


def test_a_ticket_goes_through_its_budget_a_question_and_an_approval(cli, namespace):
    cli.json(*ORDER, "--amount", "1,800.00", "--currency", "cny", code=0)
    with open("firsthand.toml", "w") as config:
        config.write("[budget]\nmax_tool_cost = 2\n")
    start = ["agent", "refund", "-", "--customer", "C-1", "--as", "bob", "--key", uuid.uuid4().hex]
    with ScriptedModel(*steps("1800", "O-1003"), say()):
        first = cli.run(*start, "--json", stdin="\ufeffRefund the sofa.\r\npassword=hunter2\r\n")
        run = json.loads(first.stdout)["run"]
        assert first.returncode == 5 and "hunter2" not in first.stdout
        asking = cli.run("extend", run, "--tool-cost", "5")
        assert asking.returncode == 4 and f"firsthand answer {run} TEXT" in asking.stdout
        assert "(sofa [bold])" in asking.stdout
        stale = cli.json("answer", run, "yes", "--question", "0000", code=4)
        assert stale["signal"]["refused"] == "wrong request"
        waiting = cli.json("answer", run, "yes", "--by", "C-1", code=4)
        assert "above 1,000.00 CNY" in waiting["reason"] and waiting["signal"]["refused"] is None
        report = cli.json("approve", run, "--by", "alice", code=0)
        again = cli.run(*start, stdin="Refund the sofa.\npassword=hunter2")
    assert (report["amount"], refunded()) == (180000, {"O-1003": 180000})
    assert report["provider_ref"] in report["reply"] and report["reply"] in again.stdout
    assert (again.returncode, "was not run again" in again.stdout) == (0, True)

    trace = cli.run("show", run).stdout
    for said in (
        'get_order(order_id="O-1003")',
        '"refundable":"1800.00"',
        "checks PASS",
        "+consent",
        "tokens, cost 1",
    ):
        assert said in trace
    why = cli.run("show", run, "--why").stdout
    assert 'get_order(order_id="O-1003"), version 1' in why
    assert "observed 1, committed 2, verified 2" in why and "model statement" not in why
    assert cli.json("answer", run, "no", code=0)["signal"]["refused"] == "late"
    assert [row["run"] for row in cli.json("runs")["runs"]] == [run]  # and not its action


def test_why_goes_back_from_a_failure_to_its_evidence(cli):
    stock()
    with ScriptedModel(*steps("600", "O-2001")):
        run = cli.json("agent", "refund", "Refund O-2001.", "--input", "customer=C-1", code=1)[
            "run"
        ]
    found = cli.json("show", run, "--why", code=1)["grounds"]
    assert (found["by"], found["step"]) == ("condition theirs", 3)
    assert [evidence["data"]["status"] for evidence in found["evidence"]] == ["another customer's"]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"agent": "refunds"}, "Choose from: refund"),
        ({"inputs": {}}, "customer: Field required"),
        ({"inputs": {"customer": "C-1", "admin": "yes"}}, "has no input 'admin'"),
        ({"task": " "}, "give 1 to 8,000 characters"),
        ({"task": "x" * 8001}, "give 1 to 8,000 characters"),
        ({}, "An agent needs a model. Set FIRSTHAND_MODEL"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(fields, said):
    good = {"agent": "refund", "task": "Refund it.", "inputs": {"customer": "C-1"}}
    with pytest.raises(InputError, match=said):
        agent.run(None, False, None, "bob", **good | fields)
    assert not home().exists()


def add(name="O-1", payment=None, amount="5", provider="ledger", placed=None, item="lamp"):
    order = ledger.new_order(name, "C-1", item, payment, provider, placed, None)
    ledger.add_order(order, "", amount, amount and "USD", True, None)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"item": "rug"}, "has another order O-1"),
        ({"name": "o-1", "payment": "O-1"}, "has another order O-1"),
        ({"amount": "6"}, "has another payment O-1"),
        ({"name": "O-2", "payment": "O-1", "amount": None}, "is the order O-1's"),
        ({"name": "O-2", "amount": None}, "has no payment O-2"),
        ({"name": "O-2", "provider": "stripe"}, "only for a payment in the ledger"),
        ({"name": "O 2"}, "An order's id is one word"),
        ({"name": "O-2", "placed": "yesterday"}, "Write it like 2026-03-02"),
    ],
)
def test_a_bad_order_changes_nothing(fields, said):
    add()
    add()
    with pytest.raises(InputError, match=said):
        add(**fields)
    books = Ledger(Settings())
    assert (len(books.payments()), len(LedgerOrders(books).all())) == (1, 1)


def test_a_ledger_of_format_1_is_raised_only_by_its_first_order_and_loses_nothing():
    shutil.copytree(ROOT / "tests/stored/home-1", home())
    with closing(sqlite3.connect(home() / "ledger.db")) as db:
        db.executescript((home() / "ledger.sql").read_text())
        books, rows = Ledger(Settings()), db.execute("SELECT * FROM refunds").fetchall()
        before = books.target(), books.payments()
        assert LedgerOrders(books).customer("C-1") is None
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        add(payment="p-1", amount=None)
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        assert rows and db.execute("SELECT * FROM refunds").fetchall() == rows
    assert (books.target(), books.payments()) == before
    assert LedgerOrders(books).order("o-1").payment == "p-1"
