"""Fills in the fields that `describe` doesn't print, from the manifests that were applied.

A manifest is used only if it agrees with what was printed. From a workload, the fields pass down to
its current ReplicaSet and to that one's pods.
"""

import yaml

from outside.cloudops.case import Case
from outside.cloudops.describe.text import Json
from outside.cloudops.objects import Objects

_UNPRINTED_OF_POD = (
    "affinity",
    "automountServiceAccountToken",
    "dnsConfig",
    "dnsPolicy",
    "hostAliases",
    "hostNetwork",
    "imagePullSecrets",
    "restartPolicy",
    "schedulerName",
    "securityContext",
    "terminationGracePeriodSeconds",
    "topologySpreadConstraints",
)
_UNPRINTED_OF_CONTAINER = ("imagePullPolicy", "lifecycle", "securityContext", "workingDir")
_UNPRINTED_OF_CLAIM = ("accessModes", "resources", "selector", "storageClassName")
_REVISION = "deployment.kubernetes.io/revision"


def fill_in(objects: Objects, case: Case) -> None:
    for manifest in _manifests(case, objects):
        found = objects.get((manifest["kind"], manifest["metadata"]["name"]))
        if not found or "resourceVersion" in found["metadata"]:  # its live YAML was saved
            continue
        if found["kind"] == "PersistentVolumeClaim":
            _fill_claim(found["spec"], manifest["spec"])
        elif "template" in found.get("spec", ()):
            printed, applied = _pod_spec(found), _pod_spec(manifest)
            if _outline(printed) == _outline(applied):
                _fill_pod(printed, applied)
    for kind in ("ReplicaSet", "Pod"):
        for found in (found for key, found in objects.items() if key[0] == kind):
            for reference in found["metadata"].get("ownerReferences", ()):
                owner = objects.get((reference["kind"], reference["name"]))
                if owner and _is_current(found, owner):
                    _fill_pod(_pod_spec(found), _pod_spec(owner))
    for (kind, name), found in objects.items():
        templates = found["spec"].get("volumeClaimTemplates", ()) if kind == "StatefulSet" else ()
        for template in templates:
            for ordinal in range(found["spec"]["replicas"]):
                claim_name = f"{template['metadata']['name']}-{name}-{ordinal}"
                if claim := objects.get(("PersistentVolumeClaim", claim_name)):
                    _fill_claim(claim["spec"], template["spec"])


def _manifests(case: Case, objects: Objects) -> list[Json]:
    found: list[Json] = []
    for call in case.calls("GetAppYAML"):
        live = objects.get(("Deployment", call.args["app_name"]), {}).get("metadata", {})
        if "resourceVersion" not in live or "PersistentVolumeClaim" in call.output:
            found += yaml.load_all(call.output, yaml.CSafeLoader)
    return [manifest for manifest in found if isinstance(manifest, dict) and "kind" in manifest]


def _pod_spec(found: Json) -> Json:
    spec: Json = found["spec"] if found["kind"] == "Pod" else found["spec"]["template"]["spec"]
    return spec


def _containers(spec: Json) -> dict[str, Json]:
    return {one["name"]: one for one in spec.get("initContainers", []) + spec["containers"]}


def _outline(spec: Json) -> object:
    """The fields that are printed just as they were written."""
    return (
        {name: one["image"] for name, one in _containers(spec).items()},
        spec.get("serviceAccountName") or "default",
        spec.get("nodeSelector") or {},
        [volume["name"] for volume in spec.get("volumes") or ()],
        {toleration.get("key") for toleration in spec.get("tolerations") or ()},
    )


def _is_current(found: Json, owner: Json) -> bool:
    """Whether it was made from the template that its owner has now."""
    if owner["kind"] == "Deployment":
        ours, theirs = (one["metadata"].get("annotations", {}) for one in (found, owner))
        return bool(ours.get(_REVISION) == theirs.get(_REVISION))
    revision = found["metadata"].get("labels", {}).get("controller-revision-hash")
    return bool(owner["status"].get("updateRevision", revision) == revision)


def _fill_pod(printed: Json, applied: Json) -> None:
    printed |= {key: applied[key] for key in _UNPRINTED_OF_POD if key in applied}
    for name, container in _containers(printed).items():
        written = _containers(applied).get(name, {})  # an injected sidecar is in no template
        container |= {key: written[key] for key in _UNPRINTED_OF_CONTAINER if key in written}
        for key in ("command", "args"):  # these are printed, but not where each argument ends
            if " ".join(container.get(key, "?")).split() == " ".join(written.get(key, ())).split():
                container[key] = written[key]
        names = {port["containerPort"]: port.get("name") for port in written.get("ports") or ()}
        for port in container.get("ports", ()):
            if names.get(port["containerPort"]):
                port["name"] = names[port["containerPort"]]


def _fill_claim(printed: Json, applied: Json) -> None:
    # A claim that names no class is given the default one.
    if applied.get("storageClassName") in (None, printed.get("storageClassName", "")):
        printed |= {key: applied[key] for key in _UNPRINTED_OF_CLAIM if key in applied}
