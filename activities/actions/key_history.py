"""What a key's earlier runs hand on: when it was asked for, who rejected it, and any doubt."""

from temporalio.client import Client

from firsthand.actions.earlier import KeyHistory
from firsthand.actions.report import ActionReport
from firsthand.actions.request import ResolvedRequest
from firsthand.activities.actions import signal_history
from firsthand.temporal.store.runs import ActionRun


async def read(client: Client, order: ResolvedRequest, earlier: list[ActionRun]) -> KeyHistory:
    history = KeyHistory()
    for run in reversed(earlier):
        history = history.then(await _of(client, order, run))
    return history


async def _of(client: Client, order: ResolvedRequest, run: ActionRun) -> KeyHistory:
    if run.completed and run.run_memo.history:
        return run.run_memo.history
    if run.completed:  # under a release whose memos held none
        handle = client.get_workflow_handle(order.run, run_id=run.run_id, result_type=ActionReport)
        attempts = (await handle.result()).attempts
        rejections = [a for a in attempts if a.signal == "reject" and not a.refused]
        return KeyHistory(rejections=tuple(rejections))
    # It was ended from outside, perhaps before it judged one. That is reason enough to ask.
    known = run.run_memo.history or KeyHistory()
    judged = {
        (a.by, a.id) for a in run.run_memo.decisions if a.signal == "reject" and a.refused != "late"
    }
    judged |= {(a.by, a.id) for a in known.rejections}
    sent = await signal_history.decisions(client, order.run, run.run_id)
    rejections = [a for a in sent if a.signal == "reject" and (a.by, a.id) not in judged]
    return known.then(KeyHistory(rejections=tuple(rejections)))
