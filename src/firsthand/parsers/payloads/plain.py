"""The keys that people write, and that the webhooks of Zabbix, Nagios and their kin use."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from difflib import get_close_matches
from typing import Any

from firsthand.core.alert import Alert
from firsthand.core.errors import InputError
from firsthand.core.times import iso, read_time
from firsthand.parsers.payloads.values import Item, is_given, raw_pairs, tag_pairs

# What people write beside the name, though it belongs among the labels or annotations.
LOOSE = {
    "labels": ("kind", "mountpoint", "path", "device", "unit", "service", "port", "container"),
    "annotations": ("summary", "description", "message"),
}
_SYNONYMS = {
    "state": "status",
    "startsat": "starts_at",
    "activeat": "starts_at",
    "endsat": "ends_at",
}

# These are without case or punctuation, and the best comes first.
_NAMES = (
    "alertname", "triggername", "trigger", "eventname", "problemname", "problem", "servicedesc",
    "servicedescription", "servicedisplayname", "checkname", "rulename", "alarmname",
)  # fmt: skip
_TITLES = ("alertsubject", "subject", "title")
_HOSTS = ("hosthost", "hostname", "hostdns", "hostconn", "hostaddress", "hostip")
_STATES = ("eventstatus", "triggerstatus", "alertstatus", "alertstate", "servicestate")
_TEXTS = ("content", "alertmessage", "serviceoutput", "hostoutput", "output", "msg")
_TAGS = ("eventtagsjson", "eventtags", "tags")
READ = frozenset({*_NAMES, *_HOSTS, *_STATES, *_TEXTS, *_TAGS, "alertsubject", "title"})

_NESTED = ("event", "trigger", "host")
_UNSET_MACRO = re.compile(r"\{[A-Z][A-Z0-9.]+\}|\$[A-Z]+\$|\*UNKNOWN\*")
_TITLE = re.compile(r"(?is)(problem|resolved|updated problem|ok)(?: in [\w ]{1,30})?: +(.+)")
_CLOCK_SKEW = timedelta(minutes=5)


def regular(item: Item) -> Item:
    """With the keys that `make_alert` reads. A host that was missed would become this machine."""
    given = {key: value for key, value in item.items() if is_given(value)}
    item = {_SYNONYMS.get(key.lower(), key.lower()): value for key, value in given.items()} | given
    for key in ("label", "tags"):
        if isinstance(item.get(key), dict):
            item.setdefault("labels", item[key])
    for key in ("machine", "server", "node", "nodename", "host_name"):  # the last is best
        if isinstance(item.get(key), str):
            item["fallback_host"] = item[key]
    return item


def with_loose(item: Item, types: Any = str | int | float) -> Item:
    return item | {
        place: {key: item[key] for key in keys if isinstance(item.get(key), types)}
        | raw_pairs(item, place)
        for place, keys in LOOSE.items()
    }


def folded(key: str) -> str:
    return re.sub(r"[\W_]+", "", key.lower()).removeprefix("nagios").removeprefix("zabbix")


def flat(item: Item) -> Item:
    """{"host": {"name": "a"}} becomes {"host_name": "a"}. A macro that had no value is left out."""
    found: Item = {}
    for key, value in item.items():
        if key.lower() in _NESTED and isinstance(value, dict) and value.keys() & {"name", "id"}:
            found |= {f"{key}_{inner}": each for inner, each in value.items()}
        elif not (isinstance(value, str) and _UNSET_MACRO.fullmatch(value)):
            found[key] = value
    return found


def completed(item: Item, zone: tzinfo | None) -> Item:
    """Fills what the plain form's own keys have left open."""
    others = {folded(key): value for key, value in item.items() if is_given(value)}

    def first(*keys: str) -> Any:
        return next((others[k] for k in keys if isinstance(others.get(k), str | int | float)), None)

    title = _TITLE.fullmatch(str(first(*_TITLES)))
    name = first(*_NAMES) or (title[2] if title else None)
    if not name and not (item.get("group_name") or item["annotations"].get("summary")):
        is_checked = first("notificationtype", "servicestate", "hoststate")
        name = first(*_TITLES) or (is_checked and (first("servicename", "service") or "Host down"))
    found = {
        "name": None if item["labels"].get("alertname") or item.get("alertname") else name,
        "fallback_host": first(*_HOSTS),
        "status": _status(first) or (title and title[1]),
    }
    if text := first(*_TEXTS):
        item = item | {"annotations": {"description": text} | item["annotations"]}
    found = {key: value for key, value in found.items() if is_given(value)}
    return found | item | _local_times(first, zone)


def _status(first: Callable[..., Any]) -> Any:
    notice = str(first("notificationtype")).lower()
    value = {"0": "ok", "1": "problem"}.get(str(first("eventvalue", "triggervalue")))
    # A service's notice has its host's state too.
    of_host = None if first("servicedesc", "servicename", "service") else first("hoststate")
    return (notice in ("problem", "recovery") and notice) or value or first(*_STATES) or of_host


def _local_times(first: Callable[..., Any], zone: tzinfo | None) -> Item:
    """HertzBeat's and Zabbix's, which are in their server's zone and don't name it."""

    def zabbix(event: str) -> Any:
        day, time = first(f"{event}date"), first(f"{event}time")
        return first(f"{event}timestamp") or (
            day and time and f"{day}".replace(".", "-") + f" {time}"
        )

    if first("startsat"):
        return {}
    with suppress(InputError):
        start = read_time(first("startat") or zabbix("event"), zone or UTC)
        end = read_time(first("endat") or zabbix("eventrecovery"), zone or UTC)
        if start and start > datetime.now(UTC) + _CLOCK_SKEW:  # so it is not that zone
            return {"starts_at": None}
        return {key: iso(time) for key, time in (("starts_at", start), ("ends_at", end)) if time}
    return {}


def other_tags(item: Item) -> dict[str, str]:
    """Those that `regular` hasn't made the labels."""
    found: dict[str, str] = {}
    for key, tags in item.items():
        if folded(key) in _TAGS:
            with suppress(ValueError, TypeError, RecursionError):
                tags = json.loads(tags)
            found |= tag_pairs(tags)
    return {name: value for name, value in found.items() if name not in item["labels"]}


def refuse_misspelling(item: Item, alert: Alert) -> None:
    for key, found in (("host", alert.host), ("hostname", alert.host), ("labels", item["labels"])):
        near = [name for name in item if name != key and name[:1] == key[0]]
        for wrong in () if found else get_close_matches(key, near, 1, cutoff=0.75):
            raise InputError(f'"{wrong}" is not read. Write "{key}".')
