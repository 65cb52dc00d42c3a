"""Decisions that cross, come late, or wait for a worker."""

import asyncio
import threading
from datetime import UTC, datetime

import pytest

from firsthand import Alert, DiagnoseRequest
from firsthand.workflows.actions.execute_and_verify import ExecuteAndVerify
from firsthand.workflows.diagnosis.fix import FixRequest, FixWorkflow
from support import scenes
from support.office import DONE, REFUSED, audit_records, ending, refund, until


@pytest.fixture
def big(stripe):
    return refund(stripe.charge(500000), 200000)


async def tell(handle, signal, request, by, **more):
    """With no query, which needs a worker. Gives the time around it."""
    before = datetime.now(UTC)
    await handle.signal(signal, {"request": request, "by": by} | more)
    return before, datetime.now(UTC)


def is_within(at, span):
    return span[0] <= (datetime.fromisoformat(at) if isinstance(at, str) else at) <= span[1]


async def test_a_rejection_overrules_an_approval_that_no_worker_has_seen(office, stripe, big):
    run = await office.start(big)
    request = (await office.paused(run)).request
    await office.stop()
    approved = await tell(office.handle(run), "approve", request, "alice")
    rejected = await tell(office.handle(run), "reject", request, "carol", note="fraud")
    await office.open()
    report = await office.result(run)
    assert (*ending(report), report.reason) == (*REFUSED, "carol rejected it: fraud")
    assert stripe.posts == []
    for attempts in (audit_records()[-1]["attempts"], report.model_dump()["attempts"]):
        assert [attempt["refused"] for attempt in attempts] == [None, None]
        assert all(map(is_within, [attempt["at"] for attempt in attempts], (approved, rejected)))


@pytest.mark.parametrize("amount", [3000, 200000], ids=["unattended", "approved"])
async def test_a_rejection_stops_a_run_that_waits_for_the_lock(office, stripe, amount):
    await office.open(approval={"approvers": ["alice", "carol"]})
    stripe.script, charge = ["hold reply"], stripe.charge(500000)
    holder = await office.start(refund(charge, 1000), "holder")
    await until(lambda: stripe.posts)
    run = await office.start(refund(charge, amount))
    if amount > 100000:
        await office.paused(run)
        await office.decide(run)
    await office.reaches(run, lambda report: holder in report.reason)
    await office.decide(run, "reject", "eve")
    await office.decide(run, "reject", "carol")
    await office.status(run)
    stripe.release.set()
    report = await office.result(run)
    assert ending(report) == REFUSED and len(stripe.posts) == 1
    assert [attempt.refused for attempt in report.attempts[-2:]] == ["not permitted", None]


@pytest.mark.parametrize(("by", "ends"), [("carol", REFUSED), ("eve", DONE)])
async def test_a_rejection_before_the_first_look_meets_the_policy(office, stripe, by, ends):
    await office.open(approval={"approvers": ["carol"]})
    charge, release = stripe.charge(10000), stripe.release
    read, stripe.get = stripe.get, lambda *given: release.wait(30) and read(*given)
    run = await office.start(refund(charge, 3000))
    await office.decide(run, "reject", by)
    assert (await office.status(run)).attempts == ()
    release.set()
    assert ending(await office.result(run)) == ends


@pytest.mark.parametrize(
    ("answer", "ends", "refused"), [(None, DONE, "late"), ("429", REFUSED, None)]
)
async def test_a_rejection_after_the_send_counts_only_if_that_did_nothing(
    office, stripe, big, answer, ends, refused
):
    arrived, post = [], stripe.post

    def held(*given):
        arrived.append(given)
        stripe.release.wait(30)
        return post(*given)

    stripe.script, stripe.post = [answer], held
    await office.paused(run := await office.start(big))
    await office.decide(run)
    await until(lambda: arrived)
    await office.decide(run, "reject", "carol")
    told = (await office.status(run)).attempts[-1]
    assert told.refused == "late" and "too late" in told.why
    stripe.release.set()
    report = await office.result(run)
    assert (*ending(report), report.attempts[-1].refused) == (*ends, refused) and len(arrived) == 1


async def test_the_next_approver_sees_each_rejection_of_the_key(office, stripe, big):
    run = await office.start(big)
    span = await tell(
        office.handle(run), "reject", (await office.paused(run)).request, "carol", note="Fraud."
    )
    await office.result(run)
    await office.paused(await office.start(big))
    await office.handle(run).terminate()
    await office.open(refunds={"approval_above": 5000})  # its rules alone would now let it pass
    await office.start(big)
    report = await office.reaches(run, lambda report: report.wakes_at or not report.open)
    assert report.status == "NEEDS_APPROVAL" and stripe.posts == []
    assert "carol rejected this key at" in report.reason and "Fraud." in report.reason
    [rejection] = report.earlier_rejections
    assert is_within(rejection.at, span)
    await office.decide(run)
    assert ending(await office.result(run)) == DONE
    assert audit_records()[-1]["earlier_rejections"][0]["by"] == "carol"


async def test_a_decision_that_a_fix_passes_on_keeps_its_time(office, tmp_path):
    plugin = {"roles": ["diagnosis"], "actions": [scenes.MadeUpKill()]}
    await office.open(plugin)
    folder = str(scenes.record(tmp_path / "r", scenes.hog_scene()))
    diagnosis = DiagnoseRequest(alert=Alert(name="HighCPU", host="web-1"), recording=folder)
    request = FixRequest(diagnosis=diagnosis, requester="bob")
    fix = await office.client.start_workflow(
        FixWorkflow.run, request, id=office.queue, task_queue=office.queue
    )

    async def asking():
        found = await fix.query(FixWorkflow.status)
        return found.wakes_at and found.action

    action = await until(asking)
    await office.stop()
    span = await tell(fix, "reject", action.request, "carol")
    await office.open(plugin)
    assert is_within((await fix.result()).action.attempts[0].at, span)


async def test_the_command_rejects_before_its_worker_can_act_on_an_approval(office, stripe, cli):
    charge = stripe.charge(500000)
    command = ["refund", charge, "--amount=2000", "--currency=USD", "--provider=stripe", "--key=k"]
    asked = await asyncio.to_thread(cli.json, *command, "--as=bob", code=4)
    await tell(office.handle(asked["run"]), "approve", asked["request"], "alice")
    await asyncio.to_thread(cli.json, "reject", asked["run"], "--by=carol", code=1)
    events = (await office.handle(asked["run"]).fetch_history()).events
    signals = [
        e.event_id for e in events if e.HasField("workflow_execution_signaled_event_attributes")
    ]
    seen = [e.event_id for e in events if e.HasField("workflow_task_started_event_attributes")]
    assert stripe.posts == [] and not any(signals[0] < at < signals[1] for at in seen)


async def test_a_termination_hides_no_rejection_that_no_worker_had_seen(office, stripe, big):
    run = await office.start(big)
    request = (await office.paused(run)).request
    await office.stop()
    await tell(office.handle(run), "reject", request, "carol")
    await office.handle(run).terminate()
    await office.open()
    assert "carol rejected this key" in (await office.paused(await office.start(big))).reason


async def test_a_rejection_wins_while_a_worker_is_scheduling_the_send(office, stripe, monkeypatch):
    scheduling, rejected, execute = threading.Event(), threading.Event(), ExecuteAndVerify.execute

    async def slow(settlement):
        scheduling.set()
        rejected.wait(10)
        return await execute(settlement)

    monkeypatch.setattr(ExecuteAndVerify, "execute", slow)
    first = await office.run(refund(stripe.charge(10000), 3000), wait=False)
    await until(scheduling.is_set)
    await tell(office.handle(first.run), "reject", first.request, "carol")
    rejected.set()
    assert ending(await office.result(first.run)) == REFUSED and stripe.posts == []
