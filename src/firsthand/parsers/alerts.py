"""Alert payloads: Alertmanager, Grafana (unified and legacy) and a plain object."""

import json
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

from firsthand.core.alert import Alert
from firsthand.core.errors import InputError
from firsthand.core.text import normalise
from firsthand.core.times import read_time
from firsthand.parsers.alert_limits import fitted

MAX_BYTES = 8 * 2**20
MAX_ALERTS = 1000
MAX_DELIVERED = 5000  # alerts; a sender never retries a refusal
MAX_DEPTH = 32

# `instance` comes last because it often names an exporter or a prober.
_HOST_LABELS = ("host", "hostname", "host_name", "nodename", "node", "instance")
# What people write beside the name, though it belongs among the labels or annotations.
_LOOSE = {
    "labels": ("kind", "mountpoint", "path", "device", "unit", "service", "port", "container"),
    "annotations": ("summary", "description", "message"),
}
_SYNONYMS = {
    "state": "status",
    "startsat": "starts_at",
    "activeat": "starts_at",
    "endsat": "ends_at",
}
_RESOLVED = ("resolved", "ok", "normal", "inactive", "paused")
# Why Grafana may send `resolved` though it has seen no recovery.
_NO_RECOVERY = {"MissingSeries", "NoData", "Error", "Paused", "Updated", "RuleDeleted"}
_FORMS = 'an Alertmanager or Grafana webhook, or {"name": "HighCPU", "host": "web-1"}'


class TooLarge(InputError):
    """Past a stated limit."""


class Received(NamedTuple):
    alert: Alert
    fingerprint: str
    dropped_by_sender: bool = False  # it was sent as resolved, with no recovery seen


class Delivery(NamedTuple):
    alerts: list[Received]
    faults: list[str]  # one for each alert that can't be read
    truncated: int  # how many the sender says that it left out


def read_alerts(data: bytes, keep: Collection[str] = ()) -> list[Alert]:
    """All of them, or none."""
    delivery = read_delivery(data, MAX_ALERTS, typed=True, keep=keep)
    if delivery.faults:
        raise InputError(delivery.faults[0])
    return [received.alert for received in delivery.alerts]


def read_delivery(
    data: bytes, most: int = MAX_DELIVERED, typed: bool = False, keep: Collection[str] = ()
) -> Delivery:
    """If it may have been `typed`, a key that is nearly right is a fault.

    The labels in `keep` are the last to be left out of an alert that has too many.
    """
    payload = read_json(data, f"Give {_FORMS}.")
    if isinstance(payload, dict) and payload.get("status") == "success" and "data" in payload:
        payload = payload["data"]  # the envelope of Prometheus's API
    groups = _listed(payload)
    items = list(islice((item for group in groups for item in _split(group)), most + 1))
    if not items:
        raise InputError(f"The payload holds no alert. Give {_FORMS}.")
    if len(items) > most:
        raise TooLarge(f"The payload holds over {most} alerts. Send fewer at once.")
    alerts, faults = [], []
    for number, item in enumerate(items, 1):
        try:
            item = _regular(_object(item))
            alert = make_alert(item, f"Alert {number}", keep)
            if typed:
                _refuse_misspelling(item, alert)
            fingerprint = str(item.get("fingerprint") or _fingerprint(item))
            dropped = alert.status == "firing" and _says_resolved(item)
            alerts.append(Received(alert, fingerprint, dropped))
        except InputError as error:
            faults.append(str(error) if "Alert " in str(error) else f"Alert {number}: {error}")
    left_out = (group.get("truncatedAlerts") for group in groups if isinstance(group, dict))
    return Delivery(alerts, faults, sum(n for n in left_out if type(n) is int and 0 < n < 2**31))


def read_json(data: bytes, advice: str) -> Any:
    if len(data) > MAX_BYTES:
        raise TooLarge(f"The payload is over {MAX_BYTES // 2**20} MiB. Send less at once.")
    too_deep = InputError(f"The payload is nested over {MAX_DEPTH} deep. {advice}")
    try:
        payload = json.loads(normalise(data).decode(errors="replace"), strict=False)
    except ValueError as error:
        raise InputError(f"The payload is not JSON ({error}). {advice}") from None
    except RecursionError:
        raise too_deep from None
    level = [payload]
    for _ in range(MAX_DEPTH):
        inside = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        level = [v for values in inside for v in values if v and type(v) in (dict, list)]
    if level:
        raise too_deep
    return payload


def _regular(item: dict[str, Any]) -> dict[str, Any]:
    """With the keys that `make_alert` reads. A host that was missed would become this machine."""
    given = {key: value for key, value in item.items() if value not in (None, "", {}, [])}
    item = {_SYNONYMS.get(key.lower(), key.lower()): value for key, value in given.items()} | given
    for key in ("label", "tags"):
        if isinstance(item.get(key), dict):
            item.setdefault("labels", item[key])
    for key in ("machine", "server", "node", "nodename", "host_name"):  # the last is best
        if isinstance(item.get(key), str):
            item["fallback_host"] = item[key]
    for place, keys in _LOOSE.items():
        loose = {key: item[key] for key in keys if isinstance(item.get(key), str | int)}
        item[place] = loose | _pairs(item, place)
    return item


def _refuse_misspelling(item: dict[str, Any], alert: Alert) -> None:
    for key, found in (("host", alert.host), ("hostname", alert.host), ("labels", item["labels"])):
        near = [name for name in item if name != key and name[:1] == key[0]]
        for wrong in () if found else get_close_matches(key, near, 1, cutoff=0.75):
            raise InputError(f'"{wrong}" is not read. Write "{key}".')


def _fingerprint(item: dict[str, Any]) -> str:
    """As Alertmanager makes it: FNV-1a over the labels, in the order of their names."""
    value = 0xCBF29CE484222325
    for pair in sorted(_pairs(item, "labels").items()):
        for byte in b"".join(text[:4096].encode(errors="replace") + b"\xff" for text in pair):
            value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"


def make_alert(item: dict[str, Any], title: str = "The alert", keep: Collection[str] = ()) -> Alert:
    labels, annotations = _pairs(item, "labels"), _pairs(item, "annotations")
    name = item.get("name") or labels.get("alertname") or item.get("alertname")
    name = name or item.get("group_name") or annotations.get("summary")
    if not name:
        raise InputError(f'{title} has no name. Add "name", or the label "alertname".')
    if not isinstance(name, str):
        raise InputError(f'{title} has a name that is not text. Write "name": "HighCPU".')
    host = item.get("host") or item.get("hostname") or item.get("instance") or _host_label(labels)
    host = host or item.get("fallback_host")
    if not isinstance(host, str | None):
        raise InputError(f'{title} has a host that is not text. Write "host": "web-1".')
    reasons = set(annotations.get("grafana_state_reason", "").replace(",", " ").split())
    # Under KeepLast the state is that of the last look that had data.
    resolved = _says_resolved(item) and ("KeepLast" in reasons or not reasons & _NO_RECOVERY)
    host = host_of(host or _host_in_values(str(item.get("valueString"))))
    fields = {
        "name": _text(name),
        "host": host and _text(host),
        "status": "resolved" if resolved else "firing",
        "starts_at": read_time(item.get("startsAt") or item.get("starts_at")),
        "ends_at": read_time(item.get("endsAt") or item.get("ends_at")) if resolved else None,
        "expression": _expression(item),
    }
    return fitted(fields, labels, annotations, {*keep, *_HOST_LABELS})


def _expression(item: dict[str, Any]) -> str | None:
    """Prometheus, Thanos and Mimir put it in the link's query, and vmalert after its #."""
    if isinstance(given := item.get("expression"), str):
        return _text(given)
    link = _text(item.get("generatorURL") or item.get("generatorurl") or "")
    found = re.search(r"[?&#](g0\.expr=[^&#]{1,40000})(?![^&#])", link)
    return parse_qs(found[1])["g0.expr"][0] if found else None


def _says_resolved(item: dict[str, Any]) -> bool:
    status = item.get("status")
    state = status.get("state") if isinstance(status, dict) else status
    return str(state).strip().lower() in _RESOLVED


def host_of(address: str | None) -> str | None:
    """The machine in "web-1:9100", "[::1]:9100" or a URL."""
    address = (address or "").strip()
    if address.count(":") > 1 and not re.search(r"://|\[", address):
        return address  # IPv6 with no port
    if not re.search(r"[:\[]", address):
        return address or None
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or address
    except ValueError:
        return address


def host_in(labels: dict[str, str]) -> str | None:
    return host_of(_host_label(labels))


def _listed(payload: Any) -> list[Any]:
    return payload if isinstance(payload, list) else [payload]


def _split(payload: Any) -> Iterable[Any]:
    """A payload's alerts, each with what the group says on its behalf."""
    if not isinstance(payload, dict):
        return [payload]
    if "ruleName" in payload or "evalMatches" in payload:
        return _split_legacy(payload)
    if "alerts" not in payload and not isinstance(payload.get("alert"), list):
        return [payload]
    common = _pairs(payload, "commonLabels")
    group = {
        "state": payload.get("status"),  # an alert's own state or status replaces it
        "fallback_host": payload.get("host") or _host_label(common),
        "group_name": common.get("alertname") or _pairs(payload, "groupLabels").get("alertname"),
    }
    return (
        group | {key: value for key, value in item.items() if value}
        if item and isinstance(item, dict)
        else item
        for item in _listed(payload.get("alerts") or payload.get("alert") or [])
    )


def _split_legacy(payload: dict[str, Any]) -> list[dict[str, Any]]:
    """Legacy Grafana lists the series that matched; those of one host are one alert."""
    by_host: dict[str | None, dict[str, str]] = {}
    for match in _listed(payload.get("evalMatches") or [{}]):
        labels = _pairs(payload, "tags") | _pairs(_object(match), "tags")
        by_host.setdefault(host_in(labels), labels)
    shared = {
        "name": payload.get("ruleName") or payload.get("title"),
        "status": payload.get("state"),
        "annotations": {"message": payload.get("message")},
    }
    return [shared | {"labels": labels} for labels in by_host.values()]


def _object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"An alert must be a JSON object. Give {_FORMS}.")
    return value


def _pairs(item: dict[str, Any], key: str) -> dict[str, str]:
    pairs = item.get(key) or {}
    if not isinstance(pairs, dict):
        raise InputError(f'"{key}" must be an object, such as {{"mountpoint": "/data"}}.')
    return {_text(name): _text(value) for name, value in pairs.items() if value is not None}


def _text(value: Any) -> str:
    # Through bytes, because JSON can spell half a surrogate pair.
    return (
        (value if isinstance(value, str) else json.dumps(value)).encode(errors="replace").decode()
    )


def _host_label(labels: dict[str, str]) -> str | None:
    folded = {name.lower(): value for name, value in labels.items()}
    found = (each.get(name, "") for each in (labels, folded) for name in _HOST_LABELS)
    return next(filter(str.strip, found), None)


def _host_in_values(values: str) -> str | None:
    """A Grafana rule that drops its labels still names the series that it read."""
    instances = set(re.findall(r"[{ ]instance=([^,} ]+)", values))
    return instances.pop() if len(instances) == 1 else None
