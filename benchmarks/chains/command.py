"""The command line of a lab whose faults each run on their own servers."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from fnmatch import fnmatch
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from chains import runner, table
from chains.cases import Run
from chains.registry import Fault
from chains.scoring import score
from temporary_server import temporary_server


class Suite(NamedTuple):
    name: str  # of its target in the Makefile
    description: str
    faults: Mapping[str, Fault]
    live: Callable[[str, Path, str | None], Run]


def _arguments(suite: Suite) -> argparse.Namespace:
    parser = argparse.ArgumentParser(f"make {suite.name} ARGS=", description=suite.description)
    add = parser.add_argument
    add("--faults", nargs="+", default=["*"], help="names or patterns; by default, all")
    add("--out", type=Path, default=Path("build", suite.name), help="for recordings and reports")
    add("--lanes", type=int, default=1, help="how many faults run side by side")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--replay", action="store_true", help="score the recordings in --out with today's checks")
    add("--no-diagnosis", action="store_true", help="only see that each fault has its symptom")
    given = parser.parse_args()
    given.out = given.out.absolute() / ("symptoms" if given.no_diagnosis else "")
    given.faults = [n for n in suite.faults if any(fnmatch(n, pattern) for pattern in given.faults)]
    if not given.faults:
        parser.error(f"no fault has such a name. Choose from: {', '.join(suite.faults)}")
    if given.lanes < 1:
        parser.error("--lanes must be at least 1")
    return given


def _runs(suite: Suite, given: argparse.Namespace) -> Iterator[Run]:
    alone = [name for name in given.faults if suite.faults[name].alone and not given.replay]
    shared = [name for name in given.faults if name not in alone]
    with nullcontext() if given.no_diagnosis else temporary_server() as temporal:
        work = runner.replayed if given.replay else suite.live
        run = partial(work, out=given.out, temporal=temporal)
        lanes = ProcessPoolExecutor(given.lanes, get_context("spawn"))
        try:
            yield from lanes.map(run, shared)
            yield from (lanes.submit(run, name).result() for name in alone)
        finally:
            lanes.shutdown(cancel_futures=True)


def _progress(run: Run, diagnosed: bool) -> str:
    if run.invalid:
        return f"not scored, since {run.invalid}"
    if not diagnosed:
        return run.traffic
    return f"{'right' if score(run).right else 'missed'} in {run.seconds:.1f} s"


def main(suite: Suite) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given, runs = _arguments(suite), []
    try:
        for run in _runs(suite, given):
            runs.append(run)
            print(f"{run.fault}: {_progress(run, not given.no_diagnosis)}", flush=True)
    except KeyboardInterrupt:
        print("Stopped. What was scored so far:")
    valid = [run for run in runs if not run.invalid]
    problems = [
        f"{name} was not scored."
        for name in given.faults
        if name not in {run.fault for run in valid}
    ]
    if valid and not given.no_diagnosis:
        scores = [score(run) for run in valid]
        print("", *table.misses(scores), "", table.table(scores), sep="\n")
        problems += [f"Target missed: {target}." for target in table.missed_targets(scores)]
    sys.exit("\n".join(problems) or None)
