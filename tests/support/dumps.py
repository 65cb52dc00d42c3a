"""Kubernetes objects as a dump would hold them, for states that the test cluster can't have."""

import json
from pathlib import Path

from support.cluster import manifests
from support.examine import examine, table

AT = "2026-03-01T10:00:00Z"


def saved(manifest, namespace="shop", **status):
    name = manifest["metadata"]["name"]
    metadata = {"uid": f"{manifest['kind']}-{name}", "creationTimestamp": AT}
    metadata |= {"namespace": namespace} if namespace else {}
    return manifest | {"metadata": metadata | manifest["metadata"], "status": status}


def ready_pod(name, namespace="shop", labels=None, pod=None, **container):
    template = manifests.template(name, {"nodeName": "n1"} | (pod or {}), **container)
    metadata = {"labels": labels or {"app": name}}
    running = {"name": name, "ready": True, "state": {"running": {"startedAt": AT}}}
    return saved(
        manifests.manifest("v1", "Pod", name, metadata, spec=template["spec"]),
        namespace,
        phase="Running",
        conditions=[{"type": kind, "status": "True"} for kind in ("PodScheduled", "Ready")],
        containerStatuses=[running],
    )


def service(name, namespace="shop", **spec):
    return saved(manifests.service(name, clusterIP="10.43.0.7", **spec), namespace)


def node(ready="True"):
    conditions = [{"type": "Ready", "status": ready, "lastTransitionTime": AT}]
    return saved(manifests.manifest("v1", "Node", "n1"), None, conditions=conditions)


def write(objects, **files):
    """`files` has the text of others in the folder, by path."""
    for name, text in (
        files | {"all.json": json.dumps({"kind": "List", "items": objects})}
    ).items():
        (path := Path("dump", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def diagnose(target, dump="dump"):
    """The findings, and all that a history would hold."""
    return examine(table("kubernetes", dump=str(dump)), "Look", target=f"kubernetes:{target}")
