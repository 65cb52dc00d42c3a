"""The four ways in which a case is answered. Each gives a score."""

import json
import os
import tempfile
import time
from pathlib import Path

from accuracy import baseline, scoring
from accuracy.cases import Run
from accuracy.scoring import Score
from firsthand import Diagnosis
from firsthand.models import chat
from support import warm


def _score(folder: Path, report: dict[str, object], seconds: float) -> Score:
    run, answer = Run.load(folder), scoring.answer_of(Diagnosis.model_validate(report), seconds)
    seen = scoring.everything_in(folder / "recording")
    return scoring.score(run.name, run.trap, run.truth, answer, seen)


def as_it_ran(folder: Path) -> Score:
    run = Run.load(folder)
    return _score(folder, run.report, run.seconds)


def replayed(folder: Path, limits: baseline.Limits | None = None) -> Score:
    """By `diagnose --from`. With `limits`, the model takes part."""
    environment, config = dict(os.environ), Run.load(folder).config
    if limits:
        config += f"\n[model]\ntimeout_seconds = {limits.seconds}"
        config += f"\nmax_output_tokens = {limits.output_tokens}"
    else:
        environment.pop("FIRSTHAND_MODEL", None)
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        print(config, file=file, flush=True)
        arguments = ["diagnose", "--from", folder / "recording", "--config", file.name, "--json"]
        start = time.monotonic()
        done = warm.run(list(map(str, arguments)), environment, "", 3600)
    if done.returncode not in (0, 3):
        raise RuntimeError(f"{folder.name}: {done.stdout} {done.stderr}")
    report = json.loads(done.stdout)
    if report["model"]["status"] == "unavailable":
        raise chat.NoAnswer(report["model"]["detail"].rstrip("."))
    return _score(folder, report, time.monotonic() - start)


async def by_the_model_alone(folder: Path, model: chat.Model, limits: baseline.Limits) -> Score:
    run = Run.load(folder)
    answer, read = await baseline.diagnose(model, folder / "tools", limits)
    return scoring.score(run.name, run.trap, run.truth, answer, read)
