"""State that must hold across a namespace whose workers come and go.

It lives in what Temporal keeps unique with no worker: the ids of open workflows. A marker is a
workflow that no worker runs.
"""

from contextlib import suppress
from datetime import datetime, timedelta

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.exceptions import WorkflowAlreadyStartedError

from firsthand.actions.report import MEMO
from firsthand.core.text import markdown
from firsthand.core.value import Value
from firsthand.temporal.store import runs

MARKER = "firsthand.marker"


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


async def remove(client: Client, name: str) -> None:
    with runs.unless_gone():
        await client.get_workflow_handle(name).terminate(rpc_timeout=runs.PATIENCE)
