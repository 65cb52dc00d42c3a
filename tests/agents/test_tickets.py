"""What code reads from a customer's words."""

from decimal import Decimal

import pytest

from firsthand.agents.answers import agreement
from firsthand.agents.refund import ticket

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
