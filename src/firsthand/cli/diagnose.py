"""`firsthand diagnose`."""

import re
import secrets
from datetime import UTC, datetime
from pathlib import Path

from firsthand.cli import render, session
from firsthand.cli.follow import Handle, follow
from firsthand.cli.report import output
from firsthand.config.settings import Settings
from firsthand.core.alert import Alert
from firsthand.core.errors import InputError
from firsthand.core.stops import StopReport
from firsthand.core.text import markdown
from firsthand.diagnosis.report import Diagnosis
from firsthand.oncall.notices import title_of
from firsthand.temporal.records import history
from firsthand.temporal.store import attributes
from firsthand.workflows.diagnosis.request import DiagnoseRequest
from firsthand.workflows.diagnosis.workflow import DiagnoseWorkflow


def run(
    requests: list[DiagnoseRequest],
    record: Path | None,
    wait: float | None,
    verbose: bool,
    as_json: bool,
    config: Path | None,
) -> int:
    if record and wait is not None:
        raise InputError("--record needs the whole run. Leave out --wait.")
    reports = session.run(_diagnose(Settings.load(config), requests, record, wait))
    return output(reports, verbose, as_json)


async def _diagnose(
    settings: Settings, requests: list[DiagnoseRequest], record: Path | None, wait: float | None
) -> list[StopReport]:
    async with session.connect(settings) as connected:
        interrupted = session.interruption()
        async with connected.worker():
            handles = [await start(connected, settings, request) for request in requests]
            reports = await follow(handles, wait, interrupted, cancel=True)
        for number, report in enumerate(reports, 1):
            if record:
                await _save(connected, report, record / str(number) if len(handles) > 1 else record)
        return reports


async def start(connected: session.Session, settings: Settings, request: DiagnoseRequest) -> Handle:
    alert = request.alert
    return await attributes.start(
        connected.client,
        DiagnoseWorkflow.run,
        request.model_copy(update={"budget": settings.budget}),
        {"host": alert.host},
        id=run_name("diagnose", alert),
        task_queue=connected.task_queue,
        static_summary=markdown(title_of(alert)),
    )


def run_name(verb: str, alert: Alert) -> str:
    """Each command is a new look at the host, so each gets a run of its own."""
    slug = re.sub(r"[^A-Za-z0-9]+", "-", f"{alert.name[:40]} {(alert.host or '')[:30]}").strip("-")
    return f"{verb}-{slug}-{datetime.now(UTC):%m%d-%H%M%S}-{secrets.token_hex(3)}"


async def _save(connected: session.Session, report: StopReport, folder: Path) -> None:
    try:
        if isinstance(report, Diagnosis):
            await history.save_recording(connected.client, report, folder)
    except OSError as error:
        # The report must still be printed, and the run's history still has the captures.
        render.warn(f"The recording could not be written to {folder}: {error.strerror}.")
