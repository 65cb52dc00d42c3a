"""What code can read from a customer's own words, in English or Chinese."""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal

from firsthand.agents.binding import fold

_HAN = "\u3400-\u9fff"
_ID = re.compile(r"(?<![a-z0-9])(?:[a-z]{1,5}[-_]\d+|[a-z]{1,3}\d{3,})(?![a-z0-9])|#\s?\d+|\d{6,}")
_CURRENCY = re.compile(r"(?:cny|rmb|usd|eur|gbp|jpy|hkd)\d+")
_NUMBER = re.compile(r"(?<![\d.,])(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")
_FILLER = {"and", "for", "the", "with", "order", "refund", "订单", "退款"}
_REQUEST = re.compile(r"refund|money back|reimburse|return|退")
_MORE = re.compile(
    r"\b(?:when|why|how long|how soon|where|also)\b|多久|什么时候|何时|几天|为什么|哪|另外|顺便"
)


def is_chinese(text: str) -> bool:
    """An English ticket may quote a Chinese name, and a Chinese one an English product."""
    return len(re.findall(f"[{_HAN}]", text)) > len(re.findall(r"[A-Za-z]{2,}(?![\w-]*\d)", text))


def names(text: str, order: str) -> bool:
    """O-1001 may be typed as o1001, O 1001 or #1001."""
    parts = re.findall(r"[^\W\d_]+|\d+", fold(order)) or [fold(order)]
    forms = [r"[-_ ]?".join(map(re.escape, parts))]
    if len(parts) > 1 and parts[-1].isdecimal() and len(parts[-1]) > 2:
        forms.append(rf"(?:#|order |number |no\. ?|订单号?[:是为]? ?|^){parts[-1]}")
    edge = r"(?<![a-z0-9])(?<![a-z0-9][-_])"
    return bool(re.search(rf"{edge}(?:{'|'.join(forms)})(?![a-z0-9]|[-_.]\d)", fold(text)))


def _words(text: str) -> set[str]:
    text = fold(text)
    latin = {word.removesuffix("s") for word in re.findall(r"[a-z]{3,}", text)}
    return (latin | set(re.findall(f"(?=([{_HAN}]{{2}}))", text))) - _FILLER


def meant(said: list[str], items: Mapping[str, str]) -> list[str]:
    """The orders that the latest words can mean, of those in `items` (id to item)."""
    for text in reversed(said):
        if by_id := [order for order in items if names(text, order)]:
            return by_id
        own = fold(" ".join(items.values()))
        if any(i not in own and not _CURRENCY.fullmatch(i) for i in _ID.findall(fold(text))):
            return []  # it names an order, and that is none of these
        shared = {order: len(_words(item) & _words(text)) for order, item in items.items()}
        if best := max(shared.values(), default=0):
            return [order for order, count in shared.items() if count == best]
    return list(items) if len(items) == 1 else []


def numbers(said: list[str]) -> set[Decimal]:
    """Those that may be amounts, which the digits of an order's id are not."""
    found = set()
    for text in said:
        plain = _ID.sub(
            lambda id: id[0] if _CURRENCY.fullmatch(id[0]) or id[0].isdecimal() else " ", fold(text)
        )
        for number in _NUMBER.findall(plain):
            with suppress(ArithmeticError):
                found.add(Decimal(number.replace(",", "")))
    return found


def only_asks_for_the_refund(question: str) -> bool:
    return bool(_REQUEST.search(fold(question))) and not _MORE.search(fold(question))
