"""compose.yaml without a Docker engine: each of its services becomes a pod.

Firsthand's services are as the file has them. Temporal's dev server stands in for Temporal on
PostgreSQL, and the programs of `make programs` for the images of Prometheus and its kin.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from support import containers
from support.cli import ROOT
from support.cluster.namespace import wait_until
from support.containers import client, firsthand, wait_for_pod
from support.programs import program

IN_MEMORY = {"emptyDir": {"medium": "Memory"}}
ENTRYPOINTS = {
    "prometheus": ["prometheus", "--config.file=/etc/prometheus/prometheus.yml"],
    "alertmanager": ["alertmanager"],
    "node-exporter": ["node_exporter"],
}


def as_pod(name, service, secrets):
    mounts = dict.fromkeys(service.get("tmpfs", ()), IN_MEMORY)
    for volume in service.get("volumes", ()):
        mounts[volume["target"]] = volume["source"] if volume["type"] == "bind" else IN_MEMORY
    for secret in service.get("secrets", ()):
        mounts[f"/run/secrets/{secret['source']}"] = secrets[secret["source"]]["file"]
    container = {"command": service.get("entrypoint"), "args": service.get("command")}
    if name in ENTRYPOINTS:
        entrypoint, *flags = ENTRYPOINTS[name]
        flags += ["--storage.tsdb.path=/prometheus"] * (name == "prometheus")
        container["command"] = [containers.unpacked(entrypoint), *flags]
        mounts["/programs"] = containers.PROGRAMS
    if check := service.get("healthcheck"):
        probe = {"exec": {"command": check["test"][1:]}, "periodSeconds": 3, "timeoutSeconds": 5}
        container["readinessProbe"] = probe
    user, group = map(int, service.get("user", "10001:10001").split(":"))
    container["securityContext"] = {
        "runAsUser": user,
        "runAsGroup": group,
        "readOnlyRootFilesystem": service.get("read_only", False),
        "capabilities": {"drop": service.get("cap_drop", [])},
        "allowPrivilegeEscalation": "security_opt" not in service,
    }
    spec = {
        "hostPID": service.get("pid") == "host",
        "hostNetwork": service.get("network_mode") == "host",
        "restartPolicy": "Never",  # so that a crash shows
    }
    variables = [{"name": k, "value": v} for k, v in service.get("environment", {}).items()]
    return containers.pod(name, mounts, spec, env=variables, **container)


class Stack:
    def __init__(self, kube, folder):
        shutil.copytree(ROOT / "docker", folder, ignore=shutil.ignore_patterns("local*"))
        printed = subprocess.check_output([folder / "init", "alice"], text=True)
        self.tokens = dict(re.findall(r"http://(\w+)\S+ +(\w+)", printed))
        compose = [program("docker-compose"), "--file", folder / "compose.yaml"]
        model = json.loads(subprocess.check_output([*compose, "config", "--format=json"]))
        self.kube, self.services, self.secrets = kube, model["services"], model["secrets"]

    def start_temporal(self):
        [volume] = self.services["temporal"]["volumes"]
        dynamic = yaml.safe_load(Path(volume["source"]).read_text())
        flags = [f"--dynamic-config-value={key}={one['value']}" for key, [one] in dynamic.items()]
        self.kube.apply(*containers.temporal(*flags, hostNetwork=True))  # its published port
        wait_for_pod(self.kube, "temporal")

    def start(self, *names, until="condition=Ready"):
        for name in names:
            pod = as_pod(name, self.services[name], self.secrets)
            self.kube.apply(pod, containers.by_name(name))
        for name in names:
            wait_for_pod(self.kube, name, until)

    def run(self, *names):
        self.start(*names, until="jsonpath={.status.phase}=Succeeded")
        self.kube.kubectl("delete", "pod", *names)


@pytest.fixture(scope="module")
def stack(cluster, tmp_path_factory):
    with cluster.namespace("compose") as kube:
        stack = Stack(kube, tmp_path_factory.mktemp("compose") / "docker")
        stack.start_temporal()
        for _ in ("the first `up`", "a later one"):
            stack.run("temporal-namespaces")
            stack.run("hosts-setup", "payments-setup")
        stack.start("hosts-gateway", "hosts-worker", "docker-host", "alertmanager")
        stack.start("payments-gateway", "payments-worker", "node-exporter", "prometheus")
        yield stack
        cluster.kubectl("delete", "namespace", "compose")  # which frees the node's port 7233


def test_prometheus_scrapes_everything_and_knows_alertmanager(stack):
    with client(stack.kube, "prometheus", 9090) as prometheus:

        def ask(path):
            return prometheus.get(f"/api/v1/{path}").raise_for_status().json()["data"]

        def health():
            return [target["health"] for target in ask("targets")["activeTargets"]]

        wait_until(lambda: prometheus.get("/-/ready").is_success, "Prometheus")
        wait_until(lambda: health() == ["up"] * 5, "five targets")
        assert len(ask("alertmanagers")["activeAlertmanagers"]) == 1
        assert len(ask("rules")["groups"][0]["rules"]) == 10


def test_an_alert_about_the_docker_host_sees_its_processes(stack):
    hog = ["timeout", "90", "sha256sum", "/dev/zero"]
    stack.kube.apply(containers.pod("hog", pod={"restartPolicy": "Never"}, command=hog))
    wait_for_pod(stack.kube, "hog")
    with client(stack.kube, "alertmanager", 9093) as sender:
        labels = {"alertname": "HostHighCpu", "instance": "docker-host", "job": "node"}
        sender.post("/api/v2/alerts", json=[{"labels": labels}]).raise_for_status()
    run = containers.incident(stack.kube, "hosts-worker")
    with client(stack.kube, "hosts-gateway", 8470, stack.tokens["hosts"]) as gateway:
        wait_until(lambda: not gateway.get(f"/runs/{run}").json()["open"], "its report")
        report = gateway.get(f"/runs/{run}").json()
    stack.kube.kubectl("delete", "pod", "hog")
    # Whether it is the cause depends on how many cores this machine has.
    assert any("sha256sum" in evidence["content"] for evidence in report["evidence"]), report


def test_a_refund_is_approved_at_the_payments_gateway_alone(stack):
    def worker(*arguments):
        return firsthand(stack.kube, "payments-worker", *arguments)

    worker("ledger", "add", "p-1", "--amount=5000", "--currency=USD")
    waiting = worker("refund", "p-1", "--amount=4000", "--currency=USD", "--key=k", "--as=bob")
    assert waiting["status"] == "NEEDS_APPROVAL", waiting["reason"]
    path, form = f"/runs/{waiting['run']}/approve", {"request": waiting["request"]}
    with client(stack.kube, "payments-gateway", 8470, stack.tokens["hosts"]) as stranger:
        assert stranger.post(path, data=form).status_code == 401
    with client(stack.kube, "payments-gateway", 8470, stack.tokens["payments"]) as gateway:
        gateway.post(path, data=form).raise_for_status()
        assert containers.report(gateway, waiting["run"], "SUCCEEDED")["effect"] == "applied"
