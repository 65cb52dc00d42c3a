"""The objects that own pods."""

import re

from outside.cloudops.describe.metadata import conditions, metadata, selector
from outside.cloudops.describe.pods import pod_template
from outside.cloudops.describe.text import Field, Json, date, number_or_name, present, timestamp


def deployment(described: Field) -> Json:
    count = _counts(described["Replicas"])
    limits = re.findall(r"(\S+) max (\w+)", described["RollingUpdateStrategy"].value)
    strategy = present(
        type=described["StrategyType"].value,
        rollingUpdate={f"max{word.title()}": number_or_name(limit) for limit, word in limits},
    )
    status = present(
        replicas=count["total"] or None,
        updatedReplicas=count["updated"] or None,
        availableReplicas=count["available"] or None,
        unavailableReplicas=count["unavailable"] or None,
    )
    return _workload(described, {"replicas": count["desired"], "strategy": strategy}, status)


def replica_set(described: Field) -> Json:
    count = _counts(described["Replicas"])
    return _workload(described, {"replicas": count["desired"]}, {"replicas": count["current"]})


def stateful_set(described: Field) -> Json:
    count = _counts(described["Replicas"])
    return _workload(described, {"replicas": count["desired"]}, {"replicas": count["total"]})


def daemon_set(described: Field) -> Json:
    lines = {
        "desiredNumberScheduled": "Desired Number of Nodes Scheduled",
        "currentNumberScheduled": "Current Number of Nodes Scheduled",
        "numberMisscheduled": "Number of Nodes Misscheduled",
    }
    unless_zero = {
        "updatedNumberScheduled": "Number of Nodes Scheduled with Up-to-date Pods",
        "numberAvailable": "Number of Nodes Scheduled with Available Pods",
    }
    counts = {key: int(described[line].value) for key, line in (lines | unless_zero).items()}
    return _workload(described, {}, {key: n for key, n in counts.items() if n or key in lines})


def job(described: Field) -> Json:
    count = _counts(described["Pods Statuses"])
    lines = {
        "parallelism": "Parallelism",
        "completions": "Completions",
        "backoffLimit": "Backoff Limit",
    }
    spec = {key: int(described[line].value) for key, line in lines.items() if described[line].value}
    status = present(
        active=count["active"] or None,
        succeeded=count["succeeded"] or None,
        failed=count["failed"] or None,
        startTime=timestamp(date(described["Start Time"].value)),
        completionTime=timestamp(date(described["Completed At"].value)),
    )
    return _workload(described, spec, status)


def _workload(described: Field, spec: Json, status: Json) -> Json:
    pods = {
        "selector": selector(described["Selector"].value),
        "template": pod_template(described["Pod Template"]),
    }
    return {
        "metadata": metadata(described),
        "spec": spec | pods,
        "status": status | present(conditions=conditions(described)),
    }


def _counts(field: Field) -> dict[str, int]:
    """Reads `1 desired | 0 updated`."""
    return {word.lower(): int(number) for number, word in re.findall(r"(\d+) (\w+)", field.value)}
