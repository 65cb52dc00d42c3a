"""The refund agent's tools. None takes a customer: who is asking comes from the caller."""

from collections.abc import Mapping
from typing import Literal

from firsthand.actions.interface import ActionError, Facts, Failure
from firsthand.agents.context import Context, Task
from firsthand.agents.refund import facts, ticket
from firsthand.agents.refund.orders import Orders
from firsthand.payments import money
from firsthand.payments.provider import Provider
from firsthand.payments.refunds import Refund

_LISTED, _SHOWN = 30, 8


class Shop:
    def __init__(self, orders: Orders, providers: Mapping[str, Provider], default: str) -> None:
        self._orders, self._providers, self._default = orders, providers, default

    def get_customer(self, task: Task) -> Facts:
        """Look up the customer who sent the ticket."""
        found = self._orders.customer(task.inputs["customer"])
        return {"found": bool(found), "id": found.id if found else task.inputs["customer"]}

    def list_orders(self, task: Task) -> list[Facts]:
        """List the customer's orders."""
        customer = task.inputs["customer"]
        own = [order for order in self._orders.orders(customer) if order.customer == customer]
        # An old order that the ticket names must not fall off the list.
        own.sort(key=lambda order: not ticket.names(task.text, order.id))
        return [{"order_id": order.id, "item": order.item[:200]} for order in own[:_LISTED]]

    def get_order(self, order_id: str, task: Task) -> Facts:
        """Read one order, with how much of it can be refunded."""
        order = self._orders.order(order_id)
        if not order:
            return {"status": "no such order", "order_id": order_id}
        if order.customer != task.inputs["customer"]:  # nothing more of it may reach the model
            return {"status": "another customer's", "order_id": order.id}
        name = order.provider or self._default
        if name not in self._providers:
            raise ActionError(Failure.AUTH, f"This worker has no provider {name!r}.")
        provider = self._providers[name]
        payment = provider.payment(provider.canonical(order.payment))
        unpaid = None if payment.state == "paid" else f"its payment is {payment.state}"
        disputed = "its payment is disputed" if payment.disputed else None
        found = facts.Details(
            order_id=order.id,
            customer=order.customer,
            item=order.item[:200],
            placed=order.placed,
            payment=order.payment,
            provider=name,
            currency=payment.currency,
            paid=money.plain(payment.amount, payment.currency),
            refundable=money.plain(max(0, payment.amount - payment.refunded), payment.currency),
            obstacle=order.no_refund or unpaid or disputed,
            version=payment.version,
        )
        return {"status": "found"} | found.model_dump(mode="json", exclude_none=True)


def ask_customer(about: Literal["order", "amount"], context: Context) -> str:
    """Ask the customer which order they mean, or what amount they want back."""
    chinese = ticket.is_chinese(context.task.text)
    if about == "amount" and chinese:
        return "您希望退款多少金额？请用阿拉伯数字回复。"
    if about == "amount":
        return "What amount would you like refunded? Please give it in digits."
    listed = list(facts.items(context).items())[:_SHOWN]
    choice = ", ".join(f"{order} ({item})" for order, item in listed)
    asked = (
        "您要退的是哪个订单？请提供订单号。"
        if chinese
        else "Which order do you mean? Please give its number."
    )
    return f"{asked} {choice}".strip()


def confirm_refund(order_id: str, amount: str, context: Context) -> str:
    """Ask the customer to agree to a refund. The amount is a number such as 120.00."""
    order = _looked_up(context, order_id)
    shown = money.show(order.minor(amount), order.currency)
    if ticket.is_chinese(context.task.text):
        return (
            f"为订单 {order.order_id}（{order.item}）退款 {shown}，确认吗？请只回复“确认”或“不要”。"
        )
    return (
        f"Shall we refund {shown} for order {order.order_id} ({order.item})? Answer only yes or no."
    )


def refund(order_id: str, amount: str, context: Context) -> Refund:
    """Make the refund that the customer has agreed to."""
    order = _looked_up(context, order_id)
    return Refund(
        payment=order.payment,
        amount=order.minor(amount),
        currency=order.currency,
        provider=order.provider,
    )


def _looked_up(context: Context, order_id: str) -> facts.Details:
    if not (order := facts.details(context, order_id)):
        raise ValueError(f"{order_id[:60]} has not been read with get_order.")
    return order
