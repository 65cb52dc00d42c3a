"""Reads a payload into alerts, each with what tells it from others."""

from collections.abc import Collection, Sequence
from datetime import UTC
from itertools import islice
from typing import NamedTuple

from firsthand.core.alert import Alert
from firsthand.core.errors import InputError
from firsthand.parsers.payloads import format_1, plain
from firsthand.parsers.payloads.fields import TO_MAP, address_of, make_alert, says_resolved
from firsthand.parsers.payloads.hosts import host_in, host_of
from firsthand.parsers.payloads.senders import BUILT_IN, Sender
from firsthand.parsers.payloads.splitting import Entry, split
from firsthand.parsers.payloads.subjects import subject_of
from firsthand.parsers.payloads.values import (
    MAX_BYTES,
    Item,
    TooLarge,
    fingerprint_of,
    listed,
    pairs,
    read_json,
    text_of,
)

MAX_ALERTS = 1000
MAX_DELIVERED = 5000  # alerts; a sender never retries a refusal

_GIVE = 'Give a monitoring tool\'s webhook, or {"name": "HighCPU", "host": "web-1"}.'


class Received(NamedTuple):
    alert: Alert
    fingerprint: str
    dropped_by_sender: bool = False  # it was sent as resolved, with no recovery seen
    # What it is about, beyond the fingerprint. None where that says it all.
    subject: tuple[str, ...] | None = None
    rule: str | None = None  # where one resolve ends a rule's alerts on all hosts
    former: format_1.Identity | None = None  # as the first release knew it


class Delivery(NamedTuple):
    alerts: list[Received]
    faults: list[str]  # one for each alert that can't be read
    truncated: int  # how many the sender says that it left out


def read_alerts(
    data: bytes, keep: Collection[str] = (), senders: Sequence[Sender] = ()
) -> list[Alert]:
    """All of them, or none."""
    delivery = read_delivery(data, MAX_ALERTS, typed=True, keep=keep, senders=senders)
    if delivery.faults:
        raise InputError(delivery.faults[0])
    return [received.alert for received in delivery.alerts]


def read_delivery(
    data: bytes,
    most: int = MAX_DELIVERED,
    typed: bool = False,
    keep: Collection[str] = (),
    senders: Sequence[Sender] = (),
) -> Delivery:
    """If it may have been `typed`, a key that is nearly right is a fault.

    The labels in `keep` are the last to be left out of an alert that has too many.
    """
    payload = read_json(data, _GIVE)
    is_reply = isinstance(payload, dict) and payload.get("status") == "success"
    if is_reply and "data" in payload and not any(one.applies_to(payload) for one in senders):
        payload = payload["data"]  # the envelope of Prometheus's API
    groups, senders = listed(payload), (*senders, *BUILT_IN)
    entries = list(islice((entry for group in groups for entry in split(group, senders)), most + 1))
    if not entries:
        raise InputError(f"The payload holds no alert. {_GIVE} {TO_MAP}")
    if len(entries) > most:
        raise TooLarge(f"The payload holds over {most} alerts. Send fewer at once.")
    alerts, faults = [], []
    for number, entry in enumerate(entries, 1):
        try:
            alerts.append(_receive(entry, f"Alert {number}", typed, keep))
        except InputError as error:
            faults.append(str(error) if "Alert " in str(error) else f"Alert {number}: {error}")
    left_out = (group.get("truncatedAlerts") for group in groups if isinstance(group, dict))
    return Delivery(alerts, faults, sum(n for n in left_out if type(n) is int and 0 < n < 2**31))


def _receive(entry: Entry, title: str, typed: bool, keep: Collection[str]) -> Received:
    item, zone = entry.item, entry.zone or UTC
    if isinstance(item, InputError):
        raise item
    if not isinstance(item, dict):
        raise InputError(f"An alert must be a JSON object. {_GIVE} {TO_MAP}")
    if not entry.is_mapped:
        item = plain.completed(plain.with_loose(plain.regular(plain.flat(item))), entry.zone)
    labels = pairs(item, "labels")
    fingerprint = str(item.get("fingerprint") or fingerprint_of(labels))
    more = _more_labels(entry, item)
    alert = make_alert(item | {"labels": more | labels}, title, keep, zone)
    if typed and not entry.is_mapped:
        plain.refuse_misspelling(item, alert)
    subject: tuple[str, ...] | None = None
    if entry.rule:
        subject = (fingerprint, entry.series) if alert.status == "firing" else ()
    elif not item.get("fingerprint") and not _is_alertmanagers(item):
        subject = _subject(item, more)
    former = None if entry.is_mapped else format_1.identity_of(entry.item)
    dropped = alert.status == "firing" and says_resolved(item, zone)
    return Received(alert, fingerprint, dropped, subject, entry.rule, former)


def _is_alertmanagers(item: Item) -> bool:
    """Its labels alone say what it is about."""
    return "alertname" in item["labels"] and not item.keys() & {"name", "host", "instance"}


def _more_labels(entry: Entry, item: Item) -> dict[str, str]:
    if entry.rule:
        return {"series": entry.series} if entry.series else {}
    if entry.is_mapped or _is_alertmanagers(item):
        return {}
    return plain.other_tags(item) | subject_of(item)


def _subject(item: Item, more: dict[str, str]) -> tuple[str, ...]:
    """An address's port or path is no part of the host, and may be in no label."""
    address = address_of(item)
    addresses = {text_of(one).strip() for one in (address, item.get("instance")) if one}
    told = {*map(str.strip, pairs(item, "labels").values()), host_of(address)}
    parts = {f"{name}={value}" for name, value in more.items()} | (addresses - told - {""})
    return tuple(sorted(parts))


__all__ = [
    "MAX_BYTES",
    "Delivery",
    "Received",
    "TooLarge",
    "host_in",
    "host_of",
    "make_alert",
    "read_alerts",
    "read_delivery",
    "read_json",
]
