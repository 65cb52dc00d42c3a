"""Takes from an object what is secret, and what no check reads."""

from typing import Any

from firsthand.core.redact import MASK, names_secret
from firsthand.integrations.kubernetes.kinds import KINDS
from firsthand.integrations.kubernetes.links import DEFAULTED
from firsthand.integrations.kubernetes.objects import Json, Obj

_ANNOTATIONS = (
    "deployment.kubernetes.io/",
    "meta.helm.sh/",
    "argocd.argoproj.io/tracking-id",
    "kubernetes.io/change-cause",
    "kubectl.kubernetes.io/restartedAt",
    "kubectl.kubernetes.io/default-container",
    "storageclass.kubernetes.io/is-default-class",
    "ingressclass.kubernetes.io/is-default-class",
    "kubernetes.io/ingress.class",
    "checksum/",
    DEFAULTED,
)
_UNREAD = frozenset(
    {
        *("managedFields", "resourceVersion", "selfLink", "images", "imageID", "containerID"),
        *("terminationMessagePath", "terminationMessagePolicy", "caBundle", "binaryData"),
        *("lastProbeTime", "hostIPs", "podIPs", "volumesAttached", "volumesInUse", "stringData"),
        *("httpHeaders", "volumeAttributes", "parameters"),
    }
)
_LONGEST = 16_000  # characters of one value


def trimmed(obj: Obj) -> Obj:
    data = dict(obj.data)
    if obj.kind not in KINDS:  # a custom resource's spec may hold anything
        status = {key: obj.get(f"status.{key}") for key in ("conditions", "phase", "message")}
        data = {key: data.get(key) for key in ("kind", "apiVersion", "metadata")}
        data["status"] = status
    files = obj.get("data", {}) | obj.get("binaryData", {}) | obj.get("stringData", {})
    if obj.kind == "Secret":
        data["data"] = dict.fromkeys(files, "")
    data = _without_bulk(data)
    if obj.kind == "ConfigMap":
        data["data"] = {key: _setting(key, str(text)) for key, text in files.items()}
    if times := [field.get("time") or "" for field in obj.each("metadata.managedFields")]:
        data["metadata"]["changed"] = max(times)
    return Obj(data)


def _setting(key: str, text: str) -> str:
    return MASK if names_secret(key, text) else "" if "-----BEGIN" in text else text[:_LONGEST]


def _without_bulk(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_bulk(item) for item in value]
    if not isinstance(value, dict):
        return value[:_LONGEST] if isinstance(value, str) else value
    kept: Json = {}
    for key, item in value.items():
        if key == "annotations" and isinstance(item, dict):
            kept[key] = {name: text for name, text in item.items() if name.startswith(_ANNOTATIONS)}
        elif key in ("labels", "matchLabels", "nodeSelector", "data") and _is_flat(item):
            kept[key] = item  # these keys are the user's own
        elif key in ("command", "args") and isinstance(item, list):
            kept[key] = _arguments([str(argument) for argument in item])
        elif key not in _UNREAD and item is not None:
            kept[key] = _without_bulk(item)
    if "value" in kept and names_secret(str(kept.get("name", "")), kept["value"]):
        kept["value"] = MASK
    return kept


def _is_flat(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(item, str) for item in value.values())


def _arguments(arguments: list[str]) -> list[str]:
    """A secret may be the argument after its flag."""
    return [
        MASK if flag.startswith("-") and "=" not in flag and names_secret(flag, one) else one[:2000]
        for flag, one in zip(["", *arguments], arguments, strict=False)
    ]
