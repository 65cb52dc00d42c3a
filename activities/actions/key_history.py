"""What a key's earlier runs did: what they sent, when they were asked for, who rejected them."""

from datetime import UTC, datetime, timedelta

from temporalio.client import Client

from firsthand.actions.earlier import KeyHistory
from firsthand.actions.report import ActionReport, Sent
from firsthand.actions.request import ResolvedRequest
from firsthand.activities.actions import signal_history
from firsthand.activities.actions.messages import ActionTerms
from firsthand.temporal.store import runs
from firsthand.temporal.store.runs import ActionRun


class KeyInUse(Exception):
    """Its argument says for what."""


async def earlier_runs(client: Client, resolved: ResolvedRequest) -> list[ActionRun]:
    """Newest first, back to the last one that had learnt of those before it."""
    found, run_id = [], resolved.earlier
    while run_id and (run := await runs.find(client, resolved.run, run_id)):
        found.append(run)
        run_id = run.run_memo.earlier
    return found


async def earlier_send(
    client: Client,
    resolved: ResolvedRequest,
    earlier: list[ActionRun],
    own_id: str,
    terms: ActionTerms,
) -> Sent | None:
    """What earlier runs with this key have sent, as their memos and the lock tell it."""
    last = earlier[0] if earlier else None
    if earlier and (sent := earlier[-1].run_memo.send_with_effect):
        return sent
    holder = await runs.holder(client, resolved.lock)
    if not holder or holder.order.run != resolved.run or holder.run_id == own_id:
        return None
    if last and last.completed and last.run_memo.request and last.started >= holder.started:
        return None
    if holder.order.request.id != resolved.request.id:
        raise KeyInUse(holder.order.what)
    if held := await runs.find(client, resolved.run, holder.run_id):
        return held.run_memo.send_with_effect
    # It was deleted while it held the lock. It may have sent, but nothing shows that it might.
    return Sent(
        first=holder.started,
        deadline=datetime.now(UTC) + timedelta(seconds=terms.send_seconds),
        traits=terms.traits,
        resend=False,
        requester=holder.order.request.requester,
    )


async def read(client: Client, resolved: ResolvedRequest, earlier: list[ActionRun]) -> KeyHistory:
    history = KeyHistory()
    for run in reversed(earlier):
        history = history.then(await _of(client, resolved, run))
    return history


async def _of(client: Client, resolved: ResolvedRequest, run: ActionRun) -> KeyHistory:
    if run.completed and run.run_memo.history:
        return run.run_memo.history
    if run.completed:  # under a release whose memos held none
        handle = client.get_workflow_handle(
            resolved.run, run_id=run.run_id, result_type=ActionReport
        )
        attempts = (await handle.result()).attempts
        rejections = [a for a in attempts if a.signal == "reject" and not a.refused]
        return KeyHistory(rejections=tuple(rejections))
    # It was ended from outside, perhaps before it judged one. That is reason enough to ask.
    known = run.run_memo.history or KeyHistory()
    judged = {
        (a.by, a.id) for a in run.run_memo.decisions if a.signal == "reject" and a.refused != "late"
    }
    judged |= {(a.by, a.id) for a in known.rejections}
    sent = await signal_history.decisions(client, resolved.run, run.run_id)
    rejections = [a for a in sent if a.signal == "reject" and (a.by, a.id) not in judged]
    return known.then(KeyHistory(rejections=tuple(rejections)))
