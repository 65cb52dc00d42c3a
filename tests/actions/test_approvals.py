import asyncio
import json
import re
import subprocess

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.common import RawValue

from firsthand.temporal.embedded import binary
from support.office import DONE, REFUSED, audit_records, ending, refund, until


@pytest.fixture
def big(stripe):
    return refund(stripe.charge(500000), 200000)


async def test_the_signal_in_the_runs_details_works_as_it_is_shown(office, stripe, big):
    run = await office.start(big, note="[see](http://example.com)")
    report = await office.paused(run)
    assert ending(report) == ("NEEDS_APPROVAL", "none") and not await office.is_locked(run)
    shown = await office.handle(run).query(
        "__temporal_workflow_metadata", result_type=WorkflowMetadata
    )
    text = shown.current_details
    assert "[see](" not in text
    assert all(part in text.replace("\\", "") for part in ("Refund 2,000.00", "above 1,000.00"))
    [command] = re.findall(r"```sh\ntemporal (.*)\n```", text)
    command = f"{await binary.ensure()} {command} --address {office.address}"
    await asyncio.to_thread(
        subprocess.run, command.replace("YOUR NAME", "alice"), shell=True, check=True
    )
    report = await office.result(run)
    assert (*ending(report), report.approval.by) == (*DONE, "alice")


async def test_approvals_that_do_not_count_change_nothing_and_are_recorded(office, stripe, big):
    await office.open(approval={"approvers": ["alice", "bob"]})
    stripe.reads_fail, stripe.script = True, ["hold reply"]
    run = await office.start(big)
    await office.decide(run)
    await office.reaches(run, lambda report: report.attempts)
    stripe.reads_fail = False
    good = {"request": (await office.paused(run)).request, "by": "alice"}
    garbage = RawValue(Payload(metadata={"encoding": b"json/plain"}, data=b'{"by": \xff'))
    half = RawValue(Payload(metadata={"encoding": b"json/plain"}, data=b'{"by": "\\ud800"}'))
    malformed = [[], ["alice"], [garbage], [half], [good, good], [{"by": "alice"}]]
    malformed += [
        [good | {"by": "YOUR NAME"}],
        [good | {"by": ["x"]}],
        [good | {"approved": False}],
    ]
    for arguments in malformed:
        await office.handle(run).signal("approve", args=arguments)
    await office.handle(run).signal("aprove", good)
    for change in ({"request": "0" * 16}, {"by": " BOB"}, {"by": "eve"}):
        await office.handle(run).signal("approve", good | change)
    assert (await office.paused(run)).status == "NEEDS_APPROVAL" and stripe.posts == []
    await office.handle(run).signal("approve", json.dumps(good))
    await until(lambda: stripe.posts)
    await office.handle(run).signal("approve", good)
    await office.handle(run).signal("reject", good)
    stripe.release.set()
    assert ending(await office.result(run)) == DONE
    assert [attempt["refused"] for attempt in audit_records()[-1]["attempts"]] == [
        "early",
        *["malformed"] * 10,
        *["wrong request", "self-made", "not permitted", None, "duplicate", "late"],
    ]


async def test_after_a_rejection_or_a_cancel_the_key_asks_afresh(office, stripe, big):
    run = await office.start(big)
    await office.paused(run)
    await office.decide(run, "reject", note="not ours")
    report = await office.result(run)
    assert (*ending(report), report.reason) == (*REFUSED, "alice rejected it: not ours")
    await office.paused(await office.start(big))
    await office.handle(run).cancel()
    assert ending(await office.result(run)) == ("CANCELLED", "none") and stripe.posts == []


async def test_the_same_key_after_an_expired_approval_is_a_new_run(office, stripe, big):
    await office.open(approval={"expiry_minutes": 0.1, "remind_minutes": 0.01})
    expired = await office.run(big)
    assert ending(expired) == ("NEEDS_APPROVAL", "none") and not expired.open
    assert any("Reminder" in event.text for event in expired.events)
    await office.open()
    report = await office.approved(big)
    assert ending(report) == DONE and report.run_id != expired.run_id


async def test_an_approval_that_a_worker_first_sees_after_the_expiry_is_late(office, stripe, big):
    await office.open(approval={"expiry_minutes": 0.1})
    run = await office.start(big)
    request = (await office.paused(run)).request
    await office.stop()
    await asyncio.sleep(6)
    await office.handle(run).signal("approve", {"request": request, "by": "alice"})
    await office.open()
    report = await office.result(run)
    assert (report.status, report.attempts[0].refused) == ("NEEDS_APPROVAL", "late")
    assert stripe.posts == []


async def test_the_rules_run_again_after_the_approval(office, stripe, big):
    run = await office.start(big)
    await office.paused(run)
    stripe.add_refund(big.payment, 400000)
    await office.decide(run)
    report = await office.result(run)
    assert ending(report) == REFUSED and "1,000.00 USD that remains" in report.reason


async def test_splitting_a_refund_does_not_dodge_the_threshold(office, stripe):
    stripe.script = ["hold reply"]
    charge = stripe.charge(500000)
    first = await office.start(refund(charge, 60000), "a")
    await until(lambda: stripe.refunds)
    hidden = stripe.refunds.pop()  # so that the second passes its first look
    second = await office.start(refund(charge, 60000), "b")
    await office.reaches(second, lambda report: first in report.reason)
    stripe.refunds.append(hidden)
    stripe.release.set()
    assert "refunds to 1,200.00 USD" in (await office.paused(second)).reason
    assert not await office.is_locked(second) and stripe.paid_out(charge) == [60000]


async def test_an_approver_who_has_been_removed_no_longer_counts(office, stripe, big):
    run = await office.start(big)
    await office.paused(run)
    await office.open(approval={"by_action": {"refund": ["carol"]}})
    await office.decide(run)
    report = await office.reaches(run, lambda report: report.wakes_at and "carol" in report.needs)
    assert report.approval is None and stripe.posts == []
    await office.decide(run, by="carol")
    assert ending(await office.result(run)) == DONE
