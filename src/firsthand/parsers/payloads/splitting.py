"""Finds the alerts in a payload, whichever sender's it is."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import Any, NamedTuple

from firsthand.core.errors import InputError
from firsthand.core.times import read_zone
from firsthand.parsers.payloads import aws
from firsthand.parsers.payloads.hosts import host_label
from firsthand.parsers.payloads.senders import Sender
from firsthand.parsers.payloads.values import Item, listed, pairs, raw_pairs, text_of


class Entry(NamedTuple):
    item: Any  # an InputError if it can't be mapped
    zone: tzinfo | None = None
    is_mapped: bool = False  # so its keys are exactly the plain form's
    rule: str | None = None  # legacy Grafana's
    series: str = ""  # its name there


def split(
    payload: Any, senders: Sequence[Sender], zone: tzinfo | None = None, in_sns: bool = False
) -> Iterator[Entry]:
    if not isinstance(payload, dict):
        yield Entry(payload)
    elif sender := next((one for one in senders if one.applies_to(payload)), None):
        zone = read_zone(sender.timezone) if sender.timezone else zone
        others = [one for one in senders if one is not sender]
        for alert in sender.alerts_in(payload):
            if sender.name:
                yield _mapped(sender, alert, payload, zone)
            else:
                yield from split(alert, others, zone, in_sns)
    elif aws.is_sns(payload) and not in_sns:
        for message in listed(aws.message_of(payload)):
            yield from split(message, senders, zone, in_sns=True)
    elif records := _sns_records(payload):
        for record in records:
            yield from split(record, senders, zone, in_sns)
    elif alarm := aws.alarm_in(payload):
        yield Entry(alarm, is_mapped=True)
    elif "evalMatches" in payload or "ruleName" in payload:
        yield from _legacy_grafana(payload)
    elif "alerts" in payload or isinstance(payload.get("alert"), list):
        yield from (Entry(item, zone) for item in _group(payload))
    else:
        yield Entry(payload, zone)


def _mapped(sender: Sender, alert: Any, payload: Item, zone: tzinfo | None) -> Entry:
    try:
        return Entry(sender.mapped(alert, payload), zone, is_mapped=True)
    except InputError as error:
        return Entry(error)


def _sns_records(payload: Item) -> list[Any]:
    """As a Lambda function is given them, and may pass them on."""
    records = listed(payload.get("Records"))
    return [record["Sns"] for record in records if isinstance(record, dict) and "Sns" in record]


def _group(payload: Item) -> Iterator[Any]:
    """Alertmanager's, Grafana's or HertzBeat's alerts, each with what the group says for it."""
    common = pairs(payload, "commonLabels")
    name = common.get("alertname") or pairs(payload, "groupLabels").get("alertname")
    group = {
        "group_status": payload.get("status"),
        "fallback_host": payload.get("host") or host_label(common),
        "group_name": name or common.get("alertName"),
    }
    for item in listed(payload.get("alerts") or payload.get("alert") or []):
        is_alert = item and isinstance(item, dict)
        yield group | {key: value for key, value in item.items() if value} if is_alert else item


def _legacy_grafana(payload: Item) -> Iterator[Entry]:
    """It lists the series that matched, and none when the rule is well again."""
    server = re.match(r"\w+://[^/]*|", text_of(payload.get("ruleUrl")))
    title = re.sub(r"^\[[\w ]+\] ", "", text_of(payload.get("title") or ""))
    name = payload.get("ruleName") or title
    rule = json.dumps([server and server[0], text_of(payload.get("ruleId")), name])
    seen = set()
    for match in listed(payload.get("evalMatches") or [{}]):
        if not isinstance(match, dict):
            yield Entry(match)
            continue
        labels = raw_pairs(payload, "tags") | raw_pairs(match, "tags")
        series = text_of(match.get("metric") or "")
        has_no_data = payload.get("state") == "no_data" or series == "NoData"
        item = {
            "name": name,
            "status": payload.get("state"),
            "labels": labels,
            "annotations": {
                "message": payload.get("message"),
                "grafana_state_reason": "NoData" if has_no_data else None,
            },
        }
        if (key := json.dumps([labels, series], sort_keys=True)) not in seen:
            seen.add(key)
            yield Entry(item, rule=rule, series=series)
