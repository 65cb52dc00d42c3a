"""Finds and starts runs, and reads locks. None of it needs a worker."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from temporalio.client import (
    Client,
    WorkflowExecution,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
)
from temporalio.common import WorkflowIDReusePolicy as Reuse
from temporalio.converter import WorkflowSerializationContext
from temporalio.exceptions import (
    WorkflowAlreadyStartedError,
)
from temporalio.service import RPCError, RPCStatusCode

from firsthand.actions.lock import LockRequest, LockState
from firsthand.actions.report import MEMO, RunMemo
from firsthand.actions.request import ResolvedRequest
from firsthand.core.text import markdown
from firsthand.temporal.store import attributes

T = TypeVar("T")

PATIENCE = timedelta(seconds=10)  # for one call to Temporal


class ActionRun(NamedTuple):
    run_id: str
    started: datetime
    running: bool
    completed: bool  # with a report, unlike one that was terminated or reset
    run_memo: RunMemo


@contextmanager
def unless_gone() -> Iterator[None]:
    """Ends the block quietly if its workflow doesn't exist, or has closed to signals."""
    try:
        yield
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise


async def describe(
    client: Client, name: str, run_id: str | None = None
) -> WorkflowExecutionDescription | None:
    with unless_gone():
        return await client.get_workflow_handle(name, run_id=run_id).describe(rpc_timeout=PATIENCE)
    return None


async def run_memo_of(run: WorkflowExecution) -> RunMemo:
    return await run.memo_value(MEMO, RunMemo(), type_hint=RunMemo)


async def find(client: Client, name: str, run_id: str | None = None) -> ActionRun | None:
    found = await describe(client, name, run_id)
    if not found:
        return None
    return ActionRun(
        found.run_id,
        found.start_time,
        found.status is WorkflowExecutionStatus.RUNNING,
        found.status is WorkflowExecutionStatus.COMPLETED,
        await run_memo_of(found),
    )


async def start(
    client: Client,
    kind: str,
    given: object,
    *,
    name: str,
    task_queue: str,
    last: ActionRun | None,
    run_memo: RunMemo,
    labels: dict[str, str | None],
) -> str | None:
    """The id of a new run after `last`, or None if another caller got there first."""
    try:
        handle = await attributes.start(
            client,
            kind,
            given,
            labels,
            id=name,
            task_queue=task_queue,
            id_reuse_policy=Reuse.ALLOW_DUPLICATE if last else Reuse.REJECT_DUPLICATE,
            memo={MEMO: run_memo},
            static_summary=markdown(run_memo.what),
            rpc_timeout=PATIENCE,
        )
    except WorkflowAlreadyStartedError:
        await asyncio.sleep(0.05)
        return None
    return handle.result_run_id or ""


async def holder(client: Client, lock: str) -> LockRequest | None:
    """Even of a lock that was terminated, which frees nothing."""
    found = await describe(client, lock)
    if not found or found.status is WorkflowExecutionStatus.COMPLETED:
        return None
    return (await found.memo_value(MEMO, LockState(), type_hint=LockState)).holder


async def request_of(client: Client, name: str, run_id: str | None = None) -> ResolvedRequest:
    return await input_of(client, name, run_id, ResolvedRequest)


async def input_of(client: Client, name: str, run_id: str | None, kind: type[T]) -> T:
    events = client.get_workflow_handle(name, run_id=run_id).fetch_history_events(
        page_size=1, rpc_timeout=PATIENCE
    )
    started = (await anext(events)).workflow_execution_started_event_attributes
    context = WorkflowSerializationContext(namespace=client.namespace, workflow_id=name)
    decoded: list[T] = await client.data_converter.with_context(context).decode(
        started.input.payloads, [kind]
    )
    return decoded[0]
