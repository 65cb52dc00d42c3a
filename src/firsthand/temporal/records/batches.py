"""The alerts of large deliveries, from the gateway's reply until each has its incident.

A batch is the input of a workflow that no worker runs. Its id is one of a fixed few, so that all
can be found without the visibility API, which lags in a storm.
"""

import asyncio
import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.exceptions import WorkflowAlreadyStartedError

from firsthand.core.alert import Alert
from firsthand.core.value import Value
from firsthand.oncall.occurrences import Outcome
from firsthand.temporal.records.incidents import IncidentOptions, NewIncident, start_once
from firsthand.temporal.store import markers, runs

V = TypeVar("V", bound=Value)

_KIND = "firsthand.batch"
SLOTS = 64
_BYTES = 500_000  # Temporal warns from 512 KiB, and refuses 2 MiB
_LIFE = timedelta(days=30)


class _Promised(Value):
    run: str
    outcome: Outcome


class StoredAlert(_Promised):
    """It holds nothing that is not redacted, so a fingerprint or a subject only as a digest."""

    alert: Alert
    series: str
    group: str
    subject: tuple[str, ...] = ()
    dropped_by_sender: bool = False
    at: datetime
    received: datetime
    fired_again: bool = False


class Batch(Value):
    format: int = 1
    options: IncidentOptions
    alerts: tuple[StoredAlert, ...]


class _Promises(Value):
    """The part of a batch that is quick to read."""

    alerts: tuple[_Promised, ...]


class Slot(NamedTuple):
    id: str
    run_id: str


def split(options: IncidentOptions, alerts: Iterable[StoredAlert]) -> Iterator[Batch]:
    taken, room = list[StoredAlert](), _BYTES
    for alert in alerts:
        size = len(alert.model_dump_json().encode())
        if taken and size > room:
            yield Batch(options=options, alerts=tuple(taken))
            taken, room = [], _BYTES
        taken.append(alert)
        room -= size
    if taken:
        yield Batch(options=options, alerts=tuple(taken))


async def store(client: Client, batch: Batch) -> Slot | None:
    """None if every slot is taken."""
    for name in random.sample(_ids(), SLOTS):
        with suppress(WorkflowAlreadyStartedError):
            handle = await client.start_workflow(
                _KIND,
                batch,
                id=name,
                task_queue=markers.MARKER,
                execution_timeout=_LIFE,
                static_summary=f"{len(batch.alerts)} alerts that a gateway has yet to start.",
                rpc_timeout=runs.PATIENCE,
            )
            return Slot(name, handle.result_run_id or "")
    return None


async def taken_slots(client: Client) -> dict[Slot, datetime]:
    """Each with the time at which it was filled."""
    found = await asyncio.gather(*(runs.describe(client, name) for name in _ids()))
    return {
        Slot(one.id, one.run_id): one.start_time
        for one in found
        if one and one.status is WorkflowExecutionStatus.RUNNING
    }


async def read(client: Client, slot: Slot, kind: type[V]) -> V | None:
    with runs.unless_gone(), suppress(ValueError):  # encrypted with a key that is not here
        return await runs.input_of(client, slot.id, slot.run_id, kind)
    return None


async def remove(client: Client, slot: Slot) -> None:
    await markers.remove(client, slot.id, slot.run_id)


async def start_promised(client: Client, run: str) -> None:
    """Starts a run ahead of its turn, if a batch holds its alert."""
    for slot in await taken_slots(client):
        promises = await read(client, slot, _Promises)
        if not promises or _Promised(run=run, outcome="started") not in promises.alerts:
            continue
        if batch := await read(client, slot, Batch):
            one = next(a for a in batch.alerts if (a.run, a.outcome) == (run, "started"))
            alert = one.alert.model_copy(update={"starts_at": one.at} if one.fired_again else {})
            new = NewIncident(
                run=run, alert=alert, group=one.group, received=one.received, host=alert.host
            )
            await start_once(client, batch.options, new)
            return


def _ids() -> list[str]:
    return [f"firsthand-batch-{number}" for number in range(SLOTS)]
