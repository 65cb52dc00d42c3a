"""What someone would be paged for. Each reads the live cluster, and gives None until then."""

from collections.abc import Iterator
from typing import NamedTuple

from clusters.shop import Manifest
from support.cluster import Namespace
from support.cluster.addresses import INGRESS_PORT, NODE
from support.cluster.node import CommandFailed


class Alert(NamedTuple):
    rule: str
    labels: dict[str, str]


Page = Alert | str  # or what a person would give to --target


def condition(found: Manifest, name: str) -> str | None:
    conditions = found.get("status", {}).get("conditions", [])
    return next((c["status"] for c in conditions if c["type"] == name), None)


def _alert(kube: Namespace, rule: str, firing: object, **labels: str) -> Alert | None:
    return Alert(rule, {"namespace": kube.name} | labels) if firing else None


def _containers(kube: Namespace, app: str) -> Iterator[tuple[Manifest, dict[str, str]]]:
    """The status of each container, with its labels as a metric."""
    for pod in kube.read("pods", labelSelector=f"app={app}"):
        labels = {"pod": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}
        if "deletionTimestamp" not in pod["metadata"]:
            for status in pod["status"].get("containerStatuses", []):
                yield status, labels | {"container": status["name"]}


def crash_looping(kube: Namespace, app: str) -> Page | None:
    # The rule looks back five minutes, so it fires between back-offs too. The second restart is
    # the first to follow one.
    for status, labels in _containers(kube, app):
        if status["restartCount"] >= 2 and not status["ready"]:
            return _alert(kube, "KubePodCrashLooping", True, reason="CrashLoopBackOff", **labels)
    return None


def container_waiting(kube: Namespace, app: str) -> Page | None:
    for status, labels in _containers(kube, app):
        reason = status["state"].get("waiting", {}).get("reason")
        if reason not in (None, "CrashLoopBackOff"):
            return _alert(kube, "KubeContainerWaiting", True, reason=reason, **labels)
    return None


def pod_not_ready(kube: Namespace, app: str, phase: str = "Pending") -> Page | None:
    pods = kube.read("pods", labelSelector=f"app={app}", fieldSelector=f"status.phase={phase}")
    return _alert(kube, "KubePodNotReady", True, pod=pods[0]["metadata"]["name"]) if pods else None


def pod_failed(kube: Namespace, app: str) -> Page | None:
    return pod_not_ready(kube, app, "Failed")


def replicas_mismatch(kube: Namespace, name: str) -> Page | None:
    found = kube.read(f"deployments/{name}")
    short = found["spec"]["replicas"] > found["status"].get("availableReplicas", 0)
    return _alert(kube, "KubeDeploymentReplicasMismatch", short, deployment=name)


def rollout_stuck(kube: Namespace, name: str) -> Page | None:
    stuck = condition(kube.read(f"deployments/{name}"), "Progressing") == "False"
    labels = {"deployment": name, "condition": "Progressing", "status": "false"}
    return _alert(kube, "KubeDeploymentRolloutStuck", stuck, **labels)


def generation_mismatch(kube: Namespace, name: str) -> Page | None:
    found = kube.read(f"deployments/{name}")
    unseen = found["metadata"]["generation"] != found["status"]["observedGeneration"]
    return _alert(kube, "KubeDeploymentGenerationMismatch", unseen, deployment=name)


def stateful_set_mismatch(kube: Namespace, name: str) -> Page | None:
    found = kube.read(f"statefulsets/{name}")
    short = found["spec"]["replicas"] != found["status"].get("readyReplicas", 0)
    return _alert(kube, "KubeStatefulSetReplicasMismatch", short, statefulset=name)


def daemon_set_stuck(kube: Namespace, name: str) -> Page | None:
    status = kube.read(f"daemonsets/{name}")["status"]
    short = status["desiredNumberScheduled"] != status.get("numberAvailable", 0)
    return _alert(kube, "KubeDaemonSetRolloutStuck", short, daemonset=name)


def job_failed(kube: Namespace, prefix: str) -> Page | None:
    for job in kube.read("jobs"):
        name = job["metadata"]["name"]
        if name.startswith(prefix) and condition(job, "Failed") == "True":
            return _alert(kube, "KubeJobFailed", True, job_name=name, condition="true")
    return None


def budget_unmet(kube: Namespace, name: str) -> Page | None:
    status = kube.read(f"poddisruptionbudgets/{name}")["status"]
    short = status["desiredHealthy"] > status["currentHealthy"]
    return _alert(kube, "KubePdbNotEnoughHealthyPods", short, poddisruptionbudget=name)


def quota_used_up(kube: Namespace, name: str) -> Page | None:
    status = kube.read(f"resourcequotas/{name}")["status"]
    for resource, hard in status.get("hard", {}).items():
        if status["used"][resource] == hard:
            return _alert(kube, "KubeQuotaFullyUsed", True, resourcequota=name, resource=resource)
    return None


def node_not_ready(kube: Namespace) -> Page | None:
    if condition(kube.read(f"nodes/{NODE}"), "Ready") == "True":
        return None
    return Alert("KubeNodeNotReady", {"node": NODE, "condition": "Ready", "status": "true"})


def api_server_down(kube: Namespace) -> Page | None:
    return None if kube.cluster.node.is_running("kube-apiserver") else Alert("KubeAPIDown", {})


def _answers(kube: Namespace, *request: str) -> bool:
    try:
        return kube.cluster.node.run("timeout", "5", "busybox", "wget", "-qO-", *request) == "ok\n"
    except CommandFailed:
        return False


def service_answers(kube: Namespace, name: str) -> bool:
    spec = kube.read(f"services/{name}")["spec"]
    return _answers(kube, f"http://{spec['clusterIP']}:{spec['ports'][0]['port']}")


def ingress_answers(kube: Namespace) -> bool:
    host = kube.read("ingresses/storefront")["spec"]["rules"][0]["host"]
    return _answers(kube, "--header", f"Host: {host}", f"http://127.0.0.1:{INGRESS_PORT}")


def service_fails(kube: Namespace, name: str) -> Page | None:
    return None if service_answers(kube, name) else f"Service/{kube.name}/{name}"


def ingress_fails(kube: Namespace) -> Page | None:
    return None if ingress_answers(kube) else f"Ingress/{kube.name}/storefront"


def someone_asks(kube: Namespace) -> Page:
    """About the whole namespace."""
    return f"Namespace/{kube.name}"
