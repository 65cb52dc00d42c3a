"""How the first release told an alert from others, so that the incidents it began can be found."""

from datetime import datetime
from typing import NamedTuple

from firsthand.core.alert import Alert
from firsthand.core.times import read_time
from firsthand.parsers.payloads.hosts import host_in_values, host_label, host_of
from firsthand.parsers.payloads.plain import regular, with_loose
from firsthand.parsers.payloads.values import Item, fingerprint_of, json_text, pairs

_HOST_LABELS = ("host", "hostname", "host_name", "nodename", "node", "instance")


class Identity(NamedTuple):
    fingerprint: str
    name: str
    host: str | None
    start: datetime | None


def identity_of(item: Item) -> Identity | None:
    """None if that release refused it."""
    item = with_loose(regular(item), str | int)
    labels = pairs(item, "labels", json_text)
    name = item.get("name") or labels.get("alertname") or item.get("alertname")
    name = name or item.get("group_name") or item["annotations"].get("summary")
    host = item.get("host") or item.get("hostname") or item.get("instance")
    host = host or host_label(labels, _HOST_LABELS) or item.get("fallback_host")
    if not isinstance(host, str | None):
        return None
    try:
        alert = Alert(name=name, host=host_of(host or host_in_values(item.get("valueString"))))
        start = read_time(item.get("startsAt") or item.get("starts_at"))
    except ValueError:
        return None
    fingerprint = str(item.get("fingerprint") or fingerprint_of(labels))
    return Identity(fingerprint, alert.name, alert.host, start)
