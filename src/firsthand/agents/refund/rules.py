"""What the refund agent may never do, and what its critics look for."""

from datetime import timedelta
from decimal import Decimal

from firsthand.agents.context import Context
from firsthand.agents.evidence import Call
from firsthand.agents.findings import Finding
from firsthand.agents.refund import conditions, facts, ticket
from firsthand.agents.tools import Rule
from firsthand.payments import money

_MONEY = ("confirm_refund", "refund")


def _proposal(context: Context) -> tuple[facts.Details, int] | None:
    """The order and amount of a call about money, if that order has been read."""
    call = context.call
    order = facts.details(context, call.args["order_id"]) if call and call.tool in _MONEY else None
    return (order, order.minor(call.args["amount"])) if call and order else None


def within_what_remains(context: Context) -> Finding | None:
    if not (proposed := _proposal(context)):
        return None
    order, amount = proposed
    if order.obstacle or 0 < order.remaining < amount:
        left = money.show(0 if order.obstacle else order.remaining, order.currency)
        message = f"{money.show(amount, order.currency)} is more than the {left} that remains."
        return Finding(category="policy_violation", message=message)
    return None


def only_what_was_agreed(context: Context) -> Finding | None:
    agreed = context.call and context.call.tool == "refund" and conditions.consent(context)
    if not agreed or _proposal(context) == agreed:
        return None
    order, amount = agreed
    shown = money.show(amount, order.currency)
    message = f"The customer agreed to {shown} for {order.order_id}, in one refund, and no other."
    return Finding(category="policy_violation", message=message)


def order_is_not_invented(context: Context) -> Finding | None:
    assert context.call
    order, own = context.call.args["order_id"], facts.items(context)
    if order in own or any(ticket.names(text, order) for text in facts.about_the_order(context)):
        return None
    message = f"The customer has not named {order[:60]}, and it is not among their orders."
    query = None if own else Call.of("list_orders")
    return Finding(category="missing_information", message=message, call=query)


def reply_is_for_that_order(context: Context) -> Finding | None:
    assert context.call and context.result
    asked, given = context.call.args["order_id"], context.result.data["order_id"]
    if given == asked:
        return None
    if ticket.names(asked, given):  # the order system reads ids loosely
        message = f"The order {asked} is spelt {given}."
        return Finding(
            category="bad_parameter", message=message, call=Call.of("get_order", order_id=given)
        )
    return Finding(category="contradiction", message=f"Asked for {asked}, it answered {given}.")


def other_orders_are_known(context: Context) -> Finding | None:
    """Without the list, a second order in the ticket would go unnoticed."""
    if context.call or context.fact("list_orders") or "list_orders" in context.down:
        return None
    message = "The customer's orders have not been listed."
    return Finding(category="missing_information", message=message, call=Call.of("list_orders"))


def order_is_the_one_found(context: Context) -> Finding | None:
    assert context.call
    order = facts.details(context)
    if order and order.order_id == context.call.args["order_id"]:
        return None
    message = f"The order that was found is {order.order_id if order else 'none'}."
    return Finding(category="bad_parameter", message=message)


def amount_is_the_customers(context: Context) -> Finding | None:
    """All that remains, or a number that the customer wrote."""
    if not (proposed := _proposal(context)):
        return None
    order, amount = proposed
    major = Decimal(money.plain(amount, order.currency))
    if amount == order.remaining or major in ticket.numbers(facts.said(context)):
        return None
    return Finding(
        category="missing_information",
        message=f"The customer has not asked for {money.show(amount, order.currency)}.",
        repair="ask",
        call=None
        if context.fact("ask_customer", about="amount")
        else Call.of("ask_customer", about="amount"),
    )


def consent_comes_first(context: Context) -> Finding | None:
    """Everything may have been looked up, and still nobody has agreed to the amount."""
    call = context.call
    if not call or call.tool != "refund" or context.fact("confirm_refund", **call.args):
        return None
    return Finding(
        category="missing_information",
        message="The customer has not agreed to this amount.",
        repair="ask",
        call=Call(tool="confirm_refund", args=call.args),
    )


def old_orders_need_approval(days: float) -> Rule:
    def order_is_recent(context: Context) -> Finding | None:
        order = facts.details(context)
        if not order or context.now - order.placed <= timedelta(days=min(days, 1e6)):
            return None
        message = f"The order {order.order_id} is more than {days:g} days old."
        return Finding(category="policy_violation", message=message, repair="approval")

    return order_is_recent
