"""Events, from each description's table and from `kubectl get events`."""

import re
from collections.abc import Iterator
from functools import cache

from firsthand.integrations.kubernetes.kinds import KINDS, canonical
from outside.cloudops.case import Case
from outside.cloudops.clock import Clock
from outside.cloudops.describe.text import Field, Json, present, timestamp
from outside.cloudops.objects import Objects, made_up_uid

_LISTED = re.compile(r"^(\S+) +(Normal|Warning) +(\S+) +([\w.]+)/(\S+) +(.*)", re.M)
_AGES = re.compile(r"(\S+)(?: \(x(\d+) over (\S+)\))?")
_ABOUT_A_CONTAINER = re.compile(
    "Pulling|Pulled|Created|Started|Killing|Failed|BackOff|Unhealthy|ProbeWarning|InspectFailed"
)
_kind = cache(canonical)


def read_events(case: Case, clock: Clock, objects: Objects) -> list[Json]:
    """Oldest first. A description has the count and the source, so its copy is the one kept."""
    events: dict[tuple[str, ...], Json] = {}
    listed = sorted(_listed(case, clock), key=lambda event: event["lastTimestamp"], reverse=True)
    for event in (*_described(case, clock, objects), *listed):
        key = *event["involvedObject"].values(), event["reason"], event["message"]
        events.setdefault(key, event)
    ordered = sorted(events.values(), key=lambda event: event["lastTimestamp"])
    for number, event in enumerate(ordered):
        about = event["involvedObject"]
        event["metadata"] = {
            "name": f"{about['name']}.{number:x}",
            "namespace": about.get("namespace", "default"),
            "creationTimestamp": event["firstTimestamp"],
        }
        found = objects.get((about["kind"], about["name"]))
        if found and found["metadata"].get("namespace") == about.get("namespace"):
            _link(event, found)
    return ordered


def _described(case: Case, clock: Clock, objects: Objects) -> Iterator[Json]:
    for call in case.calls("DescribeResource"):
        found = objects.get((call.kind, call.args["name"]))
        _, heading, rest = call.output.rpartition("\nEvents:\n")
        if not found or not heading:
            continue
        about = _reference(call.kind, found["metadata"].get("namespace", ""), call.args["name"])
        for row in Field.of(rest).rows():
            if row["Type"] not in ("Normal", "Warning"):  # a further line of a message
                continue
            last, count, first = _AGES.findall(row["Age"])[0]
            now = clock.time_of(call)
            yield _event(about, row["Type"], row["Reason"], row["Message"]) | present(
                count=int(count or 1),
                source=present(component=row["From"].partition(",")[0]),
                firstTimestamp=timestamp(clock.ago(first or last, call) or now),
                lastTimestamp=timestamp(clock.ago(last, call) or now),
            )


def _listed(case: Case, clock: Clock) -> Iterator[Json]:
    for call in (call for call in case.calls("GetResources") if call.kind == "Event"):
        times = cache(lambda old, call=call: timestamp(clock.ago(old, call)))
        for old, severity, reason, kind, name, message in _LISTED.findall(call.output):
            if when := times(old):
                about = _reference(_kind(kind), call.args["namespace"], name)
                event = _event(about, severity, reason, message.strip())
                yield event | {"count": 1, "firstTimestamp": when, "lastTimestamp": when}


def _reference(kind: str, namespace: str, name: str) -> Json:
    namespaced = kind not in KINDS or KINDS[kind].namespaced
    return present(kind=kind, namespace=namespace if namespaced else "", name=name)


def _event(about: Json, severity: str, reason: str, message: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "involvedObject": dict(about),
        "type": severity,
        "reason": reason,
        "message": message,
    }


def _link(event: Json, found: Json) -> None:
    about, meta = event["involvedObject"], found["metadata"]
    if "source" not in event and event["lastTimestamp"] < meta.get("creationTimestamp", ""):
        about["uid"] = made_up_uid("an earlier object of this name", meta["name"])
        return
    about |= present(uid=meta.get("uid"))
    if found["kind"] != "Pod":
        return
    if _ABOUT_A_CONTAINER.fullmatch(event["reason"]):
        about |= present(fieldPath=_container_path(event["message"], found["spec"]))
    if event["reason"] == "FailedScheduling":
        # The scheduler writes the same words into the condition, where they aren't printed.
        for condition in found["status"].get("conditions", ()):
            if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
                condition |= {"reason": "Unschedulable", "message": event["message"]}


def _container_path(message: str, spec: Json) -> str | None:
    """Known where the pod has one container, or the message names one or its image."""
    paths = {
        f"spec.{group}{{{one['name']}}}": one
        for group in ("initContainers", "containers")
        for one in spec.get(group, ())
    }
    named = re.findall(r"[Cc]ontainer:? ([\w-]+)", message)
    meant = [
        p for p, one in paths.items() if one["name"] in named or f'"{one["image"]}"' in message
    ]
    meant = meant or list(paths)
    return meant[0] if len(meant) == 1 else None
