"""Someone asks again under a new key, not knowing what became of the first."""

import asyncio

import pytest

from firsthand import Budget, Refund
from firsthand.config.settings import Settings
from firsthand.extend import ActionError, Failure, Payment
from firsthand.payments.providers.ledger import Ledger
from firsthand.temporal.store import runs
from support.office import DONE, DOUBT, REFUSED, ending, refund, until

ASKS = ("NEEDS_APPROVAL", "none")


async def in_doubt(office, stripe, total=10000):
    """A refund that Stripe makes once it is released."""
    stripe.script, stripe.late_seconds = ["500 late"], 60
    charge = stripe.charge(total)
    run = await office.start(refund(charge, 3000), "first")
    await office.reaches(run, lambda report: report.tried)
    return charge, run


async def behind(office, holder, asked, key="second", **more):
    run = await office.start(asked, key, **more)
    await office.reaches(run, lambda report: f"waits for {holder}" in report.reason)
    return run


async def lands(office, stripe, run):
    stripe.release.set()
    await until(lambda: not stripe.busy)
    with runs.unless_gone():
        await office.handle(run).signal("recheck")
    assert ending(await office.result(run)) == DONE


async def next_stop(office, run):
    return await office.reaches(
        run, lambda report: report.wakes_at or report.status != "UNKNOWN" or not report.open
    )


async def test_it_waits_for_approval_and_the_approver_sees_how_the_first_ended(office, stripe):
    charge, first = await in_doubt(office, stripe)
    second = await behind(office, first, refund(charge, 3000))
    await lands(office, stripe, first)
    report = await next_stop(office, second)
    assert ending(report) == ASKS and stripe.paid_out(charge) == [3000]
    assert all(said in report.reason for said in (first, "SUCCEEDED", stripe.refunds[0]["id"]))
    assert [(d.run, d.key, d.effect) for d in report.may_repeat] == [(first, "first", "applied")]

    # What is asked for from here on is asked for knowingly.
    later = await asyncio.gather(*(office.run(refund(charge, 1000), key) for key in "ab"))
    assert list(map(ending, later)) == [DONE, DONE]
    await office.decide(second)
    assert ending(await office.result(second)) == DONE


async def test_it_waits_even_if_the_first_did_nothing(office, stripe):
    stripe.script, charge = ["500"], stripe.charge(10000)
    first = await office.start(refund(charge, 3000))
    assert ending(await office.paused(first)) == DOUBT
    second = await behind(office, first, refund(charge, 3000))
    await office.decide(first, "resolve", effect="none")
    report = await next_stop(office, second)
    assert ending(report) == ASKS and "attested by alice that nothing happened" in report.reason


@pytest.mark.parametrize("script", ["hold reply", "pending"])
async def test_a_send_in_flight_or_pending_is_not_in_doubt(office, stripe, script):
    stripe.script, charge = [script], stripe.charge(10000)
    first = await office.start(refund(charge, 3000))
    await (office.paused(first) if script == "pending" else until(lambda: stripe.posts))
    second = await office.start(refund(charge, 3000), "second")
    stripe.release.set()
    assert ending(await office.result(second)) == DONE


async def test_an_answer_that_cannot_be_verified_is_in_doubt(office, stripe):
    stripe.script, charge = ["hold reply"], stripe.charge(10000)
    first = await office.start(refund(charge, 3000))
    await until(lambda: stripe.refunds)
    stripe.reads_fail = True
    stripe.release.set()
    assert ending(await office.paused(first)) == DOUBT
    second = await office.start(refund(charge, 3000), "second")
    stripe.reads_fail = False
    await lands(office, stripe, first)
    await office.handle(second).signal("recheck")
    report = await office.reaches(second, lambda report: report.status != "UNKNOWN")
    assert ending(report) == ASKS


async def test_the_doubt_outlives_its_lock_and_an_approval_from_before_lapses(office, stripe):
    charge, first = await in_doubt(office, stripe, 500000)
    await office.paused(second := await office.start(refund(charge, 200000), "second"))
    await lands(office, stripe, first)
    await office.client.get_workflow_handle(await office.lock_of(first)).result()
    await office.delete(first)
    await office.decide(second)
    report = await office.reaches(second, lambda report: first in report.reason or not report.open)
    assert (*ending(report), report.approval) == (*ASKS, None)
    await office.decide(second)
    assert ending(await office.result(second)) == DONE


@pytest.mark.parametrize("victim", ["run", "lock"])
async def test_a_termination_hides_no_doubt(office, stripe, victim):
    charge, first = await in_doubt(office, stripe)
    await office.handle(first if victim == "run" else await office.lock_of(first)).terminate()
    second = await behind(office, first, refund(charge, 3000))
    stripe.release.set()
    assert ending(await next_stop(office, second)) == ASKS and stripe.paid_out(charge) == [3000]


async def test_a_key_that_gave_up_behind_the_doubt_still_waits_when_it_comes_again(office, stripe):
    await office.open(actions={"grace_minutes": 0})
    charge, first = await in_doubt(office, stripe)
    asked = refund(charge, 3000)
    gave_up = await office.run(asked, "second", budget=Budget(max_wall_time=2))
    assert gave_up.status == "BUDGET_EXHAUSTED"
    await lands(office, stripe, first)
    assert ending(await next_stop(office, await office.start(asked, "second"))) == ASKS


async def test_it_waits_while_a_lost_send_is_tried_again(office):
    class Lossy(Ledger):
        lost = 0

        def create(self, order):
            self.lost += 1
            if self.lost == 1:
                raise ActionError(Failure.TIMEOUT, "lost")
            return super().create(order)

    (ledger := Lossy(Settings())).add(Payment(id="p", amount=10000, currency="CNY"))
    await office.open({"providers": {"ledger": ledger}}, actions={"send_seconds": 6})
    asked = Refund(payment="p", amount=3000, currency="CNY")
    await office.reaches(first := await office.start(asked), lambda report: report.tried)
    second = await office.start(asked, "second")
    assert ending(await office.result(first)) == DONE
    assert ending(await next_stop(office, second)) == ASKS
    await office.decide(second, "reject")
    assert ending(await office.result(second)) == REFUSED and ledger.payment("p").refunded == 3000


def test_the_command_whose_own_worker_settles_the_first_still_waits(cli, stripe):
    stripe.script, stripe.late_seconds, charge = ["500 late"], 60, stripe.charge(10000)
    command = ["refund", charge, "--amount=30", "--currency=USD", "--provider=stripe"]
    first = cli.json(*command, "--key=first", code=3)
    stripe.release.set()
    assert first["run"] in cli.json(*command, "--key=second", code=4)["reason"]
    assert stripe.paid_out(charge) == [3000]
