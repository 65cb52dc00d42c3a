"""`python -m clusters.keep CASE...` copies cases' folders to where `make test` replays them."""

import shutil
import sys
from pathlib import Path

from chains.cases import Run
from support.cli import ROOT

KEPT = ROOT / "tests/lab/recorded_clusters"


def keep(source: Path, into: Path = KEPT) -> None:
    run, target = Run.load(source), into / source.name
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source / "recording", target / "recording")
    run.model_copy(update={"report": {}, "seconds": 0}).save(target)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        keep(Path(folder))
