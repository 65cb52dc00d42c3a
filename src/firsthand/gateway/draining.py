"""Enters the alerts of stored batches: the first of each symptom at once, and then the rest."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from firsthand.gateway.backlog import Arrival
from firsthand.gateway.delivering import AWAY, RETRY_SECONDS, deliver_all
from firsthand.gateway.state import GatewayState
from firsthand.oncall import identity
from firsthand.temporal.records import batches
from firsthand.temporal.records.batches import Slot
from firsthand.temporal.store import runs

_HEAD_START, _LOOK_SECONDS = 10, 0.5  # seconds, for the first alerts to be diagnosed
_WAITED_FOR = 16  # of those


async def drain(gateway: GatewayState, slots: Sequence[Slot], arrivals: Sequence[Arrival]) -> None:
    backlog = gateway.backlog
    firsts, awaited = await _firsts(gateway, arrivals)
    # A resolve may withdraw a fix, so it doesn't wait behind another delivery either.
    firsts += [arrival for arrival in arrivals if arrival.received.alert.status == "resolved"]
    while any(slot.run_id in backlog.batches for slot in slots):
        try:
            await deliver_all(gateway, firsts)
            async with backlog.draining:  # one delivery at a time leaves room for new symptoms
                if rest := [arrival for arrival in arrivals if not arrival.result]:
                    newest = list(backlog.symptoms.values())[-_WAITED_FOR:]
                    await _until_diagnosed(gateway, list(dict.fromkeys(awaited + newest)))
                    await deliver_all(gateway, rest)
            for slot in slots:
                await batches.remove(gateway.client, slot)
                backlog.batches.pop(slot.run_id, None)
        except AWAY:
            await asyncio.sleep(RETRY_SECONDS)
    if not backlog.batches:
        backlog.symptoms.clear()


async def _firsts(
    gateway: GatewayState, arrivals: Sequence[Arrival]
) -> tuple[list[Arrival], list[str]]:
    """The first alert of each symptom, with targets taking turns, and the runs to wait for."""
    settings, known = gateway.settings, gateway.backlog.symptoms
    firsts, sharers, turns = dict[Arrival, int](), Counter[str](), Counter[object]()
    for arrival in arrivals:
        await asyncio.sleep(0)  # a thread would hold up the reply, which needs the GIL often
        if not arrival.promise or arrival.promise.outcome != "started":
            continue
        with suppress(Exception):  # an integration's fault, which its incident will report
            plan = identity.plan_for(arrival.received.alert, settings, arrival.at)
            if (key := identity.symptom_key(plan, settings)) in known:
                sharers[known[key]] += 1
            else:
                known[key] = arrival.promise.run
                turns[plan.target, plan.kind] += 1
                firsts[arrival] = turns[plan.target, plan.kind]
    return sorted(firsts, key=firsts.__getitem__), [r for r, _ in sharers.most_common(_WAITED_FOR)]


async def _until_diagnosed(gateway: GatewayState, awaited: Sequence[str]) -> None:
    """The rest would slow these diagnoses down, and could only wait for them."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_HEAD_START):
            for run in awaited:
                while (found := await runs.find(gateway.client, run)) and found.running:
                    if found.run_memo.outage:  # it has gone on to its fix
                        break
                    await asyncio.sleep(_LOOK_SECONDS)
