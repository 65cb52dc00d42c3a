"""Adds histories of open runs: `PYTHONPATH=tests python tests/stored/record_open.py PREFIX`.

Run it with a release's own code, and that release's commit as the prefix. Each run is left where
an upgrade would find it.
"""

import asyncio
import gzip
import json
import os
import sys
import tempfile
import threading
from pathlib import Path

from record import CPU, made_up
from record_actions import histories
from record_alerts import hog

from firsthand import Budget, DiagnoseRequest, DiagnoseWorkflow
from firsthand.activities.actions import gate
from firsthand.temporal.embedded.server import embedded_server
from support import scenes
from support.gateway import PEOPLE, Gateway
from support.helpdesk import Helpdesk, steps, stock
from support.linux import COLLECTORS, replace_collectors
from support.office import Office, refund, until
from support.stripe_server import StripeServer

HERE = Path(__file__).parent


async def in_doubt(office, stripe):
    stripe.script, charge = ["500"], stripe.charge(500000)
    await office.paused(run := await office.start(refund(charge, 3000), "in doubt"))
    return charge, run


async def waits_for_the_lock(office, run):
    await office.reaches(run, lambda report: report.reason.startswith("It waits for"))


async def refunds(address, stripe):
    async with await Office(address, "worker").open() as office:
        await office.paused(run := await office.start(refund(stripe.charge(500000), 200000)))
        await office.decide(run, by="bob")
        await office.handle(run).signal("recheck")

        charge, doubted = await in_doubt(office, stripe)
        await office.decide(doubted, "reject")
        await waits_for_the_lock(office, run := await office.start(refund(charge, 3000), "again"))
        await office.decide(run, "reject")
        await office.paused(run := await office.start(refund(charge, 200000), "crossed"))
        await office.decide(run)
        await waits_for_the_lock(office, run)
        await office.decide(run, "reject", "carol")

        charge, doubted = await in_doubt(office, stripe)
        await office.handle(doubted).terminate()
        await office.paused(await office.start(refund(charge, 3000), "in doubt"))

        stripe.script = ["pending"]
        await office.paused(await office.start(refund(stripe.charge(10000), 3000), "pending"))
        stripe.script, spent = ["429"], Budget(max_retries=0)
        await office.paused(await office.start(refund(stripe.charge(100), 30), budget=spent))

        await office.run(asked := refund(stripe.charge(10000), 3000), "returned")
        stripe.refunds[-1]["status"] = "requires_action"
        await office.paused(await office.start(asked, "returned"))

        await office.paused(run := await office.start(asked := refund(charge, 200000), "twice"))
        await office.decide(run, "reject")
        await office.result(run)
        await office.paused(await office.start(asked, "twice"))

        await office.paused(run := await office.start(refund(stripe.charge(500000), 200000), "p"))
        await gate.pause(office.client, "carol", "")
        await office.decide(run)
        await office.result(run)
        await gate.resume(office.client)

        stripe.script, sends = ["hold reply"], len(stripe.posts)
        await office.start(refund(stripe.charge(10000), 3000), "in flight")
        await until(lambda: len(stripe.posts) > sends)
        stripe.reads_fail = True
        run = await office.start(refund(stripe.charge(10000), 3000), "no answer")
        await office.paused(run)
        return await histories(office)


async def agents(address, stripe):
    async with Helpdesk(address, "worker") as desk:
        desk.ledger, sofa = stock(), steps("1800", "O-1003")
        await desk.staff(*sofa, *sofa[:4])
        await desk.ticket("Refund the sofa.")
        await desk.ticket("Refund the sofa.", answers=())
        return await histories(desk)


async def incidents(address, stripe):
    captures, released = {one.collector: one for one in scenes.hog_scene()}, threading.Event()
    replace_collectors({name: made_up(captures.get(name)) for name in COLLECTORS})
    reached, resample = threading.Event(), made_up(captures.get("resample"))

    def held(*given):
        if hold:
            reached.set()
            released.wait(60)
        return resample(*given)

    hold = False
    replace_collectors({"resample": held})
    async with Gateway(address, "worker") as gateway:
        await gateway.open(
            {"actions": [scenes.MadeUpKill()]},
            host_aliases=["web-1"],
            fleet=[{"hosts": "web-1", "via": "local"}],
            serve={"fix": True, "people": PEOPLE},
        )
        await gateway.asking(*await gateway.send(hog()))
        hold, request = True, DiagnoseRequest(alert=CPU)
        await gateway.client.start_workflow(
            DiagnoseWorkflow.run, request, id="diagnose", task_queue=gateway.queue
        )
        await until(reached.is_set)
        found = await histories(gateway, skipped=())
        released.set()
        return found


async def main(prefix):
    sys.modules["firsthand.activities.diagnosis.collect"].hostname = lambda: "web-1"
    (HERE / "open").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        async with embedded_server(Path(home)) as server:
            for case in (refunds, agents, incidents):
                with StripeServer() as stripe:
                    os.environ.update(stripe.environment, FIRSTHAND_HOME=f"{home}/{case.__name__}")
                    found = await case(server.address, stripe)
                with gzip.open(HERE / "open" / f"{prefix}-{case.__name__}.json.gz", "xt") as file:
                    json.dump(found, file, separators=(",", ":"))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
