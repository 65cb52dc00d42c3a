"""An agent's run on a real server: signals, timers, keys, restarts and long histories."""

import asyncio
import json
import os
import re
import threading
from dataclasses import replace
from itertools import repeat

import pytest
from temporalio import workflow

from firsthand import (
    AgentReport,
    AgentRequest,
    AgentWorkflow,
    FirsthandPlugin,
    InputError,
    Refund,
    Settings,
)
from firsthand.agents import Agent, Call, Condition, Judgement, Order, Panel, Tool
from firsthand.payments.ledger_orders import LedgerOrders
from firsthand.temporal.plugin import agent_registry_for
from firsthand.temporal.records import history
from firsthand.testing import Fault, inject
from support import meddling
from support.helpdesk import LIST, TICKET, WHO, confirm, findings, pay, read, refunded, say, steps
from support.office import audit_records, until

ROLES = {"roles": ["agents", "payments"]}
PAID = {"O-1001": 12000}
SOFA = steps("1800", "O-1003")


async def test_a_chinese_ticket_is_asked_and_answered_in_chinese(desk):
    await desk.staff(*steps("30"), say("您好，已为您退款{amount}，流水号：{ref}。"))
    asking = await desk.ticket("订单O-1001的台灯有划痕，请退30元。", answers=())
    assert asking.question.text.startswith("为订单 O-1001（desk lamp）退款 30.00 CNY")
    report = await desk.stop_of(asking.run, ["好的，确认"])
    assert report.reply == f"您好，已为您退款30.00 CNY，流水号：{report.provider_ref}。"
    assert (report.status, report.amount, refunded()) == ("SUCCEEDED", 3000, {"O-1001": 3000})
    record = audit_records()[-1]
    assert record["requester"] == "bob" and "The customer agreed to 30.00 CNY" in record["note"]


async def test_a_server_with_no_tool_calls_is_asked_for_json(desk):
    await desk.staff(*steps(), say(), model={"tool_calls": False})
    assert (await desk.ticket()).status == "SUCCEEDED"
    requests = desk.model.requests
    assert ["tools" in request for request in requests] == [True] * 2 + [False] * 6
    form = requests[2]["response_format"]["json_schema"]["schema"]
    names = [
        option["properties"]["tool"]["const"] for option in form["properties"]["call"]["anyOf"]
    ]
    assert names == ["get_customer", "list_orders", "get_order", "ask_customer"]
    assert "get_order: Read one order" in requests[2]["messages"][0]["content"]


async def test_the_customer_is_asked_which_order_and_may_correct_the_amount(desk):
    which = Call.of("ask_customer", about="order")
    await desk.staff(WHO, LIST, which, read(), confirm(), confirm("40"), pay("40"), say())
    report = await desk.ticket("It broke.", ["the desk lamp", "just 40 is enough", "ok"])
    assert (report.status, refunded()) == ("SUCCEEDED", {"O-1001": 4000})


async def test_it_goes_on_without_the_list_of_orders(desk):
    orders = inject(LedgerOrders(desk.ledger), orders=repeat(Fault.AUTH))
    await desk.staff(*steps(), say(), plugin={"orders": orders})
    report = await desk.ticket()
    assert report.status == "SUCCEEDED" and "(error, degrade)" in findings(report)


async def test_an_order_that_was_paid_through_stripe_is_refunded_once_through_a_lost_reply(
    desk, stripe
):
    order = dict(LedgerOrders(desk.ledger).order("O-1001"))
    paid = {"id": "O-7", "payment": stripe.charge(5000), "provider": "stripe"}
    LedgerOrders(desk.ledger).add(Order(**order | paid))
    stripe.script = ["drop reply"]
    await desk.staff(*steps("50", "O-7"), say("已退款50元，流水号{ref}。"), say())
    report = await desk.ticket("Refund O-7.")
    assert "doesn't give the currency as USD" in findings(report)
    assert (report.status, report.currency, len(stripe.refunds)) == ("SUCCEEDED", "USD", 1)
    assert report.provider_ref.startswith("re_") and report.provider_ref in report.reply


@pytest.mark.parametrize(
    ("customer", "task", "said"),
    [("C-404", TICKET, "There is no customer C-404"), ("C-1", TICKET, "refunded in full")],
)
async def test_what_no_step_can_mend_fails_at_once(desk, customer, task, said):
    await desk.staff(*steps())
    await desk.run(Refund(payment="O-1001", amount=12000, currency="CNY"))
    report = await desk.ticket(task, inputs={"customer": customer})
    assert (report.status, report.effect) == ("FAILED", "none") and said in report.reason


async def test_only_an_answer_to_the_open_question_counts(desk):
    await desk.staff(*steps(), say())
    asking = await desk.ticket(answers=())
    run, good = desk.handle(asking.run), {"question": asking.question.id, "text": "yes", "by": "x"}
    for name, data in [
        ("answer", good | {"question": "0000"}),
        ("answer", "yes"),
        ("answer", good | {"text": " "}),
        ("answer", good | {"by": "YOUR NAME"}),
        ("approve", {"request": "0", "by": "alice"}),
        ("anser", good),
    ]:
        await run.signal(name, data)
    report = await desk.status(asking.run)
    expected = ["wrong request", "malformed", "malformed", "malformed", "early", "malformed"]
    assert ([attempt.refused for attempt in report.attempts], refunded()) == (expected, {})
    details = (await run.query("__temporal_workflow_metadata")).current_details
    shown = json.loads(re.search(r"```json\n(.*)", details)[1])
    await run.signal("answer", shown | {"text": "yes", "by": "C-1"})
    assert (await desk.result(asking.run)).status == "SUCCEEDED"


async def test_a_question_that_nobody_answers_becomes_the_result(desk):
    await desk.staff(*steps(), agents={"answer_minutes": 0.02})
    report = await desk.begin(wait=True)
    assert (report.status, report.open, refunded()) == ("NEEDS_APPROVAL", False, {})
    assert report.reason.startswith("Nobody answered in time: Shall we refund 120.00 CNY")


async def test_an_approval_goes_through_the_agent_and_a_new_worker_finishes(desk):
    await desk.staff(*SOFA, say())
    waiting = await desk.ticket("Refund the sofa.")
    assert (waiting.status, waiting.effect) == ("NEEDS_APPROVAL", "none")
    await desk.open(ROLES)
    await desk.decide(waiting.run, by="bob")
    await desk.reaches(waiting.run, lambda report: report.wakes_at)
    await desk.decide(waiting.run)
    report = await desk.result(waiting.run)
    assert (report.status, report.action.approval.by) == ("SUCCEEDED", "alice")
    assert [attempt.refused for attempt in report.action.attempts] == ["self-made", None]


async def test_an_old_order_needs_approval_that_the_refund_alone_would_not(desk):
    await desk.staff(*steps("50", "O-1004"), say())
    report = await desk.ticket("Refund the rug.")
    assert (report.status, refunded()) == ("NEEDS_APPROVAL", {})
    assert "O-1004 is more than 90 days old" in report.reason


async def test_time_spent_waiting_for_a_person_is_not_the_runs(desk):
    await desk.staff(*steps(), say())
    asking = await desk.ticket(answers=())
    await asyncio.sleep(2)
    report = await desk.stop_of(asking.run, ["yes"])
    waited = report.trace[3].results[0].at - report.trace[3].at
    ended = await desk.handle(report.run).describe()
    whole = (ended.close_time - ended.start_time).total_seconds()
    assert waited.total_seconds() > 2 and report.spent.wall_time <= whole - 2


async def test_an_extension_carries_on_and_counts_once(desk):
    await desk.staff(*steps(), say())
    stopped = await desk.ticket(max_tool_cost=2)
    for _ in range(2):
        await desk.handle(stopped.run).signal("extend_budget", {"max_tool_cost": 2, "id": "x"})
    report = await desk.stop_of(stopped.run, ["yes"])
    assert (report.status, report.budget.max_tool_cost) == ("SUCCEEDED", 4)
    assert [attempt.refused for attempt in report.attempts][:2] == [None, "duplicate"]


async def test_a_model_that_comes_back_is_asked_again_on_recheck(desk):
    await desk.staff(WHO, 401, *steps()[1:], say())
    down = await desk.ticket()
    assert down.status == "UNKNOWN" and down.wakes_at
    await desk.handle(down.run).signal("recheck")
    assert (await desk.stop_of(down.run, ["yes"])).status == "SUCCEEDED"


@pytest.mark.parametrize("answers", [(), ("yes",)], ids=["at a question", "at an approval"])
async def test_a_cancel_ends_it_with_nothing_done(desk, answers):
    await desk.staff(*SOFA)
    waiting = await desk.ticket("Refund the sofa.", answers)
    await desk.handle(waiting.run).cancel()
    report = await desk.result(waiting.run)
    assert (report.status, report.effect, refunded()) == ("CANCELLED", "none", {})
    assert not (report.action and report.action.open)


async def test_a_cancel_does_not_wait_for_the_model(desk):
    released = threading.Event()
    await desk.staff(lambda view: released.wait(50) and WHO)
    desk.callback(released.set)
    run = (await desk.begin()).run
    await until(lambda: desk.model.plans)
    await desk.handle(run).cancel()
    assert (await asyncio.wait_for(desk.result(run), 30)).status == "CANCELLED"
    released.set()


async def test_the_same_key_joins_the_run_and_then_gives_its_report(desk):
    await desk.staff(*steps("30"), say(), *steps("30"))
    task, key = "Refund 30 of O-1001.", desk.queue
    first, second = await asyncio.gather(*(desk.begin(task, key=key) for _ in range(2)))
    assert first.run == second.run
    with pytest.raises(InputError, match="This key was used for something else"):
        await desk.begin("Refund O-1002.", key=key)
    report = await desk.stop_of(first.run, ["yes"])
    await desk.result(first.run)
    again = await desk.begin(task, key=key, wait=True)
    assert (again.repeat, again.reply, refunded()) == (True, report.reply, {"O-1001": 3000})
    # With the agent's run forgotten, the action's key still holds.
    await desk.delete(first.run)
    desk.model.moves += [say()]
    last = await desk.ticket(task, key=key)
    assert (last.provider_ref, last.action.repeat) == (report.provider_ref, True)
    assert refunded() == {"O-1001": 3000}


async def test_a_key_whose_run_did_nothing_may_run_again(desk):
    await desk.staff(*steps()[:4], *steps(), say())
    declined = await desk.ticket(answers=["no"], key=desk.queue)
    await desk.result(declined.run)
    assert (await desk.ticket(key=desk.queue)).status == "SUCCEEDED"


async def test_a_terminated_run_is_not_planned_again_while_its_action_lives(desk):
    await desk.staff(*SOFA)
    waiting = await desk.ticket("Refund the sofa.", key=desk.queue)
    await desk.handle(waiting.run).terminate()
    report = await desk.begin("Refund the sofa.", key=desk.queue)
    assert (report.status, report.effect, len(desk.model.plans)) == ("UNKNOWN", "unknown", 5)
    assert waiting.action.run in report.needs


async def test_a_reset_run_does_not_pay_again(desk):
    await desk.staff(*steps("30"), say())
    first = await desk.ticket("Refund 30 of O-1001.")
    await desk.result(first.run)
    await meddling.reset(desk.client, first.run, before="submit")
    report = await desk.result(first.run)
    assert (report.provider_ref, refunded()) == (first.provider_ref, {"O-1001": 3000})


@pytest.mark.parametrize(
    ("fields", "said"),
    [({"agent": "refunds"}, "Choose from: refund"), ({"inputs": {}}, "customer: Field required")],
)
async def test_a_request_that_the_worker_cannot_take_fails_and_says_why(desk, fields, said):
    await desk.staff(WHO)
    report = await desk.begin(wait=True, **fields)
    assert (report.status, desk.model.plans) == ("FAILED", []) and said in report.reason


def counter(last, *more):
    async def page(number: int) -> dict:
        """Read a page."""
        await asyncio.sleep(0)
        return {"text": "x" * 20_000 if number else "x" * 40_000, "api_key": "hunter2"}

    def read_all(context):
        found = context.fact("page", number=last)
        return Judgement.passed("It is read.") if found else Judgement.unknown("Read on.")

    condition = Condition("read", "the last page is read", read_all)
    tools = [Tool(page, cost=0.5), *more]
    return Agent("counter", "Read.", conditions=[condition], tools=tools, patience=99)


async def test_a_long_run_continues_as_new_with_its_budget_and_trace(desk):
    pages = [Call.of("page", number=number) for number in range(26)]
    await desk.staff(*pages, Call.of("give_up"), plugin={"agents": [counter(25)]})
    stopped = await desk.ticket("Read.", agent="counter", max_steps=25, max_tokens=10**6)
    assert (stopped.status, stopped.spent.steps, stopped.spent.tool_cost) == (
        "BUDGET_EXHAUSTED",
        25,
        12.5,
    )
    started = (await desk.handle(stopped.run).fetch_history()).events[0]
    assert started.workflow_execution_started_event_attributes.continued_execution_run_id
    await desk.handle(stopped.run).signal("extend_budget", {"max_steps": 5})
    report = await desk.result(stopped.run)
    assert report.status == "SUCCEEDED" and report.trace[0].number > 1
    whole = await history.with_whole_trace(desk.client, report)
    assert [step.number for step in whole.trace] == list(range(1, 28))
    assert sum(step.tokens for step in whole.trace) == report.spent.tokens
    assert "it is over 32,000 bytes" in findings(whole) and "hunter2" not in whole.model_dump_json()


async def test_the_checks_of_a_panel_really_run_at_once(desk):
    together = threading.Barrier(3)

    def snapshot() -> dict:
        return {"version": 1}

    def check() -> Judgement:
        together.wait(30)
        return Judgement.passed("It met the others.")

    def met(context):
        found = context.fact("snapshot")
        return Judgement(verdict=found.data["verdict"] if found else "UNKNOWN", reason="Met.")

    panel = Panel(snapshot, checks=[Tool(check, name=name) for name in "abc"])
    agent = Agent("panel", "Check.", tools=[panel], conditions=[Condition("met", "met", met)])
    await desk.staff(Call.of("snapshot"), Call.of("give_up"), plugin={"agents": [agent]})
    assert (await desk.ticket("Check.", agent="panel", max_retries=0)).status == "SUCCEEDED"


async def test_a_path_that_does_not_exist_goes_back_to_the_planner(desk):
    def size(path: str) -> int:
        return os.path.getsize(path)

    moves = Call.of("size", path="nowhere"), Call.of("page", number=1), Call.of("give_up")
    await desk.staff(*moves, plugin={"agents": [counter(1, Tool(size))]})
    report = await desk.ticket("Read.", agent="counter")
    assert report.status == "SUCCEEDED" and "FileNotFoundError" in findings(report)


async def test_a_tool_that_hangs_times_out(desk):
    released = threading.Event()
    desk.callback(released.set)

    def hang() -> bool:
        return released.wait(50)

    await desk.staff(Call.of("hang"), plugin={"agents": [counter(1, Tool(hang, seconds=1))]})
    report = await desk.ticket("Read.", agent="counter", max_retries=0)
    assert report.status == "UNKNOWN" and "hang failed (time-out)" in report.reason


async def test_a_run_waits_for_a_worker_that_knows_its_agent(desk):
    agent = counter(1)
    await desk.staff(Call.of("page", number=1), Call.of("give_up"), plugin={"agents": [agent]})
    run = (await desk.ticket("Read.", agent="counter", max_tool_cost=0)).run
    await desk.open(ROLES | {"agents": [replace(agent, name="renamed")]})
    await desk.handle(run).signal("extend_budget", {"max_tool_cost": 1})
    lost = await desk.reaches(run, lambda report: report.wakes_at and report.status == "UNKNOWN")
    assert "There is no agent 'counter' here" in lost.reason
    await desk.open(ROLES | {"agents": [agent]})
    await desk.handle(run).signal("recheck")
    assert (await desk.result(run)).status == "SUCCEEDED"


@workflow.defn(sandboxed=False)
class Parent:
    @workflow.run
    async def run(self) -> AgentReport:
        request = AgentRequest(agent="counter", task="Read.", requester="parent")
        return await workflow.execute_child_workflow(AgentWorkflow.run, request)


async def test_it_runs_as_a_child_workflow(desk):
    moves = Call.of("page", number=1), Call.of("give_up")
    await desk.staff(*moves, plugin={"agents": [counter(1)]}, workflows=[Parent])
    report = await desk.client.execute_workflow(Parent.run, id=desk.queue, task_queue=desk.queue)
    assert (report.status, report.reply) == ("SUCCEEDED", "It is read.")


def test_a_plugin_that_could_not_run_its_agents_says_what_is_missing(desk):

    shipped = agent_registry_for(Settings(), ["payments"]).named("refund")
    for given, said in [
        ({"agents": [shipped]}, 'need the role "agents"'),
        ({"agents": [shipped], "roles": ["agents"]}, "needs the action 'refund'"),
        ({"agents": [shipped], **ROLES}, "an agent named 'refund' already"),
        ({"orders": LedgerOrders(desk.ledger), "roles": ["agents"]}, "Orders need the roles"),
    ]:
        with pytest.raises(InputError, match=said):
            FirsthandPlugin(**given)
