"""What a pod's spec refers to, and what its status comes to."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from firsthand.integrations.kubernetes.objects import Json, Obj, Ref, dig

_SPECS = {"Pod": "spec", "CronJob": "spec.jobTemplate.spec.template.spec"}


def spec_of(obj: Obj) -> Json:
    """Of a pod, or of the pods that a workload makes."""
    spec: Json = obj.get(_SPECS.get(obj.kind, "spec.template.spec"), {})
    return spec


def labels_of(obj: Obj) -> dict[str, str]:
    """Of a pod, or of the pods that a workload makes."""
    path = _SPECS.get(obj.kind, "spec.template.spec").removesuffix("spec")
    labels: dict[str, str] = obj.get(f"{path}metadata.labels", {})
    return labels


def containers(obj: Obj) -> list[Json]:
    spec = spec_of(obj)
    return [*dig(spec, "initContainers", ()), *dig(spec, "containers", ())]


def statuses(pod: Obj) -> list[Json]:
    return pod.each("status.initContainerStatuses") + pod.each("status.containerStatuses")


def is_well(pod: Obj) -> bool:
    return pod.holds("Ready") or pod.get("status.phase") == "Succeeded"


def has_failed(status: Json) -> bool:
    """Whether a container is not ready, and not just finished or waiting for its turn."""
    waits_its_turn = dig(status, "state.waiting.reason") == "PodInitializing"
    return not (status.get("ready") or waits_its_turn or _has_succeeded(status))


def _has_succeeded(status: Json) -> bool:
    return dig(status, "state.terminated.exitCode") == 0 and not status.get("restartCount")


def last_end(status: Json) -> Json:
    """How a container last ended; empty if it never has."""
    end: Json = dig(status, "state.terminated") or dig(status, "lastState.terminated", {})
    return end


def state_of(pod: Obj) -> str:
    """Much as `kubectl get pods` says it."""
    if pod.get("metadata.deletionTimestamp"):
        return "Terminating"
    if reason := pod.get("status.reason"):
        return str(reason)
    for status in filter(has_failed, statuses(pod)):
        if reason := dig(status, "state.waiting.reason") or dig(status, "state.terminated.reason"):
            return str(reason)
    phase: str = pod.get("status.phase", "Pending")
    return "not ready" if phase == "Running" and not is_well(pod) else phase


class Use(NamedTuple):
    """A spec's reference to another object."""

    ref: Ref
    field: str  # its path in the pod's spec
    key: str | None = None
    optional: bool = False


def uses(obj: Obj) -> Iterator[Use]:
    spec = spec_of(obj)
    for container in containers(obj):
        yield from variables_from(obj, container)
    for volume in dig(spec, "volumes", ()):
        field = f"volumes[{volume['name']}]"
        if claim := dig(volume, "persistentVolumeClaim.claimName"):
            yield Use(obj.refers_to("PersistentVolumeClaim", claim), field)
        for source in (volume, *dig(volume, "projected.sources", ())):
            for kind, found in (("ConfigMap", "configMap"), ("Secret", "secret")):
                if name := dig(source, f"{found}.name") or dig(source, f"{found}.secretName"):
                    optional = dig(source, f"{found}.optional", False)
                    for item in dig(source, f"{found}.items") or [{}]:
                        yield Use(obj.refers_to(kind, name), field, item.get("key"), optional)
    for secret in dig(spec, "imagePullSecrets", ()):
        yield Use(obj.refers_to("Secret", secret["name"]), "imagePullSecrets", optional=True)
    if account := spec.get("serviceAccountName"):
        yield Use(obj.refers_to("ServiceAccount", account), "serviceAccountName")


def variables_from(obj: Obj, container: Json) -> Iterator[Use]:
    place = f"containers[{container['name']}]"
    sources = [(f"{place}.envFrom", source, "Ref") for source in dig(container, "envFrom", ())]
    for variable in dig(container, "env", ()):
        sources.append((f"{place}.env[{variable['name']}]", variable.get("valueFrom"), "KeyRef"))
    for field, source, ending in sources:
        for kind, start in (("ConfigMap", "configMap"), ("Secret", "secret")):
            if found := dig(source, start + ending):
                ref = obj.refers_to(kind, found["name"])
                yield Use(ref, field, found.get("key"), found.get("optional", False))


def claims_of(obj: Obj) -> list[Ref]:
    return [use.ref for use in uses(obj) if use.ref.kind == "PersistentVolumeClaim"]


def serves(service: Obj, obj: Obj) -> bool:
    """Whether a Service selects a pod, or the pods of a workload."""
    selector = service.get("spec.selector", {})
    fits = bool(selector) and selector.items() <= labels_of(obj).items()
    return fits and service.namespace == obj.namespace


def nearness(service: Obj, workload: Obj) -> float:
    """How likely it is that a Service was meant for a workload's pods. 0 if nothing says so."""
    selector, labels = service.get("spec.selector", {}), labels_of(workload)
    alike = [
        max(
            (similarity(f"{key}={value}", f"{k}={v}", value, v) for k, v in labels.items()),
            default=0,
        )
        for key, value in selector.items()
    ]
    return (service.name == workload.name) + (sum(alike) / len(alike) if alike else 0)


def similarity(one: str, other: str, *values: str) -> float:
    """Of two names, if one could be a slip for the other, and otherwise 0."""
    first, second = values or (one, other)
    ratio = SequenceMatcher(None, first, second).ratio()
    extends = min(len(first), len(second)) > 2 and (first in second or second in first)
    return SequenceMatcher(None, one, other).ratio() if ratio >= 0.8 or extends else 0


def could_have_made(workload: Obj, pod: str) -> bool:
    ending = {"Deployment": r"-\w{5,10}-\w{5}", "StatefulSet": r"-\d+"}.get(
        workload.kind, r"-\w{5}"
    )
    return bool(re.fullmatch(re.escape(workload.name) + ending, pod))


def counts(workload: Obj) -> tuple[int, int, int]:
    """How many pods it wants, how many are ready, and how many are of its newest revision."""
    if workload.kind == "DaemonSet":
        wanted, ready = workload.get("status.desiredNumberScheduled", 0), "status.numberReady"
        return wanted, workload.get(ready, 0), workload.get("status.updatedNumberScheduled", 0)
    wanted, ready = workload.get("spec.replicas", 1), workload.get("status.readyReplicas", 0)
    strategy = workload.get("spec.updateStrategy", {})
    by_hand = strategy.get("type") == "OnDelete" or dig(strategy, "rollingUpdate.partition")
    if workload.kind == "ReplicaSet" or by_hand:
        return wanted, int(ready), wanted
    return wanted, int(ready), workload.get("status.updatedReplicas", 0)


def is_unobserved(obj: Obj) -> bool:
    """Whether its controller has yet to see its newest spec."""
    generation = obj.get("metadata.generation", 0)
    unseen = generation if obj.get("status.conditions") or obj.get("status.replicas") else 0
    return bool(obj.get("status.observedGeneration", unseen) < generation)
