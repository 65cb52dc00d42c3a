"""The API server, the scheduler and the controller manager."""

from firsthand.integrations.kubernetes.checks.cluster import Cluster, listed, spec, status
from firsthand.integrations.kubernetes.checks.faults import Fault, Finding, Seen, distinct
from firsthand.integrations.kubernetes.kinds import CLUSTER, CONTROL_PLANE
from firsthand.integrations.kubernetes.links import LEADERS, SYSTEM
from firsthand.integrations.kubernetes.objects import Ref

_SILENT = 30  # seconds after which pods that no scheduler has seen are evidence by themselves


def examine(cluster: Cluster, ref: Ref) -> Finding:
    if ref.kind == CLUSTER or ref.name == "kubelet":
        nodes = cluster.all("Node")
        ready = sum(node.holds("Ready") for node in nodes)
        state = status(ref, f"{ready} of {len(nodes)} nodes are ready.")
        link = spec(ref, f"The cluster's nodes are {listed(node.name for node in nodes)}.")
        faults = [
            f.behind(ref, state.text, state, link) for n in nodes for f in cluster.faults_of(n)
        ]
        return Finding(True if faults else None, state, distinct(faults))
    own = leader_fault(cluster, ref.name) if ref.name in LEADERS else _server_fault(cluster, ref)
    of_pods = [
        fault.behind(ref, f"{ref} runs as {pod}.", spec(pod, f"{pod} is {ref}."), *fault.evidence)
        for pod in cluster.all("Pod", SYSTEM)
        if ref.name in (pod.labels.get("component"), pod.labels.get("k8s-app"))
        for fault in cluster.faults_of(pod)
    ]
    if faults := of_pods or ([own] if own else []):
        return Finding(True, status(ref, (own or faults[0]).summary), distinct(faults))
    # That it works doesn't show that Prometheus can reach it, or that it is fast.
    lease = _lease(cluster, ref.name)
    return Finding(
        None, lease or status(ref, f"The API server answers, and shows no fault of {ref}.")
    )


def leader_fault(cluster: Cluster, name: str) -> Fault | None:
    """Its leader renews a Lease every two seconds, and systemd knows whether it runs."""
    ref, lease = Ref(CONTROL_PLANE, "", name), cluster.get(Ref("Lease", SYSTEM, name))
    units = {node: units[name] for node, units in cluster.snapshot.units.items() if name in units}
    if lease and (renewed := lease.time("spec.renewTime")):
        holder = lease.get("spec.holderIdentity", "")
        # A dump's objects may have been saved over some minutes.
        patience = lease.get("spec.leaseDurationSeconds", 15) + 300 * cluster.snapshot.dump
        if holder and cluster.now - renewed <= patience:
            return None
        node, seen = holder.partition("_")[0], _lease(cluster, name)
    elif units and not any(line.startswith("Active: active") for line in units.values()):
        node = next(iter(units))
        seen = Seen("systemd", ref, f"systemd on {node} says of {name}: {units[node]}")
    else:
        return None
    assert seen
    summary = f"{name} is not running{node and f' (it last ran on {node})'}. {seen.text}"
    advice = f"Start it: see its static pod or unit on {node or 'the control plane'}, and its log."
    on_host = ("service_down", {"unit": f"{name}.service"})
    details = {"node": node} if node else {}
    return Fault("component_down", ref, summary, advice, (seen,), details=details, on_host=on_host)


def silent_scheduler(cluster: Cluster, said: Seen) -> Fault | None:
    """For a cluster whose scheduler's Lease can't be read."""
    pod = cluster.get(said.about)
    if _lease(cluster, "kube-scheduler") or not pod or cluster.now - pod.created < _SILENT:
        return None
    ref = Ref(CONTROL_PLANE, "", "kube-scheduler")
    summary = f"kube-scheduler is not working: {said.text}"
    return Fault("component_down", ref, summary, "See its log.", (said,), inferred=True)


def _lease(cluster: Cluster, name: str) -> Seen | None:
    lease = cluster.get(Ref("Lease", SYSTEM, name))
    if not lease or not (renewed := lease.time("spec.renewTime")):
        return None
    held = "was last renewed" if lease.get("spec.holderIdentity") else "was given up"
    return Seen("lease", lease.ref, f"The Lease of {name} {held} {cluster.ago(renewed)}.")


def _server_fault(cluster: Cluster, ref: Ref) -> Fault | None:
    seen = cluster.snapshot
    if ref.name != "kube-apiserver" or not (seen.unanswered or seen.failed_checks):
        return None
    text = f"The API server fails its own checks of {listed(seen.failed_checks)}."
    text = f"The API server at {seen.unanswered}." if seen.unanswered else text
    advice = "Check kube-apiserver and etcd on the control plane, and the network to them."
    return Fault("component_down", ref, text, advice, (status(ref, text),))
