"""The sets, and how one case of any of them is answered."""

import asyncio
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from outside import nezha, petshop
from outside.cloudops import runner as cloudops

# Each takes a case's folder, a folder to work in and Temporal's address, and gives the answer.
SETS = {
    "cloudops": cloudops.diagnose,
    "nezha": nezha.diagnose,
    "petshop": petshop.diagnose,
    "nezha-calm": partial(nezha.diagnose, calm=True),
    "petshop-calm": partial(petshop.diagnose, calm=True),
}


def answer(case: Path, set_name: str, temporal: str, keep: Path | None) -> dict[str, Any]:
    """A case that breaks has a null answer."""
    with tempfile.TemporaryDirectory() as work:
        try:
            return asyncio.run(SETS[set_name](case, Path(work), temporal))
        except Exception as error:
            print(f"warning: {case.name}: {type(error).__name__}: {error}", file=sys.stderr)
            return {"status": None, "object": None, "cause": None, "ranked": []}
        finally:
            if keep:
                shutil.copytree(work, keep / case.name, dirs_exist_ok=True)
