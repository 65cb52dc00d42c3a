"""What the conditions of an object of any kind say, going by their usual names."""

import re

from firsthand.integrations.kubernetes.objects import Json, Obj

_GOOD = re.compile(
    "Ready|Available|Healthy|Synced|Succeeded|Established|Accepted|Programmed|Resolved"
)
_BAD = re.compile("Fail|Degraded|Error|Stalled|Invalid|NotReady|Unavailable|Unhealthy")


def wrong(obj: Obj) -> list[Json]:
    """Ready comes last, since it only sums up the others."""
    found = _having(obj, "False", True) + _having(obj, "True", False)
    return sorted(found, key=lambda one: one["type"] == "Ready")


def right(obj: Obj) -> list[Json]:
    return _having(obj, "True", True)


def _having(obj: Obj, status: str, is_good: bool) -> list[Json]:
    return [
        one
        for one in obj.each("status.conditions")
        if isinstance(one, dict) and one.get("status") == status and _is_good(one) == is_good
    ]


def _is_good(condition: Json) -> bool | None:
    name = str(condition.get("type"))
    return False if _BAD.search(name) else True if _GOOD.search(name) else None
