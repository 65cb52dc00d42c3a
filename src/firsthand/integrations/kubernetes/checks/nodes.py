"""A node: its kubelet, its runtime, its pressures and its own daemons."""

import re

from firsthand.integrations.kubernetes.checks.cluster import Cluster, ends_of, examines, status
from firsthand.integrations.kubernetes.checks.faults import Fault, Finding, Seen
from firsthand.integrations.kubernetes.checks.scheduling import cordon
from firsthand.integrations.kubernetes.objects import Obj, Ref, seconds

_PRESSURES = {"MemoryPressure": "memory", "DiskPressure": "disk_space", "PIDPressure": "load"}
_RUNTIMES = ("containerd", "crio", "docker")
_STOPPED = re.compile(r"Active: (?!active)")


@examines("Node")
def examine(cluster: Cluster, node: Obj) -> Finding:
    ready = node.condition("Ready")
    if not node.holds("Ready"):
        since = cluster.ago(seconds(ready.get("lastTransitionTime")) or node.created)
        state = status(node, f"{node} became not ready {since}: {ready.get('message', '')}")
        return Finding(True, state, (_not_ready(cluster, node, state),))
    conditions = node.each("status.conditions")
    raised = [c for c in conditions if c["status"] == "True" and _is_trouble(c["type"])]
    faults = [_pressure(cluster, node, one["type"], one.get("message", "")) for one in raised]
    if proxy := stopped_unit(cluster, node.name, "kube-proxy"):
        text = f"kube-proxy is not running on {node}, so Services can't be reached from its pods."
        advice = f"Start kube-proxy on {node.name}."
        faults.append(Fault("kube_proxy_down", node.ref, text, advice, (proxy,)))
    if node.get("spec.unschedulable") and cluster.snapshot.start == node.ref:
        faults.append(cordon(node, []))
    text = f"{node} is ready, and under no pressure."
    return Finding(bool(faults), status(node, faults[0].summary if faults else text), tuple(faults))


def stopped_unit(cluster: Cluster, node: str, unit: str) -> Seen | None:
    line = cluster.snapshot.units.get(node, {}).get(unit, "")
    text = f"systemd on {node} says of {unit}: {line}"
    return Seen("systemd", Ref("Node", "", node), text) if _STOPPED.match(line) else None


def _is_trouble(condition: str) -> bool:
    """Kubernetes' own conditions, and those of the node problem detector."""
    words = "Pressure|Unavailable|Deadlock|Readonly|ReadOnly|Frequent|Problem|Unhealthy|Corrupt"
    return bool(re.search(words, condition))


def _not_ready(cluster: Cluster, node: Obj, state: Seen) -> Fault:
    message = node.condition("Ready").get("message", "")
    runtime = node.get("status.nodeInfo.containerRuntimeVersion", "").partition(":")[0]
    runtime = runtime if runtime in _RUNTIMES else "containerd"
    stopped = stopped_unit(cluster, node.name, runtime)
    if stopped or re.search("container runtime (?:is down|not ready|status)|PLEG", message):
        kind, unit = "runtime_down", runtime
        summary = f"The container runtime ({runtime}) on {node} is down, so the node is not ready."
        second = stopped or cluster.event(node, "", "containerd|runtime|crio")
    elif node.condition("Ready").get("status") == "Unknown":
        kind, unit = "kubelet_down", "kubelet"
        summary = (
            f"The kubelet on {node} has stopped reporting: it, its machine or its network is down."
        )
        second = stopped_unit(cluster, node.name, unit) or _lease(cluster, node)
    else:
        kind, unit, second = "node_not_ready", "kubelet", cluster.event(node)
        summary = f"{node} is not ready: {ends_of(message, 300)}"
    advice = f"On {node.name}, see `systemctl status {unit}` and its journal."
    on_host = ("service_down", {"unit": f"{unit}.service"})
    return Fault(kind, node.ref, summary, advice, (state, second), on_host=on_host)


def _lease(cluster: Cluster, node: Obj) -> Seen | None:
    lease = cluster.get(Ref("Lease", "kube-node-lease", node.name))
    renewed = lease.time("spec.renewTime") if lease else None
    text = f"The kubelet of {node} last renewed its lease {cluster.ago(renewed or 0)}."
    return Seen("lease", node.ref, text) if renewed else None


def _pressure(cluster: Cluster, node: Obj, condition: str, message: str) -> Fault:
    text = f"{node} has {condition}: {message}"
    return Fault(
        "node_pressure" if condition in _PRESSURES else "node_condition",
        node.ref,
        text,
        f"Find what causes that on {node.name}. Until then, keep new pods off it.",
        (status(node, text), cluster.event(node, "Eviction|FreeDisk|ImageGC|SystemOOM")),
        fields=(condition,),
        on_host=(_PRESSURES[condition], {}) if condition in _PRESSURES else None,
        remedy=None if node.get("spec.unschedulable") else {"action": "cordon"},
    )
