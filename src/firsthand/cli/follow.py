"""Follows diagnoses to their stops, showing what they are doing."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.text import Text
from temporalio.client import (
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowHandle,
    WorkflowQueryFailedError,
)
from temporalio.service import RPCError

from firsthand.cli import render
from firsthand.cli.session import Session
from firsthand.core.stops import StopReport
from firsthand.diagnosis.report import Diagnosis
from firsthand.temporal.records.reports import Open, outcome
from firsthand.workflows.diagnosis.workflow import DiagnoseWorkflow

Handle = WorkflowHandle[Any, Diagnosis]


async def follow(
    handles: list[Handle], wait: float | None, interrupted: asyncio.Event, cancel: bool
) -> list[StopReport]:
    """An interruption cancels the runs if `cancel` is set, and otherwise only ends the wait."""
    results = [asyncio.create_task(outcome(handle)) for handle in handles]
    finished = asyncio.create_task(asyncio.wait(results))
    helpers = [
        asyncio.create_task(interrupted.wait()),
        asyncio.create_task(_show_progress(handles, results)),
    ]
    try:
        await asyncio.wait(
            [finished, helpers[0]], timeout=wait, return_when=asyncio.FIRST_COMPLETED
        )
        if interrupted.is_set() and cancel:
            for handle in handles:
                with suppress(RPCError):  # it has just ended
                    await handle.cancel()
            await asyncio.wait([finished], timeout=15)
        return [
            result.result()
            if result.done()
            else Open(run=handle.id, needs=f"`firsthand show {handle.id}` carries it on.")
            for handle, result in zip(handles, results, strict=True)
        ]
    finally:
        for task in (*results, finished, *helpers):
            task.cancel()
        await asyncio.wait(helpers)


async def carry_on(
    connected: Session,
    run: WorkflowExecutionDescription,
    wait: float | None,
    interrupted: asyncio.Event,
) -> StopReport:
    """A diagnosis's report. If it is still open, this command's worker finishes it."""
    handle = connected.client.get_workflow_handle_for(DiagnoseWorkflow.run, run.id)
    if run.status is not WorkflowExecutionStatus.RUNNING:
        return await outcome(handle)
    if run.task_queue != connected.task_queue:
        render.warn(
            f"This run waits for a worker on {run.task_queue}: one with the user, config and "
            "model that started it."
        )
        wait = 5 if wait is None else wait
    async with connected.worker():
        [report] = await follow([handle], wait, interrupted, cancel=False)
    return report


async def _show_progress(handles: list[Handle], results: list["asyncio.Task[StopReport]"]) -> None:
    console, shown = Console(stderr=True), set[str]()
    with console.status("starting") as status:
        while waiting := [
            h for h, result in zip(handles, results, strict=True) if not result.done()
        ]:
            await asyncio.sleep(0.5)
            with suppress(RPCError, WorkflowQueryFailedError):
                steps = (
                    await waiting[0].query(
                        DiagnoseWorkflow.progress, rpc_timeout=timedelta(seconds=2)
                    )
                ).running
                collecting = [
                    step.removeprefix("collect ") for step in steps if step.startswith("collect ")
                ]
                text = f"collect {', '.join(collecting)}" if collecting else ", ".join(steps)
                if console.is_terminal:
                    status.update(
                        Text(text + (f" ({len(waiting)} alerts left)" if len(handles) > 1 else ""))
                    )
                elif not shown.issuperset(steps):
                    console.print(Text(f"… {text}"), soft_wrap=True)
                shown.update(steps)
