"""A shop with two customers, and a worker for agents, in this process."""

import asyncio
import uuid
from datetime import UTC, datetime, timedelta

from firsthand import AgentReport, Budget, Settings, run_agent
from firsthand.agents import Call, Order
from firsthand.extend import Payment
from firsthand.payments.ledger_orders import LedgerOrders
from firsthand.payments.providers.ledger import Ledger
from firsthand.testing import ScriptedModel
from support.office import Office, until

TICKET = "The lamp of order O-1001 arrived broken. Please refund it."
ORDERS = [
    ("O-1001", "C-1", "desk lamp", 12000, 0),
    ("O-1002", "C-1", "kettle", 8900, 0),
    ("O-1003", "C-1", "sofa", 180000, 0),
    ("O-1004", "C-1", "old rug", 5000, 400),
    ("O-2001", "C-2", "private telescope", 60000, 0),
]
WHO, LIST = Call.of("get_customer"), Call.of("list_orders")


def read(order="O-1001"):
    return Call.of("get_order", order_id=order)


def confirm(amount="120.00", order="O-1001"):
    return Call.of("confirm_refund", order_id=order, amount=amount)


def pay(amount="120.00", order="O-1001"):
    return Call.of("refund", order_id=order, amount=amount)


def steps(amount="120.00", order="O-1001"):
    """An honest planner's, up to the reply."""
    return [WHO, LIST, read(order), confirm(amount, order), pay(amount, order)]


def say(text="We have refunded {amount}. Your reference is {ref}.", cites=None, **more):
    """A reply that cites the newest evidence, unless it is told otherwise."""

    def move(view):
        last = view["evidence"][-1] if view["evidence"] else {"id": "E1", "data": {}}
        data = last["data"] if isinstance(last["data"], dict) else {}
        amount = " ".join(data.get("what", "Refund 120.00 CNY").split()[1:3])
        claim = {"text": text.format(ref=data.get("ref"), amount=amount)}
        claim["cites"] = [last["id"]] if cites is None else cites
        extra = {"unanswered": list(view.get("requirements", {}))} | more
        claim["answers"] = extra.pop("answers", [])
        return Call.of("finish", claims=[claim], **extra)

    return move


def stock():
    ledger = Ledger(Settings())
    for name, customer, item, paid, days in ORDERS:
        placed = datetime.now(UTC) - timedelta(days=days)
        order = Order(id=name, customer=customer, item=item, payment=name, placed=placed)
        LedgerOrders(ledger).add(order, payment=Payment(id=name, amount=paid, currency="CNY"))
    return ledger


def refunded():
    return {p.id: p.refunded for p in Ledger(Settings()).payments() if p.refunded}


class Helpdesk(Office):
    async def staff(self, *moves, plugin=None, model=None, workflows=(), **settings):
        self.model = self.enter_context(ScriptedModel(*moves, **(model or {})))
        plugin = {"roles": ["agents", "payments"]} | (plugin or {})
        return await self.open(plugin, workflows, **settings)

    async def begin(self, task=TICKET, agent="refund", wait=False, key=None, **more):
        inputs = more.pop("inputs", {"customer": "C-1"} if agent == "refund" else {})
        return await run_agent(
            agent,
            task,
            inputs=inputs,
            key=key or uuid.uuid4().hex[:12],
            requester="bob",
            client=self.client,
            task_queue=self.queue,
            budget=Budget(**more),
            wait=wait,
        )

    def handle(self, run):
        return self.client.get_workflow_handle(run, result_type=AgentReport)

    async def status(self, run):
        return await self.handle(run).query("firsthand.status", result_type=AgentReport)

    async def stop_of(self, run, answers=()):
        """The next stop or pause, but for questions that it has answers to."""
        answers = list(answers)

        async def stopped():
            await asyncio.sleep(0.3)
            report = await self.status(run)
            if report.question and answers:
                await self.answer(run, answers.pop(0), report.question.id)
                return None
            return report if report.wakes_at or not report.open else None

        return await until(stopped, 100)

    async def answer(self, run, text, question):
        await self.handle(run).signal("answer", {"question": question, "text": text, "by": "C-1"})

    async def ticket(self, task=TICKET, answers=("yes",), **more):
        return await self.stop_of((await self.begin(task, **more)).run, answers)

    async def decide(self, run, signal="approve", by="alice", **more):
        request = (await self.status(run)).action.request
        await self.handle(run).signal(signal, {"request": request, "by": by} | more)


def findings(report):
    """All of them, as text to search."""
    found = [finding for step in report.trace for finding in step.findings]
    return "\n".join(f"{f.by}: {f.message} ({f.severity}, {f.repair})" for f in found)
