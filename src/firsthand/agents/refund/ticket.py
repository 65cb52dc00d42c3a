"""What code can read from a customer's own words, in English or Chinese."""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal

from firsthand.claims.tokenizer import fold

_HAN = "\u3400-\u9fff"
_ID = re.compile(r"(?<![a-z0-9])(?:[a-z]{1,5}[-_]\d+|[a-z]{1,3}\d{3,})(?![a-z0-9])|#\s?\d+|\d{6,}")
_CURRENCY = re.compile(r"(?:cny|rmb|usd|eur|gbp|jpy|hkd)\d+")
_NUMBER = re.compile(r"(?<!\d)(?<!\d[.,])(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?")
_LABEL = r"#|(?:order|number|no\.)(?: id| number| no\.?)?(?: is| was)?[ :#]*|订单编?号?[:是为 #]*|^"
# Words of any ticket, which must not point to an order whose item happens to have one.
_FILLER = (
    "a an and as at back bank by card for in is it money my no of on or order please refund set so "
    "thank the to up we with yes you 订单 退款 谢谢"
)
_IGNORED = set(_FILLER.split())
_REQUEST = re.compile(r"refund|money back|reimburse|return|退|help|possible|帮|可以吗|好吗|行吗")
_MORE = re.compile(
    r"\b(?:when|why|how long|how soon|where|also|too|as well|another|other)\b"
    "|多久|什么时候|何时|几天|为什么|哪|另|顺便|也|还"
)


def is_chinese(text: str) -> bool:
    """An English ticket may quote a Chinese name, and a Chinese one an English product."""
    return len(re.findall(f"[{_HAN}]", text)) > len(re.findall(r"[A-Za-z]{2,}(?![\w-]*\d)", text))


def names(text: str, order: str) -> bool:
    """O-1001 may be typed as o1001, O 1001 or #1001."""
    parts = re.findall(r"[^\W\d_]+|\d+", fold(order)) or [fold(order)]
    forms = [r"[-_ ]?".join(map(re.escape, parts))]
    if len(parts) > 1 and parts[-1].isdecimal() and len(parts[-1]) > 2:
        forms.append(f"(?:{_LABEL}){parts[-1]}")
    edge = r"(?<![a-z0-9])(?<![a-z0-9][-_])"
    return bool(re.search(rf"{edge}(?:{'|'.join(forms)})(?![a-z0-9]|[-_.]\d)", fold(text)))


def _words(text: str) -> set[str]:
    text = fold(text)
    latin = {word.removesuffix("s") for word in set(re.findall("[a-z]{2,}", text)) - _IGNORED}
    return (latin | set(re.findall(f"(?=([{_HAN}]{{2}}))", text))) - _IGNORED


def as_order_numbers(answer: str) -> str:
    """In an answer to "which order?", a bare number is an order's."""
    return re.sub(r"(?<![a-z0-9#_-])(?=\d{3})", " #", fold(answer))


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


def others(text: str, done: str, items: Mapping[str, str]) -> list[str]:
    """The orders besides `done` that a ticket speaks of, by id or by item."""
    left = _words(text) - _words(items.get(done, ""))
    found = [
        order
        for order, item in items.items()
        if names(text, order) or 0 < len(_words(item)) <= 2 * len(_words(item) & left)
    ]
    if prefix := re.match(r"[A-Za-z]+[-_]?(?=\d+$)", done):  # also one that isn't on the list
        alike = re.findall(rf"(?<![a-z0-9]){fold(prefix[0])}\d+", fold(text))
        found += [one.upper() for one in alike if not any(names(one, o) for o in (done, *found))]
    return [order for order in dict.fromkeys(found) if order != done]


def numbers(said: list[str]) -> set[Decimal]:
    """Those that may be amounts, which the digits of an order's id are not."""
    found = set()
    for text in (text.replace("，", " ") for text in said):
        plain = _ID.sub(
            lambda id: id[0] if _CURRENCY.fullmatch(id[0]) or id[0].isdecimal() else " ", fold(text)
        )
        for number in _NUMBER.findall(plain):
            with suppress(ArithmeticError):
                found.add(Decimal(number.replace(",", "")))
    return found


def further(question: str) -> str | None:
    """What it asks besides the refund. Chinese joins sentences with commas, so the last counts."""
    asked = re.split("[，\uff1b]", question)[-1].strip()
    return None if _REQUEST.search(fold(asked)) and not _MORE.search(fold(asked)) else asked
