"""Starts lanes, and cleans up after them."""

import os
import selectors
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from accuracy import cgroups
from accuracy.lane import Job
from accuracy.registry import FAULTS

PROJECT = Path(__file__).resolve().parents[2]
_ABREAST = 3
_APART = [
    "setpriv",
    "--pdeathsig",
    "KILL",
    "unshare",
    "--fork",
    "--kill-child",
    "--pid",
    "--mount-proc",
    "--net",
    "--ipc",
    "--uts",
]


def can_run() -> bool:
    try:
        return not subprocess.run([*_APART, "true"], capture_output=True).returncode
    except OSError:
        return False


def run(job: Job) -> Iterator[Path]:
    """Gives each case's folder when it is done."""
    alone = [case for case in job.cases if FAULTS[case[0]].alone]
    shared = [case for case in job.cases if case not in alone]
    try:
        for lanes in ([shared[n::_ABREAST] for n in range(_ABREAST)], [alone]):
            yield from in_parallel([job.model_copy(update={"cases": c}) for c in lanes if c])
    finally:
        cgroups.sweep(job.owner)


def in_parallel(jobs: list[Job]) -> Iterator[Path]:
    environment = os.environ | {"PYTHONPATH": f"{PROJECT}/tests:{PROJECT}/benchmarks"}
    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        for job in jobs:
            lane = subprocess.Popen(
                [*_APART, sys.executable, "-m", "accuracy.lane"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                env=environment,
                start_new_session=True,
            )
            assert lane.stdin and lane.stdout
            stack.enter_context(lane)
            stack.callback(_end, lane)
            with lane.stdin as stdin:
                stdin.write(job.model_dump_json().encode())
            selector.register(lane.stdout, selectors.EVENT_READ, lane)
        while selector.get_map():
            for key, _ in selector.select():
                if line := key.data.stdout.readline():
                    yield Path(os.fsdecode(line.rstrip(b"\n")))
                elif selector.unregister(key.fileobj) and key.data.wait():
                    raise RuntimeError("A lane failed, for the reason above.")


def _end(lane: "subprocess.Popen[bytes]") -> None:
    """Through its pid 1, so that `unshare` returns only when all in the namespace has ended."""
    if lane.poll() is None:
        for pid in Path(f"/proc/{lane.pid}/task/{lane.pid}/children").read_text().split() or [
            lane.pid
        ]:
            os.kill(int(pid), signal.SIGKILL)
