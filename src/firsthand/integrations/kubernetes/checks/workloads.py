"""Deployments, ReplicaSets, StatefulSets and DaemonSets: do they have the pods that they want?"""

from collections.abc import Iterable

from firsthand.core.measurement import measurements
from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks import admission, control_plane, lifecycle
from firsthand.integrations.kubernetes.checks.cluster import Cluster, examines, spec, status
from firsthand.integrations.kubernetes.checks.faults import Fault, Finding, Seen, distinct
from firsthand.integrations.kubernetes.links import time_of
from firsthand.integrations.kubernetes.objects import Obj


@examines("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
def examine(cluster: Cluster, workload: Obj) -> Finding:
    wanted, ready, updated = pods.counts(workload)
    text = f"{workload} has {ready} of {wanted} pods ready"
    text += f", and {updated} of its newest revision" * (updated != wanted and updated != ready)
    text += ", and its newest spec has not been acted on" * pods.is_unobserved(workload)
    values = measurements(str(workload), {"ready pods": ready, "wanted pods": wanted})
    state = Seen("status", workload.ref, f"{text}.", tuple(values))
    if stuck := lifecycle.stuck_deletion(cluster, workload):
        return Finding(True, state, (stuck,))
    # Old pods stay beside a rollout that is stuck.
    surplus = workload.kind == "Deployment" and workload.get("status.replicas", 0) > updated
    short = min(ready, updated) < wanted or surplus or pods.is_unobserved(workload)
    failing, faults = of_pods(cluster, workload, state, short)
    if short:
        faults += of_creation(cluster, workload, state) or _held_back(cluster, workload, state)
    return Finding(short or failing, state, distinct(faults))


def of_pods(cluster: Cluster, workload: Obj, state: Seen, short: bool) -> tuple[bool, list[Fault]]:
    """Whether any of its pods fails, and why."""
    failing, faults = False, []
    own = cluster.pods_of(workload)
    for pod in own:
        found = cluster.examine(pod)
        # A pod that has ended or is ending has been replaced, and is a fault only if that recurs.
        ended = pod.get("status.phase") == "Failed" and not lifecycle.is_recent(cluster, pod)
        ending = pod.get("metadata.deletionTimestamp") and not (found and found.faults)
        if not found or not found.failing or ending or (ended and not short):
            continue
        if ended and any(other.get("status.phase") != "Failed" for other in own):
            continue
        failing = True
        summary = f"{state.text} {found.state.text}"
        link = owns(workload, pod)
        faults += [f.behind(workload.ref, summary, state, link) for f in found.faults]
    return failing, faults


def owns(owner: Obj, owned: Obj) -> Seen:
    return spec(owned, f"{owned} belongs to {owner}.")


def of_creation(cluster: Cluster, workload: Obj, state: Seen) -> list[Fault]:
    """Why pods that it wants don't exist."""
    faults = []
    for maker in [workload, *cluster.owned(workload, "ReplicaSet")]:
        if _lacks_pods(cluster, maker) and (fault := admission.refusal(cluster, maker)):
            summary = f"{state.text} The API server refuses its new pods."
            faults.append(fault.behind(workload.ref, summary, state, *fault.evidence[1:2]))
    return faults


def _lacks_pods(cluster: Cluster, maker: Obj) -> bool:
    if maker.kind == "Deployment":  # its ReplicaSets say more, if they were read
        return not cluster.owned(maker, "ReplicaSet")
    if maker.kind in ("Job", "CronJob"):
        return not maker.get("status.active")
    made = maker.get("status.currentNumberScheduled", maker.get("status.replicas", 0))
    return bool(made < pods.counts(maker)[0])


def _held_back(cluster: Cluster, workload: Obj, state: Seen) -> list[Fault]:
    if down := control_plane.leader_fault(cluster, "kube-controller-manager"):
        summary = f"{state.text} Only kube-controller-manager makes its pods."
        return [down.behind(workload.ref, summary, state, *down.evidence[:1])]
    wanted, _, updated = pods.counts(workload)
    if not workload.get("spec.paused") or updated >= wanted:
        return []
    text = f"{workload} has spec.paused set, so its newest template is not rolled out."
    advice = f"Resume it: kubectl rollout resume {workload.ref.kubectl}"
    return [Fault("rollout_paused", workload.ref, text, advice, (spec(workload, text), state))]


def scaled_to_zero(cluster: Cluster, workloads: Iterable[Obj]) -> list[Fault]:
    """A fault only for what needs their pods, such as a Service."""
    return [_zero(cluster, one) for one in workloads if one.get("spec.replicas") == 0]


def scaled_down_at(cluster: Cluster, workload: Obj) -> float | None:
    events = cluster.events(workload, "ScalingReplicaSet", r"Scaled down.* to 0")
    return time_of(events[0]) if events else None


def _zero(cluster: Cluster, workload: Obj) -> Fault:
    text = f"{workload} has spec.replicas 0, so it runs no pods."
    event = cluster.event(workload, "ScalingReplicaSet", r"Scaled down.* to 0")
    time = scaled_down_at(cluster, workload)
    # A step down says "from 3 to 0" or "to 0 from 3", by version.
    words = event.text.split() if event else []
    before = words[words.index("from") + 1] if "from" in words[:-1] else "1"
    replicas = int(before) if before.isdecimal() else 1
    scalers = cluster.all("HorizontalPodAutoscaler", workload.namespace)
    scaled = any(one.get("spec.scaleTargetRef.name") == workload.name for one in scalers)
    return Fault(
        "zero_replicas",
        workload.ref,
        text + (f" It was scaled down {cluster.when(time)}." if time else ""),
        f"Scale it up: kubectl scale {workload.ref.kubectl} --replicas={replicas}"
        + " (its autoscaler does nothing at 0)" * scaled,
        (spec(workload, text), event or status(workload, f"{workload} has no pods.")),
        details={"field": "spec.replicas"},
        remedy={"action": "scale", "replicas": replicas},
    )
