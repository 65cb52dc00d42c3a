"""`make chaos`: Firsthand, and then a plain workflow, in the same harness."""

import argparse
import asyncio
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from chaos.trial import Outcome, trial


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())


def show(title: str, outcome: Outcome, examples: bool) -> None:
    print(f"{title} ({outcome.seconds:.0f} s)")
    print(f"  faults: {_listed(outcome.faults)}\n  stops: {_listed(outcome.stops)}")
    print(f"  definite: {outcome.definite:.1%}", *outcome.open, sep="\n    ")
    for name, found in outcome.violations.items():
        print(f"  {name}: {len(found)}", *(found[:5] if examples else []), sep="\n    ", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seed": 1, "refunds": 1000, "ops": 100, "plain-refunds": 200}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="firsthand-chaos-"))
    for name in ("firsthand", "plain"):
        (folder / name).mkdir()
    timing = {"pause": 10, "settle": 240}
    ours = asyncio.run(trial(folder / "firsthand", given.seed, given.refunds, given.ops, **timing))
    show(f"Firsthand: {given.refunds} refunds, {given.ops} ops actions", ours, examples=True)
    if count := given.plain_refunds:
        plain = asyncio.run(trial(folder / "plain", given.seed, count, 0, **timing, plain=True))
        show(f"A plain retrying workflow: {count} refunds", plain, examples=False)
    if any(ours.violations.values()) or ours.definite < 0.99:
        print(f"Missed. The logs, the audit and Temporal's database are in {folder}.")
        return 1
    shutil.rmtree(folder)
    return 0


sys.exit(main())
