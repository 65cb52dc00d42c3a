"""Adds histories of agents: `PYTHONPATH=tests python tests/stored/record_agents.py PREFIX`.

As with record.py, use a new prefix, and never replace the files of a release.
"""

import asyncio
import gzip
import json
import os
import sys
import tempfile
import threading
from pathlib import Path

from record_actions import histories

from firsthand.agents import Agent, Call, Condition, Judgement, ModelCritic, Panel, Tool
from firsthand.payments.ledger_orders import LedgerOrders
from firsthand.temporal.embedded.server import embedded_server
from firsthand.testing import Fault, inject
from support.helpdesk import WHO, Helpdesk, say, steps, stock
from support.office import until

HERE = Path(__file__).parent


async def every_pause(desk):
    orders = inject(LedgerOrders(desk.ledger), order=[Fault.DOWN])
    moves = [WHO, 401, *steps("1800", "O-1003")[1:], say("It is RF-1."), say()]
    await desk.staff(*moves, plugin={"orders": orders})
    run = (await desk.ticket("Refund the sofa.", max_tool_cost=3)).run
    await desk.handle(run).signal("recheck")
    await desk.stop_of(run)
    await desk.handle(run).signal("extend_budget", {"max_tool_cost": 9})
    await desk.handle(run).signal("answer", "malformed")
    await desk.stop_of(run, ["yes"])
    await desk.decide(run)
    await desk.result(run)


async def cancels_and_timers(desk):
    released = threading.Event()
    sofa = steps("1800", "O-1003")
    await desk.staff(*sofa, *sofa[:4], lambda view: released.wait(20) and WHO)
    await desk.handle(run := (await desk.ticket("Refund the sofa.")).run).cancel()
    await desk.result(run)
    await desk.open({"roles": ["agents", "payments"]}, agents={"answer_minutes": 0.02})
    await desk.begin("Refund the sofa.", wait=True)
    run = (await desk.begin()).run
    await until(lambda: len(desk.model.plans) == 10)
    await desk.handle(run).cancel()
    await desk.result(run)
    released.set()


async def a_long_run_with_a_panel(desk):
    def page(number: int) -> int:
        return number

    def snapshot() -> dict:
        return {"version": 1}

    def check() -> Judgement:
        return Judgement.passed("It passes.")

    def checked(context):
        found = context.fact("snapshot")
        return Judgement.passed("Checked.") if found else Judgement.unknown("Not checked.")

    panel = Panel(snapshot, checks=[Tool(check)], critics=[ModelCritic("critic", "Look.")])
    conditions = [Condition("checked", "checked", checked)]
    agent = Agent(
        "long", "Go.", tools=[Tool(page, cost=0), panel], conditions=conditions, patience=99
    )
    pages = [Call.of("page", number=number) for number in range(44)]
    await desk.staff(*pages, Call.of("snapshot"), Call.of("give_up"), plugin={"agents": [agent]})
    await desk.begin("Go.", "long", wait=True, max_steps=99, max_tokens=10**6)


async def main(prefix):
    (HERE / "agents").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        async with embedded_server(Path(home)) as server:
            for case in (every_pause, cancels_and_timers, a_long_run_with_a_panel):
                os.environ["FIRSTHAND_HOME"] = f"{home}/{case.__name__}"
                async with Helpdesk(server.address, identity="worker") as desk:
                    desk.ledger = stock()
                    await case(desk)
                    found = await histories(desk)
                name = f"{prefix}-{case.__name__.replace('_', '-')}.json.gz"
                with gzip.open(HERE / "agents" / name, "xt") as file:
                    json.dump(found, file, separators=(",", ":"))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
