"""People: they ask again under a new key, and their decisions cross, come late or meet a pause."""

import asyncio
import random
import time
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from temporalio.api.enums.v1 import WorkflowTaskFailedCause
from temporalio.client import WorkflowHandle, WorkflowQueryFailedError
from temporalio.service import RPCError

from chaos.callers import Callers
from chaos.effects import Job, refund_entries
from firsthand import ActionReport
from firsthand.actions.report import RunMemo
from firsthand.activities.actions import gate
from firsthand.temporal.store import runs
from support.stripe_server import DROP, StripeServer

# Of each request for approval, in percent, with the most seconds between two decisions.
_DECISIONS = {
    ("approve", None, 0): 55,
    ("approve", "reject", 0.3): 20,
    ("approve", "reject", 5): 15,
    ("reject", "approve", 0.3): 10,
}
_RETRIES, _WITHDRAWALS = 0.6, 0.04  # of the sends that get no answer; of all operations
_WHO = {"approve": "alice", "reject": "carol"}
_EXECUTE = "firsthand.action.execute"
_OPEN = "WorkflowType = 'firsthand.action' AND ExecutionStatus = 'Running'"


class People:
    def __init__(self, callers: Callers, stripe: StripeServer, jobs: list[Job], seed: int) -> None:
        self._callers, self._client, self._done = callers, callers.client, callers.done
        self._stripe, self._seed = stripe, seed
        self._jobs = {job.key: job for job in jobs}
        self._deciding: set[str] = set()
        self._rounds = defaultdict[str, int](int)
        self._retried: set[str] = set()
        self._sent: dict[str, tuple[float, float]] = {}  # around each decision, by its id
        self._pauses: list[tuple[float, float]] = []
        self._watch_the_wire()

    def _chance(self, *subject: object) -> random.Random:
        return random.Random("/".join(map(str, (self._seed, "people", *subject))))

    def _watch_the_wire(self) -> None:
        loop, post = asyncio.get_running_loop(), self._stripe.post

        def watched(form: dict[str, str], key: str) -> Any:
            reply = post(form, key)
            if reply is DROP or reply[0] >= 500:
                loop.call_soon_threadsafe(self._no_answer, form["metadata[firsthand_key]"])
            return reply

        self._stripe.post = watched

    def _no_answer(self, key: str) -> None:
        if key in self._jobs and key not in self._retried:
            self._retried.add(key)
            if self._chance(key, "retry").random() < _RETRIES:
                self._callers.spawn(self._ask_again(self._jobs[key]))

    async def _doubt_of(self, job: Job) -> str | None:
        """The run's id, if it says that its send got no answer, and it has found nothing since."""
        with suppress(RPCError, WorkflowQueryFailedError):
            report = await self._client.get_workflow_handle(await self._callers.run_of(job)).query(
                "firsthand.status", result_type=ActionReport, rpc_timeout=timedelta(seconds=3)
            )
            unanswered = any(text.startswith("time-out") for text in report.tried)
            if (
                report.open
                and unanswered
                and report.effect == "unknown"
                and not report.provider_ref
            ):
                return report.run_id
        return None

    async def _ask_again(self, first: Job) -> None:
        await asyncio.sleep(0.3)
        if not (doubted := await self._doubt_of(first)):
            return
        key = f"again-{first.key}"
        job = Job(
            key, first.params, partial(refund_entries, self._stripe, key, first.params.amount)
        )

        async def started() -> None:
            if await self._doubt_of(first) == doubted:  # so it was asked for in doubt
                job.repeats = first
                self._done["new key in doubt"] += 1

        self._callers.others.append(job)
        await self._callers.call(job, self._chance(key), 0, started)

    async def withdraw(self, job: Job) -> None:
        """A rejection that nobody asked for."""
        chance = self._chance(job.key, "withdraw")
        if chance.random() >= _WITHDRAWALS:
            return
        name = await self._callers.run_of(job)
        await asyncio.sleep(chance.uniform(0, 1))
        with suppress(RPCError):
            run = await runs.find(self._client, name)
            if run and not (await runs.request_of(self._client, name, run.run_id)).earlier:
                await self._tell(name, run, "reject")

    async def attend(self) -> None:
        """They read memos, so they go on deciding while the workers are away."""
        with suppress(RPCError):
            async for listed in self._client.list_workflows(_OPEN):
                memo = await runs.run_memo_of(listed)
                if _asks(memo) and listed.id not in self._deciding:
                    self._deciding.add(listed.id)
                    self._callers.spawn(self._decide(listed.id))

    async def _decide(self, name: str) -> None:
        with suppress(RPCError):
            run = await runs.find(self._client, name)
            if run and run.running and _asks(run.run_memo):
                job = await self._job_of(name, run)
                self._rounds[job.key] += 1
                chance = self._chance(job.key, self._rounds[job.key])
                first, second, apart = self._choose(job, run, chance)
                await self._tell(name, run, first)
                if second:
                    await asyncio.sleep(chance.uniform(0, apart))
                    await self._tell(name, run, second)
                await asyncio.sleep(3)
        self._deciding.discard(name)

    def _choose(
        self, job: Job, run: runs.ActionRun, chance: random.Random
    ) -> tuple[str, str | None, float]:
        """They know only what the request shows them."""
        reason = run.run_memo.reason
        if job.repeats and job.repeats.run in reason:
            if f"{job.repeats.run}: FAILED" not in reason:
                return "reject", None, 0
            job.approved_knowingly = True
        [choice] = chance.choices(list(_DECISIONS), list(_DECISIONS.values()))
        if "carol rejected" in reason and "approve" in choice:
            self._done["approval after a rejection"] += 1
            job.rejected &= {run.run_id}
        return choice

    async def _job_of(self, name: str, run: runs.ActionRun) -> Job:
        request = (await runs.request_of(self._client, name, run.run_id)).request
        asked = request.key, request.params.get("amount")
        known = (*self._jobs.values(), *self._callers.others)
        return next(job for job in known if (job.key, getattr(job.params, "amount", None)) == asked)

    async def _tell(self, name: str, run: runs.ActionRun, signal: str) -> None:
        handle, id = self._client.get_workflow_handle(name, run_id=run.run_id), uuid.uuid4().hex
        job, began = await self._job_of(name, run), time.time()
        await handle.signal(signal, {"request": run.run_memo.request, "by": _WHO[signal], "id": id})
        self._sent[id] = began, time.time()
        if signal == "reject":
            in_time = await _came_before_the_send(handle, id)
            self._done["rejection in time" if in_time else "late rejection"] += 1
            job.rejected |= {run.run_id} if in_time else set()

    async def pause(self, seconds: float) -> None:
        await _until_done(lambda: gate.pause(self._client, "dave", ""))
        began = time.time()
        await asyncio.sleep(seconds)
        self._pauses.append((began, time.time()))
        await _until_done(lambda: gate.resume(self._client))

    def violations(self, records: list[dict[str, Any]]) -> dict[str, list[str]]:
        """What the audit says of their decisions, against when they were sent."""
        misdated, in_pause = [], []
        for record in records:
            for attempt in record["attempts"]:
                if attempt["id"] not in self._sent or attempt["refused"]:
                    continue
                began, ended = self._sent[attempt["id"]]
                if not began <= datetime.fromisoformat(attempt["at"]).timestamp() <= ended:
                    misdated.append(record["key"])
                counted = attempt == record["approval"] and record["effect"] == "applied"
                if counted and any(start <= began and ended <= end for start, end in self._pauses):
                    in_pause.append(record["key"])
        return {"misdated decisions": sorted({*misdated}), "approved in a pause": in_pause}


def _asks(memo: RunMemo) -> bool:
    return memo.paused and memo.status == "NEEDS_APPROVAL"


async def _until_done(call: Callable[[], Awaitable[None]]) -> None:
    while True:
        with suppress(RPCError):
            await call()
            return
        await asyncio.sleep(0.2)


async def _came_before_the_send(handle: WorkflowHandle[Any, Any], id: str) -> bool:
    """By Temporal's history alone, which shows a signal once the task at work has ended."""
    for _ in range(300):
        sent_at = None
        async for event in handle.fetch_history_events():
            at, cause = (
                event.event_time.ToNanoseconds(),
                event.workflow_task_failed_event_attributes.cause,
            )
            if cause == WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW:
                return False
            if event.activity_task_scheduled_event_attributes.activity_type.name == _EXECUTE:
                sent_at = sent_at or at
            payloads = event.workflow_execution_signaled_event_attributes.input.payloads
            if any(id.encode() in payload.data for payload in payloads):
                return not sent_at or at < sent_at
        await asyncio.sleep(0.2)
    return False
