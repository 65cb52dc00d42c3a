"""`firsthand approve`, `reject`, `resolve`, `extend`, `recheck`, `answer` and `cancel`."""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from temporalio.client import WorkflowExecutionDescription
from temporalio.service import RPCError

from firsthand.actions.approvals import Attempt, Decision, Objection
from firsthand.actions.fixes import Fix
from firsthand.actions.report import ActionReport
from firsthand.activities.actions.messages import ACTION
from firsthand.activities.agents.messages import AGENT
from firsthand.agents.answers import Answer
from firsthand.agents.report import AgentReport
from firsthand.agents.runtime.needs import AgentExtension
from firsthand.cli import files, render, session, watch
from firsthand.cli.action_workers import ActionWorkers
from firsthand.cli.follow import carry_on
from firsthand.cli.report import output
from firsthand.config.settings import Settings
from firsthand.core.errors import InputError, checked
from firsthand.core.stops import StopReport
from firsthand.temporal.records import late, reports
from firsthand.temporal.store import runs
from firsthand.workflows.diagnosis import workflow


@dataclass(frozen=True)
class SignalCall:
    run: str
    wait: float | None
    as_json: bool
    config: Path | None


Send = Callable[[ActionWorkers, WorkflowExecutionDescription], Awaitable[Attempt | None]]


def decide(
    call: SignalCall, signal: str, request: str | None, key: Path | None, **values: Any
) -> int:
    decision = checked(Decision, request=request or "", id=secrets.token_hex(8), **values)
    private = files.signing_key(key) if key else None

    def fill(action: ActionReport) -> dict[str, Any]:
        filled = decision.model_copy(update={"request": request or action.request})
        return filled.to_send(signal, action.run_id, private)

    return _run(call, _signal(signal, decision.by, decision.id, fill), decision.id)


def extend(call: SignalCall, **fields: Any) -> int:
    extension = checked(AgentExtension, id=secrets.token_hex(8), **fields)
    signal, data = "extend_budget", extension.model_dump(exclude_none=True)
    to_action = _signal(signal, extension.by, extension.id, lambda _: data)

    async def send(
        action_workers: ActionWorkers, run: WorkflowExecutionDescription
    ) -> Attempt | None:
        if run.workflow_type != AGENT or await _is_acting(action_workers, run):
            return await to_action(action_workers, run)
        return await _signal_agent(action_workers, run, signal, data)

    return _run(call, send, extension.id)


def answer(call: SignalCall, question: str | None, key: Path | None, **values: Any) -> int:
    given = checked(Answer, question=question or "", id=secrets.token_hex(8), **values)
    private = files.signing_key(key) if key else None

    async def send(
        action_workers: ActionWorkers, run: WorkflowExecutionDescription
    ) -> Attempt | None:
        if run.workflow_type != AGENT:
            raise InputError(f"{run.id} is no agent's run, so it asks no questions.")
        report, answered = await watch.current(action_workers, run.id)
        if not answered and not question:
            raise InputError("No worker says what the run asks. Start one, or give --question.")
        asked = report.question if isinstance(report, AgentReport) else None
        filled = given.model_copy(update={"question": question or (asked.id if asked else "")})
        return await _signal_agent(action_workers, run, "answer", filled.to_send(run.id, private))

    return _run(call, send, given.id)


def recheck(call: SignalCall) -> int:
    async def send(action_workers: ActionWorkers, run: WorkflowExecutionDescription) -> None:
        if run.workflow_type == workflow.NAME:
            raise InputError(f"{run.id} is a diagnosis. Diagnose again for a new look.")
        action = await _action_of(action_workers, run)
        if action and await _deliver(action_workers, action, "recheck"):
            return
        if run.workflow_type == AGENT:
            if await _signal_agent(action_workers, run, "recheck", {}) and action:
                render.warn(f"The run has ended. `firsthand recheck {action.run}` asks again.")
        elif action and action.effect != "none" and run.workflow_type == ACTION:
            await reports.reopen(action_workers.client, run)

    return _run(call, send)


def cancel(call: SignalCall, by: str) -> int:
    async def send(action_workers: ActionWorkers, run: WorkflowExecutionDescription) -> None:
        if not reports.is_running(run):
            render.warn("The run had ended already.")
            return
        names = [run.id]
        if run.workflow_type != workflow.NAME and (action := await _action_of(action_workers, run)):
            names.append(action.run)
        for name in dict.fromkeys(names):
            with suppress(RPCError):  # it has just ended
                await action_workers.client.get_workflow_handle(name).cancel(reason=f"By {by}.")

    return _run(call, send, to_the_lead=False)


def _signal(
    signal: str, by: str | None, id: str, fill: Callable[[ActionReport], dict[str, Any]]
) -> Send:
    async def send(
        action_workers: ActionWorkers, run: WorkflowExecutionDescription
    ) -> Attempt | None:
        def refused(objection: Objection, why: str) -> Attempt:
            now = datetime.now(UTC)
            return Attempt(at=now, signal=signal, by=by, id=id, refused=objection, why=why)

        if run.workflow_type == workflow.NAME:
            raise InputError(f"{run.id} is a diagnosis, which waits for nobody.")
        action = await _action_of(action_workers, run)
        if not action:
            asks = " A question takes `firsthand answer`." * (run.workflow_type == AGENT)
            when: Objection = "early" if reports.is_running(run) else "late"
            return refused(when, f"It has no open action.{asks}")
        if await _deliver(action_workers, action, signal, data := fill(action)):
            return None
        action = (
            await _action_of(action_workers, await reports.find(action_workers.client, run.id))
            or action
        )
        attempt = late.attempt(action, signal, by=by, id=id, note=data.get("note", ""))
        try:
            late.record(
                action_workers.settings_of(run.task_queue) or action_workers.settings,
                action,
                attempt,
            )
        except OSError as error:
            render.warn(f"It could not be added to the audit file: {error.strerror}.")
        return attempt

    return send


async def _action_of(
    action_workers: ActionWorkers, run: WorkflowExecutionDescription
) -> ActionReport | None:
    """An open one gets no worker yet, which could send it before a rejection or a cancel is in."""
    part = await reports.action_run(action_workers.client, run)
    if part and reports.is_running(part):
        report, _ = await reports.glance(action_workers.client, part)
        return report if isinstance(report, ActionReport) else None
    report, answered = await watch.current(action_workers, run.id)
    if not answered and part:
        report, _ = await watch.current(action_workers, part.id)
    if isinstance(report, Fix | AgentReport):
        return report.action
    return report if isinstance(report, ActionReport) else None


async def _is_acting(action_workers: ActionWorkers, run: WorkflowExecutionDescription) -> bool:
    action = await _action_of(action_workers, run)
    return action is not None and action.open


async def _signal_agent(
    action_workers: ActionWorkers,
    run: WorkflowExecutionDescription,
    signal: str,
    data: dict[str, Any],
) -> Attempt | None:
    """Gives the refusal if the run has ended."""
    with runs.unless_gone():
        await action_workers.client.get_workflow_handle(run.id).signal(signal, data)
        return None
    values = {"by": data.get("by"), "id": data.get("id", ""), "why": "The run has ended."}
    return Attempt(at=datetime.now(UTC), signal=signal, refused="late", **values)


async def _deliver(
    action_workers: ActionWorkers, action: ActionReport, signal: str, *data: object
) -> bool:
    """False if the run has ended."""
    if not action.open:
        return False
    with runs.unless_gone():
        await action_workers.client.get_workflow_handle(action.run).signal(signal, args=data)
        return True
    return False


def _run(call: SignalCall, send: Send, id: str | None = None, to_the_lead: bool = True) -> int:
    report, attempt = session.run(_send_and_follow(call, send, to_the_lead))
    parts = [report, getattr(report, "action", None)]
    attempts = [known for part in parts for known in getattr(part, "attempts", ())]
    if id and not attempt:
        attempt = next((known for known in attempts if known.id == id), None)
    if attempt and attempt.refused:
        render.warn(f"Your `{attempt.signal}` changed nothing ({attempt.refused}). {attempt.why}")
    elif id and not attempt:
        render.warn("It is pending: Temporal has it, but no worker has said yet whether it counts.")
    more = {"signal": attempt and attempt.model_dump(mode="json")} if id else {}
    return output([report], False, call.as_json, **more)


async def _send_and_follow(
    call: SignalCall, send: Send, to_the_lead: bool
) -> tuple[StopReport, Attempt | None]:
    settings = Settings.load(call.config)
    async with (
        session.connect(settings) as connected,
        ActionWorkers(connected, settings, call.config) as action_workers,
    ):
        run = await reports.find(action_workers.client, call.run)
        run = await reports.lead_of(action_workers.client, run) if to_the_lead else run
        interrupted = session.interruption()
        attempt = await send(action_workers, run)
        if run.workflow_type == workflow.NAME:
            return await carry_on(connected, run, call.wait, interrupted), attempt
        return await watch.follow(action_workers, run.id, call.wait, interrupted), attempt
