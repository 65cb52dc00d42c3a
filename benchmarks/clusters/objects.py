"""Manifests of the objects around a workload."""

from typing import Any

from clusters.shop import Manifest
from support.cluster.manifests import manifest

_NETWORKING = "networking.k8s.io/v1"
_ADMISSION = "admissionregistration.k8s.io/v1"
_NEW_PODS = {
    "apiGroups": [""],
    "apiVersions": ["v1"],
    "operations": ["CREATE"],
    "resources": ["pods"],
}
CUSTOM_GROUP = "certificates.example.com"


def secret(name: str, **data: str) -> Manifest:
    return manifest("v1", "Secret", name, stringData=data)


def ingress_class() -> Manifest:
    spec = {"controller": "traefik.io/ingress-controller"}
    return manifest(_NETWORKING, "IngressClass", "traefik", spec=spec)


def ingress(host: str, service: str, port: int = 80, class_name: str = "traefik") -> Manifest:
    backend = {"service": {"name": service, "port": {"number": port}}}
    paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
    spec = {"ingressClassName": class_name, "rules": [{"host": host, "http": {"paths": paths}}]}
    return manifest(_NETWORKING, "Ingress", "storefront", spec=spec)


def storage_class(
    name: str, provisioner: str = "kubernetes.io/no-provisioner", **fields: str
) -> Manifest:
    return manifest("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, **fields)


def volume(name: str, class_name: str, **spec: Any) -> Manifest:
    usual = {
        "storageClassName": class_name,
        "capacity": {"storage": "5Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": f"/var/lib/volumes/{name}", "type": "DirectoryOrCreate"},
    }
    return manifest("v1", "PersistentVolume", name, spec=usual | spec)


def claim(name: str, class_name: str, size: str = "1Gi", mode: str = "ReadWriteOnce") -> Manifest:
    wanted = {"requests": {"storage": size}}
    spec = {"storageClassName": class_name, "accessModes": [mode], "resources": wanted}
    return manifest("v1", "PersistentVolumeClaim", name, spec=spec)


def nodes_where(label: str, value: str) -> Manifest:
    requirement = {"key": label, "operator": "In", "values": [value]}
    return {"nodeSelectorTerms": [{"matchExpressions": [requirement]}]}


def quota(hard: dict[str, str]) -> Manifest:
    return manifest("v1", "ResourceQuota", "team-budget", spec={"hard": hard})


def limit_range(**limits: Manifest) -> Manifest:
    return manifest("v1", "LimitRange", "sizes", spec={"limits": [{"type": "Container", **limits}]})


def disruption_budget(app: str, min_available: int) -> Manifest:
    spec = {"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}}
    return manifest("policy/v1", "PodDisruptionBudget", app, spec=spec)


def autoscaler(name: str, deployment: str) -> Manifest:
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment}
    spec = {"scaleTargetRef": scaled, "minReplicas": 1, "maxReplicas": 5}
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", name, spec=spec)


def _only_in(namespace: str) -> Manifest:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}


def webhook(name: str, namespace: str, service: str) -> Manifest:
    """It judges new pods in `namespace`, but for those of its own service."""
    others = {"key": "app", "operator": "NotIn", "values": [service]}
    hook = {
        "name": "pods.policy.example.com",
        "clientConfig": {"service": {"namespace": namespace, "name": service}},
        "rules": [_NEW_PODS],
        "objectSelector": {"matchExpressions": [others]},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 2,
    }
    hooks = [hook | _only_in(namespace)]
    return manifest(_ADMISSION, "ValidatingWebhookConfiguration", name, webhooks=hooks)


def admission_policy(name: str, namespace: str, expression: str, message: str) -> list[Manifest]:
    """A rule for new pods in `namespace`, and its binding."""
    policy = {
        "matchConstraints": {"resourceRules": [_NEW_PODS]},
        "validations": [{"expression": expression, "message": message}],
    }
    binding = {
        "policyName": name,
        "validationActions": ["Deny"],
        "matchResources": _only_in(namespace),
    }
    return [
        manifest(_ADMISSION, "ValidatingAdmissionPolicy", name, spec=policy),
        manifest(_ADMISSION, "ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]


def certificate_definition() -> Manifest:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": CUSTOM_GROUP,
        "scope": "Namespaced",
        "names": {"kind": "Certificate", "plural": "certificates"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    name = f"certificates.{CUSTOM_GROUP}"
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


def certificate(name: str, ready: bool, reason: str, message: str) -> Manifest:
    """With the status that its operator would write, since the lab runs none."""
    condition = {"type": "Ready", "status": str(ready), "reason": reason, "message": message}
    spec, status = {"dnsNames": ["shop.example.com"]}, {"conditions": [condition]}
    return manifest(f"{CUSTOM_GROUP}/v1", "Certificate", name, spec=spec, status=status)
