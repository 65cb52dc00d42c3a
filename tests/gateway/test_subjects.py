"""Alerts that differ only in their subject, and the resolves that end them."""

import uuid
from datetime import UTC, datetime

import pytest

from firsthand import Alert
from firsthand.actions.request import digest
from firsthand.gateway.recent import Recent
from firsthand.oncall.occurrences import INCIDENT, RESOLVED, run_of
from firsthand.parsers.payloads.values import fingerprint_of
from firsthand.workflows.diagnosis.incident import IncidentRequest
from firsthand.workflows.diagnosis.request import DiagnoseRequest
from support.office import until

START = datetime(2026, 3, 1, 10, tzinfo=UTC)


@pytest.fixture
async def gate(gateway):
    """Its incidents stay open, since no worker takes them."""
    gate = await gateway.open(senders=[{"match": "dog", "name": "dog.says", "status": "dog.is"}])
    line = gate.state.connected
    gate.state.connected = type(line)(**vars(line) | {"task_queue": uuid.uuid4().hex})
    gate.state.open_incidents = Recent(seconds=0)
    gate.runs = set()
    yield gate
    for run in gate.runs:
        await gate.handle(run).terminate()


@pytest.fixture
def name():
    return f"A{uuid.uuid4().hex}"


async def post(gate, payload, *outcomes):
    taken = (await gate.http.post("/alerts", json=payload)).json()["runs"]
    assert tuple(one["outcome"] for one in taken) == outcomes
    gate.runs |= {one["run"] for one in taken if one["outcome"] == "started"}
    return [one["run"] for one in taken]


async def ended(gate):
    return {
        run
        for run in gate.runs
        async for event in gate.handle(run).fetch_history_events()
        if event.workflow_execution_signaled_event_attributes.signal_name == RESOLVED
    }


async def released(gate, alert):
    """An incident as the first release began it."""
    own = digest(fingerprint_of(alert.labels), alert.name, alert.host, length=12)
    run = run_of(f"alert-{alert.name}-{alert.host}-{own}", START)
    request = IncidentRequest(diagnosis=DiagnoseRequest(alert=alert), requester="serve")
    await gate.client.start_workflow(INCIDENT, request, id=run, task_queue=uuid.uuid4().hex)
    gate.runs.add(run)

    async def listed():
        return [one async for one in gate.client.list_workflows(f"WorkflowId = '{run}'")]

    await until(listed)
    return run


def rule(name, *series, id=1):
    matches = [{"metric": metric, "tags": {"host": host}} for host, metric in series]
    state = "alerting" if series else "ok"
    return {"ruleId": id, "ruleName": name, "state": state, "evalMatches": matches}


async def test_a_legacy_rule_s_ok_ends_its_incidents_and_no_others(gate, name):
    firing = rule(name, ("a", "/var"), ("a", "/srv"), ("b", "/var"))
    runs = await post(gate, firing, *["started"] * 3)
    assert await post(gate, firing, *["repeated"] * 3) == runs
    await post(gate, [rule(name, ("a", "/var"), id=2), {"name": name}], "started", "started")
    await post(gate, rule(name), "resolved")
    assert await ended(gate) == set(runs)
    await post(gate, firing, *["started"] * 3)


async def test_an_ok_does_not_overtake_its_alert(gate, name):
    run, over = await post(gate, [rule(name, ("a", "m")), rule(name)], "started", "resolved")
    assert await ended(gate) == {run} == {over}


@pytest.mark.parametrize("times", [{}, {"starts_at": START.isoformat()}])
async def test_a_resolve_ends_its_own_subject_or_with_none_all(gate, name, times):
    plain, over = {"name": name, "host": "a"} | times, {"status": "OK"}
    alerts = [plain | {"volume": volume} for volume in "xyzw"]
    runs = await post(gate, alerts, *["started"] * 4)
    await post(gate, alerts[0] | over, "resolved")
    assert await ended(gate) == {runs[0]}
    await post(gate, alerts[1] | over | {"mended": "yes"}, "resolved")
    assert await ended(gate) == set(runs[:2])
    await post(gate, plain | over, "resolved")
    assert await ended(gate) == set(runs)


@pytest.mark.parametrize("start", [None, START])
@pytest.mark.parametrize("repeats", [False, True])
async def test_a_resolve_ends_what_the_first_release_began(gate, name, start, repeats):
    await released(gate, Alert(name=name, host="a", starts_at=start))
    plain = {"name": name, "host": "a", "volume": "x", "port": 80.0}
    plain |= {"starts_at": start and start.isoformat()}
    if repeats:
        await post(gate, plain, "started")
    await post(gate, plain | {"status": "resolved"}, "resolved")
    assert await ended(gate) == gate.runs and len(gate.runs) == 1 + repeats


async def test_an_ok_ends_the_rule_s_incidents_of_the_first_release(gate, name):
    own = await released(gate, Alert(name=name, host="a", labels={"host": "a"}))
    await released(gate, Alert(name=name, host="b", labels={"alertname": name}))
    await released(gate, Alert(name=f"{name}-2", host="a"))
    await post(gate, rule(name), "resolved")
    assert await ended(gate) == {own}


async def test_a_mapped_sender_starts_and_ends_an_incident(gate, name):
    runs = await post(gate, {"dog": {"says": name, "is": "down"}}, "started")
    await post(gate, {"dog": {"says": name, "is": "up"}}, "resolved")
    assert await ended(gate) == set(runs)
