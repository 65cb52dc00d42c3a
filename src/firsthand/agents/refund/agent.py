"""customer → order → theirs and refundable → consent to the amount → refund → verify → reply"""

from firsthand.actions.request import Name
from firsthand.agents.agent import Agent, Condition, Stage
from firsthand.agents.refund import conditions, reply, rules, tools
from firsthand.agents.tools import ActionTool, Question, Tool
from firsthand.core.value import Setting

NAME = "refund"


class Ticket(Setting):
    customer: Name


def refund_agent(shop: tools.Shop, days: float) -> Agent:
    identify = [
        Condition("customer", "the customer is known", conditions.customer_is_known),
        Condition("order", "the order is found", conditions.order_is_found),
    ]
    prepare = [
        Condition("theirs", "the order is the customer's", conditions.order_is_theirs),
        Condition("refundable", "the order can be refunded", conditions.order_is_refundable),
        Condition("consent", "the customer agrees to the amount", conditions.customer_consents),
    ]
    pay = [Condition("refunded", "the refund is verified", conditions.refund_is_verified)]
    return Agent(
        NAME,
        "Refund one order of the customer's, for the amount that their ticket asks for, or else "
        "for all that remains. Then tell them the amount and the refund's reference.",
        inputs=Ticket,
        stages=[
            Stage("identify", identify, [rules.other_orders_are_known]),
            Stage(
                "prepare",
                prepare,
                [rules.consent_comes_first, rules.old_orders_need_approval(days)],
            ),
            Stage("refund", pay),
        ],
        invariants=[rules.within_what_remains, rules.only_what_was_agreed],
        tools=[
            Tool(shop.get_customer, serves=["customer"], expires=86400),
            Tool(shop.list_orders, serves=["order"], expires=None, optional=True),
            Tool(
                shop.get_order,
                serves=["order", "consent"],
                pre=[rules.order_is_not_invented],
                post=[rules.reply_is_for_that_order],
            ),
            Question(tools.ask_customer, serves=["order", "consent"], expires=None),
            Question(
                tools.confirm_refund,
                serves=["consent"],
                pre=[rules.order_is_the_one_found, rules.amount_is_the_customers],
            ),
            ActionTool(tools.refund, serves=["refunded"]),
        ],
        critics=[reply.reply_tells_what_was_done],
        output=reply.OUTPUT,
    )
