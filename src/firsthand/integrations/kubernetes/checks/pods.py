"""A pod: at which stage of its life it is held up."""

from dataclasses import replace

from firsthand.core.measurement import measurements
from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks import (
    clients,
    crashes,
    lifecycle,
    limit_ranges,
    probes,
    scheduling,
    startup,
)
from firsthand.integrations.kubernetes.checks.cluster import Cluster, examines, spec
from firsthand.integrations.kubernetes.checks.faults import Fault, Finding, Seen, distinct
from firsthand.integrations.kubernetes.checks.revisions import is_outdated, with_history
from firsthand.integrations.kubernetes.objects import Json, Obj, dig


@examines("Pod")
def examine(cluster: Cluster, pod: Obj) -> Finding:
    state = _state(pod)
    if stuck := lifecycle.stuck_deletion(cluster, pod):
        return Finding(True, state, (stuck,))
    if pod.get("status.phase") == "Succeeded":
        return Finding(False, state)
    unstable = [one for one in pods.statuses(pod) if crashes.is_unstable(cluster, one)]
    found = _faults(cluster, pod, state, unstable)
    found = [limit_ranges.default_behind(cluster, pod, fault) or fault for fault in found]
    faults = distinct(_placed(cluster, pod, state, fault) for fault in found)
    failing = not pods.is_well(pod) or bool(unstable) or any(fault.proved for fault in faults)
    return Finding(failing, state, faults)


def _state(pod: Obj) -> Seen:
    restarts = sum(one.get("restartCount", 0) for one in pods.statuses(pod))
    others = len(pod.each("alike")) - 1
    text = f"{pod} is {pods.state_of(pod)}"
    text += f" after {restarts} restart{'s' * (restarts > 1)}" * bool(restarts)
    text += f", as {'are' if others > 1 else 'is'} {others} more like it" * (others > 0)
    return Seen(
        "status", pod.ref, f"{text}.", tuple(measurements(str(pod), {"restarts": restarts}))
    )


def _faults(cluster: Cluster, pod: Obj, state: Seen, unstable: list[Json]) -> list[Fault]:
    if pod.get("status.reason") == "Evicted":
        return lifecycle.eviction(cluster, pod)
    if not pod.get("spec.nodeName"):
        return scheduling.faults(cluster, pod)
    node = cluster.get(pod.refers_to("Node", pod.get("spec.nodeName")))
    if not pods.is_well(pod) and node and not node.holds("Ready"):
        link = lifecycle.runs_on(pod)
        summary = f"{state.text} Its node, {node.name}, is not ready."
        return [fault.behind(pod.ref, summary, state, link) for fault in cluster.faults_of(node)]
    if pod.get("metadata.deletionTimestamp"):
        return []
    if not pods.is_well(pod) and (held := startup.faults(cluster, pod)):
        return held
    failed = [one for one in pods.statuses(pod) if pods.has_failed(one) or one in unstable]
    if not failed:
        return _gates(pod, state) or clients.faults(cluster, pod, pods.statuses(pod), failing=False)
    each = [_of_container(cluster, pod, one, one in unstable) for one in failed]
    # Where several containers fail, one that merely exits is likely to follow from another.
    named = [fault for faults in each for fault in faults if fault.kind not in _VAGUE]
    return named or [fault for faults in each for fault in faults][:1]


_VAGUE = ("crash", "probe_fails", "slow_start")
_ANSWERED = ("probe_path", "probe_timeout")  # as an application may that can't reach what it needs


def _is_old(cluster: Cluster, probed: Fault) -> bool:
    """Whether no revision that is kept has changed the probe."""
    alone = replace(probed, fields=probed.fields[:1])
    return with_history(cluster, alone) is alone


def _of_container(cluster: Cluster, pod: Obj, status: Json, unstable: bool) -> list[Fault]:
    """From the most definite cause to the least."""
    probed = probes.fault(cluster, pod, status)
    ended = unstable or not dig(status, "state.running") or crashes.is_looping(cluster, status)
    if ended and (fault := crashes.definite(cluster, pod, status)):
        return [fault]
    if probed and probed.kind not in (*_VAGUE, *_ANSWERED):
        return [probed]
    found = [f for f in clients.faults(cluster, pod, [status], failing=True) if f.proved]
    if probed and probed.kind in _ANSWERED and not (found and _is_old(cluster, probed)):
        return [probed]
    if found:
        return found
    if probed and (probes.has_killed(cluster, pod, status) or not ended):
        return [probed]
    return crashes.by_its_log(cluster, pod, status) if ended and pods.last_end(status) else []


def _gates(pod: Obj, state: Seen) -> list[Fault]:
    gates = [gate["conditionType"] for gate in pod.each("spec.readinessGates")]
    for gate in (gate for gate in gates if not pod.holds(gate)):
        text = f"{pod} has the readiness gate {gate}, which no controller has set to True."
        advice = "Check the controller that sets that condition, or remove the gate."
        return [Fault("readiness_gate", pod.ref, text, advice, (spec(pod, text), state))]
    return []


def _placed(cluster: Cluster, pod: Obj, state: Seen, fault: Fault) -> Fault:
    """Gives a fault its way from this pod, and if it is in the pod's own template, its revision."""
    root = cluster.root(pod)
    if fault.at != root.ref or (fault.via and fault.via[0].ref != pod.ref):
        return fault if fault.via else fault.behind(pod.ref, state.text, state, *fault.evidence[:2])
    if root is pod:
        return replace(fault, evidence=(*fault.evidence, state))
    if root.kind == "StatefulSet" and is_outdated(cluster, pod, fault):
        # A StatefulSet waits for a broken pod to be ready before it would replace it.
        advice = f"{root} has since been changed, but waits for this pod. Delete {pod}."
        remedy = {"action": "evict", "object": pod.ref.id, "uid": pod.uid}
        fault = replace(fault, advice=advice, remedy=remedy)
    else:
        fault = with_history(cluster, fault)
    made = spec(pod, f"{pod} belongs to {root}.")
    return fault.behind(pod.ref, f"{state.text} Its spec comes from {root}.", state, made)
