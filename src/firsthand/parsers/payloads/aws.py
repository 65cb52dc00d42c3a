"""CloudWatch's alarms, as SNS and EventBridge send them."""

import re
from typing import Any

import jmespath

from firsthand.core.errors import InputError
from firsthand.core.text import one_line
from firsthand.parsers.payloads.fields import TO_MAP
from firsthand.parsers.payloads.hosts import host_label
from firsthand.parsers.payloads.values import Item, read_json, tag_pairs, text_of

_FROM_SNS = jmespath.compile("""{
    name: AlarmName, id: AlarmArn || [AWSAccountId, Region], description: AlarmDescription,
    state: NewStateValue, reason: NewStateReason, time: StateChangeTime, rule: AlarmRule,
    comparison: Trigger.ComparisonOperator,
    metrics: [Trigger, Trigger.Metrics[].MetricStat.Metric][]
        | [?MetricName].[Namespace, MetricName, Dimensions]
}""")
# An alarm that invokes a Lambda function has `alarmData` for `detail`.
_FROM_EVENT = jmespath.compile("""{
    id: resources[0] || alarmArn, time: time, alarm: detail || alarmData
} | {
    name: alarm.alarmName, id: id, description: alarm.configuration.description,
    state: alarm.state.value, reason: alarm.state.reason, time: alarm.state.timestamp || time,
    rule: alarm.configuration.alarmRule,
    metrics: alarm.configuration.metrics[].metricStat.metric | [?name].[namespace, name, dimensions]
}""")
_AGENT_METRIC = re.compile(r"(?:cpu|mem|swap|disk|diskio|net|netstat|procstat)_[a-z_]+")
_HOST_DIMENSIONS = ("host", "hostname", "instanceid")


def is_sns(payload: Item) -> bool:
    return "TopicArn" in payload and ("Message" in payload or "SubscribeURL" in payload)


def message_of(payload: Item) -> Any:
    """No URL in it is ever fetched, since any sender could name one."""
    topic = one_line(text_of(payload["TopicArn"]), 200)
    if payload.get("Type") == "SubscriptionConfirmation":
        raise InputError(
            f"This is no alert: SNS asks to confirm a subscription to {topic}. Firsthand fetches "
            'no SubscribeURL. If the topic is yours, choose "Confirm subscription" in the SNS '
            f"console and enter {one_line(text_of(payload.get('SubscribeURL')), 700)}"
        )
    if payload.get("Type") == "UnsubscribeConfirmation":
        raise InputError(f"This is no alert: SNS has ended the subscription to {topic}.")
    message = payload.get("Message")
    if not isinstance(message, str):
        return message
    advice = f"SNS's Message must be a CloudWatch alarm, or another alert in JSON. {TO_MAP}"
    return read_json(text_of(message).encode(), advice)


def alarm_in(payload: Item) -> Item | None:
    """In the plain form."""
    if "AlarmName" in payload and "NewStateValue" in payload:
        alarm = _FROM_SNS.search(payload)
    elif payload.get("source") == "aws.cloudwatch" or "detail-type" in payload:
        alarm = _FROM_EVENT.search(payload)
    else:
        return None
    if not (alarm["name"] and alarm["state"]):
        return None
    is_over, labels = alarm["state"] == "OK", _labels(alarm["metrics"] or [])
    return {
        "name": alarm["name"],
        "host": host_label(labels, _HOST_DIMENSIONS),
        "status": "resolved" if is_over else "firing",
        "ends_at" if is_over else "starts_at": alarm["time"],
        "fingerprint": text_of(alarm["id"]),
        "labels": labels,
        "annotations": {
            "summary": alarm["description"],
            "description": alarm["reason"],
            "alarm_rule": alarm["rule"],
            "comparison": alarm.get("comparison"),
            "cloudwatch_state": alarm["state"],
        },
    }


def _labels(metrics: list[list[Any]]) -> dict[str, str]:
    """The dimensions that all its metrics share, and the first one's name, which routing reads."""
    if not metrics:  # a composite alarm or a query
        return {}
    first, *others = (tag_pairs(dimensions) for _, _, dimensions in metrics)
    shared = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
    namespace, name = (text_of(part) for part in metrics[0][:2])
    shared |= {"mountpoint": shared["MountPath"]} if "MountPath" in shared else {}
    if namespace.startswith("AWS/"):
        return shared | {"__name__": re.sub(r"\W+", "_", f"{namespace}_{name}".lower())}
    # The agent's metrics have Telegraf's names, in any namespace. Of others only the words tell.
    return shared | {"__name__" if _AGENT_METRIC.fullmatch(name) else "metric": name}
