"""Deletions that don't finish, and evictions."""

import re

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks.cluster import RECENT, Cluster, listed, spec, status
from firsthand.integrations.kubernetes.checks.faults import Fault, Seen
from firsthand.integrations.kubernetes.objects import Obj, dig, seconds

_OVERDUE = 10  # seconds past a deletion's own grace period
# Kubernetes removes these itself, once what they protect is out of use.
_BUILT_IN = ("foregroundDeletion", "orphan", "batch.kubernetes.io/job-tracking")


def stuck_deletion(cluster: Cluster, obj: Obj) -> Fault | None:
    since = obj.time("metadata.deletionTimestamp")
    finalizers = [name for name in obj.each("metadata.finalizers") if name not in _BUILT_IN]
    running = obj.kind == "Pod" and any(dig(one, "state.running") for one in pods.statuses(obj))
    if not since or not finalizers or (running and cluster.now - since < _OVERDUE):
        return None
    text = f"{obj} has the finalizer {listed(finalizers)}, which nothing has removed"
    return Fault(
        "stuck_finalizer",
        obj.ref,
        f"{text}, so it is still terminating.",
        "Mend the controller that owns that finalizer. Remove it by hand only if that controller "
        "is gone for good, since its clean-up is then skipped.",
        (spec(obj, f"{text}."), status(obj, f"{obj} was due to go {cluster.ago(since)}.")),
        details={"field": "metadata.finalizers"},
    )


def is_recent(cluster: Cluster, pod: Obj) -> bool:
    """Whether a pod that has ended did so a short while ago."""
    times = [seconds(c.get("lastTransitionTime")) or 0 for c in pod.each("status.conditions")]
    return cluster.now - max(times, default=pod.created) < RECENT


def eviction(cluster: Cluster, pod: Obj) -> list[Fault]:
    message, root = pod.get("status.message", ""), cluster.root(pod)
    said = status(pod, f"{pod} was evicted: {message}")
    if volume := re.search(r'EmptyDir volume "([^"]+)" exceeds the limit "([^"]+)"', message):
        text = f"{root} limits its emptyDir volume {volume[1]} to {volume[2]} (sizeLimit)"
        field = f"volumes[{volume[1]}]"
    elif limit := re.search(r'ephemeral (?:local )?storage.* limit.*?"?([\d.]+\w*)', message):
        text, field = f"{root} has an ephemeral-storage limit of {limit[1]}", "containers"
    else:
        node = cluster.get(pod.refers_to("Node", pod.get("spec.nodeName", "")))
        if faults := cluster.faults_of(node):
            return [fault.behind(pod.ref, said.text, said, runs_on(pod)) for fault in faults]
        advice = (
            "The node is well again. Set requests near real use, since pods over theirs go first."
        )
        return [
            Fault("evicted", root.ref, said.text, advice, (said, cluster.event(pod, "Evicted")))
        ]
    summary = f"{text}, and its pods are evicted for writing more than that."
    advice = "Raise that limit, or have it write less."
    return [
        Fault("storage_limit", root.ref, summary, advice, (spec(root, f"{text}."), said), (field,))
    ]


def runs_on(pod: Obj) -> Seen:
    return spec(pod, f"{pod} is on Node {pod.get('spec.nodeName')}.")
