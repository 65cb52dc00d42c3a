"""The adapter, on a case that is made from a real cluster, against what that cluster serves."""

import json
from datetime import UTC, datetime

import pytest
import yaml

from firsthand.integrations.kubernetes.kinds import KINDS
from firsthand.integrations.kubernetes.objects import dig, seconds
from outside.cloudops.case import Case
from outside.cloudops.describe.kinds import READERS
from outside.cloudops.dump import write_dump
from support.cluster import manifests
from support.cluster.manifests import manifest
from support.cluster.namespace import wait_until

WEB = manifests.deployment(
    "web",
    env=[
        {"name": "CART", "value": "cart:7070"},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "api"}}},
        {"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "options", "key": "mode"}}},
    ],
    envFrom=[{"secretRef": {"name": "absent", "optional": True}, "prefix": "DB_"}],
    resources={"limits": {"memory": "32Mi"}, "requests": {"cpu": "1m"}},
    readinessProbe={"httpGet": {"port": "http", "path": "/"}, "periodSeconds": 1},
    livenessProbe={"tcpSocket": {"port": 8080}, "initialDelaySeconds": 5},
    volumeMounts=[{"name": "options", "mountPath": "/mode", "subPath": "mode", "readOnly": True}],
    securityContext={"allowPrivilegeEscalation": False},
    pod={
        "initContainers": [manifests.container("prepare", command=["sh", "-c", "true\ntrue"])],
        "volumes": [{"name": "options", "configMap": {"name": "options"}}],
        "tolerations": [{"key": "spot", "operator": "Equal", "value": "1", "effect": "NoSchedule"}],
        "imagePullSecrets": [{"name": "keys"}],
    },
)
CLAIM = manifest(
    "v1",
    "PersistentVolumeClaim",
    "data",
    spec={
        "accessModes": ["ReadWriteMany"],
        "storageClassName": "absent",
        "resources": {"requests": {"storage": "1Gi"}},
    },
)
ROUTE = {"service": {"name": "web", "port": {"number": 80}}}
PATHS = {"paths": [{"path": "/cart", "pathType": "Prefix", "backend": ROUTE}]}
OTHERS = [
    manifests.service("web"),
    manifests.config_map("options", {"mode": "fast", "routes.yaml": "a: 1\nb:\n  c: 2"}),
    manifest("v1", "Secret", "keys", stringData={"api": "not-for-the-dump"}),
    manifest("v1", "ResourceQuota", "few", spec={"hard": {"pods": "20"}}),
    manifest(
        "networking.k8s.io/v1",
        "Ingress",
        "shop",
        spec={"rules": [{"host": "shop.example", "http": PATHS}]},
    ),
    manifests.workload(
        "StatefulSet", "db", manifests.template("db", {"nodeSelector": {"disk": "ssd"}})
    ),
    manifests.workload(
        "DaemonSet", "agent", manifests.template("agent", {"nodeSelector": {"disk": "ssd"}})
    ),
    manifest(
        "batch/v1",
        "Job",
        "migrate",
        spec={
            "backoffLimit": 0,
            "template": manifests.template(
                "migrate", {"restartPolicy": "Never"}, command=["sh", "-c", "exit 3"]
            ),
        },
    ),
]
# These are made up or estimated, are hidden on purpose, or may change between two calls.
INEXACT = {"uid", "creationTimestamp", "annotations", "lastHeartbeatTime", "generation"}


def make_case(kube, folder):
    """Returns the objects as the API serves them."""
    tools, served = {}, {}

    def save(tool, output, **args):
        tools[f"{tool}:{json.dumps(args)}"] = output

    for kind in READERS.keys() - {"Namespace", "PersistentVolume", "StorageClass"}:
        args = {"resource_type": KINDS[kind].plural, "namespace": kube.name}
        save("GetResources", kube.kubectl("get", kind), name="", **args)
        for found in kube.get(kind):
            name = found["metadata"]["name"]
            served[kind, name] = found
            save("DescribeResource", kube.kubectl("describe", kind, name), name=name, **args)
    events = kube.kubectl("get", "events")
    save("GetResources", events, resource_type="events", name="", namespace=kube.name)
    save("GetAppYAML", yaml.safe_dump_all([WEB, CLAIM]), app_name="web")
    tools["collection_timestamp"] = f"{datetime.now(UTC).astimezone():%Y-%m-%dT%H:%M:%S}"
    (folder / "tools.json").write_text(json.dumps(tools))
    (folder / "case.json").write_text(json.dumps({"namespace": kube.name}))
    return served


def differences(rebuilt, served, path):
    """Where `rebuilt` says something that `served` doesn't."""
    if isinstance(rebuilt, dict) and isinstance(served, dict):
        for key in rebuilt.keys() - INEXACT:
            yield from differences(rebuilt[key], served.get(key), f"{path}.{key}")
    elif isinstance(rebuilt, list) and isinstance(served, list) and len(rebuilt) == len(served):
        for number, pair in enumerate(zip(rebuilt, served, strict=True)):
            yield from differences(*pair, f"{path}.{number}")
    elif rebuilt != served:
        yield f"{path}: {rebuilt!r}, not {served!r}"


def test_the_text_of_kubectl_becomes_what_the_api_serves(kube, tmp_path):
    kube.apply(*OTHERS, CLAIM, WEB)
    kube.rolled_out("deployment/web")
    wait_until(lambda: kube.get("job/migrate")["status"].get("failed"), "the job to fail")
    served = make_case(kube, tmp_path)
    items = write_dump(Case(tmp_path), tmp_path / "dump")
    rebuilt = {(one["kind"], one["metadata"]["name"]): one for one in items}

    assert rebuilt["Secret", "keys"].pop("data") == {"api": ""}
    for objects in (rebuilt, served):  # a certificate's last newline is lost
        del objects["ConfigMap", "kube-root-ca.crt"]
    for found in served.values():  # kubectl sorts them
        dig(found, "spec.tolerations", []).sort(key=lambda toleration: toleration["key"])
    wrong = [line for key in served for line in differences(rebuilt[key], served[key], str(key))]
    assert wrong == []
    for key, found in served.items():
        created = (seconds(dig(one, "metadata.creationTimestamp")) for one in (rebuilt[key], found))
        assert key[0] == "Node" or next(created) == pytest.approx(next(created), abs=15)

    web = next(key for key in served if key[0] == "Pod" and key[1].startswith("web-"))
    ours, theirs = (objects[web]["spec"]["containers"][0] for objects in (rebuilt, served))
    unprinted = {"imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy"}
    assert ours == {key: theirs[key] for key in theirs.keys() - unprinted}
    assert rebuilt[web]["spec"]["imagePullSecrets"] == [{"name": "keys"}]
    assert dig(rebuilt["PersistentVolumeClaim", "data"], "spec.resources.requests.storage") == "1Gi"
    assert rebuilt["Endpoints", "web"]["subsets"][0]["addresses"][0]["targetRef"]["name"] == web[1]
    assert rebuilt["Pod", "db-0"]["status"]["conditions"][0]["reason"] == "Unschedulable"
    started = [
        one["involvedObject"]["fieldPath"]
        for one in items
        if one.get("reason") == "Started" and one["involvedObject"]["name"] == web[1]
    ]
    assert sorted(started) == ["spec.containers{web}", "spec.initContainers{prepare}"]
