"""A workload's earlier pod templates, and how two templates differ."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from firsthand.core.redact import redact
from firsthand.core.text import one_line
from firsthand.integrations.kubernetes.api import Api
from firsthand.integrations.kubernetes.objects import Json, Obj, selector_text


class Revision(NamedTuple):
    template: Json
    hash: str  # as in a label of its pods


def revisions_of(api: Api, workload: Obj) -> dict[int, Revision]:
    kind = "ReplicaSet" if workload.kind == "Deployment" else "ControllerRevision"
    found = api.items(kind, workload.namespace, selector_text(workload.get("spec.selector")))
    return dict(
        _of_replica_set(one) if kind == "ReplicaSet" else _of_controller_revision(one)
        for one in found
        if any(owner["uid"] == workload.uid for owner in one.each("metadata.ownerReferences"))
    )


def _of_replica_set(one: Obj) -> tuple[int, Revision]:
    template = deepcopy(one.get("spec.template"))
    hash = template["metadata"]["labels"].pop("pod-template-hash", "")
    number = one.annotations.get("deployment.kubernetes.io/revision", "")
    return int(number) if number.isdecimal() else 0, Revision(template, hash)


def _of_controller_revision(one: Obj) -> tuple[int, Revision]:
    template = {k: v for k, v in one.get("data.spec.template", {}).items() if k != "$patch"}
    # A DaemonSet labels its pods with the hash, and a StatefulSet with the revision's name.
    hash = one.labels.get("controller-revision-hash", one.name)
    return one.get("revision"), Revision(template, hash)


def differences(old: Json, new: Json) -> list[str]:
    """Such as "containers[web].image: shop:8 → shop:7"."""
    before, after = dict(_fields(old)), dict(_fields(new))
    return [
        f"{path.removeprefix('.').removeprefix('spec.')}: "
        f"{_shown(path, before.get(path))} → {_shown(path, after.get(path))}"
        for path in before | after
        if before.get(path) != after.get(path)
    ]


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _fields(item, f"{path}.{key}")
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        names = [item.get("name") for item in value]
        named = all(names) and len(set(names)) == len(names)
        for index, item in enumerate(value):
            rest = {key: item[key] for key in item if key != "name"} if named else item
            yield from _fields(rest, f"{path}[{item['name'] if named else index}]")
    else:
        yield path, value


def _shown(path: str, value: Any) -> str:
    if value is None:
        return "none"
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    # A variable's name is what tells that its value is a secret.
    name = f"{path.partition('.env[')[2].partition(']')[0]}=" if path.endswith("].value") else ""
    return one_line(redact(name + text).removeprefix(name), 80) or '""'
