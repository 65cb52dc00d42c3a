"""Runs an action or an agent in one typed call."""

import uuid
from typing import Any

from temporalio import workflow
from temporalio.client import Client

from firsthand.actions.interface import Params
from firsthand.actions.report import ActionReport
from firsthand.actions.request import ActionRequest
from firsthand.activities.agents import entry
from firsthand.agents.report import AgentReport, AgentRequest
from firsthand.core.budget import Budget
from firsthand.core.errors import InputError, checked
from firsthand.workflows.actions.submit import SubmitWorkflow


async def run_action(
    params: Params,
    *,
    key: str,
    requester: str,
    client: Client | None = None,
    task_queue: str | None = None,
    note: str = "",
    target: str | None = None,
    budget: Budget | None = None,
    dry_run: bool = False,
    wait: bool = True,
) -> ActionReport:
    """Runs an action once for its key, and waits for its end, through any approval.

    The action runs as its own workflow, so cancelling the caller doesn't interrupt it.

    Args:
        params: What to do, such as a `Refund`.
        key: Your business id for it. A repeat of the key is verified, and not sent again.
        requester: Who asks.
        client: Needed outside a workflow.
        task_queue: That of the action's workers. Needed outside a workflow.
        note: For the approver and the audit.
        target: The account or host that the worker must be set up for.
        budget: Limits on the steps before the send.
        dry_run: Only check the rules.
        wait: If false, the report of the open run is returned at once.

    Example:
        refund = Refund(payment="p-1", amount=1250, currency="USD")
        report = await run_action(refund, key="ticket-88", requester="support")
    """
    request = checked(
        ActionRequest,
        action=params.action,
        params=params.model_dump(mode="json"),
        key=key,
        requester=requester,
        note=note,
        target=target,
        budget=budget or Budget(),
        dry_run=dry_run,
        wait=wait,
    )
    if workflow.in_workflow():
        return await workflow.execute_child_workflow(
            SubmitWorkflow.run,
            request,
            id=f"firsthand-submit-{workflow.uuid4()}",
            task_queue=task_queue,
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        )
    if not client or not task_queue:
        raise InputError("Outside a workflow, run_action needs `client` and `task_queue`.")
    return await submit(client, request, task_queue)


async def submit(client: Client, request: ActionRequest, task_queue: str) -> ActionReport:
    return await client.execute_workflow(
        SubmitWorkflow.run, request, id=f"firsthand-submit-{uuid.uuid4()}", task_queue=task_queue
    )


async def run_agent(
    agent: str,
    task: str,
    *,
    requester: str,
    client: Client,
    task_queue: str,
    inputs: dict[str, Any] | None = None,
    key: str | None = None,
    budget: Budget | None = None,
    wait: bool = True,
) -> AgentReport:
    """Starts it or joins its run, and waits for its end, through questions and approvals.

    `key` is your business id for the task. With `wait=False` the report of the open run is
    returned at once.
    """
    request = checked(
        AgentRequest,
        agent=agent,
        task=task,
        inputs=inputs or {},
        key=key,
        requester=requester,
        budget=budget or Budget(),
    )
    report = await entry.enter(client, request, task_queue)
    return await entry.result(client, request) if report.open and wait else report
