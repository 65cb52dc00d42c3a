"""A command that can't give a result never exits with a stop's code."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from firsthand.config.environment import home
from support.cli import Cli, processes_in, wait_for

BIG = ["refund", "p", "--amount=2000", "--currency=CNY", "--key=k", "--as=bob"]
# The server dies between the command's connection and its worker's start.
KILL_FIRST = """
import os
from firsthand.__main__ import main
from firsthand.cli.action_workers import ActionWorkers
from firsthand.config.environment import home
from support.cli import processes_in

async def serve(*given, serve=ActionWorkers.serve):
    for pid in processes_in(home()):
        os.kill(pid, 9)
    await serve(*given)

ActionWorkers.serve = serve
main()
"""
CRASH = """
from firsthand.__main__ import main
from firsthand.cli import act

def run(*_, **fields):
    raise {}("password=hunter22")

act.run = run
main()
"""


@pytest.mark.parametrize("moment", ["its worker starts", "it sends"])
def test_the_embedded_server_is_killed_as(moment, stripe):
    stripe.script, charge = ["hold reply"], stripe.charge(10000)
    command = ["refund", charge, "--amount=30", "--currency=USD", "--key=k", "--provider=stripe"]
    program = None if moment == "it sends" else [sys.executable, "-c", KILL_FIRST]
    with Cli(program, PYTHONPATH=str(Path(__file__).parents[1])) as cli:
        first = cli.start(*command, "--json")
        if not program:
            wait_for(lambda: stripe.posts, 90)
            for pid in processes_in(home()):
                os.kill(pid, signal.SIGKILL)
        stripe.release.set()
        output, errors = first.communicate(timeout=120)
    assert first.returncode == 2 and "Traceback" not in errors, errors
    assert "may yet take effect" in json.loads(output)["error"]
    with Cli() as cli:
        assert cli.json(*command, code=0) and stripe.paid_out(charge) == [3000]


@pytest.mark.parametrize("error", ["KeyError", "MemoryError", "EOFError", "GeneratorExit"])
def test_a_crash_exits_with_70_and_tells_no_secret(error):
    with Cli([sys.executable, "-c", CRASH.format(error)]) as cli:
        said = cli.json(*BIG, code=70)["error"]
    assert error in said and "no result" in said and "hunter22" not in said


@pytest.mark.parametrize("left", ["", '{"format": 1, "con', "[]", '{"format": 1}'])
def test_a_damaged_note_of_a_queue_is_named_and_mended(cli, tmp_path, monkeypatch, left):
    Path("firsthand.toml").write_text("approval.approvers = ['alice']")
    cli.json("ledger", "add", "p", "--amount=5000", "--currency=CNY", code=0)
    run = cli.json(*BIG, code=4)["run"]
    [note] = home().glob("queues/*.json")
    whole = note.read_text()
    note.write_text(left)
    monkeypatch.chdir(home())
    shown = cli.run("show", run, "--wait=0")
    assert shown.returncode == 4 and f"{note} is damaged" in shown.stderr
    cli.json("approve", run, "--by=alice", "--config", tmp_path / "firsthand.toml", code=0)
    assert note.read_text() == whole
