"""Resource quotas that are used up."""

from dataclasses import replace

from firsthand.integrations.kubernetes.checks.cluster import Cluster, examines, spec, status
from firsthand.integrations.kubernetes.checks.faults import Fault, Finding, Seen
from firsthand.integrations.kubernetes.objects import Obj, Ref, quantity

_NEARLY = 0.9  # where the usual alert begins


def exhausted(quota: Ref, name: str, used: str, hard: str, need: str, said: Seen) -> Fault:
    text = f"{quota} limits {name} to {hard}, and {used} is used"
    return Fault(
        "quota_exhausted",
        quota,
        f"{text}, but {need}." if need else f"{text}.",
        f"Raise {name} (kubectl edit {quota.kubectl}), or free some of it.",
        (spec(quota, f"{text}."), said),
        details={"resource": name},
    )


def keeping_out(cluster: Cluster, ref: Ref, resources: tuple[str, ...], said: Seen) -> Fault | None:
    """A quota that is full would have refused an object which is now missed."""
    for quota in cluster.all("ResourceQuota", ref.namespace):
        for name, used, hard in _use(quota):
            if name.endswith(resources) and quantity(used) >= quantity(hard):
                fault = exhausted(quota.ref, name, used, hard, f"{ref} is needed, and absent", said)
                return replace(fault, inferred=True)
    return None


@examines("ResourceQuota")
def examine(cluster: Cluster, quota: Obj) -> Finding:
    use = _use(quota)
    text = ", ".join(f"{used} of {hard} {name}" for name, used, hard in use)
    state = status(quota, f"In {quota}, {text or 'nothing'} is used.")
    refused = [
        replace(fault, via=())
        for workload in cluster.workloads(quota.namespace)
        for fault in cluster.faults_of(workload)
        if fault.at == quota.ref
    ]
    full = [
        exhausted(quota.ref, name, used, hard, "", state)
        for name, used, hard in use
        if quantity(used) and quantity(used) >= _NEARLY * quantity(hard)
    ]
    return Finding(bool(refused or full), state, tuple((refused or full)[:1]))


def _use(quota: Obj) -> list[tuple[str, str, str]]:
    used = quota.get("status.used", {})
    return [
        (name, used.get(name, "0"), hard) for name, hard in quota.get("status.hard", {}).items()
    ]
