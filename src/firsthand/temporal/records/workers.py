"""Whether any worker serves a run, and what to say if none does."""

from datetime import UTC, datetime, timedelta
from functools import partial

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecution, WorkflowQueryFailedError
from temporalio.service import RPCError, RPCStatusCode

from firsthand.actions.report import RunMemo
from firsthand.temporal.store import runs, visibility
from firsthand.workflows.actions.workflow import STATUS
from firsthand.workflows.diagnosis import workflow

COMMANDS_QUEUE = "firsthand-actions-"  # what the queues begin with that any later command serves

_JUST_NOW, _ANSWER = timedelta(seconds=2), timedelta(seconds=3)


async def last_poll(client: Client, queue: str) -> datetime | None:
    """Temporal remembers a worker for minutes after its end, so only None is proof."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    call = partial(client.workflow_service.describe_task_queue, request, timeout=runs.PATIENCE)
    found = await visibility.shared((client, "pollers", queue), call)  # it has the same limit
    return max((poller.last_access_time.ToDatetime(UTC) for poller in found.pollers), default=None)


async def is_served(client: Client, run: WorkflowExecution) -> bool:
    if not (polled := await last_poll(client, run.task_queue)):
        return False
    if datetime.now(UTC) - polled < _JUST_NOW:
        return True
    query = workflow.DiagnoseWorkflow.progress if run.workflow_type == workflow.NAME else STATUS
    try:
        await client.get_workflow_handle(run.id).query(query, rpc_timeout=_ANSWER)
    except WorkflowQueryFailedError:  # which is a worker's answer too
        return True
    except RPCError as error:
        return error.status is RPCStatusCode.NOT_FOUND
    return True


def unserved(run: WorkflowExecution, run_memo: RunMemo) -> dict[str, str]:
    """The `reason` and the `needs` of an open run that no worker answers for."""
    how = "Start `firsthand worker` or `firsthand serve` with the config that uses that queue."
    if run.task_queue.startswith(COMMANDS_QUEUE) or run.workflow_type == workflow.NAME:
        does = "carries it on" if run_memo.paused else "finishes it"
        how = f"`firsthand show {run.id}` {does}, if run as the user who started it."
    reason = "No worker serves it, so it stands still."
    reason += " It may have taken effect already." * (run_memo.effect != "none")
    return {
        "reason": run_memo.reason if run_memo.paused else reason,
        "needs": f"It waits for a worker on {run.task_queue}. {how}",
    }
