"""The pause and the caps span a namespace, so these tests have a server of their own."""

import asyncio

import pytest

from firsthand import TerminateProcess
from firsthand.activities.actions import gate
from firsthand.config.settings import OpsSettings
from firsthand.temporal.embedded.server import embedded_server
from support.cli import Cli
from support.office import DONE, REFUSED, ending, refund, until


@pytest.fixture
async def address(tmp_path):
    async with embedded_server(tmp_path / "server") as server:
        yield server.address


async def test_racing_actions_never_pass_a_cap_and_the_window_frees_it(office, lab):
    await office.open(ops={"per_host": 2, "unattended": ["terminate_process"]})
    processes = [lab.run("sleep", "60") for _ in range(4)]
    reports = await asyncio.gather(*(office.run(TerminateProcess(pid=p.pid)) for p in processes))
    assert sorted(map(ending, reports)) == [REFUSED, REFUSED, DONE, DONE]
    assert sum(process.poll() is None for process in processes) == 2

    async def over(host, operation):
        caps = OpsSettings(per_host=1, per_fleet=2, window_minutes=0.1)
        return await gate.over_cap(office.client, caps, host, operation)

    assert [await over("a", "1"), await over("a", "1"), await over("b", "1")] == [None] * 3
    assert "per_host" in await over("a", "3") and "per_fleet" in await over("c", "3")

    async def freed():
        return await over("c", "4") is None

    await until(freed)


async def test_one_command_pauses_every_action_even_an_approved_one(office, stripe, address):
    stripe.script, charge = ["hold reply"], stripe.charge(500000)
    holder = await office.start(refund(charge, 100), "holder")
    await office.paused(run := await office.start(refund(charge, 200000)))
    await until(lambda: stripe.posts)
    await office.decide(run)
    await office.reaches(run, lambda report: holder in report.reason)
    small = refund(stripe.charge(100), 100)
    with Cli(TEMPORAL_ADDRESS=address) as cli:
        assert cli.json("pause", "--by", "alice", "--note", "incident", code=0)["paused"]
        stripe.release.set()
        for report in (await office.result(run), await office.run(small)):
            assert ending(report) == REFUSED and "alice paused all actions" in report.reason
        assert len(stripe.posts) == 1 and not cli.json("resume", code=0)["paused"]
    assert ending(await office.run(small)) == DONE


async def test_an_approval_in_a_pause_is_refused_and_the_request_waits_on(office, stripe, address):
    run = await office.start(big := refund(stripe.charge(500000), 200000))
    asked = await office.paused(run)
    await gate.pause(office.client, "carol", "incident")
    with Cli(TEMPORAL_ADDRESS=address) as cli:
        said = await asyncio.to_thread(cli.json, "approve", run, "--by", "alice", code=4)
    assert said["signal"]["refused"] == "paused" and "carol paused" in said["signal"]["why"]
    await office.start(big)  # which makes it look again
    await office.paused(run)

    await office.stop()
    await office.handle(run).signal("approve", {"request": asked.request, "by": "alice"})
    await gate.resume(office.client)
    await office.open()
    report = await office.reaches(run, lambda report: len(report.attempts) == 2 and report.wakes_at)
    assert [attempt.refused for attempt in report.attempts] == ["paused", "paused"]
    assert (report.status, report.expires_at) == ("NEEDS_APPROVAL", asked.expires_at)
    assert report.approval is None and stripe.posts == []
    await office.decide(run)
    assert ending(await office.result(run)) == DONE
