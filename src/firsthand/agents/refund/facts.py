"""The refund agent's evidence, as typed values."""

from datetime import datetime

from firsthand.agents.context import Context
from firsthand.agents.evidence import AgentEvidence
from firsthand.agents.refund import ticket
from firsthand.core.value import Value
from firsthand.payments import money


class Details(Value):
    """An order of the customer's, with its payment as the provider has it now."""

    order_id: str
    customer: str
    item: str
    placed: datetime
    payment: str
    provider: str
    currency: str
    paid: str
    refundable: str
    obstacle: str | None = None
    version: str | None = None

    def minor(self, amount: str) -> int:
        """A planner may copy the currency along with the number."""
        number = amount.strip().upper().removesuffix(self.currency).strip()
        return money.read_amount(number, self.currency)

    @property
    def remaining(self) -> int:
        places = money.decimals(self.currency)
        return int(money.read_number(self.refundable, places).scaleb(places))


def details(context: Context, order_id: str | None = None) -> Details | None:
    """Of the order that was last looked up, if it is the customer's."""
    found = context.fact("get_order", **({"order_id": order_id} if order_id else {}))
    return Details(**found.data) if found and found.data["status"] == "found" else None


def refunded(context: Context) -> Details:
    """The order as it stood when its refund was sent."""
    made = context.fact("refund")
    found = made and context.before("get_order", order_id=made.call.args["order_id"])
    assert found
    return Details(**found.data)


def items(context: Context) -> dict[str, str]:
    listed = context.fact("list_orders") or context.before("list_orders")
    return {order["order_id"]: order["item"] for order in listed.data} if listed else {}


def _answers(context: Context) -> list[AgentEvidence]:
    """Those that say more than yes or no, oldest first."""
    answers = [*context.facts("ask_customer"), *context.facts("confirm_refund")]
    return sorted((a for a in answers if a.data["agrees"] is None), key=lambda answer: answer.step)


def said(context: Context) -> list[str]:
    """The ticket, and then the customer's answers."""
    return [context.task.text, *(answer.data["answer"] for answer in _answers(context))]


def about_the_order(context: Context) -> list[str]:
    """As `said`, but an answer to another question counts only if it gives an order's id."""
    texts, own = [context.task.text], items(context)
    for answer in _answers(context):
        text = answer.data["answer"]
        if answer.call.args.get("about") == "order":
            texts.append(f"{text} {ticket.as_order_numbers(text)}")
        elif any(ticket.names(f" {text}", order) for order in own):  # a bare number is an amount
            texts.append(text)
    return texts
