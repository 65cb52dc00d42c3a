"""The test cluster itself."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.cli import ROOT, is_running, wait_for
from support.cluster import manifests, programs
from support.cluster.namespace import wait_until
from support.cluster.node import CommandFailed


def test_a_pod_reaches_a_service_by_name_and_a_test_through_a_forwarder(kube):
    kube.apply(manifests.deployment("web"), manifests.service("web"))
    kube.rolled_out("deployment/web")
    fetch = ["exec", "deployment/web", "--", "timeout", "2", "wget", "-qO-", "web"]
    assert wait_until(lambda: kube.kubectl(*fetch), "an answer") == "ok\n"

    port = kube.cluster.node.forward(kube.get("service/web")["spec"]["clusterIP"], 80)
    with socket.create_connection(("127.0.0.1", port), timeout=20) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert connection.makefile().read().endswith("\nok\n")


def test_the_reader_sees_logs_but_no_secrets_and_changes_nothing(cluster):
    reader = ["--kubeconfig", cluster.reader_kubeconfig()]
    assert "CoreDNS" in cluster.system.kubectl(*reader, "logs", "deployment/coredns")
    for forbidden in (["get", "secrets"], ["create", "configmap", "new"]):
        with pytest.raises(CommandFailed, match="forbidden"):
            cluster.system.kubectl(*reader, *forbidden)


@pytest.mark.cluster
def test_a_node_goes_with_an_owner_that_is_killed():
    programs.require()
    script = (
        "from support.cluster.node import Node\n"
        "node = Node()\n"
        "node.start('sleeper', ['sleep', 600])\n"
        "print(node.pid, node.folder, flush=True)\n"
        "input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as owner:
        pid, folder = owner.stdout.readline().split()
        cgroups = f"*/**/{Path(folder).name}"
        assert list(Path("/sys/fs/cgroup").glob(cgroups))
        owner.kill()
    wait_for(lambda: not Path(folder).exists())
    wait_for(lambda: not is_running(pid))
    assert not list(Path("/sys/fs/cgroup").glob(cgroups))
