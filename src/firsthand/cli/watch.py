"""Follows an action, a fix or an agent to its next stop."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from rich.console import Console
from rich.text import Text
from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowQueryFailedError,
)
from temporalio.service import RPCError, RPCStatusCode

from firsthand.actions.fixes import Fix
from firsthand.actions.report import ActionReport
from firsthand.activities.actions import entry, runs
from firsthand.activities.actions.messages import ACTION
from firsthand.activities.agents.messages import AGENT
from firsthand.agents.report import AgentReport
from firsthand.cli.crew import Crew
from firsthand.cli.follow import Open, outcome
from firsthand.core.errors import InputError
from firsthand.core.stops import Stop, StopReport
from firsthand.core.text import one_line
from firsthand.diagnosis.report import Diagnosis
from firsthand.workflows import diagnose, fix
from firsthand.workflows.action.workflow import STATUS

KINDS: dict[str, type[StopReport]] = {
    diagnose.NAME: Diagnosis,
    ACTION: ActionReport,
    fix.NAME: Fix,
    AGENT: AgentReport,
}
_SILENCE, _OWN_SILENCE = 10, 60  # seconds with no answer from any worker, or from our own
_AFTER_CANCEL = 30


async def find(client: Client, name: str) -> WorkflowExecutionDescription:
    try:
        found = await runs.describe(client, name)
    except RPCError as error:
        if error.status is not RPCStatusCode.INVALID_ARGUMENT:
            raise
        found = None
    if not found or found.workflow_type not in KINDS:
        raise InputError(f"There is no run {name!r}. `firsthand runs` lists them.")
    return found


def is_running(run: WorkflowExecutionDescription) -> bool:
    return run.status is WorkflowExecutionStatus.RUNNING


async def result(client: Client, run: WorkflowExecutionDescription) -> StopReport:
    """Of a run that has ended."""
    kind = KINDS[run.workflow_type]
    report = await outcome(client.get_workflow_handle(run.id, run_id=run.run_id, result_type=kind))
    slate = await runs.slate_of(run)
    acted = kind is ActionReport or slate.part or slate.effect != "none"
    if isinstance(report, kind) or not acted:
        return report
    needs = f"`firsthand show {slate.part or run.id}` finds out what it did."
    doubt = {"status": Stop.UNKNOWN, "effect": "unknown", "retry_safe": False, "needs": needs}
    return report.model_copy(update=doubt)


async def reopen(crew: Crew, run: WorkflowExecutionDescription) -> None:
    """Starts a run that settles or verifies what this one sent, and begins nothing."""
    order = await runs.order_of(crew.client, run.id, run.run_id)
    order = order.model_copy(update={"wanted": False, "followers": ()})
    await entry.enter(crew.client, order, run.task_queue, datetime.now(UTC))


async def current(crew: Crew, name: str) -> tuple[StopReport, bool]:
    """Also whether it is first-hand, and not from the memo of a run with no worker."""
    run = await find(crew.client, name)
    if not is_running(run):
        if run.workflow_type != ACTION or run.status is WorkflowExecutionStatus.COMPLETED:
            return await result(crew.client, run), True
        await reopen(crew, run)
    await crew.join(run.task_queue)
    kind = KINDS[run.workflow_type]
    with suppress(RPCError, WorkflowQueryFailedError):
        report: StopReport = await crew.client.get_workflow_handle(name).query(
            STATUS, result_type=kind, rpc_timeout=timedelta(seconds=5)
        )
        if isinstance(report, Fix | AgentReport) and report.action and report.action.open:
            action, answered = await current(crew, report.action.run)
            if answered and isinstance(action, ActionReport):
                report = report.with_action(action)
        return report, True
    slate = await runs.slate_of(run)
    if kind is ActionReport:
        order = await runs.order_of(crew.client, name, run.run_id)
        report = entry.open_report(order, run.run_id, slate)
    else:
        report = Open(run=name, **slate.model_dump(include={"status", "reason", "effect"}))
    needs = f"It waits for a worker on {run.task_queue}."
    return report.model_copy(update={"needs": needs}), False


def is_open(report: StopReport) -> bool:
    return bool(getattr(report, "open", False))


def is_paused(report: StopReport) -> bool:
    """A timer that is due is about to move it on."""
    wakes_at = getattr(report, "wakes_at", None)
    return is_open(report) and wakes_at is not None and wakes_at > datetime.now(UTC)


async def follow(
    crew: Crew, name: str, wait: float | None, interrupted: asyncio.Event, cancel: bool = False
) -> StopReport:
    """With `wait`, through pauses. An interruption cancels the run if `cancel` is set."""
    console, said = Console(stderr=True), ""
    heard = time.monotonic()
    end = None if wait is None else heard + wait
    while True:
        report, answered = await current(crew, name)
        now = time.monotonic()
        heard = now if answered else heard
        if not is_open(report):
            crew.left_open.discard(name)
            return report
        if interrupted.is_set() and cancel:
            with suppress(RPCError):  # it has just ended
                await crew.client.get_workflow_handle(name).cancel()
            interrupted, cancel, wait, end = asyncio.Event(), False, None, now + _AFTER_CANCEL
            continue
        over = (
            now >= end
            if end is not None
            else now - heard > (_OWN_SILENCE if crew.serving else _SILENCE)
        )
        if over or interrupted.is_set() or (wait is None and is_paused(report)):
            crew.left_open.add(name)
            return report
        if report.reason != said:
            said = report.reason
            console.print(Text(f"… {one_line(said)}", "dim"), soft_wrap=True)
        await asyncio.sleep(0.15)
