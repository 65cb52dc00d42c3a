"""A large delivery is stored, answered, and entered afterwards."""

import asyncio
import base64
import os
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from firsthand.gateway import backlog, batching, draining
from firsthand.oncall.occurrences import RESOLVED
from firsthand.oncall.series import on_firing, on_resolved
from firsthand.temporal.records import batches
from firsthand.temporal.store import runs
from support.gateway import alert, group, resolved
from support.office import until


@pytest.fixture
async def gate(gateway, namespace, monkeypatch):
    """Three alerts are a large delivery. Its incidents stay open, since no worker takes them."""
    monkeypatch.setenv("FIRSTHAND_ENCRYPTION_KEYS", base64.b64encode(os.urandom(32)).decode())
    monkeypatch.setattr(backlog, "STORM_ALERTS", 3)
    monkeypatch.setattr(batching, "_FEWEST", 3)
    monkeypatch.setattr(draining, "_HEAD_START", 0)
    gate = await gateway.open(namespace=namespace)
    gate.state.connected = replace(gate.state.connected, task_queue=uuid.uuid4().hex)
    return gate


@pytest.fixture
def stalled(monkeypatch):
    """Until it is set, no stored alert is entered."""
    going, deliver = asyncio.Event(), draining.deliver_all

    async def later(*given):
        await going.wait()
        await deliver(*given)

    monkeypatch.setattr(draining, "deliver_all", later)
    return going


async def post(gate, payload):
    answer = await gate.http.post("/alerts", json=payload)
    assert answer.status_code == 202, answer.text
    return [(one["run"], one["outcome"]) for one in answer.json()["runs"]]


async def drained(gate):
    async def is_empty():
        return not await batches.taken_slots(gate.client)

    await until(is_empty)


async def is_resolved(gate, run):
    events = (await gate.handle(run).fetch_history()).events
    return RESOLVED in [e.workflow_execution_signaled_event_attributes.signal_name for e in events]


def restart(gate):
    for task in gate.state.backlog.batches.values():
        task.cancel()
    gate.state.backlog = backlog.Backlog()


async def test_the_reply_foresees_each_rule_of_deduplication(gate, stalled):
    known, relapsing, new, overtaken = (alert() for _ in range(4))
    first, second = await gate.send(known, relapsing)
    moved = known | {"startsAt": (datetime.now(UTC) - timedelta(hours=1)).isoformat()}
    gone = resolved(known) | {"annotations": {"grafana_state_reason": "MissingSeries"}}
    sent = [moved, gone, resolved(relapsing), relapsing, new, new, resolved(overtaken), overtaken]
    said = await post(gate, group(*sent))
    again, third, fourth = (said[n][0] for n in (3, 4, 6))
    assert said == [
        (first, "repeated"),
        (first, "unresolved"),
        (second, "resolved"),
        (again, "started"),
        (third, "started"),
        (third, "repeated"),
        (fourth, "started"),
        (fourth, "repeated"),
    ]
    repeats = [(run, "repeated") for run in (first, again, third)]
    assert await post(gate, group(known, relapsing, new)) == repeats
    assert again != second and not await runs.describe(gate.client, again)
    stalled.set()
    await drained(gate)
    ended = [await is_resolved(gate, run) for run in (first, second, again, third, fourth)]
    assert ended == [False, True, False, False, False]
    assert await post(gate, group(known, relapsing, new)) == repeats


async def test_plain_alerts_are_stored_with_no_secret_and_one_resolve_ends_them(gate, stalled):
    plain = {"name": "DiskFull", "host": "a"}
    sent = [plain | {"volume": f"postgres://u:hunter{n}x@db-{n}/x"} for n in range(3)]
    said = await post(gate, sent)
    [slot] = await batches.taken_slots(gate.client)
    assert "hunter" not in (await batches.read(gate.client, slot, batches.Batch)).model_dump_json()
    assert (
        b"DiskFull"
        not in (await gate.handle(slot.id).fetch_history()).events[0].SerializeToString()
    )
    assert await post(gate, sent) == [(run, "repeated") for run, _ in said]
    await post(gate, plain | {"status": "resolved"})
    assert [await is_resolved(gate, run) for run, _ in said] == [True] * 3


async def test_after_a_restart_a_resolve_still_follows_its_stored_alert(gate, stalled, monkeypatch):
    monkeypatch.setattr(batches, "_BYTES", 1)
    sent = [alert() for _ in range(3)]
    promised = await gate.send(*sent)
    assert len(await batches.taken_slots(gate.client)) == 3
    restart(gate)
    assert await post(gate, group(resolved(sent[2]))) == [(promised[2], "resolved")]
    stalled.set()
    await drained(gate)
    assert [await is_resolved(gate, run) for run in promised] == [False, False, True]


async def test_a_promised_run_can_be_read_before_its_turn(gate, stalled):
    promised = await gate.send(*(alert() for _ in range(3)))
    restart(gate)
    assert (await gate.http.get(f"/runs/{promised[2]}")).status_code == 200
    assert (await gate.http.get(f"/runs/{promised[2]}x")).status_code == 404
    assert not await runs.describe(gate.client, promised[1])


async def test_with_no_free_slot_the_alerts_are_entered_before_the_reply(
    gate, stalled, monkeypatch
):
    monkeypatch.setattr(batches, "_BYTES", 1)
    monkeypatch.setattr(batches, "SLOTS", 2)
    for run in await gate.send(*(alert() for _ in range(3))):
        assert await runs.describe(gate.client, run)
    assert not await batches.taken_slots(gate.client)


def test_a_resolve_that_is_entered_again_does_not_end_the_relapse_that_followed_it():
    start, ended, again = (datetime(2026, 3, 1, 10, n, tzinfo=UTC) for n in (0, 20, 30))
    known = on_resolved("s", on_firing("s", None, start, start).series, start, ended, ended).series
    relapse = on_firing("s", known, start, again)
    assert on_resolved("s", relapse.series, start, ended, ended).resolves == ()
    assert relapse.run in on_resolved("s", relapse.series, start, ended, again).resolves
