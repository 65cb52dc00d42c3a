"""The pause and the caps span a namespace, so these tests have a server of their own."""

import asyncio

import pytest

from firsthand import TerminateProcess
from firsthand.activities.actions import gate
from firsthand.config import OpsSettings
from firsthand.embedded.server import embedded_server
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
    big, small = refund(stripe.charge(500000), 200000), refund(stripe.charge(100), 100)
    run = await office.start(big)
    await office.paused(run)
    with Cli(TEMPORAL_ADDRESS=address) as cli:
        assert cli.json("pause", "--by", "alice", "--note", "incident", code=0)["paused"]
        await office.decide(run)
        for report in (await office.result(run), await office.run(small)):
            assert ending(report) == REFUSED and "alice paused all actions" in report.reason
        assert stripe.posts == [] and not cli.json("resume", code=0)["paused"]
    assert ending(await office.run(small)) == DONE
