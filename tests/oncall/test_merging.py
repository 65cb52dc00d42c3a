"""Alerts with one cause have one incident, and alerts with one symptom have one diagnosis."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from firsthand import Alert, Diagnosis, Settings
from firsthand.actions.fixes import Effects
from firsthand.oncall import identity
from firsthand.oncall.outages import Member, with_effect
from firsthand.temporal.store import runs
from support.faults import fill
from support.gateway import ALICE, PEOPLE, alert, bearer, resolved
from support.office import ending, until

OPS = {"roles": ["diagnosis", "host", "ops"]}
FIX = {"fix": True, "people": PEOPLE}
NOW = datetime(2026, 3, 1, 10, tzinfo=UTC)


def by_path(disk):
    """Another symptom, with the same cause."""
    return alert("HostOutOfDiskSpace", "localhost", labels={"path": str(disk.log)})


async def read(gate, run):
    headers = bearer(ALICE) | {"Accept": "application/json"}
    return (await gate.http.get(f"/runs/{run}", headers=headers)).json()


async def with_effects(gate, lead, count):
    async def listed():
        report = await read(gate, lead)
        return report if (report["effects"] or {}).get("count") == count else None

    return await until(listed)


async def has_ended(gate, run):
    outage = (await runs.find(gate.client, run)).run_memo.outage
    return not (await runs.find(gate.client, outage)).running


async def test_one_cause_has_one_thread_until_its_alerts_resolve(gateway, disk, lab, listener, cli):
    gate = await gateway.open(notify=listener.settings, serve={"people": PEOPLE})
    other = lab.tmpfs(name="other")
    fill(other / "app.log", 30)
    first = [disk.alert(), disk.alert(mountpoint=str(other))]
    lead, apart = await asyncio.gather(*map(gate.diagnose, first))
    named = {"alertname": "<DiskFull>", "team": "a"}
    later = [by_path(disk), disk.alert(**named), disk.alert(**named)]
    effects = [await gate.result(run) for run in await gate.send(*later)]
    assert (lead.effect_of, apart.effect_of) == (None, None)
    assert [(one.effect_of, one.proposal) for one in effects] == [(lead.run, None)] * 3
    assert [one.alert.name for one in effects] == ["HostOutOfDiskSpace", *["<DiskFull>"] * 2]
    # The lead's evidence is from before they began, so one of the two has looked again.
    [sharer] = [one for one in effects if one.diagnosed_for]
    assert sharer.diagnosed_for in {one.run for one in effects[1:]}
    assert not await runs.describe(gate.client, f"{sharer.run}/before")

    listed = (await with_effects(gate, lead.run, 3))["effects"]["listed"]
    assert {one["run"] for one in listed} == {one.run for one in effects}
    headers = bearer(ALICE) | {"Accept": "text/html"}
    for path, text in [
        (lead.run, "&lt;DiskFull&gt; on localhost (2 alerts)"),
        (sharer.run, f'An effect of <a href="/runs/{lead.run}"'),
        (f"{sharer.run}/raw/scan", "app.log"),
    ]:
        page = await gate.http.get(f"/runs/{path}", headers=headers)
        assert page.is_success and text in page.text
    assert "(2 alerts)" in (await asyncio.to_thread(cli.run, "show", lead.run)).stdout
    mark = {"data": {"verdict": "right"}, "headers": bearer(ALICE)}
    assert (await gate.http.post(f"/runs/{sharer.run}/mark", **mark)).json()["right"]

    await until(lambda: any("3 more alerts" in str(message) for message in listener.messages))
    threads = [message for message in listener.messages if "thread_ts" not in message]
    [number] = [n for n, message in enumerate(threads) if lead.run in str(message)]
    assert len(threads) == 2 and listener.messages[-1]["thread_ts"] == f"1.{number + 1:06d}"

    await gate.send(*map(resolved, [first[0], *later]))
    await until(lambda: has_ended(gate, lead.run))
    assert (await gate.diagnose(disk.alert())).effect_of is None


async def test_a_shared_fix_is_withdrawn_only_when_all_its_alerts_have_resolved(gateway, disk):
    gate = await gateway.open(OPS, serve=FIX, ops=disk.ops)
    [lead] = await gate.send(first := disk.alert())
    await gate.asking(lead)
    second = by_path(disk)
    assert (await gate.diagnose(second)).effect_of == lead
    await gate.send(resolved(first))
    third = disk.alert()
    assert (await gate.diagnose(third)).effect_of == lead
    await gate.send(resolved(second))
    assert (await with_effects(gate, lead, 2))["status"] == "NEEDS_APPROVAL"
    await gate.send(resolved(third))
    assert ending(await gate.result(lead)) == ("CANCELLED", "none") and disk.is_full


async def test_a_lead_that_resolves_while_it_is_diagnosed_still_fixes_for_the_rest(gateway, disk):
    gate = await gateway.open(OPS, serve=FIX, ops=disk.ops)
    first, second = disk.alert(), disk.alert()
    [lead] = await gate.send(first)
    await until(lambda: runs.describe(gate.client, f"{lead}/before"))
    effect, _ = await gate.send(second, resolved(first))
    assert (await gate.result(effect)).effect_of == lead
    assert (await gate.asking(lead)).status == "NEEDS_APPROVAL"


async def test_an_effects_page_approves_the_one_fix_and_a_relapse_gets_its_own(gateway, disk):
    gate = await gateway.open(OPS, serve=FIX, ops=disk.ops)
    [lead] = await gate.send(disk.alert())
    action = await gate.asking(lead)
    effect = await gate.diagnose(by_path(disk))
    page = await gate.http.get(f"/runs/{effect.run}", headers=bearer(ALICE))
    assert effect.action is None and action.request in page.text
    form = {"data": {"request": action.request}, "headers": bearer(ALICE)}
    assert (await gate.http.post(f"/runs/{effect.run}/approve", **form)).is_success
    assert ending(await gate.result(lead)) == ("SUCCEEDED", "applied")

    fill(disk.log, 30)  # and no alert has resolved
    [again] = await gate.send(disk.alert())
    assert (await gate.asking(again)).key != action.key


async def test_an_all_clear_is_not_handed_to_an_alert_that_arrives_after_it(gateway, disk):
    gate = await gateway.open()
    began = {"startsAt": (datetime.now(UTC) - timedelta(minutes=1)).isoformat()}
    disk.log.unlink()
    assert (await gate.diagnose(disk.alert() | began)).symptom.value == "FAIL"
    fill(disk.log, 30)
    report = await gate.diagnose(disk.alert() | began)
    assert (report.cause.subject.path, report.effect_of) == (str(disk.log), None)


async def test_alerts_with_no_cause_merge_only_for_an_equal_target_and_symptom(gateway):
    gate = await gateway.open()
    sent = [alert(), alert("CPUUsageHigh"), alert("HighMemory"), alert(host="other.invalid")]
    reports = [await gate.result(run) for run in await gate.send(*sent)]
    leads = [report.effect_of or report.run for report in reports]
    assert leads[0] == leads[1] and len(set(leads)) == 3


def symptom(name, own_code=False, **labels):
    plan = identity.plan_for(Alert(name=name, host="web-1", labels=labels), Settings(), NOW)
    return identity.symptom_key(plan, Settings(), own_code)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("DiskFull", "mountpoint"),
        ("DiskFull", "device"),
        ("ServiceDown", "unit"),
        ("ServiceDown", "port"),
        ("HighMemory", "container"),
        ("HighCPU", "pod"),
        ("NetworkErrors", "interface"),
        ("NobodyKnowsThis", "team"),
    ],
)
def test_a_label_that_a_check_reads_keeps_alerts_apart(name, label):
    assert symptom(name, **{label: "81"}) != symptom(name, **{label: "82"})


def test_other_labels_and_names_do_so_only_if_the_users_own_code_may_read_them():
    assert symptom("DiskFull", team="a") == symptom("HostOutOfDiskSpace", team="b")
    assert symptom("DiskFull", True, team="a") != symptom("DiskFull", True, team="b")
    assert symptom("HighCPU") != symptom("HighCPUSteal")


def cause(start="host:web-1", at="postgres:main", **changed):
    start, at = (dict(zip(("type", "id"), one.split(":"), strict=True)) for one in (start, at))
    found = {"id": "H1", "kind": "lock", "summary": "s", "confidence": "high", "cites": []}
    found |= {"verified": True, "target": at, "subject": {"pid": 7}} | changed
    report = {"run": "r", "status": "SUCCEEDED", "reason": "", "alert": {"name": "A"}, "at": NOW}
    return identity.cause_key(Diagnosis(**report, target=start, cause=found))


def test_a_cause_is_its_target_kind_and_subject():
    assert cause() == cause("service:shop", summary="other figures", confidence="medium")
    others = [cause(at="postgres:b"), cause(kind="slow"), cause(subject={"pid": 8})]
    assert len({cause(), *others}) == 4
    assert cause(verified=False) is None
    assert cause(at="host:db-1", kind="disk_space", subject={}) is None


def test_the_list_of_effects_is_bounded():
    effects = Effects()
    for number in range(500):
        effects = with_effect(effects, Member(run=f"r{number}", title=f"t{number % 100}"))
    assert (effects.count, len(effects.listed), len(effects.lines())) == (500, 50, 21)
    assert effects.lines()[-1] == "and 400 more"
