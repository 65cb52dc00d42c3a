"""The pause, and the caps on ops actions.

Both must hold across a namespace whose workers come and go, so they live in what Temporal keeps
unique with no worker: the ids of open workflows. A marker is a workflow that nobody runs. The pause
is one marker; a cap of N is N ids, each taken by a marker that times out with the window.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.exceptions import WorkflowAlreadyStartedError

from firsthand.actions.ops import OpsSettings
from firsthand.actions.report import MEMO
from firsthand.actions.request import digest, slug
from firsthand.activities.actions import runs
from firsthand.core.text import markdown
from firsthand.core.times import short
from firsthand.core.value import Value

_MARKER, _PAUSE = "firsthand.marker", "firsthand-paused"


class Marker(Value):
    format: int = 1
    by: str
    note: str = ""
    at: datetime


async def pause(client: Client, by: str, note: str) -> None:
    marker = Marker(by=by, note=note, at=datetime.now(UTC))
    await _place(client, _PAUSE, marker, "All actions are paused", None)


async def resume(client: Client) -> None:
    await _remove(client, _PAUSE)


async def paused(client: Client) -> str | None:
    marker = await _read(client, _PAUSE)
    if not marker:
        return None
    return (
        f"{marker.by} paused all actions at {short(marker.at)}"
        f"{f' ({marker.note})' if marker.note else ''}. `firsthand resume` ends the pause."
    )


async def over_cap(client: Client, settings: OpsSettings, host: str, operation: str) -> str | None:
    """Takes a place under each cap, or under none. Asking twice for one operation takes one."""
    window = timedelta(minutes=settings.window_minutes)
    operation = f"{host}/{operation}"  # one key may restart the same service on many hosts
    caps = [
        (f"host-{slug(host)}-{digest(host, length=8)}", settings.per_host, host, "per_host"),
        ("fleet", settings.per_fleet, "The fleet", "per_fleet"),
    ]
    taken = []
    for name, size, who, setting in caps:
        if size is None:
            continue
        if place := await _take(client, f"firsthand-cap-{name}", size, operation, window):
            taken.append(place)
            continue
        for place in taken:
            await _remove(client, place)
        return (
            f"{who} has had {size} actions in {settings.window_minutes:g} minutes, which is the "
            f"cap. Try again later, or raise ops.{setting}."
        )
    return None


async def _take(
    client: Client, prefix: str, size: int, operation: str, window: timedelta
) -> str | None:
    marker, first = Marker(by=operation, at=datetime.now(UTC)), int(digest(operation), 16)
    for step in range(size):
        name = f"{prefix}-{(first + step) % size}"
        other = await _place(client, name, marker, "Counts an action against a cap", window)
        if not other or other.by == operation:
            return name
    return None


async def _place(
    client: Client, name: str, marker: Marker, summary: str, life: timedelta | None
) -> Marker | None:
    """Gives the marker that is in the way, if one is."""
    while True:
        with suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                _MARKER,
                id=name,
                task_queue=_MARKER,
                execution_timeout=life,
                memo={MEMO: marker},
                static_summary=markdown(f"{summary}. It needs no worker."),
                rpc_timeout=runs.PATIENCE,
            )
            return None
        if other := await _read(client, name):
            return other


async def _read(client: Client, name: str) -> Marker | None:
    found = await runs.describe(client, name)
    if not found or found.status is not WorkflowExecutionStatus.RUNNING:
        return None
    unsigned = Marker(by="Someone", at=found.start_time)
    return await found.memo_value(MEMO, unsigned, type_hint=Marker)


async def _remove(client: Client, name: str) -> None:
    with runs.unless_gone():
        await client.get_workflow_handle(name).terminate(rpc_timeout=runs.PATIENCE)
