"""`firsthand ledger add` and `firsthand ledger list`."""

import json
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from firsthand.actions import money
from firsthand.actions.interface import ActionError
from firsthand.actions.payments import Payment
from firsthand.actions.refunds import PaymentId
from firsthand.activities.payments.ledger import Ledger
from firsthand.cli import render
from firsthand.config import Settings
from firsthand.core.errors import InputError


def new_payment(name: str, amount: str, currency: str, state: str, disputed: bool) -> Payment:
    try:
        name = TypeAdapter(PaymentId).validate_python(name.strip())
    except ValidationError:
        raise InputError("A payment's id is one word of up to 200 characters, like p-1.") from None
    currency = currency.strip().upper()
    minor = money.read_amount(amount, currency)
    return Payment(id=name, amount=minor, currency=currency, state=state, disputed=disputed)


def run(new: Payment | None, as_json: bool, config: Path | None) -> None:
    """Adds a payment and shows it, or with none, shows them all."""
    ledger = Ledger(Settings.load(config))
    try:
        if new:
            ledger.add(new)
        payments = [ledger.payment(new.id)] if new else ledger.payments()
    except ActionError as error:
        raise InputError(str(error)) from None
    if as_json:
        rows = [payment.model_dump(exclude={"aliases", "request_id"}) for payment in payments]
        print(json.dumps(rows[0] if new else {"payments": rows}))
    elif payments:
        render.table([_row(payment) for payment in payments])
    else:
        print("No payments yet. Add one with `firsthand ledger add`.")


def _row(payment: Payment) -> dict[str, str]:
    return {
        "payment": payment.id,
        "amount": money.show(payment.amount, payment.currency),
        "refunded": money.show(payment.refunded, payment.currency),
        "state": payment.state + (", disputed" if payment.disputed else ""),
    }
