"""Objects as the API gives them, and the references between them."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, Self

from firsthand.core.errors import InputError
from firsthand.diagnosis.targets import Target
from firsthand.integrations.kubernetes import TYPE
from firsthand.integrations.kubernetes.kinds import CLUSTER, CONTROL_PLANE, KINDS, canonical

Json = dict[str, Any]

# These go into URLs. No name in Kubernetes begins with a dot, or holds a slash or a percent sign.
_PART = re.compile(r"[A-Za-z0-9][\w.:@-]{0,252}", re.ASCII)
_QUANTITY = re.compile(r"([+-]?[\d.]+(?:[eE][+-]?\d+)?)([numkMGTPE]?|[KMGTPE]i)")
_SCALES = {unit: 1000.0 ** (power - 3) for power, unit in enumerate([*"num", "", *"kMGTPE"])}
_SCALES |= {f"{unit}i": 1024.0**power for power, unit in enumerate("KMGTPE", 1)}


class Ref(NamedTuple):
    kind: str
    namespace: str  # empty for what belongs to the whole cluster
    name: str

    @classmethod
    def read(cls, text: str) -> Self:
        """From KIND/NAMESPACE/NAME or KIND/NAME."""
        parts = [part.strip() for part in text.split("/")]
        if len(parts) not in (2, 3) or not all(map(_PART.fullmatch, parts)):
            raise InputError(
                "Write a Kubernetes object as KIND/NAMESPACE/NAME or KIND/NAME, such as "
                "Deployment/shop/cart, Namespace/shop or Node/node-1."
            )
        kind = canonical(parts[0])
        if kind in (*KINDS, CONTROL_PLANE, CLUSTER):
            namespaced = kind in KINDS and KINDS[kind].namespaced
            if namespaced != (len(parts) == 3):
                raise InputError(f"Write a {kind} as {kind}/{'NAMESPACE/' * namespaced}NAME.")
        return cls(kind, parts[1] if len(parts) == 3 else "", parts[-1])

    @property
    def id(self) -> str:
        return "/".join(filter(None, self))

    @property
    def target(self) -> Target:
        return Target(type=TYPE, id=self.id)

    @property
    def kubectl(self) -> str:
        """As arguments to kubectl."""
        return f"{self.kind.lower()}/{self.name}{self.namespace and ' -n '}{self.namespace}"

    def __str__(self) -> str:
        return self.name if self.kind == CONTROL_PLANE else f"{self.kind} {self.name}"


class Obj:
    """One object. Its fields are read by path, as in `pod.get("spec.nodeName")`."""

    def __init__(self, data: Json) -> None:
        self.data = data
        self.kind: str = data.get("kind", "")
        self.name: str = self.get("metadata.name", "")
        self.namespace: str = self.get("metadata.namespace", "")
        self.uid: str = self.get("metadata.uid", "")
        self.labels: dict[str, str] = self.get("metadata.labels", {})
        self.annotations: dict[str, str] = self.get("metadata.annotations", {})
        self.ref = Ref(self.kind, self.namespace, self.name)

    def get(self, path: str, default: Any = None) -> Any:
        return dig(self.data, path, default)

    def each(self, path: str) -> list[Any]:
        return list(self.get(path, ()))

    def time(self, path: str) -> float | None:
        return seconds(self.get(path))

    @property
    def created(self) -> float:
        return self.time("metadata.creationTimestamp") or 0

    @property
    def owner(self) -> Ref | None:
        """The object that controls it."""
        owners = sorted(
            self.each("metadata.ownerReferences"), key=lambda o: not o.get("controller")
        )
        return self.refers_to(owners[0]["kind"], owners[0]["name"]) if owners else None

    def refers_to(self, kind: str, name: str) -> Ref:
        """The object that one of its fields means by this name."""
        namespaced = kind not in KINDS or KINDS[kind].namespaced
        return Ref(kind, self.namespace if namespaced else "", name)

    def condition(self, name: str) -> Json:
        """Empty if it has none of that type."""
        return next((c for c in self.each("status.conditions") if c.get("type") == name), {})

    def holds(self, condition: str) -> bool:
        return self.condition(condition).get("status") == "True"

    def __str__(self) -> str:
        return str(self.ref)


def dig(data: Any, path: str, default: Any = None) -> Any:
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return default if data is None else data


def seconds(time: str | None) -> float | None:
    return datetime.fromisoformat(time).timestamp() if time else None


def quantity(text: object) -> float:
    """500m is 0.5, and 1Ki is 1024. What is absent is 0."""
    found = _QUANTITY.fullmatch(str(text))
    return float(found[1]) * _SCALES[found[2]] if found else 0


def pairs(labels: Mapping[str, object]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


def selects(selector: Json | None, labels: Mapping[str, str]) -> bool:
    """For a LabelSelector or a node selector's term. None selects nothing, and {} everything."""
    if selector is None:
        return False
    return dig(selector, "matchLabels", {}).items() <= labels.items() and all(
        meets(rule, labels) for rule in dig(selector, "matchExpressions", ())
    )


def meets(rule: Json, labels: Mapping[str, str]) -> bool:
    value, wanted = labels.get(rule["key"]), dig(rule, "values", [])
    match rule["operator"]:
        case "In":
            return value in wanted
        case "NotIn":
            return value not in wanted
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt":
            return value is not None and quantity(value) > quantity(wanted[0])
        case _:
            return value is not None and quantity(value) < quantity(wanted[0])


def selector_text(selector: Json) -> str:
    """A LabelSelector as a query writes it."""
    terms = [pairs(dig(selector, "matchLabels", {}))]
    for rule in dig(selector, "matchExpressions", ()):
        key, operator = rule["key"], rule["operator"]
        alone = {"Exists": key, "DoesNotExist": f"!{key}"}.get(operator)
        terms.append(alone or f"{key} {operator.lower()} ({','.join(dig(rule, 'values', ()))})")
    return ",".join(filter(None, terms))


class Manager(NamedTuple):
    """What would undo a change that is made directly."""

    name: str  # such as "the Helm release shop"
    where: str  # where to make the change, such as "in its values, and run `helm upgrade`"


def manager_of(obj: Obj) -> Manager | None:
    labels, notes = obj.labels, obj.annotations
    tracked = notes.get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
    if app := tracked or labels.get("argocd.argoproj.io/instance"):
        return Manager(f"the Argo CD application {app}", "in its Git source, and sync it")
    for tool, kind in (("helm", "HelmRelease"), ("kustomize", "Kustomization")):
        if name := labels.get(f"{tool}.toolkit.fluxcd.io/name"):
            command = f"flux reconcile {kind.lower()} {name}"
            return Manager(f"the Flux {kind} {name}", f"in its Git source, and run `{command}`")
    if release := notes.get("meta.helm.sh/release-name"):
        namespace = notes.get("meta.helm.sh/release-namespace", obj.namespace)
        where = f"in its chart or values, or run `helm rollback {release} -n {namespace}`"
        return Manager(f"the Helm release {release}", where)
    return None
