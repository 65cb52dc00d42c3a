"""Python's own parser of regular expressions, and the bytes that one of its nodes accepts."""

import importlib
import re
from typing import Any

sre: Any = importlib.import_module("re._parser")

ONE_BYTE = (sre.LITERAL, sre.NOT_LITERAL, sre.ANY, sre.IN)
REPEATS = (sre.MAX_REPEAT, sre.MIN_REPEAT)

_ALL = frozenset(range(256))
_CATEGORIES = {
    sre.CATEGORY_DIGIT: rb"\d",
    sre.CATEGORY_NOT_DIGIT: rb"\D",
    sre.CATEGORY_SPACE: rb"\s",
    sre.CATEGORY_NOT_SPACE: rb"\S",
    sre.CATEGORY_WORD: rb"\w",
    sre.CATEGORY_NOT_WORD: rb"\W",
}


def accepted(kind: Any, value: Any, flags: int) -> bytes:
    negated = kind in (sre.NOT_LITERAL, sre.ANY)
    items = value if kind is sre.IN else [] if kind is sre.ANY else [(sre.LITERAL, value)]
    members: set[int] = set()
    for item, detail in items:
        if item is sre.NEGATE:
            negated = True
        elif item is sre.LITERAL:
            members.add(detail)
        elif item is sre.RANGE:
            members.update(range(detail[0], detail[1] + 1))
        else:
            members.update(b"".join(re.findall(_CATEGORIES[detail], bytes(_ALL))))
    if flags & re.IGNORECASE:
        members.update(bytes(members).swapcase())
    return bytes(sorted(_ALL - members if negated else members))
