"""`python -m services.keep CASE...` copies cases' folders to where `make test` replays them."""

import shutil
import sys
from pathlib import Path

from clusters.keep import keep
from support.cli import ROOT

KEPT = ROOT / "tests/lab/recorded_services"

if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        keep(folder, KEPT)
        shutil.copy(folder / "firsthand.toml", KEPT / folder.name)
