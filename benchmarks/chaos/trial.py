"""One trial: submit everything under faults, let it settle, and judge."""

import asyncio
import json
import random
import sys
import textwrap
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from temporalio.client import Client
from temporalio.service import RPCError

from chaos import effects, workload
from chaos.callers import QUEUE, Callers
from chaos.cluster import Cluster
from chaos.people import People
from chaos.plain import PlainCallers
from firsthand.activities.actions.messages import ACTION, LOCK
from firsthand.temporal.embedded import binary
from firsthand.temporal.store import runs
from support.faults import Lab
from support.stripe_server import StripeServer

KEY_SECONDS = 150  # Stripe's 24 hours, shortened so that keys are forgotten during a trial
_AT_ONCE, _SLOT_SECONDS = 8, 20
_CONFIG = f"""
    [actions]
    task_queue = "{QUEUE}"
    send_seconds = 10
    grace_minutes = 0.05
    [stripe]
    key_hours = {(KEY_SECONDS - 10) / 3600}
    timeout_seconds = 3
"""


@dataclass
class Outcome:
    violations: dict[str, list[str]]
    stops: Counter[str]
    faults: Counter[str]
    open: list[str]
    seconds: float

    @property
    def definite(self) -> float:
        return 1 - self.stops["UNKNOWN"] / self.stops.total()


async def trial(
    folder: Path,
    seed: int,
    refunds: int,
    ops: int,
    pause: float,
    settle: float,
    plain: bool = False,
) -> Outcome:
    chance, began = random.Random(seed), time.monotonic()
    with ExitStack() as stack:
        # It takes any refund, so that only the caller stands between a race and an over-refund.
        stripe = stack.enter_context(StripeServer(KEY_SECONDS, 3, checks_balance=False))
        wire, injected = random.Random(f"{seed}/stripe"), Counter[str]()

        def fault() -> str | None:
            injected.update(filter(None, [drawn := workload.stripe_fault(wire)]))
            return drawn

        stripe.fault = fault
        on_host, config = workload.ops(stack.enter_context(Lab(seconds=600 + 5 * refunds)), ops)
        (folder / "firsthand.toml").write_text(textwrap.dedent(_CONFIG) + textwrap.dedent(config))
        groups = workload.refunds(chance, stripe, refunds) + on_host
        chance.shuffle(groups)
        worker = (
            ["chaos.plain"] if plain else ["firsthand", "worker", "--role=ops", "--role=payments"]
        )
        cluster = Cluster(folder, await binary.ensure(), [sys.executable, "-m", *worker], stripe)
        stack.callback(cluster.stop)
        callers = (PlainCallers if plain else Callers)(await cluster.start(), seed, KEY_SECONDS)
        stack.callback(lambda: [task.cancel() for task in callers.tasks])
        jobs = [job for group in groups for job in group]
        people = None if plain else People(callers, stripe, jobs, seed)
        approving = callers.spawn(_attend(people, cluster))
        calm = asyncio.Event()
        injecting = callers.spawn(
            cluster.inject_faults(random.Random(f"{seed}/hosts"), pause, calm)
        )
        if people:
            callers.spawn(_pause(people, callers, random.Random(f"{seed}/pauses"), pause, calm))
        await _feed(callers, people, groups, calm)
        calm.set()
        await injecting
        stripe.fault = lambda: None
        await _settle(callers, approving, stripe, settle)

        audit = folder / "home/audit.jsonl"
        lines = audit.read_text().splitlines() if audit.exists() else []
        records = [json.loads(line) for line in lines if line]
        unrecorded = callers.read_audit(records, jobs + callers.others)
        found = effects.violations(jobs + callers.others, stripe)
        found |= people.violations(records) if people else {}
        stops, still_open = effects.stops(jobs), await _still_open(callers.client)
        found |= {"leaked locks": await _leaked_locks(callers), "not in the audit": unrecorded}
        faults = injected + cluster.faults + callers.done
        return Outcome(found, stops, faults, still_open, time.monotonic() - began)


async def _feed(
    callers: Callers, people: People | None, groups: list[list[effects.Job]], calm: asyncio.Event
) -> None:
    left = iter(groups)

    async def lane() -> None:
        for group in left:
            drives = [callers.spawn(callers.drive(job, calm)) for job in group]
            for job in group if people else ():
                callers.spawn(people.withdraw(job))
            await asyncio.wait(drives, timeout=_SLOT_SECONDS)

    await asyncio.gather(*(lane() for _ in range(_AT_ONCE)))


async def _pause(
    people: People, callers: Callers, chance: random.Random, pause: float, calm: asyncio.Event
) -> None:
    """About once in ten other faults."""
    while pause:
        with suppress(TimeoutError):
            await asyncio.wait_for(calm.wait(), chance.uniform(10, 30) * pause)
            return
        await people.pause(0.3 * pause)
        callers.done["pause"] += 1


async def _attend(people: People | None, cluster: Cluster) -> None:
    while True:
        if people:
            await people.attend()
        await cluster.mend()
        await asyncio.sleep(1)


async def _settle(
    callers: Callers, endless: asyncio.Task[None], stripe: StripeServer, seconds: float
) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for task in callers.tasks:
            if task.done():
                task.result()  # a fault of the harness must not pass for a clean trial
        busy = stripe.busy or any(not task.done() for task in callers.tasks - {endless})
        if not busy and not await _running(callers.client, ACTION):
            return
        await asyncio.sleep(1)


async def _running(client: Client, kind: str) -> list[str]:
    while True:
        with suppress(RPCError):
            query = f"WorkflowType = '{kind}' AND ExecutionStatus = 'Running'"
            return [run.id async for run in client.list_workflows(query)]


async def _still_open(client: Client) -> list[str]:
    found = {name: await runs.find(client, name) for name in await _running(client, ACTION)}
    return [f"{name}: {run.run_memo.reason}" for name, run in found.items() if run]


async def _leaked_locks(callers: Callers) -> list[str]:
    """A lock whose holder is in doubt is rightly held, so a person first resolves what is left."""
    end = time.monotonic() + 120
    while (locks := await _running(callers.client, LOCK)) and time.monotonic() < end:
        await callers.resolve_all()
        await asyncio.sleep(1)
    return locks
