"""Runs the real image on the test cluster, and real programs of other projects in it."""

import json
from pathlib import Path

import httpx2

from firsthand.oncall.occurrences import PREFIX
from support.cli import ROOT
from support.cluster import manifests
from support.cluster.namespace import wait_until
from support.cluster.node import CommandFailed
from support.gateway import bearer
from support.programs import program

IMAGE = "localhost/firsthand:test"
PROGRAMS = ROOT / "build/programs"


def pod(name, mounts=(), pod=None, **container):
    """`mounts` pairs each path in the container with a path outside it, or with a volume."""
    volumes, container["volumeMounts"] = [], []
    for number, (inside, source) in enumerate(dict(mounts).items()):
        outside = not isinstance(source, dict)
        volume = {"hostPath": {"path": str(source)}} if outside else source
        volumes.append({"name": f"v{number}"} | volume)
        mount = {"name": f"v{number}", "mountPath": inside, "readOnly": outside}
        container["volumeMounts"].append(mount)
    spec = {
        "containers": [{"name": "main", "image": IMAGE} | container],
        "volumes": volumes,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
    }
    return manifests.manifest("v1", "Pod", name, {"labels": {"app": name}}, spec=spec | (pod or {}))


def by_name(name):
    """A Service that only gives a pod its name in DNS."""
    spec = {"selector": {"app": name}, "clusterIP": "None"}
    return manifests.manifest("v1", "Service", name, spec=spec)


def unpacked(name):
    """The path of a program of `make programs`, in a pod that mounts PROGRAMS at /programs."""
    return f"/programs/bin/{Path(program(name)).relative_to(PROGRAMS / 'bin')}"


def temporal(*arguments, mounts=(), **spec):
    """The image's own dev server, as an outside one at temporal:7233."""
    command = ["temporal", "server", "start-dev", "--headless", "--ip=0.0.0.0", *arguments]
    listens = {"tcpSocket": {"port": 7233}, "periodSeconds": 1}
    return pod("temporal", mounts, spec, command=command, readinessProbe=listens), by_name(
        "temporal"
    )


def wait_for_pod(kube, name, condition="condition=Ready"):
    wait_until(lambda: kube.get(f"pod/{name}"), name)
    try:
        kube.kubectl("wait", f"pod/{name}", f"--for={condition}", "--timeout=180s")
    except CommandFailed:
        print(kube.kubectl("describe", f"pod/{name}"), kube.kubectl("logs", name, "--tail=30"))
        raise


def firsthand(kube, name, *arguments):
    """The JSON of a command in a pod, whatever its exit code."""
    script = 'firsthand "$@" --json || true'
    return json.loads(kube.kubectl("exec", name, "--", "sh", "-c", script, "sh", *arguments))


def client(kube, name, port, token=None):
    """For HTTP to a pod, once it listens."""
    address = wait_until(lambda: kube.get(f"pod/{name}")["status"].get("podIP"), "an address")
    wait_until(
        lambda: not kube.cluster.node.run("busybox", "nc", address, port, "-e", "true"), name
    )
    headers = {"Accept": "application/json"} | (bearer(token) if token else {})
    url = f"http://127.0.0.1:{kube.cluster.node.forward(address, port)}"
    return httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False)


def incident(kube, name):
    """The id of the one incident that a pod's Temporal namespace has, once it has one."""

    def incidents():
        runs = firsthand(kube, name, "runs")["runs"]
        return {run["run"] for run in runs if run["run"].startswith(PREFIX)}

    [run] = wait_until(incidents, "an incident")
    return run


def report(gateway, run, status):
    """Once it has that status. A run that ends with another fails the test."""

    def reached():
        found = gateway.get(f"/runs/{run}").raise_for_status().json()
        assert found["status"] == status or found["open"], found["reason"]
        return found["status"] == status and found

    return wait_until(reached, status)
