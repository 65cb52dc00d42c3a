"""The rules, the key and the verifier, through the real SDK."""

import asyncio

import pytest

from firsthand import Refund
from support.office import DONE, REFUSED, audit_records, ending, refund


async def test_a_refund_is_sent_once_and_read_back(office, stripe):
    charge = stripe.charge(10000)
    report = await office.run(refund(charge, 3000))
    [made] = stripe.refunds
    assert (*ending(report), report.provider_ref, report.amount) == (*DONE, made["id"], 3000)
    assert stripe.posts == [report.operation] and not await office.is_locked(report.run)
    assert report.verification.facts == {
        "ref": made["id"],
        "payment": charge,
        "amount": 3000,
        "currency": "USD",
        "status": "succeeded",
    }
    [record] = audit_records()
    assert record["payments"] == [charge, charge.replace("ch_", "pi_")]
    assert record["requester"] == "bob" and len(record["request_ids"]) == 2


async def test_execute_is_never_retried_by_temporal_and_every_key_is_stable(office, stripe):
    report = await office.run(refund(stripe.charge(10000), 3000))
    events = (await office.handle(report.run).fetch_history()).events
    events = [e for e in events if e.HasField("activity_task_scheduled_event_attributes")]
    attempts = {}
    for event in events:
        step = event.activity_task_scheduled_event_attributes
        assert step.start_to_close_timeout.seconds and event.user_metadata.summary.data
        assert step.activity_id.startswith(report.operation)
        attempts[step.activity_type.name] = step.retry_policy.maximum_attempts
    assert attempts.pop("firsthand.action.execute") == 1 and set(attempts.values()) == {2, 3}


async def test_paid_100_refunded_80_asks_30(office, stripe):
    report = await office.run(refund(stripe.charge(10000, refunded=8000), 3000))
    assert ending(report) == REFUSED and "20.00 USD that remains" in report.reason
    assert stripe.posts == []


async def test_of_two_racing_refunds_of_the_whole_payment_one_succeeds(office, stripe):
    stripe.checks_balance = False  # so that only the lock and the rules stand in the way
    charge = stripe.charge(10000)
    names = (charge, charge.replace("ch_", "pi_"))
    reports = await asyncio.gather(*(office.run(refund(name, 10000), name) for name in names))
    assert sorted(map(ending, reports)) == [REFUSED, DONE]
    assert stripe.paid_out(charge) == [10000]


async def test_two_refunds_of_30_with_different_keys_both_succeed(office, stripe):
    charge = stripe.charge(10000)
    reports = await asyncio.gather(*(office.run(refund(charge, 3000), key) for key in "ab"))
    assert list(map(ending, reports)) == [DONE, DONE] and stripe.paid_out(charge) == [3000, 3000]


async def test_duplicates_under_either_name_of_the_payment_are_one_refund(office, stripe):
    charge = stripe.charge(10000)
    names = [charge, charge.replace("ch_", "pi_")] * 3
    reports = await asyncio.gather(*(office.run(refund(name, 3000)) for name in names))
    assert len({(report.run, report.status, report.provider_ref) for report in reports}) == 1
    assert len(stripe.posts) == 1


async def test_a_key_that_temporal_and_stripe_have_forgotten_finds_its_refund(office, stripe):
    charge = stripe.charge(10000)
    first = await office.run(refund(charge, 10000))
    await office.delete(first.run)
    stripe.keys.clear()
    for _ in range(130):  # so that it is not on the first page
        stripe.add_refund(charge, 1, "failed")
    other = await office.run(refund(charge, 5000))
    assert ending(other) == REFUSED and first.provider_ref in other.reason
    again = await office.run(refund(charge, 10000))
    assert (*ending(again), again.provider_ref, again.repeat) == (*DONE, first.provider_ref, True)
    assert len(stripe.posts) == 1


async def test_the_same_key_with_another_amount_is_refused_and_spoils_nothing(office, stripe):
    charge = stripe.charge(500000)
    run = await office.start(refund(charge, 200000))
    await office.paused(run)
    assert ending(await office.run(refund(charge, 3000))) == REFUSED
    await office.decide(run)
    assert ending(await office.result(run)) == DONE
    other = await office.run(refund(charge, 3000))
    assert ending(other) == REFUSED and "2,000.00 USD" in other.reason
    assert ending(await office.run(refund(charge, 200000))) == DONE
    assert stripe.paid_out(charge) == [200000]


async def test_a_repeat_verifies_again_and_sees_a_success_that_has_failed(office, stripe):
    asked = refund(stripe.charge(10000), 3000)
    assert ending(await office.run(asked)) == DONE
    stripe.refunds[0]["status"] = "failed"
    for _ in range(2):
        report = await office.run(asked)
        assert ending(report) == REFUSED and "needs a new key" in report.reason
    assert len(stripe.posts) == 1


async def test_each_rule_refuses_before_anything_is_sent(office, stripe):
    await office.open(refunds={"requesters": ["Bob"]})
    disputed, won = (stripe.charge(100, disputed=True) for _ in range(2))
    stripe.disputes += [
        {"id": "du_1", "charge": disputed, "status": "needs_response"},
        {"id": "du_2", "charge": won, "status": "won"},
    ]
    pending = stripe.charge(100)
    stripe.add_refund(pending, 80, "pending")
    cases = {
        "is disputed": refund(disputed, 30),
        "it is uncaptured": refund(stripe.charge(100, captured=False), 30),
        "it is failed": refund(stripe.charge(100, status="failed"), 30),
        "paid in EUR": refund(stripe.charge(100, "eur"), 30),
        "0.20 USD that remains": refund(pending, 30),
        "0.10 USD that remains": refund(stripe.charge(100, amount_refunded=90), 30),
        "No such charge": refund("ch_absent", 30),
        "No such object": refund("pi_absent", 30),
        "no provider 'paypal'": Refund(payment="p", amount=1, currency="USD", provider="paypal"),
    }
    reports = await asyncio.gather(*map(office.run, cases.values()))
    for said, report in zip(cases, reports, strict=True):
        assert ending(report) == REFUSED and said in report.reason, said
    assert "may not ask" in (await office.run(refund(won, 30), requester="eve")).reason
    assert stripe.posts == []
    assert ending(await office.run(refund(won, 30))) == DONE


@pytest.mark.parametrize(
    ("currency", "minor", "on_the_wire"), [("JPY", 500, 500), ("ISK", 500, 50000), ("MGA", 500, 5)]
)
async def test_stripes_own_units_are_converted(office, stripe, currency, minor, on_the_wire):
    charge = stripe.charge(on_the_wire, currency.lower())
    assert ending(await office.run(refund(charge, minor, currency))) == DONE
    assert stripe.paid_out(charge) == [on_the_wire]


async def test_a_refund_of_another_amount_is_no_success(office, stripe):
    stripe.script = ["wrong amount"]
    report = await office.run(refund(stripe.charge(10000), 3000))
    assert ending(report) == ("FAILED", "applied") and "30.01 USD" in report.reason


async def test_a_dry_run_sends_nothing_and_binds_no_key(office, stripe):
    charge = stripe.charge(500000)
    amounts = (30, 200000, 600000)
    reports = [await office.run(refund(charge, amount), dry_run=True) for amount in amounts]
    assert [report.status for report in reports] == ["CANCELLED", "NEEDS_APPROVAL", "FAILED"]
    assert stripe.posts == [] and ending(await office.run(refund(charge, 40))) == DONE
