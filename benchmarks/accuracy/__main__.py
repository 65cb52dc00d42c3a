"""`make accuracy`: causes real faults, has them diagnosed, and scores the answers."""

import argparse
import asyncio
import os
import random
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable
from fnmatch import fnmatch
from pathlib import Path
from unittest.mock import patch

from accuracy import arms, baseline, lanes, table
from accuracy.cases import Run
from accuracy.lab import SRV
from accuracy.lane import Job
from accuracy.registry import FAULTS
from accuracy.scoring import Score
from firsthand.config.environment import ModelAccess
from firsthand.models.chat import Model, NoAnswer
from firsthand.temporal.embedded import binary

ARMS = {
    "baseline": "The model alone",
    "model": "Firsthand with the model",
    "root": "Firsthand",
    "nobody": "Firsthand without root",
    "replay": "Firsthand, replayed",
}
PROGRAMS = lanes.PROJECT / "build/lab"


def _arguments() -> argparse.Namespace:
    model = ["baseline", "model"] if os.environ.get("FIRSTHAND_MODEL") else []
    parser = argparse.ArgumentParser("make accuracy ARGS=", description=__doc__)
    add = parser.add_argument
    add("--seeds", type=int, nargs="+", default=[102], help="each gives one case of every fault")
    add("--faults", nargs="+", default=["*"], help="names or patterns; by default, all")
    add("--arms", nargs="*", choices=ARMS, default=["root", "nobody", *model])
    add("--out", type=Path, default=Path("build/accuracy"), help="for recordings and scores")
    add("--model-cases", type=int, default=15, help="how many the model's two arms get")
    add("--calls", type=int, default=10, help="the most tool calls that the baseline may make")
    add("--page-chars", type=int, default=12_000, help="of a tool's output, for the baseline")
    add("--output-tokens", type=int, default=1500)
    given = parser.parse_args()
    given.out = given.out.absolute()
    given.faults = [n for n in FAULTS if any(fnmatch(n, pattern) for pattern in given.faults)]
    if not given.faults:
        parser.error(f"no fault has such a name. Choose from: {', '.join(FAULTS)}")
    if {"baseline", "model"} & set(given.arms) and not model:
        parser.error("the model's arms need FIRSTHAND_MODEL, and OPENAI_BASE_URL or OPENAI_API_KEY")
    if any(Path(p).is_relative_to(SRV) for p in (lanes.PROJECT, given.out, sys.base_prefix)):
        parser.error(f"the lab covers {SRV}, so the checkout, Python and --out must be elsewhere")
    if {"root", "nobody"} & set(given.arms) and not lanes.can_run():
        parser.error("the lab makes namespaces, mounts and cgroups, so run it as root on Linux")
    return given


def _keep(arm: str, out: Path, folders: Iterable[Path], answer: Callable[[Path], Score]) -> None:
    (out / "scores" / arm).mkdir(parents=True, exist_ok=True)
    for folder in folders:
        file = out / "scores" / arm / f"{folder.name}.json"
        if not (folder / "case.json").exists():
            sys.exit(f"{folder} has no recording. Run the arm root first, with the same --seeds.")
        if why := Run.load(folder).skipped:
            file.unlink(missing_ok=True)
            print(f"{arm} {folder.name}: skipped, since {why}", flush=True)
        else:
            file.write_text((score := answer(folder)).model_dump_json(indent=1))
            print(arm, table.line(score), flush=True)


def _measure(given: argparse.Namespace, cases: list[tuple[str, int]]) -> None:
    sample = random.Random(str(given.seeds)).sample(cases, min(given.model_cases, len(cases)))
    limits = baseline.Limits(
        calls=given.calls,
        page_chars=given.page_chars,
        output_tokens=given.output_tokens,
        seconds=600,
    )
    for arm in (arm for arm in ("root", "nobody") if arm in given.arms):
        (given.out / arm).mkdir(parents=True, exist_ok=True)
        job = Job(
            cases=cases,
            folder=given.out / arm,
            root=arm == "root",
            owner=os.getpid(),
            temporal=asyncio.run(binary.ensure()),
            programs=PROGRAMS,
            for_baseline=sample if arm == "root" else [],
        )
        _keep(arm, given.out, lanes.run(job), arms.as_it_ran)
    # One loop for all cases, since the model's connection belongs to the loop that opened it.
    loop, model = asyncio.Runner(), Model(ModelAccess.from_environment())
    from_recordings: dict[str, tuple[list[tuple[str, int]], Callable[[Path], Score]]] = {
        "replay": (cases, arms.replayed),
        "model": (sample, lambda folder: arms.replayed(folder, limits)),
        "baseline": (sample, lambda f: loop.run(arms.by_the_model_alone(f, model, limits))),
    }
    with loop, tempfile.TemporaryDirectory() as home, patch.dict(os.environ, FIRSTHAND_HOME=home):
        for arm, (chosen, answer) in from_recordings.items():
            if arm in given.arms:
                _keep(arm, given.out, (given.out / f"root/{n}-{s}" for n, s in chosen), answer)


def _show(out: Path, cases: list[tuple[str, int]]) -> None:
    found = {}
    for arm, title in ARMS.items():
        files = [out / f"scores/{arm}/{name}-{seed}.json" for name, seed in cases]
        if scores := [Score.model_validate_json(f.read_text()) for f in files if f.exists()]:
            found[title] = scores
    for title, scores in found.items():
        if missed := table.misses(scores):
            print(f"\nMissed by: {title}", *missed, sep="\n")
    print(f"\n{table.table(found)}" if found else "Nothing was scored.")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given = _arguments()
    cases = [(name, seed) for seed in given.seeds for name in given.faults]
    try:
        _measure(given, cases)
    except NoAnswer as error:  # not scored, since it says nothing of the model's skill
        sys.exit(f"The model gave no answer: {error}. Mend that, and run its arms again.")
    except KeyboardInterrupt:
        print("Stopped. What was scored so far:")
    _show(given.out, cases)


main()
