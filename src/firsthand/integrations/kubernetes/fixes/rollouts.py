"""How each kind of workload replaces its pods, and how far it has got."""

import math

from firsthand.integrations.kubernetes.fixes.budgets import count_of
from firsthand.integrations.kubernetes.fixes.pods import wanted
from firsthand.integrations.kubernetes.fixes.waiting import Progress
from firsthand.integrations.kubernetes.objects import Obj, dig

# The status fields that count all of its pods, those up to date, and those available.
_COUNTS = ("replicas", "updatedReplicas", "availableReplicas")
_DAEMON_COUNTS = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")


def held_back_by(workload: Obj) -> str | None:
    """The setting that keeps a new template from reaching all of its pods."""
    if workload.get("spec.updateStrategy.type") == "OnDelete":
        return "the update strategy OnDelete"
    partition = workload.get("spec.updateStrategy.rollingUpdate.partition")
    return f"the partition {partition}" if partition else None


def most_unavailable(workload: Obj) -> int:
    """How many pods a rollout may have down at once."""
    total = wanted(workload)
    if workload.kind != "Deployment":
        return count_of(workload.get("spec.updateStrategy.rollingUpdate.maxUnavailable", 1), total)
    if workload.get("spec.strategy.type") == "Recreate":
        return total
    limits = workload.get("spec.strategy.rollingUpdate")
    surge = count_of(dig(limits, "maxSurge", 0), total)
    return count_of(dig(limits, "maxUnavailable", 0), total, math.floor) or int(not surge)


def waits_for_unready_pods(workload: Obj) -> bool:
    """Such a StatefulSet never replaces a pod that isn't ready, even after a rollback."""
    return bool(workload.get("spec.podManagementPolicy") == "OrderedReady")


def is_observed(workload: Obj) -> bool:
    return bool(workload.get("status.observedGeneration", 0) >= workload.get("metadata.generation"))


def progress(workload: Obj) -> Progress:
    if not is_observed(workload):
        return Progress(False, -math.inf, f"the controller has not seen the change to {workload}")
    want = wanted(workload)
    names = _DAEMON_COUNTS if workload.kind == "DaemonSet" else _COUNTS
    total, updated, available = (workload.get(f"status.{name}", 0) for name in names)
    updated = min(total if held_back_by(workload) else updated, want)
    surplus = total - updated
    if updated == available == total == want:
        text = f"{workload} has rolled out, with {available} of {want} pod(s) available"
        return Progress(True, 2 * want, text)
    text = f"{workload} wants {want} pod(s), and has {updated} up to date, {surplus} to remove"
    steps = updated + min(available, want) - surplus
    return Progress(False, steps, f"{text} and {available} available")
