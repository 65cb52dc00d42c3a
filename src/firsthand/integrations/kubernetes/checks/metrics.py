"""Where every object is well, the metrics may still show what became slow."""

from dataclasses import replace
from itertools import pairwise

from firsthand.integrations.kubernetes.checks.cluster import Cluster, listed
from firsthand.integrations.kubernetes.checks.faults import Fault, Finding, Seen
from firsthand.integrations.kubernetes.checks.slow_workloads import SlowCause
from firsthand.integrations.kubernetes.checks.slowness import slow_spots
from firsthand.integrations.kubernetes.objects import Ref
from firsthand.integrations.kubernetes.workload_metrics import METRICS, Metrics

_ADVICE = {
    "cpu_saturated": "Raise its CPU limit or its replicas, or find what uses the CPU.",
    "network_delay": "Check the network of its pods: `tc qdisc`, the mesh's proxy and the plugin.",
    "node_network_delay": "Check that node's link and its `tc qdisc`.",
    "node_packet_loss": "Check that node's link, its error counters and its `tc qdisc`.",
}


def examine(cluster: Cluster, metrics: Metrics) -> Finding | None:
    """None if nothing became slow that concerns the alert's object."""
    start, obj = cluster.snapshot.start, cluster.get(cluster.snapshot.start)
    workloads = {one.name: one for one in cluster.workloads(start.namespace or start.name)}
    nodes = {
        name: {node for pod in cluster.pods_of(one) for node in pod.each("alike")}
        for name, one in workloads.items()
    }
    slow = slow_spots(metrics, nodes)
    own = cluster.root(obj).name if obj else None
    if not slow or (start.kind != "Namespace" and own not in slow.suspects):
        return None
    state = Seen(f"{METRICS}:latency", start, slow.symptom)

    def ref(name: str) -> Ref:
        found = workloads.get(name)
        return found.ref if found else Ref("Deployment", start.namespace or start.name, name)

    cause = slow.cause
    if cause and start.kind != "Namespace" and own not in cause.path:
        cause = None  # it is slow too, but not shown to wait for that
    if not cause:
        text = f"The slowness begins furthest down at {listed(slow.suspects[:3])}."
        lead = Fault("slow", ref(slow.suspects[0]), text, "Trace a slow request.", (state,))
        return Finding(True, state, (replace(lead, proved=False),))
    at = Ref("Node", "", cause.name) if cause.kind.startswith("node") else ref(cause.name)
    fault = _fault(cause, at)
    path = cause.path if start.kind == "Namespace" else cause.path[cause.path.index(own or "") :]
    for name, after in reversed(list(pairwise([*path, ""]))):
        text = f"{name} calls {after}." if after else f"{name} is slow."
        link = Seen(f"{METRICS}:calls", ref(name), text)
        fault = fault if ref(name) == at else fault.behind(ref(name), text, link, state)
    return Finding(True, state, (fault.behind(start, slow.symptom, state, *fault.evidence[:2]),))


def _fault(cause: SlowCause, at: Ref) -> Fault:
    evidence = tuple(Seen(f"{METRICS}:{one.metric}", at, one.sentence) for one in cause.evidence)
    advice = _ADVICE[cause.kind]
    return Fault(cause.kind, at, cause.summary, advice, evidence, inferred=cause.by_elimination)
