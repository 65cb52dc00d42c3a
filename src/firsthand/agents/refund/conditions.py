"""When a ticket's refund counts as done."""

from firsthand.agents.context import Context
from firsthand.agents.findings import Judgement
from firsthand.agents.refund import facts, ticket
from firsthand.payments import money


def customer_is_known(context: Context) -> Judgement:
    if not (found := context.fact("get_customer")):
        return Judgement.unknown("Call get_customer.")
    if not found.data["found"]:
        return Judgement.failed(f"There is no customer {found.data['id']}.", final=True)
    return Judgement.passed(f"{found.data['id']} is a customer.")


def order_is_found(context: Context) -> Judgement:
    """The planner picks it, but only an order that the customer's own words point to counts."""
    found, listed = context.fact("get_order"), context.fact("list_orders")
    if listed and not listed.data and not found:
        return Judgement.failed("The customer has no orders.", final=True)
    if not found:
        return Judgement.unknown("Call get_order." if listed else "Call list_orders.")
    order, said = found.data["order_id"], facts.about_the_order(context)
    if found.data["status"] == "no such order":
        return Judgement.failed(f"There is no order {order}.")
    meant = ticket.meant(said, facts.items(context))
    named = any(ticket.names(text, order) for text in (said[-1:] if meant else said))
    if named or meant == [order] or (order in meant and ticket.names(" ".join(said), order)):
        return Judgement.passed(f"The customer means the order {order}.")
    if meant and order not in meant:
        return Judgement.failed(f"The customer means {' or '.join(meant)}, and not {order}.")
    ask = "Call ask_customer." if listed else "Call list_orders."
    return Judgement.unknown(f"Nothing that the customer said singles out {order}. {ask}")


def order_is_theirs(context: Context) -> Judgement:
    found, customer = context.fact("get_order"), context.task.inputs["customer"]
    assert found
    order = found.data["order_id"]
    if found.data.get("customer") != customer:
        return Judgement.failed(f"The order {order} is not {customer}'s.", final=True)
    return Judgement.passed(f"The order {order} is {customer}'s.")


def order_is_refundable(context: Context) -> Judgement:
    if not (order := facts.details(context)):
        return Judgement.unknown("The order is not the customer's.")
    obstacle = order.obstacle or (None if order.remaining else "it has been refunded in full")
    if obstacle:
        return Judgement.failed(f"{order.order_id} can't be refunded: {obstacle}.", final=True)
    left = money.show(order.remaining, order.currency)
    return Judgement.passed(f"Up to {left} of {order.order_id} can be refunded.")


def consent(context: Context) -> tuple[facts.Details, int] | None:
    """The order and the amount of the last question, if the answer was a plain yes."""
    order, answer = facts.details(context), context.fact("confirm_refund")
    if (
        order
        and answer
        and answer.data["agrees"]
        and answer.call.args["order_id"] == order.order_id
    ):
        return order, order.minor(answer.call.args["amount"])
    return None


def customer_consents(context: Context) -> Judgement:
    if agreed := consent(context):
        order, amount = agreed
        shown = money.show(amount, order.currency)
        return Judgement.passed(f"The customer agreed to {shown} for {order.order_id}.")
    answer = context.fact("confirm_refund")
    if answer and answer.data["agrees"] is False:
        return Judgement.failed("The customer declined the refund.", final=True)
    if answer and answer.data["agrees"] is None:
        return Judgement.unknown(f"The answer in {answer.id} is no plain yes. Call confirm_refund.")
    return Judgement.unknown("Call confirm_refund.")


def refund_is_verified(context: Context) -> Judgement:
    if not (made := context.fact("refund")):
        return Judgement.unknown("Call refund.")
    order = facts.refunded(context)
    asked = made.data["params"]
    if (asked["amount"], asked["currency"]) != (
        order.minor(made.call.args["amount"]),
        order.currency,
    ):
        return Judgement.failed("The refund that was made is not the one asked for.", final=True)
    return Judgement.passed(made.data["reason"])
