"""`make demo-chain`: a 504 at nginx is followed to a lock in PostgreSQL, which is then ended."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from support.cli import wait_for
from support.faults import Lab
from support.stack import Stack


def _firsthand(home: Path, *arguments: str) -> "subprocess.CompletedProcess[str]":
    print(f"\n$ firsthand {' '.join(arguments)}", flush=True)
    # The demo keeps to a Temporal server and an audit log of its own.
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("TEMPORAL_", "FIRSTHAND_"))
    }
    done = subprocess.run(
        [sys.executable, "-m", "firsthand", *arguments],
        cwd=home,
        env=inherited | {"FIRSTHAND_HOME": str(home / "state"), "COLUMNS": "100"},
        stdout=subprocess.PIPE,
        text=True,
    )
    print(done.stdout, end="", flush=True)
    return done


def main() -> int:
    with Lab(seconds=300) as lab, tempfile.TemporaryDirectory() as folder:
        print("Starting nginx, a shop under gunicorn, and PostgreSQL, with steady traffic.")
        stack = Stack(lab, postgres=True, app={"pool": 8, "timeout": 5}, proxy={"timings": True})
        (home := Path(folder)).joinpath("firsthand.toml").write_text(stack.toml())
        load = stack.load(rate=10)
        wait_for(lambda: len(load.results()) >= 20)
        print("A migration locks the table orders, and is left open. Firsthand is not told.")
        stack.postgres.session("BEGIN", "LOCK orders", name="migration")
        wait_for(lambda: len(load.failed()) >= 15)
        alert = "--alert", "HighErrorRate", "--label", "service=shop"
        waiting = _firsthand(home, "diagnose", *alert, "--fix")
        if not (run := re.search(r"firsthand show (\S+)", waiting.stdout)):
            return waiting.returncode
        return _firsthand(home, "approve", run[1], "--by", "demo-approver").returncode


if __name__ == "__main__":
    sys.exit(main())
