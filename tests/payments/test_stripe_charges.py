"""Charges that are shared with a seller, captured in part, disputed, or in an odd currency."""

import pytest

from firsthand import Refund
from firsthand.actions.request import ActionRequest
from support.office import DONE, DOUBT, REFUSED, audit_records, ending, refund

ASKS = ("NEEDS_APPROVAL", "none")
FEE = {"application_fee": "fee_1", "application_fee_amount": 500}
DESTINATION = {"transfer": "tr_1", "transfer_data": {"destination": "acct_seller"}} | FEE


def options(form):
    plain = ("charge", "amount", "metadata")
    return {name: value for name, value in form.items() if not name.startswith(plain)}


def test_a_refund_that_uses_no_new_field_keeps_its_released_request_id():
    params = Refund(payment="p-1", amount=12000, currency="CNY", provider="ledger")
    request = ActionRequest(
        action="refund", params=params.model_dump(mode="json"), key="return-1", requester="bob"
    )
    assert request.id == "9301ad012181ad5b"


@pytest.mark.parametrize(
    ("charged", "more", "said"),
    [
        (DESTINATION, {}, "passed on to acct_seller"),
        ({"transfer_group": "order-7"}, {}, "transfer group order-7"),
        (FEE | {"account": "acct_seller"}, {"connected_account": "acct_seller"}, "took a fee"),
    ],
)
async def test_with_no_stated_policy_a_shared_charge_waits(office, stripe, charged, more, said):
    run = await office.start(refund(stripe.charge(10000, **charged), 3000, **more))
    report = await office.reaches(run, lambda report: report.wakes_at or not report.open)
    assert ending(report) == ASKS and said in report.reason and stripe.posts == []
    await office.decide(run)
    assert ending(await office.result(run)) == DONE and options(stripe.forms[0]) == {}


async def test_the_policy_applies_where_it_can_and_a_request_overrides_it(office, stripe):
    await office.open(refunds={"reverse_transfer": True, "refund_application_fee": True})
    shared, kept = stripe.charge(10000, **DESTINATION), {"refund_application_fee": False}
    for key, asked in enumerate(
        [
            refund(shared, 1000),
            refund(shared, 1000, **kept),
            refund(shared, 1000, reverse_transfer=False, **kept),
            refund(stripe.charge(10000), 1000),
            refund(stripe.charge(10000, **FEE), 1000),  # read with the seller's own key
        ]
    ):
        report = await office.run(asked, str(key))
        assert ending(report) == DONE and report.params == asked.model_dump()
    assert list(map(options, stripe.forms)) == [
        {"reverse_transfer": "true", "refund_application_fee": "true"},
        {"reverse_transfer": "true"},
        *[{}] * 3,
    ]


async def test_a_choice_that_stripe_would_refuse_or_did_not_follow_is_no_success(office, stripe):
    shared = stripe.charge(10000, **DESTINATION)
    cases = {
        "no transfer of its own": refund(stripe.charge(100), 30, reverse_transfer=True),
        "only if its transfer is reversed": refund(shared, 30, refund_application_fee=True),
    }
    for said, asked in cases.items():
        report = await office.run(asked)
        assert ending(report) == REFUSED and said in report.reason and stripe.posts == []
    stripe.script = ["keep transfer"]
    report = await office.run(refund(shared, 30, reverse_transfer=True), "other")
    assert ending(report) == ("FAILED", "applied") and "did not reverse" in report.reason


async def test_a_repeated_send_is_the_same_after_the_policy_has_changed(office, stripe):
    await office.open(refunds={"reverse_transfer": True})
    stripe.script = ["drop request"] * 50
    run = await office.start(refund(stripe.charge(10000, **DESTINATION), 3000))
    await office.reaches(run, lambda report: report.tried)
    await office.open(refunds={"reverse_transfer": False})
    stripe.script = []
    assert ending(await office.result(run)) == DONE
    assert len(stripe.forms) > 1 and all(form == stripe.forms[0] for form in stripe.forms)


async def test_a_direct_charge_is_one_payment_however_its_account_is_named(office, stripe):
    charge = stripe.charge(10000, account="acct_seller")
    assert "No such charge" in (await office.run(refund(charge, 3000), "lost")).reason
    intent = charge.replace("ch_", "pi_")
    by_request = await office.run(refund(intent, 3000, connected_account="acct_seller"), "a")
    await office.open(stripe={"connected_account": "acct_seller"})
    by_setting = await office.run(refund(charge, 3000), "b")
    assert ending(by_request) == ending(by_setting) == DONE and "acct_seller" in by_request.what
    assert await office.lock_of(by_request.run) == await office.lock_of(by_setting.run)


def test_the_command_gives_each_choice_to_stripe(cli, stripe):
    charge = stripe.charge(10000, account="acct_1", **DESTINATION)
    command = ["refund", charge, "--amount=30", "--currency=USD", "--provider=stripe", "--key=k"]
    command += ["--connected-account=acct_1", "--reverse-transfer", "--no-refund-application-fee"]
    assert "instructions_email" in cli.json(*command, "--instructions-email=kim", code=2)["error"]
    report = cli.json(*command, "--instructions-email=kim@example.com", code=0)
    assert report["what"].endswith(
        "reversing its transfer, keeping its application fee, with instructions to kim@example.com"
    )
    assert options(stripe.forms[0]) == {
        "reverse_transfer": "true",
        "instructions_email": "kim@example.com",
    }


@pytest.mark.parametrize(
    ("booked", "category", "remains"),
    [
        ({}, None, "60.00"),
        ({"balance_transaction": "txn_1"}, "partial_capture_reversal", "60.00"),
        ({"balance_transaction": "txn_1"}, "refund", "20.00"),
        ({"metadata": {"order": "7"}}, None, "20.00"),
        ({"reason": "requested_by_customer"}, None, "20.00"),
        ({"status": "pending"}, None, "20.00"),
    ],
)
async def test_only_the_released_part_of_a_capture_is_no_refund(
    office, stripe, booked, category, remains
):
    stripe.checks_balance, stripe.balance = False, {"txn_1": category}
    charge = stripe.charge(10000, amount_captured=6000, amount_refunded=4000)
    stripe.add_refund(charge, 4000).update(booked)
    assert f"{remains} USD that remains" in (await office.run(refund(charge, 6001))).reason
    assert ending(await office.run(refund(charge, int(float(remains) * 100)), "all")) == DONE
    stripe.charges[charge]["amount_refunded"] = sum(stripe.paid_out(charge))
    assert "the 0.00 USD that remains" in (await office.run(refund(charge, 1), "more")).reason


async def test_a_release_that_cannot_be_told_from_a_refund_needs_approval(office, stripe):
    stripe.balance = None
    charge = stripe.charge(10000, amount_captured=6000, amount_refunded=4000)
    stripe.add_refund(charge, 4000)["balance_transaction"] = "txn_1"
    assert ending(await office.run(refund(charge, 6000), dry_run=True)) == ASKS


async def test_a_prevented_dispute_is_closed_unless_it_paid_the_customer_back(office, stripe):
    async def with_dispute(**fields):
        charge = stripe.charge(100, disputed=True)
        stripe.disputes.append({"id": "du_1", "charge": charge, "status": "prevented"} | fields)
        return await office.run(refund(charge, 30))

    assert ending(await with_dispute(is_charge_refundable=True, balance_transactions=[])) == DONE
    for gone in ({"is_charge_refundable": False}, {"balance_transactions": [{"amount": -100}]}):
        report = await with_dispute(**gone)
        assert ending(report) == REFUSED and "paid back already" in report.reason


@pytest.mark.parametrize(
    ("currency", "odd", "even", "unit"),
    [("KWD", 5_000_124, 5120, "0.010 KWD"), ("MGA", 550, 500, "1.00 MGA")],
)
async def test_an_amount_that_stripe_cannot_take_is_refused_before_approval(
    office, stripe, currency, odd, even, unit
):
    charge = stripe.charge(10**7, currency.lower())
    report = await office.run(refund(charge, odd, currency), dry_run=True)
    assert ending(report) == REFUSED and f"multiples of {unit}" in report.reason
    assert ending(await office.run(refund(charge, even, currency))) == DONE


async def test_a_refund_that_the_bank_sends_back_is_no_longer_a_success(office, stripe):
    asked = refund(stripe.charge(10000), 3000)
    await office.run(asked)
    stripe.refunds[0]["status"] = "requires_action"
    report = await office.paused(await office.start(asked))
    assert ending(report) == DOUBT and "It had succeeded" in report.reason
    assert audit_records()[-1]["status"] == "UNKNOWN" and not await office.is_locked(report.run)
    stripe.refunds[0]["status"] = "succeeded"
    await office.handle(report.run).signal("recheck")
    assert ending(await office.result(report.run)) == DONE and len(stripe.posts) == 1
