"""Runs and locks that are terminated, reset or deleted."""

import asyncio

from firsthand.temporal.store import runs
from support import meddling
from support.office import DONE, REFUSED, Office, ending, refund, until


async def in_flight(office, stripe, amount=10000):
    """A refund that Stripe has taken in, and will commit when it is released."""
    stripe.script, stripe.late_seconds, stripe.checks_balance = ["commit late"], 60, False
    charge = stripe.charge(10000)
    run = await office.start(refund(charge, amount))
    await until(lambda: stripe.posts)
    return charge, run


async def refused_after_waiting(office, stripe, charge, holder):
    waiter = await office.start(refund(charge, 10000), "other")
    await office.reaches(waiter, lambda report: f"waits for {holder}" in report.reason)
    stripe.release.set()
    return ending(await office.result(waiter)) == REFUSED


async def test_the_lock_settles_a_terminated_holder_before_the_next_one(office, stripe):
    charge, run = await in_flight(office, stripe)
    await office.handle(run).terminate()
    assert await refused_after_waiting(office, stripe, charge, run)
    assert ending(await office.result(run)) == DONE and stripe.paid_out(charge) == [10000]


async def test_the_lock_follows_its_holder_to_another_task_queue(office, stripe, address):
    stripe.script, charge = ["hold reply"], stripe.charge(10000)
    run = await office.start(refund(charge, 3000))
    await until(lambda: stripe.posts)
    async with await Office(address).open() as other:
        waiter = await other.start(refund(charge, 3000), "other")
        await other.reaches(waiter, lambda report: f"waits for {run}" in report.reason)
        stripe.script = ["drop request"]  # so that it is still at work when the first worker goes
        stripe.release.set()
        await office.result(run)
        await office.stop()
        assert ending(await other.result(waiter)) == DONE and not await other.is_locked(waiter)


async def test_terminating_the_lock_frees_nothing(office, stripe):
    charge, run = await in_flight(office, stripe)
    await office.handle(await office.lock_of(run)).terminate()
    assert await refused_after_waiting(office, stripe, charge, run)
    assert stripe.paid_out(charge) == [10000]


async def test_the_same_key_after_a_termination_reconciles_first(office, stripe):
    await office.open(stripe={"key_hours": 0})
    stripe.key_seconds = 0
    charge, run = await in_flight(office, stripe, 3000)
    await office.handle(run).terminate()
    await office.start(refund(charge, 3000))
    await office.handle(run).terminate()
    await office.start(refund(charge, 3000))
    await office.reaches(run, lambda report: report.effect == "unknown")
    stripe.release.set()
    assert ending(await office.result(run)) == DONE
    assert len(stripe.posts) == 1 and not await office.is_locked(run)


async def test_a_run_deleted_with_a_send_open_is_not_sent_again(office, stripe):
    stripe.script, stripe.key_seconds = ["drop request"], 0
    await office.open(stripe={"key_hours": 0})
    charge = stripe.charge(10000)
    run = await office.start(refund(charge, 3000))
    operation = (await office.reaches(run, lambda report: report.tried)).operation
    await office.delete(run)
    assert ending(await office.run(refund(charge, 2000))) == REFUSED
    await office.start(refund(charge, 3000))
    await office.reaches(run, lambda report: report.effect == "unknown")
    stripe.add_refund(charge, 3000, metadata={"firsthand_operation": operation})
    assert ending(await office.result(run)) == DONE and len(stripe.posts) == 1


async def test_a_reset_to_before_the_send_does_not_send_again(office, stripe):
    charge = stripe.charge(10000)
    first = await office.run(refund(charge, 3000))
    stripe.keys.clear()
    await meddling.reset(office.client, first.run, before="execute")
    again = await office.result(first.run)
    assert (*ending(again), again.repeat) == (*DONE, True) and len(stripe.posts) == 1


async def test_a_caller_whose_run_is_terminated_is_told_what_happened(office, stripe):
    asked = refund(stripe.charge(500000), 200000)
    caller = asyncio.create_task(office.run(asked))
    run = await office.start(asked)
    await office.paused(run)
    await until(lambda: _is_followed(office, run))
    await office.handle(run).terminate()
    assert ending(await caller) == ("CANCELLED", "none") and stripe.posts == []


async def _is_followed(office, run):
    events = (await office.handle(run).fetch_history()).events
    return any(e.HasField("external_workflow_execution_signaled_event_attributes") for e in events)


async def test_a_run_that_a_frozen_worker_starts_late_begins_nothing(office, stripe):
    run = await office.start(refund(stripe.charge(500000), 200000))
    await office.handle(run).cancel()
    await office.result(run)
    order = await runs.request_of(office.client, run)
    late = order.model_copy(update={"start_by": order.start_by.replace(year=2020)})
    await office.client.start_workflow("firsthand.action", late, id=run, task_queue=office.queue)
    assert ending(await office.result(run)) == ("CANCELLED", "none")
