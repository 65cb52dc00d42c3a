"""Acquires and releases a resource's lock, and checks whether its holder still needs it."""

import asyncio
from contextlib import suppress

from temporalio import activity
from temporalio.client import Client, WithStartWorkflowOperation
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from firsthand.actions.lock import LockRequest, LockState
from firsthand.activities.actions import doubts
from firsthand.activities.actions.entry import enter, stop_if_reset
from firsthand.activities.actions.messages import ACQUIRE, LOCK, RELEASE, WAKE, LockGrant, LockStep
from firsthand.core.text import markdown
from firsthand.temporal.store import runs


@activity.defn(name="firsthand.lock.acquire")
async def acquire(step: LockStep) -> LockGrant:
    stop_if_reset(step)
    client, resolved = activity.client(), step.order
    start: WithStartWorkflowOperation[object, None] = WithStartWorkflowOperation(
        LOCK,
        LockState(
            task_queue=step.ticket.task_queue, holder=await runs.holder(client, resolved.lock)
        ),
        id=resolved.lock,
        task_queue=step.ticket.task_queue,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        static_summary=markdown(f"Lock on {resolved.resource}"),
    )
    try:
        grant: LockGrant = await client.execute_update_with_start_workflow(
            ACQUIRE,
            step.ticket,
            start_workflow_operation=start,
            result_type=LockGrant,
            rpc_timeout=runs.PATIENCE,
        )
    except Exception:
        with suppress(Exception):  # it holds the same error, which asyncio would log if unread
            await asyncio.wait_for(start.workflow_handle(), 0.1)
        raise
    return grant


@activity.defn(name="firsthand.lock.release")
async def release(step: LockStep) -> LockGrant:
    stop_if_reset(step)
    await doubts.keep(activity.client(), step.order, step.doubt)
    lock = activity.client().get_workflow_handle(step.order.lock)
    with runs.unless_gone():
        await lock.execute_update(
            RELEASE, step.ticket, result_type=LockGrant, rpc_timeout=runs.PATIENCE
        )
    return LockGrant()


@activity.defn(name="firsthand.lock.watch")
async def watch(step: LockStep) -> LockGrant:
    """Names the holder unless it is done. If it died with a send open, a run settles that."""
    client, lock_request = activity.client(), step.ticket
    if await _is_needed(client, lock_request):
        return LockGrant(behind=lock_request.order.run)
    for run_id in (
        lock_request.run_id,
        None,
    ):  # the holder, and the run that may have settled for it
        run = await runs.find(client, lock_request.order.run, run_id)
        if run and run.run_memo.history:
            await doubts.keep(client, lock_request.order, run.run_memo.history.doubt)
    return LockGrant()


async def _is_needed(client: Client, lock_request: LockRequest) -> bool:
    run = await runs.find(client, lock_request.order.run, lock_request.run_id)
    if run and run.running:
        return run.run_memo.claim == lock_request.number
    if run and not run.run_memo.unsettled:
        return False
    successor = lock_request.order.model_copy(update={"wanted": False, "followers": ()})
    report = (await enter(client, successor, lock_request.task_queue, lock_request.started)).report
    if report and (report.open or report.run != successor.run):
        with suppress(RPCError):  # a run that was reset learns so at its next step
            await client.get_workflow_handle(successor.run).signal(WAKE, rpc_timeout=runs.PATIENCE)
        return True
    return False
