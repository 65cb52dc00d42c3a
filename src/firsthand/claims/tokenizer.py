"""Splits a sentence into words, numbers with their units, names and punctuation."""

import re
import unicodedata
from decimal import Decimal
from typing import Literal, NamedTuple

_PLAIN_MARKS = str.maketrans("\u2010\u2012\u2013\u2212\u2018\u2019\u201c\u201d", "----''" + '""')
_END = r"(?![\w]|[.,:/@#+=%~?&-]+[a-z0-9])"
_UNIT = r"%|percent|(?:[kmgtp]i?b|b|bytes?)(?:/s)?|ms|s|sec|seconds?|min|minutes?|h|hours?|days?"
_TOKEN = re.compile(
    r"(?P<number>(?:(?<![\w/-])-)?(?:\d{1,3}(?:,\d{3}){1,6}|\d{1,24})(?:\.\d{1,24})?)"
    rf"(?: ?(?P<unit>{_UNIT}|(?-i:[A-Z]{{3}})){_END}|{_END})"
    r"|(?P<word>(?:(?<![\w/-])[-/])?[a-z0-9](?:[\w.,:/@#+=%~?&-]*[a-z0-9])?)"
    r"|[^\s'\"`_-]",
    re.ASCII | re.IGNORECASE,
)
_UNIT_NAMES = {"percent": "%", "byte": "b", "sec": "s", "second": "s", "minute": "min", "hour": "h"}
_IRREGULAR = {
    "held": "hold", "sent": "send", "wrote": "write", "written": "write", "took": "take",
    "taken": "take", "ran": "run", "running": "run", "made": "make", "kept": "keep", "paid": "pay",
    "spent": "spend", "found": "find", "shown": "show", "dropped": "drop", "stopped": "stop",
}  # fmt: skip


class Token(NamedTuple):
    text: str  # folded; a number has one spelling, so that 1,200.00 is 1200
    kind: Literal["word", "number", "unit", "name", "sign", "punctuation"]
    unit: str = ""  # of a number


def fold(text: str) -> str:
    """One spelling of what phones, word processors and Chinese keyboards type differently."""
    return _normalize(text).casefold()


def _normalize(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS)


def tokenize(text: str) -> list[Token]:
    """Letters outside ASCII are signs, one by one, since Chinese has no spaces."""
    found = []
    for match in _TOKEN.finditer(re.sub(r"'[sS]\b", "", _normalize(text))):
        token, unit = match[0].casefold(), (match["unit"] or "").lower()
        if match["number"]:
            number = f"{Decimal(match['number'].replace(',', '')).normalize():f}"
            found.append(Token(number, "number", unit_name(unit)))
            found += [Token(unit, "unit")] if unit else []
        elif match["word"]:
            found.append(Token(token, "name" if is_name(token) else "word"))
        elif token in ",.;:()!?" or unicodedata.category(token[0])[0] in "PZ" * (token > "~"):
            found.append(Token(token, "punctuation"))
        else:
            found.append(Token(token, "sign"))
    return found


def words(text: str) -> list[str]:
    return [token.text for token in tokenize(text) if token.kind != "punctuation"]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def is_name(text: str) -> bool:
    """Whether it is an id, a path or an address."""
    return bool(re.search(r"[\d_@/.]", text))


def unit_name(unit: str) -> str:
    """One spelling of a unit: "Seconds" is "s"."""
    head, slash, per = unit.strip().lower().partition("/")
    head = head.removesuffix("s") if len(head) > 3 else head
    return _UNIT_NAMES.get(head, head) + slash + per


def stem(word: str) -> str:
    if not word.isalpha():
        return word
    word = _IRREGULAR.get(word, word)
    for suffix in ("ing", "ed", "es", "s", "ly", "e"):
        if word.endswith(suffix) and len(word) - len(suffix) >= 2:
            return word.removesuffix(suffix)
    return word


def is_participle(word: str) -> bool:
    return word.endswith("ed") or (word in _IRREGULAR and not word.endswith("ing"))
