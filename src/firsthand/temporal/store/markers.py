"""State that must hold across a namespace whose workers come and go.

It lives in what Temporal keeps unique with no worker: the ids of open workflows. A marker is a
workflow that no worker runs.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from firsthand.actions.report import MEMO
from firsthand.core.text import markdown
from firsthand.core.value import Value
from firsthand.temporal.store import runs

MARKER = "firsthand.marker"

V = TypeVar("V", bound=Value)


class Marker(Value):
    format: int = 1
    by: str
    note: str = ""
    at: datetime


async def place(
    client: Client, name: str, marker: Marker, summary: str, life: timedelta | None
) -> Marker | None:
    """Returns the marker that already has this name, if any."""
    while True:
        with suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                MARKER,
                id=name,
                task_queue=MARKER,
                execution_timeout=life,
                memo={MEMO: marker},
                static_summary=markdown(f"{summary}. It needs no worker."),
                rpc_timeout=runs.PATIENCE,
            )
            return None
        if other := await read(client, name):
            return other


async def read(client: Client, name: str) -> Marker | None:
    found = await runs.describe(client, name)
    if not found or found.status is not WorkflowExecutionStatus.RUNNING:
        return None
    unsigned = Marker(by="Someone", at=found.start_time)
    return await found.memo_value(MEMO, unsigned, type_hint=Marker)


async def remove(client: Client, name: str, run_id: str | None = None) -> None:
    with runs.unless_gone():
        await client.get_workflow_handle(name, run_id=run_id).terminate(rpc_timeout=runs.PATIENCE)


async def keep(
    client: Client, kind: str, name: str, state: Value, summary: str, life: timedelta
) -> None:
    """In place of any earlier state. After its `life` it can be read for the retention."""
    await client.start_workflow(
        kind,
        id=name,
        task_queue=MARKER,
        id_conflict_policy=WorkflowIDConflictPolicy.TERMINATE_EXISTING,
        execution_timeout=life,
        memo={MEMO: state},
        static_summary=f"{summary}. It needs no worker.",
        rpc_timeout=runs.PATIENCE,
    )


async def kept(client: Client, name: str, kind: type[V]) -> V | None:
    if found := await runs.describe(client, name):
        with suppress(ValueError):  # encrypted with a key that is gone
            return await found.memo_value(MEMO, type_hint=kind)
    return None
