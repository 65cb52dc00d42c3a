"""Callers, and their interference: duplicates, cancels, terminations, resets and deletions."""

import asyncio
import random
import time
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from temporalio.client import Client, WorkflowQueryFailedError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from chaos.effects import Claim, Job
from firsthand import ActionReport, Budget, Refund
from firsthand.actions.request import ActionRequest
from firsthand.temporal.store import runs
from support import meddling

Started = Callable[[], Awaitable[None]] | None  # called once Temporal has the request

QUEUE = "chaos"
_BUDGET = Budget(max_wall_time=150, max_retries=4)
_MEDDLING = {"cancel": 6, "terminate": 6, "reset": 2, "terminate the lock": 2, None: 84}


class Callers:
    send, meddling = "execute", _MEDDLING

    def __init__(self, client: Client, seed: int, forgotten_after: float) -> None:
        self.client, self.done = client, Counter[str]()
        self.tasks: set[asyncio.Task[None]] = set()
        self._seed, self._forgotten_after = seed, forgotten_after
        self._heard: dict[str, tuple[Job, ActionReport]] = {}
        self.others: list[Job] = []  # another amount under a key, or a new key

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self.tasks.add(task := asyncio.create_task(work))
        return task

    async def drive(self, job: Job, calm: asyncio.Event) -> None:
        chance = random.Random(f"{self._seed}/{job.key}")
        [meddle] = chance.choices(list(self.meddling), list(self.meddling.values()))
        calls = [self.spawn(self.call(job, chance, 0))]
        for _ in range(chance.choice([0, 0, 0, 0, 1, 1, 2])):
            self.done["duplicate"] += 1
            calls.append(self.spawn(self.call(job, chance, chance.uniform(0, 4))))
        if isinstance(job.params, Refund) and chance.random() < 0.03:
            self._rival(job, chance)
        if meddle:
            self.spawn(self._meddle(job, meddle, chance.uniform(0, 2)))
        if chance.random() < 0.05:
            self.spawn(self._come_back(job, chance, calls, calm))
        await asyncio.wait(calls)

    def _rival(self, job: Job, chance: random.Random) -> None:
        """The same key with another amount. At most one of the two may be paid."""
        amount = job.params.amount - 1
        entries = partial(job.entries.func, *job.entries.args[:-1], amount)
        rival = Job(job.key, job.params.model_copy(update={"amount": amount}), entries)
        self.others.append(rival)
        self.done["other amount"] += 1
        self.spawn(self.call(rival, chance, chance.uniform(0, 4)))

    async def call(
        self, job: Job, chance: random.Random, delay: float, started: Started = None
    ) -> None:
        params = job.params.model_dump(mode="json")
        if "payment" in params and chance.random() < 0.3:
            params["payment"] = params["payment"].replace("ch_", "pi_")
        job.waiting += 1
        await asyncio.sleep(delay)
        job.submitted.append(time.time())
        await self.submit(job, params, started)
        job.waiting -= 1

    async def submit(self, job: Job, params: dict[str, Any], started: Started) -> None:
        request = ActionRequest(
            action=job.params.action, params=params, key=job.key, requester="bob", budget=_BUDGET
        )
        name = f"submit-{uuid.uuid4()}"
        report = await self.execute("firsthand.submit", request, name, ActionReport, started)
        self._heard[name] = (job, report)
        if not report.run_id:  # it never became a run, so the audit doesn't have it
            job.claims.append(Claim(report.status, report.effect, time.time(), report.reason))

    async def execute(
        self, kind: str, given: object, name: str, result: type, started: Started = None
    ) -> Any:
        """Through restarts of the server."""
        once = WorkflowIDReusePolicy.REJECT_DUPLICATE
        while True:
            with suppress(RPCError):
                with suppress(WorkflowAlreadyStartedError):
                    await self.client.start_workflow(
                        kind, given, id=name, task_queue=QUEUE, id_reuse_policy=once
                    )
                if started:
                    await started()
                    started = None
                return await self.client.get_workflow_handle(name, result_type=result).result()
            await asyncio.sleep(0.5)

    async def run_of(self, job: Job) -> str:
        prefix = ActionRequest(action=job.params.action, key=job.key, requester="bob").run_prefix
        while not job.run:
            with suppress(RPCError):
                found = self.client.list_workflows(f"WorkflowId STARTS_WITH '{prefix}'")
                job.run = next(
                    (run.id for run in [r async for r in found] if "-refused-" not in run.id), ""
                )
            await asyncio.sleep(0 if job.run else 0.3)
        return job.run

    async def _meddle(self, job: Job, how: str, delay: float) -> None:
        run = await self.run_of(job)
        await asyncio.sleep(delay)
        with suppress(RPCError, LookupError):  # it has ended, or hasn't got that far
            if how == "reset":
                await meddling.reset(self.client, run, before=self.send)
            elif how == "terminate the lock":
                lock = (await runs.request_of(self.client, run)).lock
                await self.client.get_workflow_handle(lock).terminate()
            elif (found := await runs.find(self.client, run)) and found.running:
                await getattr(self.client.get_workflow_handle(run), how)()
            else:
                return
            self.done[how] += 1

    async def _come_back(
        self, job: Job, chance: random.Random, calls: list[asyncio.Task[None]], calm: asyncio.Event
    ) -> None:
        """Once Stripe has forgotten the key and Temporal the run."""
        await asyncio.wait(calls)
        with suppress(RPCError):
            await meddling.delete(self.client, await self.run_of(job))
        with suppress(TimeoutError):
            await asyncio.wait_for(calm.wait(), self._forgotten_after)
            return
        self.done["forgotten key"] += 1
        job.rejected.clear()  # which was forgotten with its run
        await self.call(job, chance, 0)

    async def resolve_all(self) -> None:
        """As the person on call would, who has found that nothing happened."""
        query = "WorkflowType = 'firsthand.action' AND ExecutionStatus = 'Running'"
        with suppress(RPCError):
            async for run in self.client.list_workflows(query):
                memo = await runs.run_memo_of(run)
                if memo.paused and memo.status == "UNKNOWN":
                    decision = {"request": memo.request, "by": "alice", "effect": "none"}
                    with suppress(RPCError, WorkflowQueryFailedError):
                        await self.client.get_workflow_handle(run.id).signal("resolve", decision)

    def read_audit(self, records: list[dict[str, Any]], jobs: list[Job]) -> list[str]:
        """Adds each run's claim, and lists what callers heard that the audit doesn't hold."""
        by_request = {(job.key, getattr(job.params, "amount", None)): job for job in jobs}
        first = {}
        for record in records:
            if record["occasion"] == "stop":
                first.setdefault((record["run_id"], record["status"], record["effect"]), record)
        for record in first.values():
            at = datetime.fromisoformat(record["at"]).timestamp()
            claim = Claim(record["status"], record["effect"], at, record["reason"])
            by_request[record["key"], record["amount"]].claims.append(claim)
        return [
            f"{job.key}: {report.reason}"
            for job, report in self._heard.values()
            if report.run_id and (report.run_id, report.status, report.effect) not in first
        ]
