"""Runs one fault, or replays its recording."""

import json
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from chains import symptoms
from chains.alerts import alert
from chains.cases import Run
from chains.faults import FAULTS
from chains.registry import Fault
from chains.scene import Scene
from support import warm
from support.faults import Lab

Stage = Callable[[Lab, Run, Path, str | None], Run]

_FAILING_SECONDS, _DIAGNOSIS_SECONDS = 3, 60


def _firsthand(temporal: str, *arguments: object) -> dict[str, Any]:
    """The fields of a `Run` that come from its diagnosis."""
    _warm_up(temporal)
    start = time.monotonic()
    try:
        done = _diagnose(temporal, "--json", *arguments)
        report = json.loads(done.stdout) if done.returncode in (0, 3) else {}
        error = None if report else f"exit {done.returncode}: {(done.stderr or done.stdout)[-400:]}"
    except AssertionError:
        report, error = {}, f"no report in {_DIAGNOSIS_SECONDS} s"
    return {"report": report, "error": error, "seconds": time.monotonic() - start}


def _diagnose(temporal: str, *arguments: object) -> Any:
    with tempfile.TemporaryDirectory() as home:
        environment = {"PATH": os.environ["PATH"], "HOME": home, "TEMPORAL_ADDRESS": temporal}
        return warm.run(["diagnose", *map(str, arguments)], environment, "", _DIAGNOSIS_SECONDS)


@cache
def _warm_up(temporal: str) -> None:
    """The first command in a lane pays for the imports."""
    _diagnose(temporal, "--help")


def _observe(scene: Scene, run: Run, when: str) -> Run:
    expected = FAULTS[run.fault].symptom
    seen, traffic = symptoms.observe(scene.load)
    # On a busy machine slowness tips over into time-outs, and the page is still true.
    agrees = seen == expected or (expected, seen) == ("slow", "errors")
    invalid = None if agrees else f"{when} the symptom was not '{expected}': {traffic}"
    return run.model_copy(update={"traffic": run.traffic or traffic, "invalid": invalid})


def _stage(lab: Lab, run: Run, folder: Path, temporal: str | None) -> Run:
    fault, scene = FAULTS[run.fault], Scene(lab, logs=zlib.crc32(run.fault.encode()) % 2 == 0)
    truth, began = fault.inject(scene), time.time()
    path = [*scene.front(), *truth.path, *(p for c in truth.culprits for p in c.places)]
    run = run.model_copy(update={"truth": truth.model_copy(update={"path": path})})
    time.sleep(_FAILING_SECONDS)
    run = _observe(scene, run, "before the diagnosis")
    answers = any(result.status for result in scene.load.results()[-10:])
    page = alert(fault.name, fault.symptom, answers, began)
    run = diagnosed(scene.lab, run, folder, temporal, page, scene.config())
    return _observe(scene, run, "after the diagnosis") if temporal and not run.invalid else run


def diagnosed(
    lab: Lab, run: Run, folder: Path, temporal: str | None, page: dict[str, Any], config: str
) -> Run:
    """Keeps the page and the config, and for a valid run, the recording of their diagnosis."""
    files = {folder / "alert.json": json.dumps(page), folder / "firsthand.toml": config}
    for file, text in files.items():
        file.write_text(text)
    if not temporal or run.invalid:
        return run
    # In the lab's folder, since the name of the fault's own would give the answer away.
    given = [shutil.copy(file, lab.folder) for file in files]
    recording = lab.folder / "recording"
    found = _firsthand(temporal, given[0], "--config", given[1], "--record", recording)
    if recording.exists():
        shutil.copytree(recording, folder / "recording")
    return run.model_copy(update=found)


def live(name: str, out: Path, temporal: str | None) -> Run:
    """With no Temporal server, the fault is only caused and its symptom checked."""
    return staged(FAULTS[name], _stage, out, temporal)


def staged(fault: Fault, stage: Stage, out: Path, temporal: str | None, seconds: int = 90) -> Run:
    """Runs `stage` in a lab whose processes end within `seconds`, and keeps their logs."""
    run, folder = Run(fault=fault.name, trap=fault.trap), out / fault.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if temporal:
        _warm_up(temporal)
    with Lab(seconds) as lab:
        try:
            run = stage(lab, run, folder, temporal)
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
            run = run.model_copy(update={"invalid": f"{type(error).__name__}: {error}"})
        for log in lab.folder.glob("*/*.log"):
            (kept := folder / "logs" / log.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(log, kept)
    run.save(folder)
    return run


def replayed(name: str, out: Path, temporal: str) -> Run:
    """Today's checks on what was recorded. The saved run stays as it was."""
    folder = out / name
    if not (folder / "recording").exists():
        return Run(fault=name, trap=False, invalid=f"{folder} has no recording")
    options = ["--from", folder / "recording", "--config", folder / "firsthand.toml"]
    return Run.load(folder).model_copy(update=_firsthand(temporal, *options))
