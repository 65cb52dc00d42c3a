"""Faults between the send and its answer."""

import pytest

from firsthand import Budget
from support.office import DONE, DOUBT, REFUSED, audit_records, ending, refund, until


@pytest.mark.parametrize(
    "script",
    [
        ["drop reply"],
        ["garble reply"],
        ["500 applied"],
        ["500 late"],
        ["commit late"],
        ["arrive late"],
        ["drop request"],
        ["409"],
        ["429"],
        ["drop request", "401"],
        ["commit late", "429"],
        ["pending then succeed"],
    ],
    ids=", ".join,
)
async def test_it_is_paid_once_under_one_key(office, stripe, script):
    stripe.script, stripe.late_seconds = list(script), 0.6
    charge = stripe.charge(10000)
    report = await office.run(refund(charge, 3000))
    await until(lambda: not stripe.busy)
    assert ending(report) == DONE and stripe.paid_out(charge) == [3000]
    assert set(stripe.posts) == {report.operation}


@pytest.mark.parametrize(
    "script",
    [["401"], ["refuse"], ["drop request", "refuse"], ["pending then fail"]],
    ids=", ".join,
)
async def test_a_failure_that_stripe_confirms_is_final(office, stripe, script):
    stripe.script, stripe.late_seconds = list(script), 0.6
    charge = stripe.charge(10000)
    report = await office.run(refund(charge, 3000))
    assert ending(report) == REFUSED and stripe.paid_out(charge) == []
    assert len(stripe.posts) == len(script) and not await office.is_locked(report.run)


async def test_a_time_out_with_stripe_down_is_unknown_until_it_is_back(office, stripe):
    await office.open(stripe={"timeout_seconds": 2}, actions={"escalate_minutes": 0.01})
    stripe.script = ["hold reply"]
    charge = stripe.charge(10000)
    intent = charge.replace("ch_", "pi_")
    run = await office.start(refund(intent, 3000))
    await until(lambda: stripe.posts)
    stripe.go_down()
    await office.handle(run).cancel()
    report = await office.paused(run)
    assert ending(report) == DOUBT and not report.retry_safe and "Escalated" in report.needs
    assert audit_records()[-1]["occasion"] == "escalation" and await office.is_locked(run)
    joined = await office.run(refund(intent, 3000), wait=False)
    assert (joined.run, joined.effect) == (run, "unknown")
    stripe.go_up()
    await office.handle(run).signal("recheck")
    assert ending(await office.result(run)) == DONE and len(stripe.posts) == 1


async def test_past_the_keys_life_it_is_not_sent_again_and_a_person_settles_it(office, stripe):
    await office.open(stripe={"key_hours": 0})
    stripe.script = ["drop request"]
    asked = refund(stripe.charge(10000), 3000)
    run = await office.start(asked)
    assert ending(await office.paused(run)) == DOUBT
    await office.decide(run, "resolve", "bob", effect="none")
    await office.decide(run, "resolve", "alice", effect="applied", note="seen on the statement")
    for report in (await office.result(run), await office.run(asked)):
        assert (*ending(report), report.attestation.by) == (*DONE, "alice")
        assert "attested by alice" in report.reason
    assert len(stripe.posts) == 1
    assert [a["refused"] for a in audit_records()[1]["attempts"]] == ["self-made", None]


async def test_a_cached_500_holds_the_payment_until_it_is_resolved(office, stripe):
    await office.open(actions={"grace_minutes": 0.01})
    stripe.script = ["500"]
    charge = stripe.charge(10000)
    run = await office.start(refund(charge, 10000))
    await until(lambda: stripe.posts)
    asked, budget = refund(charge, 10000), Budget(max_wall_time=8)
    waiter = await office.run(asked, "other", budget=budget)
    assert ending(waiter) == ("BUDGET_EXHAUSTED", "none") and f"waits for {run}" in waiter.reason
    assert ending(await office.paused(run)) == DOUBT and len(set(stripe.posts)) == 1
    await office.decide(run, "resolve", effect="none")
    assert ending(await office.result(run)) == REFUSED
    assert ending(await office.run(refund(charge, 10000), "other")) == DONE


async def test_pending_is_no_success_and_counts_against_what_remains(office, stripe):
    stripe.script = ["pending"]
    charge = stripe.charge(10000)
    run = await office.start(refund(charge, 8000))
    assert ending(await office.paused(run)) == DOUBT
    assert ending(await office.run(refund(charge, 3000), "more")) == REFUSED
    assert ending(await office.run(refund(charge, 2000), "rest")) == DONE
    await office.decide(run, "resolve", effect="none")
    assert (await office.status(run)).attempts[0].refused == "contradicted"
    await office.reaches(
        run, lambda r: r.wakes_at and (r.wakes_at - r.verification.at).seconds >= 7
    )
    stripe.refunds[0]["status"] = "succeeded"
    due = (await office.status(run)).wakes_at
    await office.handle(run).signal("recheck")
    report = await office.result(run)
    assert ending(report) == DONE and report.verification.at < due


async def test_a_cancel_during_execute_never_hides_money_that_moved(office, stripe):
    stripe.script = ["hold reply"]
    run = await office.start(refund(stripe.charge(10000), 3000))
    await until(lambda: stripe.refunds)
    await office.handle(run).cancel()
    await office.reaches(run, lambda report: "cancel" in report.events[-1].text)
    stripe.release.set()
    assert ending(await office.result(run)) == DONE


async def test_with_stripe_down_from_the_start_nothing_is_in_doubt(office, stripe):
    charge = stripe.charge(10000)
    stripe.go_down()
    runs = [await office.start(refund(charge, 3000), key) for key in "ab"]
    unnamed = await office.run(refund(charge.replace("ch_", "pi_"), 3000), "c", wait=False)
    for report in (unnamed, *[await office.paused(run) for run in runs]):
        assert ending(report) == ("UNKNOWN", "none")
    await office.handle(runs[0]).cancel()
    assert ending(await office.result(runs[0])) == ("CANCELLED", "none")
    stripe.go_up()
    await office.handle(runs[1]).signal("recheck")
    assert ending(await office.result(runs[1])) == DONE and len(stripe.posts) == 1


async def test_a_repeat_that_cannot_verify_never_says_that_nothing_happened(office, stripe):
    asked = refund(stripe.charge(10000), 3000)
    await office.run(asked)
    stripe.reads_fail = True
    assert (await office.run(asked, wait=False, budget=Budget(max_wall_time=1))).effect != "none"
    report = await office.run(asked, budget=Budget(max_wall_time=1))
    assert ending(report) == ("UNKNOWN", "applied")


async def test_a_budget_pauses_the_run_and_an_extension_resumes_it(office, stripe):
    stripe.script = ["429"]
    run = await office.start(refund(stripe.charge(10000), 3000), budget=Budget(max_retries=0))
    report = await office.paused(run)
    assert ending(report) == ("BUDGET_EXHAUSTED", "none") and "max_retries" in report.reason
    assert not await office.is_locked(run)
    await office.handle(run).signal("extend_budget", {"max_retries": -1})
    await office.handle(run).signal("extend_budget")
    report = await office.result(run)
    assert ending(report) == DONE and [a.refused for a in report.attempts] == ["malformed", None]


async def test_a_worker_for_another_account_never_answers(office, stripe):
    run = await office.start(refund(stripe.charge(500000), 200000))
    await office.paused(run)
    await office.open(stripe={"account": "other"})
    await office.decide(run)
    report = await office.paused(run)
    assert ending(report) == ("UNKNOWN", "none") and "stripe:test:other" in report.reason
    assert stripe.posts == []
    await office.open()
    await office.handle(run).signal("recheck")
    assert ending(await office.result(run)) == DONE
