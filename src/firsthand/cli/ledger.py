"""`firsthand ledger add`, `add-order` and `list`."""

import json
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from firsthand.actions.interface import ActionError
from firsthand.agents.refund.orders import Order
from firsthand.cli import render
from firsthand.config.settings import Settings
from firsthand.core.errors import InputError
from firsthand.core.text import one_line
from firsthand.core.times import short
from firsthand.payments import money
from firsthand.payments.ledger_orders import LedgerOrders
from firsthand.payments.provider import Payment
from firsthand.payments.providers.ledger import Ledger
from firsthand.payments.refunds import PaymentId


def _id(text: str, of: str, example: str) -> str:
    try:
        return TypeAdapter(PaymentId).validate_python(text.strip())
    except ValidationError:
        raise InputError(
            f"{of}'s id is one word of up to 200 characters, like {example}."
        ) from None


def new_payment(name: str, amount: str, currency: str, state: str, disputed: bool) -> Payment:
    name = _id(name, "A payment", "p-1")
    currency = currency.strip().upper()
    minor = money.read_amount(amount, currency)
    return Payment(id=name, amount=minor, currency=currency, state=state, disputed=disputed)


def new_order(
    name: str,
    customer: str,
    item: str,
    payment: str | None,
    provider: str,
    placed: str | None,
    no_refund: str | None,
) -> Order:
    try:
        when = datetime.fromisoformat(placed.strip()) if placed else datetime.now(UTC)
        when = when.astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError("--placed is no date. Write it like 2026-03-02.") from None
    if not 0 < len(item.strip()) <= 200:
        raise InputError("--item takes 1 to 200 characters.")
    return Order(
        id=_id(name, "An order", "O-1001"),
        customer=_id(customer, "A customer", "C-1"),
        item=one_line(item.strip()),
        payment=_id(payment or name, "A payment", "p-1"),
        provider=_id(provider, "A provider", "stripe"),
        placed=when,
        no_refund=one_line(no_refund.strip()) if no_refund else None,
    )


def add_order(
    order: Order,
    name: str,
    amount: str | None,
    currency: str | None,
    as_json: bool,
    config: Path | None,
) -> None:
    ledger, own = Ledger(Settings.load(config)), order.provider == "ledger"
    if bool(amount) != bool(currency) or (amount and not own):
        raise InputError("Give --amount with --currency, and only for a payment in the ledger.")
    payment = (
        new_payment(order.payment, amount, currency, "paid", False) if amount and currency else None
    )
    try:
        if own and not payment:
            ledger.payment(order.payment)
        (orders := LedgerOrders(ledger)).add(order, one_line(name.strip()), payment)
        kept = orders.order(order.id) or order
    except ActionError as error:
        raise InputError(str(error)) from None
    if as_json:
        print(kept.model_dump_json())
    else:
        render.table([_order_row(kept)])


def run(new: Payment | None, as_json: bool, config: Path | None) -> None:
    """Adds a payment and shows it, or with none, shows them all."""
    ledger = Ledger(Settings.load(config))
    try:
        if new:
            ledger.add(new)
        payments = [ledger.payment(new.id)] if new else ledger.payments()
        orders = [] if new else LedgerOrders(ledger).all()
    except ActionError as error:
        raise InputError(str(error)) from None
    if as_json:
        rows = [payment.model_dump(exclude={"aliases", "request_id"}) for payment in payments]
        listed = {"orders": [order.model_dump(mode="json") for order in orders]} if orders else {}
        print(json.dumps(rows[0] if new else {"payments": rows} | listed))
        return
    if payments:
        render.table([_row(payment) for payment in payments])
    else:
        print("No payments yet. Add one with `firsthand ledger add`.")
    if orders:
        print()
        render.table([_order_row(order) for order in orders])


def _order_row(order: Order) -> dict[str, str | None]:
    fields = order.model_dump(exclude={"id"}) | {"placed": short(order.placed)}
    return {"order": order.id} | fields


def _row(payment: Payment) -> dict[str, str]:
    return {
        "payment": payment.id,
        "amount": money.show(payment.amount, payment.currency),
        "refunded": money.show(payment.refunded, payment.currency),
        "state": payment.state + (", disputed" if payment.disputed else ""),
    }
