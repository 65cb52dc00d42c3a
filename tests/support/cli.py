"""Runs the command line as a user does."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from support import warm

ROOT = Path(__file__).resolve().parents[2]
FIRSTHAND = (sys.executable, "-m", "firsthand")


class Cli(ExitStack):
    """With no `program`, `run` skips the interpreter's start. `start` never does."""

    def __init__(self, program=None, **environment):
        super().__init__()
        self.program, self.environment = program, environment

    def start(self, *arguments):
        process = subprocess.Popen(
            [*(self.program or FIRSTHAND), *map(str, arguments)],
            env=os.environ | self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def run(self, *arguments, stdin=""):
        if self.program:
            process = self.start(*arguments)
            output = process.communicate(stdin, timeout=120)
            result = subprocess.CompletedProcess(arguments, process.returncode, *output)
        else:
            result = warm.run([*map(str, arguments)], os.environ | self.environment, stdin, 120)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def json(self, *arguments, code=None):
        result = self.run(*arguments, "--json")
        assert code in (None, result.returncode), result.stdout + result.stderr
        return json.loads(result.stdout)

    def diagnose(self, alert, *more, code=None, **labels):
        pairs = [f"--label={key}={value}" for key, value in labels.items()]
        report = self.json("diagnose", "--alert", alert, *pairs, *more, code=code)
        assert_sound(report)
        return report


def assert_sound(report):
    """What holds for every report."""
    ids = {evidence["id"] for evidence in report["evidence"]}
    for item in filter(None, [report["cause"], *report["alternatives"], *report["ruled_out"]]):
        assert item["cites"] and set(item["cites"]) <= ids, item
    assert (report["status"] == "SUCCEEDED") == (report["cause"] is not None)
    assert "analysis" not in missing(report), report["missing"]
    assert report["effect"] == "none"


def missing(report):
    return {gap["source"]: gap["reason"] for gap in report["missing"]}


def ruled_out(report):
    return {item["kind"] for item in report["ruled_out"]}


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def read_until(stream, text):
    for line in stream:
        if text in line:
            return line
    raise AssertionError(f"{text!r} was never printed")


def processes_in(folder):
    """The pids that work in `folder`, as the embedded server and its keeper do in their home."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            found += [int(link.parent.name)] if link.readlink() == folder else []
    return found


def is_running(pid):
    return Path(f"/proc/{pid}").exists()
