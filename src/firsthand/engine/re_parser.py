"""The private `re._parser`, and the bytes that one of its nodes accepts.

Any Python may change it, so nothing here touches it on import, and opcodes are read by name.
"""

import importlib
import re
from typing import Any

ONE_BYTE = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
REPEATS = ("MAX_REPEAT", "MIN_REPEAT")

_ALL = frozenset(range(256))
_CATEGORIES = {
    "CATEGORY_DIGIT": rb"\d",
    "CATEGORY_NOT_DIGIT": rb"\D",
    "CATEGORY_SPACE": rb"\s",
    "CATEGORY_NOT_SPACE": rb"\S",
    "CATEGORY_WORD": rb"\w",
    "CATEGORY_NOT_WORD": rb"\W",
}


def parse(source: bytes) -> Any:
    return importlib.import_module("re._parser").parse(source)


def is_unbounded(most: int) -> bool:
    return bool(most == importlib.import_module("re._parser").MAXREPEAT)


def accepted(kind: str, value: Any, flags: int) -> bytes:
    negated = kind in ("NOT_LITERAL", "ANY")
    items = [(item.name, detail) for item, detail in value] if kind == "IN" else []
    items += [("LITERAL", value)] if kind in ("LITERAL", "NOT_LITERAL") else []
    members: set[int] = set()
    for item, detail in items:
        if item == "NEGATE":
            negated = True
        elif item == "LITERAL":
            members.update(bytes([detail]))
        elif item == "RANGE":
            members.update(range(detail[0], detail[1] + 1))
        elif item == "CATEGORY":
            members.update(b"".join(re.findall(_CATEGORIES[detail.name], bytes(_ALL))))
        else:
            raise LookupError(f"the opcode {item} is unknown")
    if flags & re.IGNORECASE:
        members.update(bytes(members).swapcase())
    return bytes(sorted(_ALL - members if negated else members))
