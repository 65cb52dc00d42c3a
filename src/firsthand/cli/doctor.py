"""`firsthand doctor`: tries each part for real, and says what a diagnosis here could not see."""

import asyncio
import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from temporalio.exceptions import ApplicationError

from firsthand.activities.collect import HostActivities
from firsthand.activities.machine import hostname
from firsthand.activities.messages import AskInput, CollectInput
from firsthand.activities.model import ModelActivities
from firsthand.cli import render, session
from firsthand.config import ModelAccess, Settings
from firsthand.core.alert import Alert
from firsthand.core.errors import InputError
from firsthand.diagnosis import prompts
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.report import Focus
from firsthand.engine import is_native
from firsthand.plugin import collectors_for

_NEED_AN_ALERT = ("resample", "scan", "service")


class Check(NamedTuple):
    name: str
    status: Literal["ok", "limited", "failed"]
    detail: str


def run(config: Path | None, as_json: bool) -> int:
    checks = session.run(_check_all(Settings.load(config)))
    ok = all(check.status != "failed" for check in checks)
    rows = [check._asdict() for check in checks]
    if as_json:
        print(json.dumps({"ok": ok, "checks": rows}))
    else:
        render.table(rows)
    return 0 if ok else 2


async def _check_all(settings: Settings) -> list[Check]:
    native = Check("engine", "ok", "native (C++)")
    if not is_native():
        native = Check(
            "engine", "limited", "the Python twin; reinstall with a C++17 compiler for speed"
        )
    names = [name for name in collectors_for(settings) if name not in _NEED_AN_ALERT]
    others = await asyncio.gather(
        _temporal(settings), _model(settings), *(_collector(settings, name) for name in names)
    )
    return [native, *others]


async def _temporal(settings: Settings) -> Check:
    try:
        async with session.connect(settings) as connected:
            place = (
                "the embedded server"
                if connected.ui
                else connected.client.service_client.config.target_host
            )
            return Check("temporal", "ok", f"{place}, task queue {connected.task_queue}")
    except InputError as error:
        return Check("temporal", "failed", str(error))


async def _model(settings: Settings) -> Check:
    access = ModelAccess.from_environment()
    if not access:
        return Check(
            "model", "ok", "none; reports come from the hypotheses (set FIRSTHAND_MODEL to add one)"
        )
    question = prompts.classification(Alert(name="HighCPU"))
    try:
        await ModelActivities(access).ask(
            AskInput(key="doctor", question=question, seconds=settings.model.timeout_seconds)
        )
    except ApplicationError as error:
        return Check("model", "failed", f"{access.name}: {error.message}")
    return Check("model", "ok", f"{access.name} answers")


async def _collector(settings: Settings, name: str) -> Check:
    wanted = CollectInput(
        key="doctor",
        collector=name,
        alert=Alert(name="doctor", host=hostname()),
        window=Window(start=datetime.now(UTC) - timedelta(minutes=settings.lookback_minutes)),
        focus=Focus(pids=(os.getpid(),)),
    )
    capture = await HostActivities(settings, collectors_for(settings)).collect(wanted)
    gap = capture.missing or capture.blind
    return Check(name, "limited" if gap else "ok", gap or capture.coverage)
