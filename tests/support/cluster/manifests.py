"""Manifests as dicts. Keywords are fields, in Kubernetes' own spelling."""

from support.cluster.images import BUSYBOX

RBAC = "rbac.authorization.k8s.io"


def manifest(api_version, kind, name, metadata=None, **fields):
    metadata = {"name": name} | (metadata or {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def container(name, **fields):
    """By default it answers "ok" on port 8080. A field that is None is left out."""
    server = {
        "name": name,
        "image": BUSYBOX,
        "command": ["httpd", "-f", "-p", "8080", "-h", "/www"],
        "ports": [{"name": "http", "containerPort": 8080}],
    }
    return {field: value for field, value in (server | fields).items() if value is not None}


def template(name, pod=None, **fields):
    """`pod` has fields of the pod's spec, and the keywords are those of its container."""
    spec = {"containers": [container(name, **fields)], "terminationGracePeriodSeconds": 1}
    return {"metadata": {"labels": {"app": name}}, "spec": spec | (pod or {})}


def workload(kind, name, template, **spec):
    spec |= {"selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("apps/v1", kind, name, {"labels": {"app": name}}, spec=spec)


def deployment(name, replicas=1, pod=None, **fields):
    return workload("Deployment", name, template(name, pod, **fields), replicas=replicas)


def service(name, port=80, target_port=8080, **spec):
    ports = [{"name": "http", "port": port, "targetPort": target_port}]
    return manifest("v1", "Service", name, spec={"selector": {"app": name}, "ports": ports} | spec)


def config_map(name, data):
    return manifest("v1", "ConfigMap", name, data=data)


def cluster_account(namespace, name, rules):
    """A service account that may do what `rules` say, in every namespace."""
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}
    subjects = [{"kind": "ServiceAccount", "namespace": namespace, "name": name}]
    return [
        manifest("v1", "ServiceAccount", name, {"namespace": namespace}),
        manifest(f"{RBAC}/v1", "ClusterRole", name, rules=rules),
        manifest(f"{RBAC}/v1", "ClusterRoleBinding", name, roleRef=role, subjects=subjects),
    ]
