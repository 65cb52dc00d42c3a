"""Claims that stay unbound, and volumes that can't be mounted."""

import re
from collections.abc import Iterator

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks import lifecycle, quotas
from firsthand.integrations.kubernetes.checks.cluster import (
    Cluster,
    ends_of,
    examines,
    listed,
    spec,
    status,
)
from firsthand.integrations.kubernetes.checks.faults import Absent, Fault, Finding, Seen
from firsthand.integrations.kubernetes.objects import (
    Obj,
    Ref,
    dig,
    pairs,
    quantity,
    selector_text,
    selects,
)

_BY_HAND = "kubernetes.io/no-provisioner"
_CLAIM_QUOTAS = ("persistentvolumeclaims", "requests.storage")


def of_claims(cluster: Cluster, pod: Obj, message: str, said: Seen) -> list[Fault]:
    """What the scheduler's message comes to, if it is about a pod's claims."""
    if not re.search(r"(?i)persistent ?volume|volume node affinity", message):
        return []
    found = []
    for ref in pods.claims_of(pod):
        link = spec(pod, f"{pod} mounts {ref}.")
        if cluster.lacks(ref) or f'"{ref.name}" not found' in message:
            own = [_absent(cluster, pod, ref, said)]
        elif (claim := cluster.get(ref)) and claim.get("status.phase") == "Bound":
            own = _elsewhere(cluster, claim, said) if "node affinity" in message else []
        else:
            own = list(cluster.faults_of(claim))
        found += [fault.behind(pod.ref, said.text, said, link) for fault in own]
    return found


def unmounted(cluster: Cluster, pod: Obj, message: str, said: Seen) -> Fault:
    root = cluster.root(pod)
    name = next(iter(re.findall(r'volume "([^"]+)"', message)), "")
    reason = ends_of(message.partition(" : ")[2] or message, 280)
    volume = cluster.get(Ref("PersistentVolume", "", name))
    holder = volume or root
    text = f"{volume} of {root}" if volume else f"The volume {name} of {root}"
    stated = spec(holder, f"{text} is mounted by {pod}.")
    summary = f"{text} can't be mounted on Node {pod.get('spec.nodeName')}: {reason}"
    advice = "Correct the volume, or provide what it names on that node."
    return Fault(
        "volume_not_mounted", holder.ref, summary, advice, (said, stated), (f"volumes[{name}]",)
    )


@examines("PersistentVolumeClaim")
def examine_claim(cluster: Cluster, claim: Obj) -> Finding:
    phase = claim.get("status.phase", "Pending")
    state = status(claim, f"{claim} is {phase}.")
    if stuck := lifecycle.stuck_deletion(cluster, claim):
        return Finding(True, state, (stuck,))
    if phase == "Bound":
        return Finding(False, state)
    if phase == "Lost":
        text = (
            f"{claim} was bound to PersistentVolume {claim.get('spec.volumeName')}, which is gone."
        )
        return Finding(
            True, state, (_fault("volume_lost", claim, text, "Restore the volume.", state),)
        )
    return _unbound(cluster, claim, state)


@examines("PersistentVolume")
def examine_volume(cluster: Cluster, volume: Obj) -> Finding:
    phase, message = volume.get("status.phase"), volume.get("status.message", "")
    state = status(volume, f"{volume} is {phase}. {message}")
    fault = Fault(
        "volume_failed",
        volume.ref,
        state.text,
        "Reclaim it by hand.",
        (state, cluster.event(volume)),
    )
    return Finding(phase in ("Failed", "Pending"), state, (fault,) if message else ())


def _unbound(cluster: Cluster, claim: Obj, state: Seen) -> Finding:
    name = claim.get("spec.storageClassName", "")
    ref = claim.refers_to("StorageClass", name)
    of_class, said = cluster.get(ref), cluster.event(claim, "Prov|Failed|External|Volume") or state
    waits = of_class and of_class.get("volumeBindingMode") == "WaitForFirstConsumer"
    if waits and not any(claim.ref in pods.claims_of(pod) for pod in cluster.all("Pod")):
        return Finding(None, status(claim, f"{claim} waits for a pod to use it."))
    alike = [
        v for v in cluster.all("PersistentVolume") if v.get("spec.storageClassName", "") == name
    ]
    if name and not alike and (cluster.lacks(ref) or "not found" in said.text):
        others = listed(one.name for one in cluster.all("StorageClass"))
        text = f"{claim} asks for StorageClass {name}, which doesn't exist (there is {others})."
        fault = _fault(
            "claim_storage_class",
            claim,
            text,
            "Make the claim again with a class that exists.",
            said,
        )
    elif of_class and of_class.get("provisioner") != _BY_HAND and not claim.get("spec.volumeName"):
        text = f"{of_class} has the provisioner {of_class.get('provisioner')}, "
        text += f"which has made no volume for {claim}."
        fault = _fault(
            "provisioner", of_class, text, "Check that provisioner's pods and log.", said
        )
        link = spec(claim, f"{claim} asks for {of_class}.")
        fault = fault.behind(claim.ref, f"{state.text} {link.text}", state, link)
    elif cluster.has_all("PersistentVolume"):
        found = _nearest_volume(cluster, claim, said)
        return Finding(True, state, (found,) if found else ())
    else:
        return Finding(True, state)
    return Finding(True, state, (fault,))


def _nearest_volume(cluster: Cluster, claim: Obj, said: Seen) -> Fault | None:
    """The volume that it comes closest to fitting shows which of its fields is wrong."""
    named = claim.get("spec.volumeName")
    volumes = [v for v in cluster.all("PersistentVolume") if named in (None, v.name)]

    def distance(volume: Obj) -> tuple[int, float]:
        return len(list(_misfits(claim, volume))), -pods.similarity(claim.name, volume.name)

    # Another claim's volume is no candidate, unless this one names it or is otherwise made for it.
    volumes = [v for v in volumes if named or not _is_taken(claim, v) or distance(v)[0] == 1]
    if not volumes:
        of_class = claim.get("spec.storageClassName") or "no class"
        wanted = f"PersistentVolume {named}" if named else f"a volume of {of_class}"
        text = f"{claim} asks for {wanted}, "
        text += "but there is none that is free, and nothing provisions one."
        return _fault(
            "no_volume", claim, text, "Create a volume, or use a class that provisions.", said
        )
    volume = min(volumes, key=lambda v: (distance(v)[0], _is_taken(claim, v), distance(v)[1]))
    for kind, text in _misfits(claim, volume):
        advice = "Make the claim again so that it fits, or provide a volume that does."
        return _fault(kind, claim, f"{claim} {text}.", advice, said)
    return None


def _is_taken(claim: Obj, volume: Obj) -> bool:
    holder = volume.get("spec.claimRef")
    if not holder:
        return False
    same = (holder.get("namespace"), holder.get("name")) == (claim.namespace, claim.name)
    return not same or volume.get("status.phase") == "Released"


def _misfits(claim: Obj, volume: Obj) -> Iterator[tuple[str, str]]:
    if _is_taken(claim, volume):
        holder = "/".join(
            volume.get("spec.claimRef", {}).get(key, "") for key in ("namespace", "name")
        )
        phase = volume.get("status.phase")
        yield "volume_taken", f"needs {volume}, which is {phase} and has the claimRef {holder}"
    wanted, given = (one.get("spec.storageClassName") or "no class" for one in (claim, volume))
    if wanted != given:
        yield (
            "claim_storage_class",
            f"asks for the storage class {wanted}, but {volume} has {given}",
        )
    wanted, given = (
        claim.get("spec.resources.requests.storage"),
        volume.get("spec.capacity.storage"),
    )
    if quantity(wanted) > quantity(given):
        yield "claim_capacity", f"requests {wanted} of storage, but {volume} has {given}"
    wanted, given = claim.each("spec.accessModes"), volume.each("spec.accessModes")
    if not set(wanted) <= set(given):
        yield "claim_access_mode", f"asks for {listed(wanted)}, but {volume} offers {listed(given)}"
    if not selects(selector := claim.get("spec.selector", {}), volume.labels):
        labels = pairs(volume.labels) or "no labels"
        yield "claim_selector", f"selects {selector_text(selector)}, but {volume} has {labels}"
    wanted, given = (one.get("spec.volumeMode", "Filesystem") for one in (claim, volume))
    if wanted != given:
        yield "claim_volume_mode", f"asks for volumeMode {wanted}, but {volume} has {given}"


def _absent(cluster: Cluster, pod: Obj, ref: Ref, said: Seen) -> Fault:
    if full := quotas.keeping_out(cluster, ref, _CLAIM_QUOTAS, said):
        return full
    root = cluster.root(pod)
    text = f"{root} mounts {ref}"
    summary, evidence = f"{text}, which doesn't exist.", (spec(root, f"{text}."), said)
    for quota in cluster.all("ResourceQuota", ref.namespace):
        if hard := quota.get("status.hard", {}).get("requests.storage"):
            summary += f" {quota} refuses a claim that takes the namespace's storage past {hard}."
    return Fault(
        "missing_claim",
        root.ref,
        summary,
        "Create it, or correct claimName.",
        evidence,
        ("volumes",),
        lacks=Absent(ref),
    )


def _elsewhere(cluster: Cluster, claim: Obj, said: Seen) -> list[Fault]:
    volume = cluster.get(claim.refers_to("PersistentVolume", claim.get("spec.volumeName", "")))
    if not volume or not (
        terms := dig(volume.data, "spec.nodeAffinity.required.nodeSelectorTerms")
    ):
        return []
    text = f"{volume} has a nodeAffinity for {' or '.join(map(selector_text, terms))}, "
    text += "and no node that the pod may use has that."
    fault = _fault(
        "volume_node_affinity", volume, text, "Bring such a node back, or move the data.", said
    )
    link = spec(claim, f"{claim} is bound to {volume}.")
    return [fault.behind(claim.ref, link.text, link, said)]


def _fault(kind: str, obj: Obj, text: str, advice: str, said: Seen) -> Fault:
    return Fault(kind, obj.ref, text, advice, (spec(obj, text), said))
