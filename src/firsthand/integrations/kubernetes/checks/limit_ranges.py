"""A limit or a request that a pod has from a LimitRange, and not from its template."""

from dataclasses import replace

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks.cluster import Cluster, spec
from firsthand.integrations.kubernetes.checks.faults import Fault
from firsthand.integrations.kubernetes.links import DEFAULTED
from firsthand.integrations.kubernetes.objects import Obj, dig, quantity

# By the kind of fault: which amount it is about, and the LimitRange's field for that.
_AMOUNTS = {
    "out_of_memory": ("limit", "default"),
    "insufficient_resources": ("request", "defaultRequest"),
}


def default_behind(cluster: Cluster, pod: Obj, fault: Fault) -> Fault | None:
    if fault.kind not in _AMOUNTS:
        return None
    (amount, field), resource = _AMOUNTS[fault.kind], fault.details.get("resource", "memory")
    # Such as "LimitRanger plugin set: cpu, memory request for container web; memory limit for ..."
    defaulted = {
        part.split()[-1]
        for part in pod.annotations.get(DEFAULTED, "").split(";")
        if resource in part and f" {amount} for " in part
    }
    blamed = [
        dig(one, f"resources.{amount}s", {}).get(resource)
        for one in pods.containers(pod)
        if one["name"] in defaulted
        and f"containers[{one['name']}].resources".startswith(fault.fields[0])
    ]
    for limits in cluster.all("LimitRange", pod.namespace) if blamed else ():
        for value in (dig(rule, field, {}).get(resource) for rule in limits.each("spec.limits")):
            if value and quantity(value) == quantity(blamed[0]):
                text = f"{limits} has the {field} {resource} {value}"
                return replace(
                    fault,
                    at=limits.ref,
                    summary=f"{text}, and {cluster.root(pod)} sets no {amount}. {fault.summary}",
                    advice=f"Change that default, or give the container a {amount} of its own.",
                    evidence=(spec(limits, f"{text}."), *fault.evidence),
                    fields=(field,),
                )
    return None
