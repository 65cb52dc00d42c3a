"""Stores a storm's delivery in a few writes, so that its alerts are entered after the reply."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog
from temporalio.service import RPCError

from firsthand.gateway import incidents, promises
from firsthand.gateway.backlog import Arrival, Backlog, Promise, Taken
from firsthand.gateway.delivering import AWAY, RETRY_SECONDS, is_refusal
from firsthand.gateway.draining import drain
from firsthand.gateway.state import GatewayState
from firsthand.parsers.alerts import Received
from firsthand.temporal.records import batches
from firsthand.temporal.records.batches import Batch, Slot, StoredAlert

_STORM = timedelta(seconds=10)  # in which the backlog's `latest` alerts came
_FEWEST = 4  # alerts that are worth a batch
_ORPHANED = timedelta(seconds=60)  # the age from which another gateway's batch is taken up

log = structlog.get_logger()


def is_wanted(backlog: Backlog, count: int) -> bool:
    latest = backlog.latest
    is_storm = len(latest) == latest.maxlen and latest[-1] - latest[0] < _STORM
    return is_storm and count >= _FEWEST and len(backlog.batches) < batches.SLOTS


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
        task = asyncio.create_task(drain(gateway, slots, arrivals))
        gateway.backlog.batches |= {slot.run_id: task for slot in slots}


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
