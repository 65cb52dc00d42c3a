"""Makes an alert of an object that has the plain form's own keys."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any
from urllib.parse import parse_qs

from firsthand.core.alert import Alert
from firsthand.core.errors import InputError
from firsthand.core.times import from_seconds, read_time
from firsthand.parsers.alert_limits import fitted
from firsthand.parsers.payloads.hosts import HOST_LABELS, host_in_values, host_label, host_of
from firsthand.parsers.payloads.values import Item, pairs, text_of

TO_MAP = "For another sender, add a [[senders]] table: see docs/reference/alerts.md#other-senders."

# Any other word means firing: a needless diagnosis costs less than a missed one.
_RESOLVED = re.compile(
    r"[^\w!~]*(?:resolved?|ok|normal|inactive|paused|up|recover(?:y|ed)?|restored|clear(?:ed)?"
    r"|closed|healthy|passing|正常|已?(?:恢复|恢復|解决|解決))\W*"
)
# Why Grafana may send `resolved` though it has seen no recovery.
_NO_RECOVERY = {"MissingSeries", "NoData", "Error", "Paused", "Updated", "RuleDeleted"}


def make_alert(
    item: Item, title: str = "The alert", keep: Collection[str] = (), zone: tzinfo = UTC
) -> Alert:
    labels, annotations = pairs(item, "labels"), pairs(item, "annotations")
    name = item.get("name") or labels.get("alertname") or item.get("alertname")
    name = name or item.get("group_name") or annotations.get("summary")
    if not name:
        raise InputError(f'{title} has no name. Add "name", or the label "alertname". {TO_MAP}')
    if not isinstance(name, str):
        raise InputError(f'{title} has a name that is not text. Write "name": "HighCPU".')
    host = address_of(item) or host_in_values(item.get("valueString"))
    if not isinstance(host, str | None):
        raise InputError(f'{title} has a host that is not text. Write "host": "web-1".')
    reasons = set(annotations.get("grafana_state_reason", "").replace(",", " ").split())
    # Under KeepLast the state is that of the last look that had data.
    resolved = says_resolved(item, zone) and ("KeepLast" in reasons or not reasons & _NO_RECOVERY)
    fields = {
        "name": text_of(name),
        "host": (host := host_of(host)) and text_of(host),
        "status": "resolved" if resolved else "firing",
        "starts_at": _time(item, "starts", zone),
        "ends_at": _time(item, "ends", zone) if resolved else None,
        "expression": _expression(item),
    }
    return fitted(fields, labels, annotations, {*keep, *HOST_LABELS})


def address_of(item: Item) -> Any:
    own = item.get("host") or item.get("hostname") or item.get("instance")
    return own or host_label(pairs(item, "labels")) or item.get("fallback_host")


def says_resolved(item: Item, zone: tzinfo = UTC) -> bool:
    status = item.get("status")
    if status is None and _has_ended(item, zone):
        return True
    return is_resolved(item.get("group_status") if status is None else status)


def is_resolved(status: Any) -> bool:
    state = status.get("state") if isinstance(status, dict) else status
    return bool(_RESOLVED.fullmatch(str(state).lower()))


def _has_ended(item: Item, zone: tzinfo) -> bool:
    """Alerts that are posted to Alertmanager say so only by their end."""
    with suppress(InputError):
        start, end = _time(item, "starts", zone), _time(item, "ends", zone)
        unset = from_seconds(86400)  # time zero, in any zone
        return bool(end and (start or unset) <= end <= datetime.now(UTC))
    return False


def _time(item: Item, which: str, zone: tzinfo) -> datetime | None:
    return read_time(item.get(f"{which}At") or item.get(f"{which}_at") or None, zone)


def _expression(item: Item) -> str | None:
    """Prometheus, Thanos and Mimir put it in the link's query, and vmalert after its #."""
    if isinstance(given := item.get("expression"), str):
        return text_of(given)
    link = text_of(item.get("generatorURL") or item.get("generatorurl") or "")
    found = re.search(r"[?&#](g0\.expr=[^&#]{1,40000})(?![^&#])", link)
    return parse_qs(found[1])["g0.expr"][0] if found else None
