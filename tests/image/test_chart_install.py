"""The chart's own pod, on a cluster that has no route out."""

import json
from pathlib import Path

import pytest

from support import chart, containers
from support.cluster import manifests
from support.cluster.addresses import NODE
from support.cluster.namespace import wait_until
from support.containers import client, firsthand, wait_for_pod
from support.gateway import ALICE, PEOPLE, SENDER

POD = "firsthand-0"


@pytest.fixture
def home(kube):
    """Firsthand's own namespace, at Kubernetes' strictest level for pods, with a disk to claim."""
    disk = Path("disk").absolute()
    disk.mkdir()
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}
    with kube.cluster.namespace(f"{kube.name}-home") as home:
        home.kubectl(
            "label", "namespace", home.name, "pod-security.kubernetes.io/enforce=restricted"
        )
        spec = {
            "local": {"path": str(disk)},
            "capacity": {"storage": "5Gi"},
            "accessModes": ["ReadWriteOnce"],
            "claimRef": {"namespace": home.name, "name": "state-firsthand-0"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }
        home.apply(manifests.manifest("v1", "PersistentVolume", home.name, spec=spec))
        yield home


def alertmanager(kube, url):
    webhook = {"url": url, "http_config": {"authorization": {"credentials": SENDER}}}
    config = {
        "route": {"receiver": "firsthand", "group_wait": "1s"},
        "receivers": [{"name": "firsthand", "webhook_configs": [webhook]}],
    }
    Path("alertmanager.yml").write_text(json.dumps(config))
    mounts = {"/programs": containers.PROGRAMS, "/config": Path("alertmanager.yml").absolute()}
    flags = ["--config.file=/config", "--storage.path=/tmp", "--cluster.listen-address="]
    command = [containers.unpacked("alertmanager"), *flags]
    kube.apply(containers.pod("alertmanager", mounts, command=command))
    return client(kube, "alertmanager", 9093)


def break_the_probe(kube):
    for port in (8080, 8081):
        probe = {"httpGet": {"port": port}, "periodSeconds": 1}
        web = manifests.deployment("web", readinessProbe=probe)
        web["spec"]["strategy"] = {"type": "Recreate"}
        kube.apply(web)
        if port == 8080:
            kube.rolled_out("deployment/web")
    wait_until(lambda: ":8081" in kube.kubectl("get", "events"), "a failed probe")


def test_an_alert_becomes_a_report_and_after_a_restart_a_fix(kube, home):
    break_the_probe(kube)
    with chart.installed(home, fixes={"namespaces": [kube.name]}):
        wait_for_pod(home, POD)
        rows = {row["name"]: row for row in firsthand(home, POD, "doctor")["checks"]}
        assert rows["kubernetes"]["status"] == rows["kubernetes fixes"]["status"] == "ok", rows

        labels = {"alertname": "KubeDeploymentReplicasMismatch", "job": "kube-state-metrics"}
        labels |= {"namespace": kube.name, "deployment": "web"}
        with alertmanager(kube, f"http://firsthand.{home.name}:8470/alerts") as sender:
            sender.post("/api/v2/alerts", json=[{"labels": labels}]).raise_for_status()
        run = containers.incident(home, POD)
        with client(home, POD, 8470, ALICE) as gateway:
            report = containers.report(gateway, run, "NEEDS_APPROVAL")
        assert report["cause"]["target"]["id"] == f"Deployment/{kube.name}/web"
        assert "8081" in report["cause"]["summary"] and "8080" in report["cause"]["summary"]

        home.kubectl("delete", "pod", POD)
        wait_for_pod(home, POD)
        with client(home, POD, 8470, ALICE) as gateway:
            form = {"request": report["action"]["request"]}
            gateway.post(f"/runs/{run}/approve", data=form).raise_for_status()
            done = containers.report(gateway, run, "SUCCEEDED")
        assert done["action"]["approval"]["by"] == "alice"
        assert kube.get("deployment/web")["status"]["availableReplicas"] == 1


def test_with_an_outside_temporal_and_secrets_of_its_own(kube):
    config = f'[kubernetes]\n[serve.people]\nalice = "{PEOPLE["alice"]}"'
    secret = ["create", "secret", "generic"]
    kube.kubectl(*secret, "tokens", f"--from-literal=FIRSTHAND_ALERT_TOKEN={SENDER}")
    kube.kubectl(*secret, "config", f"--from-literal=firsthand.toml={config}")
    kube.apply(*containers.temporal("--namespace=oncall"))
    wait_for_pod(kube, "temporal")
    break_the_probe(kube)
    values = {"people": {}, "alertToken": "", "persistence": {"enabled": False}}
    values |= {"existingSecret": "tokens", "existingConfigSecret": "config"}
    with chart.installed(
        kube, temporal={"address": "temporal:7233", "namespace": "oncall"}, **values
    ):
        wait_for_pod(kube, POD)
        labels = {"namespace": kube.name, "deployment": "web"}
        with client(kube, POD, 8470, SENDER) as sender:
            alert = {"name": "KubeDeploymentReplicasMismatch", "labels": labels}
            sender.post("/alerts", json=alert).raise_for_status()
        run = containers.incident(kube, POD)
        with client(kube, POD, 8470, ALICE) as gateway:
            assert "8081" in containers.report(gateway, run, "SUCCEEDED")["cause"]["summary"]
        listed = kube.kubectl(
            "exec", "temporal", "--", "temporal", "workflow", "list", "-n", "oncall"
        )
        assert run in listed
