"""Finds and starts runs, and reads locks. None of it needs a worker."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from temporalio import activity
from temporalio.client import (
    Client,
    WorkflowExecution,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
)
from temporalio.common import WorkflowIDReusePolicy as Reuse
from temporalio.converter import WorkflowSerializationContext
from temporalio.exceptions import (
    ApplicationError,
    ApplicationErrorCategory,
    WorkflowAlreadyStartedError,
)
from temporalio.service import RPCError, RPCStatusCode

from firsthand.actions.report import MEMO, RunMemo, Sent
from firsthand.actions.request import ResolvedRequest
from firsthand.activities.actions.messages import (
    RESET,
    ActionStep,
    ActionTerms,
    LockRequest,
    LockState,
)
from firsthand.core.text import markdown
from firsthand.temporal.store import attributes

PATIENCE = timedelta(seconds=10)  # for one call to Temporal


class KeyInUse(Exception):
    """Its argument says for what."""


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


async def earlier_runs(client: Client, order: ResolvedRequest) -> list[ActionRun]:
    """Newest first, back to the last one that had learnt of those before it."""
    found, run_id = [], order.earlier
    while run_id and (run := await find(client, order.run, run_id)):
        found.append(run)
        run_id = run.run_memo.earlier
    return found


async def inheritance(
    client: Client,
    order: ResolvedRequest,
    earlier: list[ActionRun],
    own_id: str,
    terms: ActionTerms,
) -> Sent | None:
    """What earlier runs with this key have sent, as their memos and the lock tell it."""
    last = earlier[0] if earlier else None
    if earlier and (sent := earlier[-1].run_memo.standing_send):
        return sent
    ticket = await holder(client, order.lock)
    if not ticket or ticket.order.run != order.run or ticket.run_id == own_id:
        return None
    if last and last.completed and last.run_memo.request and last.started >= ticket.started:
        return None
    if ticket.order.request.id != order.request.id:
        raise KeyInUse(ticket.order.what)
    if held := await find(client, order.run, ticket.run_id):
        return held.run_memo.standing_send
    # It was deleted with the lock in hand. It may have sent, but nothing shows that it might.
    return Sent(
        first=ticket.started,
        deadline=datetime.now(UTC) + timedelta(seconds=terms.send_seconds),
        traits=terms.traits,
        resend=False,
        requester=ticket.order.request.requester,
    )


async def order_of(client: Client, name: str, run_id: str | None = None) -> ResolvedRequest:
    events = client.get_workflow_handle(name, run_id=run_id).fetch_history_events(page_size=1)
    started = (await anext(events)).workflow_execution_started_event_attributes
    context = WorkflowSerializationContext(namespace=client.namespace, workflow_id=name)
    orders: list[ResolvedRequest] = await client.data_converter.with_context(context).decode(
        started.input.payloads, [ResolvedRequest]
    )
    return orders[0]


def stop_if_reset(step: ActionStep) -> None:
    """A reset run has forgotten what it did after the reset point, so it may do nothing more."""
    if step.run_id not in (None, activity.info().workflow_run_id):
        raise ApplicationError(
            "The run was reset.",
            type=RESET,
            non_retryable=True,
            category=ApplicationErrorCategory.BENIGN,
        )
