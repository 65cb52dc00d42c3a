"""The reply to the customer: what it must hold, and the only words that a model may use in it."""

from collections.abc import Iterator

from firsthand.agents.agent import Output, questions
from firsthand.agents.context import Context
from firsthand.agents.findings import Finding
from firsthand.agents.refund import facts, ticket
from firsthand.claims.tokenizer import words
from firsthand.payments import money

# Nothing here negates, promises, or names a time or another favour.
_VOCABULARY = """
a about amount an and apologies apologise apologize are as back been complete completed confirmed
contacting customer dear for from has have hello here hi i id in inconvenience is issued it its
made method number of on order original our patience payment please processed provider reaching out
records ref reference refund refunded requested returned s sorry successful successfully thank
thanks that the this to trouble us ve was we with you your
您你好亲爱的客户我们已经为将该订单号办理完成功退款回金额是共计元人民币流水参考编凭证支付方式
原路至到给带来便抱歉感谢耐心联系请留存保处对商品
"""


def _shown(context: Context) -> tuple[facts.Details, str, str | None]:
    made, order = context.fact("refund"), facts.refunded(context)
    assert made
    return order, money.show(made.data["params"]["amount"], order.currency), made.data["ref"]


def write(context: Context) -> str:
    order, amount, ref = _shown(context)
    if ticket.is_chinese(context.task.text):
        text = f"您的订单 {order.order_id} 已退款 {amount}。"
        return text + (f"退款流水号：{ref}。" if ref else "")
    text = f"We have refunded {amount} for your order {order.order_id}."
    return text + (f" The refund's reference is {ref}." if ref else "")


def requirements(context: Context) -> list[str]:
    """What else the ticket asks: other questions, and other orders."""
    text, done = context.task.text, facts.refunded(context).order_id
    asked = filter(None, map(ticket.further, questions(context)))
    others = ticket.others(text, done, facts.items(context))
    label = "订单" if ticket.is_chinese(text) else "the order"
    return [*asked, *(f"{label} {order}" for order in others)]


def gap(context: Context, requirement: str) -> str:
    if ticket.is_chinese(context.task.text):
        return f"以下事项本次未处理：{requirement}"
    return f"Not dealt with here: {requirement}"


def reply_tells_what_was_done(context: Context) -> Iterator[Finding]:
    order, amount, ref = _shown(context)
    own = " ".join(claim.text for claim in context.claims)
    if own == write(context):
        return
    said, [number, *_] = words(own.replace(order.item, " ")), words(amount)
    for what, value in (("reference", ref), ("amount", amount)):
        if value and words(value)[0] not in said:
            message = f"The reply doesn't give the refund's {what}, {value}."
            yield Finding(category="missing_information", message=message)
    allowed = {number, *words(f"{order.order_id} {ref}")}
    if others := [one for one in said if one not in allowed and any(map(str.isdigit, one))]:
        message = f"The reply gives {others[0]}, which is not the amount or the reference."
        yield Finding(category="bad_parameter", message=message)
    yuan = "元" in own or "人民币" in own
    if (yuan and order.currency != "CNY") or not (yuan or order.currency.casefold() in said):
        message = f"The reply doesn't give the currency as {order.currency}."
        yield Finding(category="bad_parameter", message=message)
    if {name for claim in context.claims for name in claim.cites} - set(context.read):
        message = f"Cite only the refund and its order: {', '.join(context.read)}."
        yield Finding(category="bad_parameter", message=message)
    if any(claim.answers for claim in context.claims):
        message = "The evidence meets no requirement but the refund. List the others as unanswered."
        yield Finding(category="missing_information", message=message)
    if ticket.is_chinese(context.task.text) and own.replace(order.item, "").isascii():
        yield Finding(
            category="bad_parameter",
            message="The ticket is in Chinese, and the reply is not.",
            severity="warning",
        )


OUTPUT = Output(
    write=write, requirements=requirements, gap=gap, vocabulary=_VOCABULARY, max_characters=800
)
