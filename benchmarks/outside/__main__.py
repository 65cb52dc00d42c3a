"""`make outside`: diagnoses each case of a set, and writes the answers. It opens no labels."""

import argparse
import json
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from outside.sets import SETS, answer
from temporary_server import temporary_server


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make outside", description=__doc__)
    add = parser.add_argument
    add("set", metavar="SET", choices=SETS)
    add("cases", metavar="CASES", type=Path, help="the folder that holds a folder for each case")
    add("answers", metavar="ANSWERS", type=Path, help="the JSON file to write")
    add("--only", nargs="+", default=["*"], help="names or patterns; by default, all cases")
    add("--keep", type=Path, help="a folder for each case's converted input, recording and report")
    add("--lanes", type=int, default=1, help="how many cases run side by side")
    given = parser.parse_args()
    folder = given.cases / "cases" if (given.cases / "cases").is_dir() else given.cases
    cases = sorted(path.parent for path in folder.glob("*/case.json"))
    given.cases = [case for case in cases if any(fnmatch(case.name, p) for p in given.only)]
    if not given.cases:
        parser.error(f"{folder} has no such case. CASES must hold CASE/case.json")
    if given.answers.is_dir():
        parser.error("ANSWERS must name a file")
    if given.lanes < 1:
        parser.error("--lanes must be at least 1")
    return given


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given, answers = _arguments(), {}
    given.answers.parent.mkdir(parents=True, exist_ok=True)
    with temporary_server() as temporal:
        work = partial(answer, set_name=given.set, temporal=temporal, keep=given.keep)
        lanes = ProcessPoolExecutor(given.lanes, get_context("spawn"))
        try:
            for case, found in zip(given.cases, lanes.map(work, given.cases), strict=True):
                answers[case.name] = found
                print(f"{case.name}: {found['object']} {found['cause']}", flush=True)
        except KeyboardInterrupt:
            sys.exit(f"Stopped. {given.answers} has the answers so far.")
        finally:
            lanes.shutdown(cancel_futures=True)
            given.answers.write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    main()
