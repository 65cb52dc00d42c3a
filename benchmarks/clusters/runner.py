"""Has a staged fault diagnosed, or replays its recording."""

import json
import os
import shutil
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

from chains.cases import Run
from clusters.stage import Staged
from support import warm

_DIAGNOSIS_SECONDS = 60


def write_config(folder: Path) -> Path:
    path = folder / "firsthand.toml"
    path.write_text("[kubernetes]\n")
    return path


@cache
def _warm_up() -> None:
    """The first command pays for the imports."""
    warm.run(["--help"], {}, "", _DIAGNOSIS_SECONDS)


def _diagnose(run: Run, arguments: list[Any], **environment: str) -> Run:
    _warm_up()
    with tempfile.TemporaryDirectory() as home:
        command = ["diagnose", "--json", "--config", write_config(Path(home)), *arguments]
        environment |= {"PATH": os.environ["PATH"], "HOME": home}
        start, report = time.monotonic(), {}
        try:
            done = warm.run(list(map(str, command)), environment, "", _DIAGNOSIS_SECONDS)
            report = json.loads(done.stdout) if done.returncode in (0, 3) else {}
            error = f"exit {done.returncode}: {(done.stderr or done.stdout)[-400:]}"
        except AssertionError:
            error = f"no report in {_DIAGNOSIS_SECONDS} s"
        seconds = time.monotonic() - start
    return run.model_copy(
        update={"report": report, "error": None if report else error, "seconds": seconds}
    )


def live(fault: Staged, out: Path, kubeconfig: Path, temporal: str | None) -> Run:
    """With no Temporal server, it only sees that the symptom is still there."""
    run, folder = fault.run, out / fault.run.fault
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # Elsewhere at first, since the name of the fault's folder would give the answer away.
    with tempfile.TemporaryDirectory() as neutral:
        try:
            page = None if run.invalid else fault.page(Path(neutral))
        except TimeoutError as error:
            page, run = None, run.model_copy(update={"invalid": str(error)})
        if page and temporal:
            arguments = [*page, "--record", Path(neutral, "recording")]
            run = _diagnose(run, arguments, TEMPORAL_ADDRESS=temporal, KUBECONFIG=str(kubeconfig))
        shutil.copytree(neutral, folder, dirs_exist_ok=True)
    run.save(folder)
    return run


def replayed(folder: Path, temporal: str) -> Run:
    """Today's checks on what was recorded. The saved run stays as it was."""
    if not (folder / "recording").exists():
        return Run(fault=folder.name, trap=False, invalid=f"{folder} has no recording")
    return _diagnose(Run.load(folder), ["--from", folder / "recording"], TEMPORAL_ADDRESS=temporal)
