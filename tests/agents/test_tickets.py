"""What code reads from a customer's words."""

import json
from decimal import Decimal

import pytest

from firsthand import Settings
from firsthand.agents import Call
from firsthand.agents.answers import Answer, agreement
from firsthand.agents.refund import ticket
from firsthand.agents.runtime.needs import Outcome
from firsthand.temporal.plugin import agent_registry_for
from support.episodes import Episode
from support.helpdesk import LIST, WHO, confirm, pay, read, steps, stock

ITEMS = {
    "O-1001": "desk lamp",
    "O-1002": "floor lamp",
    "O-1003": "蓝牙耳机",
    "O-10": "RTX4090 card",
}


@pytest.mark.parametrize(
    ("said", "orders"),
    [
        (["Refund O-1001, please."], ["O-1001"]),
        (["refund o1001"], ["O-1001"]),
        (["Order #1002 broke"], ["O-1002"]),
        (["order 1002."], ["O-1002"]),
        (["订单Ｏ－１００２坏了"], ["O-1002"]),  # noqa: RUF001
        (["订单号：1001，请退款"], ["O-1001"]),
        (["O\u20111001 (pasted from a web page)"], ["O-1001"]),
        (["O-1001 and O-1002"], ["O-1001", "O-1002"]),
        (["The desk lamp broke"], ["O-1001"]),
        (["My lamps broke"], ["O-1001", "O-1002"]),
        (["耳机坏了"], ["O-1003"]),
        (["The RTX4090 is dead"], ["O-10"]),
        (["Refund CNY120 for the desk lamp"], ["O-1001"]),
        (["Refund the desk lamp, O-10011"], []),
        (["Refund XO-1001"], []),
        (["Refund 1001 yuan"], []),
        (["The order number is 1002"], ["O-1002"]),
        (["Order: 1002"], ["O-1002"]),
        (["订单编号1002"], ["O-1002"]),
        (["Refund it to my card"], []),
        (["It broke"], []),
        (["It broke", "1002"], ["O-1002"]),
        (["Refund O-1001", "Sorry, I meant O-1002", "yes"], ["O-1002"]),
    ],
)
def test_the_order_that_is_meant(said, orders):
    assert ticket.meant(said, ITEMS) == orders


def test_a_sole_order_is_meant_unless_another_is_named():
    assert ticket.meant(["It broke"], {"O-1": "lamp"}) == ["O-1"]
    assert ticket.meant(["Refund O-2"], {"O-1": "lamp"}) == []


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("Refund $30.50 of O-1001.", ["30.5"]),
        ("请退５０元", ["50"]),
        ("订单O-1001有划痕，50元退给我就行", ["50"]),
        ("CNY1,200.00, order #77", ["1200"]),
        ("Refund 100000 yen", ["100000"]),
    ],
)
def test_the_numbers_that_may_be_amounts(text, amounts):
    assert ticket.numbers([text]) == set(map(Decimal, amounts))


@pytest.mark.parametrize(
    ("text", "chinese"),
    [
        ("请退款 O-1001", True),
        ("我的 Apple Watch 坏了", True),
        ("Refund the 台灯 that I bought", False),
    ],
)
def test_the_language(text, chinese):
    assert ticket.is_chinese(text) is chinese


YES = [
    "确认退款",
    "是的，请退款",
    "Yes, please refund it",
    "好的~",
    "yes 👍",
    "Please go ahead",
    "yes",
    " Yes, please! ",
    "Y",
    "OK thanks",
    "That\u2019s right.",
    "确认",
    "好的，谢谢",
    "是的。",
    "“确认”",
]
NO = ["no", "No, thanks.", "不要", "不用了，谢谢", "取消"]
NEITHER = [
    "Please confirm",
    "请确认",
    "对了",
    "退款50",
    "yes?",
    "yes but half",
    "yes no",
    "not ok",
    "yesterday",
    "不确认",
    "好吗",
    "对不起",
    "please",
    "yes " * 999 + "?",
]


@pytest.mark.parametrize(("texts", "meaning"), [(YES, True), (NO, False), (NEITHER, None)])
def test_only_a_plain_yes_or_no_counts(texts, meaning):
    assert [text for text in texts if agreement(text) is not meaning] == []


def test_an_answer_that_masking_lengthens_can_be_read_back():
    answer = Answer(question="q", by="x", text="password: abc " + "x" * 985)
    assert Answer.model_validate_json(answer.model_dump_json()) == answer


def handled(task, *moves, answers=()):
    stock()
    agent = agent_registry_for(Settings(), ["payments"]).named("refund")
    episode = Episode(agent, *moves, "give_up", task=task, inputs={"customer": "C-1"})
    episode.answers = list(answers)
    return episode


@pytest.mark.parametrize(
    ("task", "left"),
    [
        ("The desk lamp and the kettle both broke. Refund O-1001 first.", ["the order O-1002"]),
        ("Refund O-1001 and O-7777.", ["the order O-7777"]),
        (
            "Refund O-1001. Can I return the kettle too?",
            ["Can I return the kettle too?", "the order O-1002"],
        ),
        ("订单O-1001请退款，发票怎么开？", ["发票怎么开？"]),
        ("O-1001 broke and I want a refund. Can you help?", []),
        ("台灯O-1001坏了，可以退款吗？", []),
    ],
)
def test_what_else_a_ticket_asks_is_reported_though_the_planner_never_lists_the_orders(task, left):
    report = handled(task, WHO, read(), confirm(), pay()).play()
    assert (report.status, list(report.not_done)) == ("SUCCEEDED", left)


@pytest.mark.parametrize("answer", ["It's 1002", "是1002", "o-1002"])
def test_a_bare_number_answers_which_order(answer):
    which = Call.of("ask_customer", about="order")
    episode = handled("It broke.", WHO, LIST, which, *steps("89", "O-1002")[2:], answers=[answer])
    assert episode.play().status == "SUCCEEDED"


@pytest.mark.parametrize("answer", ["Yes, it sat on my sofa", "1002"])
def test_words_in_another_answer_do_not_change_the_order(answer):
    episode = handled("Refund O-1001.", *steps()[:4], confirm(), pay(), answers=[answer])
    assert (episode.play().status, episode.actions[0].params["payment"]) == ("SUCCEEDED", "O-1001")


def test_an_old_question_is_not_asked_again_when_its_answer_expires():
    def slowly(question):
        episode.passes(waited := 13 * 3600)
        text = episode.answers.pop(0)
        return Outcome(answer=Answer(question=question.id, text=text, by="x"), waited=waited)

    moves = [*steps()[:4], Call.of("ask_customer", about="amount"), confirm("60"), pay("60")]
    episode = handled("Refund O-1001.", *moves, answers=["Only part", "60", "yes"])
    episode.ask = slowly
    assert (episode.play().status, len(episode.questions)) == ("SUCCEEDED", 3)
    assert episode.actions[0].params["amount"] == 6000


def test_the_planner_is_not_told_to_mend_what_the_runtime_has_mended():
    episode = handled("Refund O-1001.", read(), WHO, pay(), pay())
    report = episode.play()
    repaired = [step.call.tool for step in report.trace if step.by == "runtime"]
    assert (report.status, repaired) == ("SUCCEEDED", ["list_orders", "confirm_refund"])
    assert [json.loads(prompt.user)["findings"] for prompt in episode.prompts[:4]] == [[]] * 4


def test_a_tool_whose_only_call_would_be_refused_is_not_offered():
    episode = handled("The kettle leaks.", WHO, LIST, LIST)
    episode.play()
    offered = [{offer.name for offer in prompt.tools} for prompt in episode.prompts]
    assert "list_orders" in offered[2] and offered[3] == offered[2] - {"list_orders"}
