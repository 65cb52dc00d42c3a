"""Each pod's log. A case keeps logs by service, with samples of their errors beside them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from outside.cloudops.case import Case
from outside.cloudops.describe.text import Json
from outside.cloudops.objects import Objects

_MOST_REPEATS = 5
# What kubectl said when it had no log to give.
_KUBECTL_ERROR = re.compile(
    r"(Error: )?(Error from server|error: container|Defaulted container|unable to retrieve cont)"
)


def read_logs(case: Case, objects: Objects) -> dict[tuple[str, str], list[str]]:
    """Lines by pod and stream. The stream is empty, `previous`, or the name of a sidecar."""
    by_service: dict[tuple[str, str], list[str]] = defaultdict(list)
    for key, log in case.read("logs.json").items():
        service, _, stream = key.partition(".")
        by_service[service, stream] = log.splitlines() if isinstance(log, str) else log
    for call in case.calls("GetErrorLogs"):
        service = call.args["service_name"]
        for stream, samples in _error_samples(call.output):
            kept = "\n".join(by_service[service, stream])
            # The log was cut to its end, so what it lacks came earlier.
            by_service[service, stream][:0] = [line for line in samples if line not in kept]
    logs = {}
    for (service, stream), lines in by_service.items():
        lines = [line for line in lines if not _KUBECTL_ERROR.match(line)]
        if lines and (pod := _writer(service, stream, objects)):
            logs[pod, stream] = lines
    return logs


def _error_samples(output: str | Json) -> Iterator[tuple[str, list[str]]]:
    summary = json.loads(output) if isinstance(output, str) and output[:1] == "{" else output
    if not isinstance(summary, dict):
        return
    if "patterns" in summary:
        patterns = summary["patterns"]
        yield "", [p["sample"] for p in patterns for _ in range(min(p["count"], _MOST_REPEATS))]
        return
    for stream, samples in summary.items():
        if isinstance(samples, list):
            yield "" if stream == "app" else stream, "\n".join(samples).splitlines()


def _writer(service: str, stream: str, objects: Objects) -> str | None:
    """One pod gets the lines, so that no error counts twice. It must have run a container."""
    candidates = []
    for (kind, name), pod in objects.items():
        if kind == "Pod" and service in (
            pod["metadata"].get("labels", {}).get("app"),
            _workload(pod),
        ):
            statuses = pod["status"].get("containerStatuses", ())
            restarts = sum(status["restartCount"] for status in statuses)
            has_run = restarts or any("waiting" not in status["state"] for status in statuses)
            if restarts if stream == "previous" else has_run:
                candidates.append((-restarts, name))
    return min(candidates)[1] if candidates else None


def _workload(pod: Json) -> str:
    owner = next(iter(pod["metadata"].get("ownerReferences", ())), pod["metadata"])
    name: str = owner["name"]
    return name.rpartition("-")[0] if owner.get("kind") == "ReplicaSet" else name
