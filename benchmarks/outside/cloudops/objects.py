"""A case's objects as the API served them: from their YAML if it was saved, or else from text."""

import re
import uuid

import yaml

from firsthand.integrations.kubernetes.kinds import KINDS
from outside.cloudops.case import Call, Case
from outside.cloudops.clock import Clock
from outside.cloudops.describe.kinds import READERS
from outside.cloudops.describe.text import Field, Json, present, table, timestamp

Objects = dict[tuple[str, str], Json]  # by kind and name; a case describes one namespace


def read_objects(case: Case, clock: Clock) -> Objects:
    objects = _from_yaml(case)
    for call in case.calls("DescribeResource"):
        key = call.kind, call.args["name"]
        if key not in objects and call.kind in READERS and call.output.startswith("Name:"):
            objects[key] = _from_description(call, case, clock)
    # Not every case describes its namespace, but what is listed in it shows that it exists.
    namespace = {"metadata": {"name": case.namespace}, "status": {"phase": "Active"}}
    objects.setdefault(("Namespace", case.namespace), _typed("Namespace") | namespace)
    for call in _lists(case):
        for row in table(call.output.splitlines()):
            if found := objects.get((call.kind, row["NAME"].removesuffix(" (default)"))):
                _add_columns(found, row, clock, call)
    _link(objects)
    return objects


def empty_lists(case: Case) -> list[Json]:
    """A typed list for each kind that was listed, and had no object."""
    kinds = dict.fromkeys(call.kind for call in _lists(case) if not call.output.strip())
    return [_typed(kind) | {"kind": f"{kind}List", "items": []} for kind in kinds]


def made_up_uid(*parts: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "/".join(parts)))


def _typed(kind: str) -> Json:
    return {"apiVersion": KINDS[kind].version, "kind": kind}


def _lists(case: Case) -> list[Call]:
    """The plain `kubectl get KIND` calls."""
    return [
        call
        for call in case.calls("GetResources")
        if call.args.keys() <= {"resource_type", "name", "namespace"}
        and not call.args.get("name")
        and call.kind in KINDS.keys() - {"Event"}
        and (call.args.get("namespace") == case.namespace or not KINDS[call.kind].namespaced)
        and call.output[:4] in ("", "NAME")
    ]


def _from_yaml(case: Case) -> Objects:
    objects: Objects = {}
    for call in case.calls("GetResources"):
        key = call.kind, call.args.get("name", "")
        if key not in objects and call.kind != "Secret" and call.output.startswith("apiVersion:"):
            objects[key] = yaml.load(call.output, yaml.CSafeLoader)
    return objects


def _from_description(call: Call, case: Case, clock: Clock) -> Json:
    described = Field.of(call.output)
    found = _typed(call.kind) | READERS[call.kind](described)
    meta = found["metadata"]
    meta["uid"] = made_up_uid(call.kind, meta["name"])
    if KINDS[call.kind].namespaced:
        meta.setdefault("namespace", case.namespace)
    if "template" in found.get("spec", ()) and call.kind != "Job":
        # Neither is printed. Each new revision took at least one generation.
        revision = meta.get("annotations", {}).get("deployment.kubernetes.io/revision", "1")
        meta["generation"] = int(revision) if call.kind == "Deployment" else 1
        found["status"]["observedGeneration"] = meta["generation"]
    if deleted := re.match(r"Terminating \(lasts (.*)\)", described["Status"].value):
        meta["deletionTimestamp"] = timestamp(clock.ago(deleted[1], call) or clock.time_of(call))
    return found


def _add_columns(found: Json, row: dict[str, str], clock: Clock, call: Call) -> None:
    """Adds what `get` prints and `describe` doesn't."""
    meta, status = found["metadata"], found.get("status", {})
    if "creationTimestamp" not in meta and (born := timestamp(clock.ago(row.get("AGE", ""), call))):
        meta["creationTimestamp"] = min(born, status.get("startTime", born))
    if call.kind == "DaemonSet":
        status.setdefault("numberReady", int(row["READY"]))
    elif call.kind in ("Deployment", "ReplicaSet", "StatefulSet"):
        ready = int(row["READY"].partition("/")[0])
        if call.kind != "Deployment":
            status |= present(availableReplicas=status.get("availableReplicas", ready) or None)
        if "resourceVersion" not in meta:  # only its YAML has one, and that has the count too
            # `describe` ran later than `get`, and a pod that it calls available is ready.
            status |= present(readyReplicas=max(ready, status.get("availableReplicas", 0)) or None)


def _link(objects: Objects) -> None:
    """Completes the references that are printed as a bare name or address."""
    pods = {
        found["status"].get("podIP"): found for (kind, _), found in objects.items() if kind == "Pod"
    }
    for found in objects.values():
        for owner in found["metadata"].get("ownerReferences", ()):
            if known := objects.get((owner["kind"], owner["name"])):
                owner |= {"apiVersion": known["apiVersion"], "uid": known["metadata"]["uid"]}
        for subset in found.get("subsets", ()):
            for address in subset.get("addresses", []) + subset.get("notReadyAddresses", []):
                if pod := pods.get(address["ip"]):
                    names = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
                    address["targetRef"] = {"kind": "Pod"} | names
                    address["nodeName"] = pod["spec"]["nodeName"]
