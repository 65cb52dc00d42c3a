"""Amounts as people type them, as whole minor units."""

import re
from decimal import Decimal
from functools import cache

from firsthand.core.errors import InputError

MAX_AMOUNT = 2**53 - 1  # minor units; every JSON reader holds it exactly

_FULL_WIDTH = {0xFF0C + offset: 0x2C + offset for offset in range(14)}  # comma to nine
_WHOLE = r"[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_AMOUNT = re.compile(rf"({_WHOLE})?(?:\.([0-9]+))?")


@cache
def decimals(currency: str) -> int:
    import iso4217

    try:
        exponent = iso4217.Currency(currency.upper()).exponent
    except ValueError:
        exponent = None
    if exponent is None:
        raise InputError(f"{currency[:20]!r} is no ISO 4217 currency. Write it like USD or CNY.")
    return exponent


def read_number(text: str, places: int) -> Decimal:
    """Digits with a point, and perhaps commas between thousands."""
    shown, text = repr(text[:40]), text.translate(_FULL_WIDTH).strip()
    match = _AMOUNT.fullmatch(text) if 0 < len(text) <= 40 else None
    if not match:
        raise InputError(f"{shown} is not an amount. Write it like 120, 120.50 or 1,200.00.")
    if places and text.count(",") == 1 and match[2] is None:
        raise InputError(
            f"{shown} is ambiguous, as a comma may mark decimals. Write it without one."
        )
    fraction = match[2] or ""
    # 1.200 may be twelve hundred, so a third place is refused even if it is zero.
    if len(fraction) > max(places, 2) or fraction[places:].strip("0"):
        raise InputError(f"{shown} is too precise: the currency has {places} decimal places.")
    return Decimal(text.replace(",", ""))


def read_amount(text: str, currency: str) -> int:
    places = decimals(currency)
    amount = int(read_number(text, places).scaleb(places))
    if not 0 < amount <= MAX_AMOUNT:
        raise InputError(f"An amount is above zero and at most {show(MAX_AMOUNT, currency)}.")
    return amount


def plain(amount: int, currency: str) -> str:
    """As `read_amount` reads it."""
    return f"{Decimal(amount).scaleb(-decimals(currency)):f}"


def show(amount: int, currency: str) -> str:
    return f"{Decimal(amount).scaleb(-decimals(currency)):,} {currency.upper()}"
