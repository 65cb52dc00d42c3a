"""Stores a large delivery in a few writes, and enters its alerts after the reply."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog
from temporalio.service import RPCError

from firsthand.config.settings import Settings
from firsthand.gateway import incidents, promises
from firsthand.gateway.backlog import Arrival, Promise, Taken
from firsthand.gateway.delivering import AWAY, RETRY_SECONDS, deliver_all, is_refusal
from firsthand.gateway.state import GatewayState
from firsthand.oncall import identity
from firsthand.parsers.alerts import Received
from firsthand.temporal.records import batches
from firsthand.temporal.records.batches import Batch, Slot, StoredAlert
from firsthand.temporal.store import runs

_HEAD_START, _LOOK_SECONDS = 10, 0.25  # seconds, for the first alerts to be diagnosed
_WAITED_FOR = 16  # of those
_ORPHANED = timedelta(seconds=60)  # the age from which another gateway's batch is taken up

log = structlog.get_logger()


async def store(gateway: GatewayState, arrivals: Sequence[Arrival]) -> None:
    """Gives a `promise` to each that Temporal now has. The caller must enter the others."""
    backlog = gateway.backlog
    async with backlog.storing:  # so that a second sender's copy finds the first one's promises
        made = await promises.make(gateway, arrivals)
        due = [arrival for arrival, promise in made.items() if promise.has_work]
        slots = await _write(gateway, [_stored(arrival, made[arrival]) for arrival in due])
        if slots is None:
            return
        for arrival, promise in made.items():
            backlog.promise(arrival, promise)
            if not promise.has_work and not arrival.result:
                backlog.settle(arrival, Taken(promise.run, promise.outcome))
                gateway.metrics.alerts.labels(promise.outcome).inc()
        _begin(gateway, slots, due)


async def recover(gateway: GatewayState) -> None:
    """Before this process enters any alert, since those that are stored came earlier."""
    if not gateway.backlog.recovered:
        async with gateway.backlog.storing:
            if not gateway.backlog.recovered:
                await _adopt(gateway, timedelta.min)
                gateway.backlog.recovered = True


async def watch(gateway: GatewayState) -> None:
    """Takes up the batches of a gateway that has gone and not come back."""
    while True:
        with suppress(*AWAY):
            await recover(gateway)
            await asyncio.sleep(_ORPHANED.total_seconds())
            async with gateway.backlog.storing:
                await _adopt(gateway, _ORPHANED)
            continue
        await asyncio.sleep(RETRY_SECONDS)


async def _write(gateway: GatewayState, alerts: Sequence[StoredAlert]) -> list[Slot] | None:
    """None if there is no room for all."""
    slots = list[Slot | None]()
    try:
        for batch in batches.split(incidents.options_of(gateway), alerts):
            slots.append(await batches.store(gateway.client, batch))
            if not slots[-1]:
                break
    except RPCError as error:
        if not is_refusal(error):
            raise
        slots.append(None)
    if all(slots):
        return list(filter(None, slots))
    for slot in filter(None, slots):
        await batches.remove(gateway.client, slot)
    return None


async def _adopt(gateway: GatewayState, age: timedelta) -> None:
    client, backlog, now = gateway.client, gateway.backlog, datetime.now(UTC)
    slots, stored = [], list[StoredAlert]()
    for slot, since in (await batches.taken_slots(client)).items():
        if slot.run_id in backlog.batches or now - since < age:
            continue
        batch = await batches.read(client, slot, Batch)
        if batch and batch.options.task_queue == gateway.connection.task_queue:
            slots.append(slot)
            stored += batch.alerts
    arrivals = sorted(map(_arrival, stored), key=lambda arrival: arrival.at)
    backlog.restore(arrivals)
    if slots:
        log.info("Stored alerts taken up", count=len(arrivals))
    _begin(gateway, slots, arrivals)


def _begin(gateway: GatewayState, slots: Sequence[Slot], arrivals: Sequence[Arrival]) -> None:
    if slots:
        task = asyncio.create_task(_drain(gateway, slots, arrivals))
        gateway.backlog.batches |= {slot.run_id: task for slot in slots}


async def _drain(gateway: GatewayState, slots: Sequence[Slot], arrivals: Sequence[Arrival]) -> None:
    firsts, awaited = await asyncio.to_thread(_firsts, arrivals, gateway.settings)
    while True:
        with suppress(*AWAY):
            await deliver_all(gateway, firsts)
            await _until_ended(gateway, awaited)
            await deliver_all(gateway, [arrival for arrival in arrivals if not arrival.result])
            for slot in slots:
                await batches.remove(gateway.client, slot)
                gateway.backlog.batches.pop(slot.run_id, None)
            return
        await asyncio.sleep(RETRY_SECONDS)


def _firsts(arrivals: Sequence[Arrival], settings: Settings) -> tuple[list[Arrival], list[str]]:
    """The first alert of each symptom, with targets taking turns, and the runs to wait for."""
    firsts, sharers, turns = dict[str, tuple[int, Arrival]](), Counter[str](), Counter[object]()
    for arrival in arrivals:
        if not arrival.promise or arrival.promise.outcome != "started":
            continue
        with suppress(Exception):  # an integration's fault, which its incident will report
            plan = identity.plan_for(arrival.received.alert, settings, arrival.at)
            sharers[key := identity.symptom_key(plan, settings)] += 1
            if key not in firsts:
                turns[plan.target, plan.kind] += 1
                firsts[key] = turns[plan.target, plan.kind], arrival
    shared = [firsts[key][1].promise for key, n in sharers.most_common(_WAITED_FOR) if n > 1]
    in_turn = sorted(firsts.values(), key=lambda first: first[0])
    return [arrival for _, arrival in in_turn], [one.run for one in shared if one]


async def _until_ended(gateway: GatewayState, awaited: Sequence[str]) -> None:
    """The rest would slow these diagnoses down, and could only wait for them."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_HEAD_START):
            for run in awaited:
                while (found := await runs.find(gateway.client, run)) and found.running:
                    if found.run_memo.outage:  # it has gone on to its fix
                        break
                    await asyncio.sleep(_LOOK_SECONDS)


def _stored(arrival: Arrival, promise: Promise) -> StoredAlert:
    return StoredAlert(
        run=promise.run,
        outcome=promise.outcome,
        fired_again=promise.fired_again,
        alert=arrival.received.alert,
        dropped_by_sender=arrival.received.dropped_by_sender,
        series=arrival.series,
        group=arrival.group,
        subject=arrival.subject,
        at=arrival.at,
        received=arrival.delivered,
    )


def _arrival(one: StoredAlert) -> Arrival:
    received = Received(one.alert, "", one.dropped_by_sender)
    promise = Promise(one.run, one.outcome)
    return Arrival(received, one.series, one.group, one.subject, one.at, one.received, promise)
