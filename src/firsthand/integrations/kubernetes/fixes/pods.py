"""A workload's pods."""

from firsthand.core.text import one_line
from firsthand.integrations.kubernetes.api import Api
from firsthand.integrations.kubernetes.objects import Obj, dig, selector_text


def pods_of(api: Api, workload: Obj) -> list[Obj]:
    """Without those that have ended or are being deleted."""
    pods = api.items("Pod", workload.namespace, selector_text(workload.get("spec.selector")))
    return [pod for pod in pods if not has_ended(pod) and not is_leaving(pod)]


def wanted(workload: Obj) -> int:
    field = "status.desiredNumberScheduled" if workload.kind == "DaemonSet" else "spec.replicas"
    return int(workload.get(field, 0))


def ready(pods: list[Obj]) -> list[Obj]:
    return [pod for pod in pods if pod.holds("Ready")]


def has_ended(pod: Obj) -> bool:
    return pod.get("status.phase") in ("Succeeded", "Failed")


def is_leaving(obj: Obj) -> bool:
    return bool(obj.get("metadata.deletionTimestamp"))


def why_not_ready(api: Api, workload: Obj) -> str:
    """A sentence on its newest pod that isn't ready, and where to look next."""
    advice = f"`firsthand diagnose --target kubernetes:{workload.ref.id}` looks for the cause."
    unready = [pod for pod in pods_of(api, workload) if not pod.holds("Ready")]
    if not unready:
        return advice
    pod = max(unready, key=lambda pod: pod.created)
    containers = pod.each("status.initContainerStatuses") + pod.each("status.containerStatuses")
    reasons = [dig(container, "state.waiting.reason") for container in containers]
    reasons += [pod.condition(name).get("message") for name in ("PodScheduled", "Ready")]
    reason = one_line(next(filter(None, reasons), "no reason is given"), 160)
    return f"{pod} is not ready ({reason}). {advice}"


def evict(writer: Api, pod: Obj, trial: bool = False) -> None:
    """The server applies the disruption budgets, and refuses another pod of that name."""
    options = {"preconditions": {"uid": pod.uid}, "dryRun": ["All"] if trial else []}
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": options,
    }
    writer.send("POST", f"{writer.path(pod.ref)}/eviction", json=eviction)
