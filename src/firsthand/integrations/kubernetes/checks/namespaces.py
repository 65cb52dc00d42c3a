"""A whole namespace: what in it fails, and the few faults that explain all of that."""

from collections import Counter, defaultdict
from dataclasses import replace

from firsthand.core.measurement import measurements
from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks import gateways, lifecycle, workloads
from firsthand.integrations.kubernetes.checks.cluster import Cluster, examines, listed, spec, status
from firsthand.integrations.kubernetes.checks.faults import (
    Fault,
    Finding,
    Passage,
    Seen,
    distinct,
    identity,
)
from firsthand.integrations.kubernetes.kinds import KINDS
from firsthand.integrations.kubernetes.objects import Obj, Ref

_KINDS = ("Ingress", "Service", "PersistentVolumeClaim", "HorizontalPodAutoscaler")
_LATELY = 1800  # seconds in which a workload that was scaled to zero may be missed


@examines("Namespace")
def examine(cluster: Cluster, namespace: Obj) -> Finding:
    if namespace.get("status.phase") == "Terminating":
        return _terminating(cluster, namespace)
    name = namespace.name
    bare = [pod for pod in cluster.all("Pod", name) if cluster.root(pod) is pod]
    running = [one for one in (*cluster.workloads(name), *bare) if one.ref in cluster.examined]
    nodes = {node for pod in cluster.all("Pod", name) for node in pod.each("alike")}
    parts = [*running, *(obj for kind in _KINDS for obj in cluster.all(kind, name))]
    parts += [o for o in cluster.everything() if o.kind not in KINDS and o.namespace == name]
    parts += [node for node in cluster.all("Node") if node.name in nodes]
    failing: dict[str, Seen] = {}
    faults, leftovers = list[Fault](), list[Fault]()
    for part in (part for part in parts if part.ref in cluster.examined):
        found = cluster.examine(part)
        if found and found.failing and _matters(cluster, part, found):
            failing[str(part)] = found.state
            faults += [_from(namespace, part, found.state, fault) for fault in found.faults]
        elif found:
            leftovers += [replace(fault, proved=False) for fault in found.faults]
    leads = [
        f for pod in cluster.all("Pod", name) if (one := cluster.examine(pod)) for f in one.faults
    ]
    faults += [fault for fault in leads if not fault.proved]
    for fault in gateways.faults(cluster, name):
        failing |= {str(fault.at): status(fault.at, fault.summary)} if fault.proved else {}
        faults.append(
            fault.behind(namespace.ref, f"Requests in {namespace} fail.", *fault.evidence)
        )
    text = f"In {namespace}, {listed(failing)} {'fail' if len(failing) > 1 else 'fails'}."
    if not failing:
        text = f"In {namespace}, none of the {len(running)} workloads that were examined fails."
    values = measurements(str(namespace), {"failing objects": len(failing)})
    faults = _merged(faults)
    reach = Counter(map(identity, faults))
    ranked = sorted(distinct(faults + leftovers), key=lambda f: (not f.proved, -reach[identity(f)]))
    return Finding(bool(failing), Seen("status", namespace.ref, text, tuple(values)), tuple(ranked))


def _merged(faults: list[Fault]) -> list[Fault]:
    """Workloads that lack the same object have one cause, unless a revision brought it."""
    lacking = defaultdict[object, dict[Ref, Fault]](dict)
    for fault in faults:
        if fault.lacks and fault.proved and "revision" not in fault.details:
            lacking[fault.lacks].setdefault(fault.at, fault)
    for group in (group for group in lacking.values() if len(group) > 1):
        first, *others = group.values()
        assert first.lacks
        more = f"The same holds for {listed(fault.at for fault in others)}."
        way = (*first.via, Passage(first.at, first.summary, tuple(filter(None, first.evidence))))
        one = replace(first, at=first.lacks.ref, summary=f"{first.summary} {more}", via=way)
        faults = [one if f.lacks == first.lacks and f.at in group else f for f in faults]
    return faults


def _from(namespace: Obj, part: Obj, state: Seen, fault: Fault) -> Fault:
    inside = spec(part, f"{part} {'is in' if part.namespace else 'runs pods of'} {namespace}.")
    return fault.behind(namespace.ref, state.text, state, inside)


def _matters(cluster: Cluster, part: Obj, found: Finding) -> bool:
    """What is left over or switched off on purpose is no outage, unless something misses it."""
    kinds = {fault.kind for fault in found.faults}
    if part.kind == "Service" and kinds == {"zero_replicas"}:
        scaled = [cluster.get(fault.at) for fault in found.faults]
        times = [workloads.scaled_down_at(cluster, one) for one in scaled if one]
        return any(time and cluster.now - time < _LATELY for time in times)
    if part.kind == "Service" and kinds == {"service_selector"}:
        return any("meant" in fault.details for fault in found.faults)
    if part.kind == "PersistentVolumeClaim":
        return any(part.ref in pods.claims_of(pod) for pod in cluster.all("Pod", part.namespace))
    if part.kind == "Pod" and part.get("status.phase") == "Failed":
        return lifecycle.is_recent(cluster, part)
    if part.kind == "Job" and part.holds("Failed"):
        return lifecycle.is_recent(cluster, part)
    return not kinds or not kinds <= {"suspended", "autoscaler_at_maximum"}


def _terminating(cluster: Cluster, namespace: Obj) -> Finding:
    state = status(namespace, f"{namespace} is terminating.")
    held = [
        c.get("message", "") for c in namespace.each("status.conditions") if c["status"] == "True"
    ]
    stuck = [
        _from(namespace, obj, state, fault)
        for obj in cluster.everything()
        if obj.namespace == namespace.name and (fault := lifecycle.stuck_deletion(cluster, obj))
    ]
    said = status(namespace, f"{namespace} can't be deleted: {'. '.join(held)}")
    advice = "Mend the controller or the API that it names."
    own = [Fault("stuck_finalizer", namespace.ref, said.text, advice, (said,))] * bool(held)
    return Finding(True, state, tuple(stuck or own))
