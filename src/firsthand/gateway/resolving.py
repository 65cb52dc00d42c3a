"""Ends the incidents that a resolve is for, where they are not all in its own series."""

import asyncio
from contextlib import suppress
from functools import partial

from temporalio.client import Client

from firsthand.gateway import released
from firsthand.gateway.backlog import Arrival
from firsthand.gateway.state import GatewayState
from firsthand.oncall.occurrences import (
    INCIDENT,
    RESOLVED,
    former_series_of,
    prefix_of,
    run_of,
)
from firsthand.oncall.outages import RESOLVE, Member
from firsthand.oncall.series import all_resolved, on_resolved
from firsthand.temporal.records import series
from firsthand.temporal.store import markers, runs, visibility

_AT_ONCE = 16


def firing_marker(name: str) -> str:
    return f"firsthand-firing-{name}"


async def signal(gateway: GatewayState, run: str) -> None:
    """An open incident passes it on to its outage. For one that has ended, that is done here."""
    client = gateway.client
    with runs.unless_gone():
        return await client.get_workflow_handle(run).signal(RESOLVED, rpc_timeout=runs.PATIENCE)
    with runs.unless_gone(), suppress(ValueError):  # encrypted with a key that is gone
        if (ended := await runs.find(client, run)) and ended.run_memo.outage:
            outage, member = ended.run_memo.outage, Member(run=run, firing=False)
            await client.get_workflow_handle(outage).signal(
                RESOLVE, member, rpc_timeout=runs.PATIENCE
            )
    return None


async def end_series(gateway: GatewayState, arrival: Arrival, name: str) -> set[str]:
    """Gives the runs that it ended. Unlike the resolve of an alert's own series, it starts none."""
    client, alert = gateway.client, arrival.received.alert
    known = await series.read(client, name)
    if alert.starts_at and known:
        plan = on_resolved(name, known, alert.starts_at, alert.ends_at, arrival.at)
        names, after = (set(), None) if plan.start else ({plan.run, *plan.resolves}, plan.series)
    else:
        names = await _open_runs(gateway, arrival, name)
        after = all_resolved(known, arrival.at) if known and not known.resolve else None
    for run in names:
        await signal(gateway, run)
    if not alert.starts_at or (after and after.resolve):
        await markers.remove(client, firing_marker(name))
    if after:
        await series.write(client, name, after)
    return names


async def end_related(gateway: GatewayState, arrival: Arrival) -> set[str]:
    """Those of its group, and those that an earlier release began for the same alert."""
    received, ended = arrival.received, set[str]()
    is_listed = False
    if received.subject is not None:
        ended, is_listed = await _end_group(gateway, arrival)
    if received.rule:
        return ended | await _end_unlisted(gateway, arrival, ended)
    if received.subject and not is_listed:  # its alert may have named no subject
        ended |= await end_series(gateway, arrival, arrival.group)
    return ended | await _end_former(gateway, arrival)


async def _end_former(gateway: GatewayState, arrival: Arrival) -> set[str]:
    """An earlier release may have read another series or start out of the same payload."""
    client, former = gateway.client, arrival.received.former
    name = former_series_of(arrival.received)
    if not (former and name):
        return set()
    if (name, former.start) == (arrival.series, arrival.received.alert.starts_at):
        return set()
    found = await _open_runs(gateway, arrival, name)
    own = {run_of(name, former.start)} if former.start else set()
    old = {run for run in found | own if await released.is_released(client, run)}
    for run in own & old:
        await signal(gateway, run)
    if old and name != arrival.series:
        return (own & old) | await end_series(gateway, arrival, name)
    return own & old


async def _end_group(gateway: GatewayState, arrival: Arrival) -> tuple[set[str], bool]:
    """The runs of other series that it ended, and whether the group listed its own."""
    group, ended = await series.read_group(gateway.client, arrival.group), set[str]()
    names = group.ended_by(arrival.series, arrival.subject)
    for start in range(0, len(names), _AT_ONCE):
        batch = names[start : start + _AT_ONCE]
        ending = [end_series(gateway, arrival, name) for name in batch if name != arrival.series]
        ended = ended.union(*await asyncio.gather(*ending))
        # After each batch, so that a try that runs out of time leaves less for the next.
        group = group.without(batch)
        await series.write_group(gateway.client, arrival.group, group)
    return ended, arrival.series in names


async def _end_unlisted(gateway: GatewayState, arrival: Arrival, ended: set[str]) -> set[str]:
    """A rule's incidents from before an upgrade, or that two gateways listed at the same time."""
    alert, found = arrival.received.alert, set[str]()
    named = [run for run in await _listed(gateway, prefix_of(alert.name)) if run not in ended]

    async def end(run: str) -> None:
        if await released.is_of_rule(gateway.client, run, arrival.group, alert):
            found.update(await end_series(gateway, arrival, run.rpartition("-")[0]))

    for start in range(0, len(named), _AT_ONCE):
        await asyncio.gather(*map(end, named[start : start + _AT_ONCE]))
    return found


async def _open_runs(gateway: GatewayState, arrival: Arrival, name: str) -> set[str]:
    client = gateway.client
    known = await series.read(client, name)
    names = {one.run for one in known.occurrences} if known and not known.resolve else set()
    if marker := await markers.read(client, firing_marker(name)):
        names.add(run_of(name, marker.at))
    if not arrival.received.alert.starts_at:
        names.update(await _listed(gateway, f"{name}-"))
    return names


async def _listed(gateway: GatewayState, prefix: str) -> list[str]:
    """For those that no series names, which are old. So a storm can share one list."""
    listed = await gateway.open_incidents.get(partial(_open_incidents, gateway.client))
    return [run for run in listed if run.startswith(prefix)]


async def _open_incidents(client: Client) -> list[str]:
    query = f"WorkflowType = '{INCIDENT}' AND ExecutionStatus = 'Running'"
    return [run.id async for run in visibility.list_runs(client, query)]
