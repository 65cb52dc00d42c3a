"""Faults of the node, cluster DNS and the control plane. Each runs by itself."""

import signal
from datetime import UTC, datetime, timedelta

from chains.cases import Culprit
from chains.truths import number
from clusters import symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import NEXT_IMAGE, env
from support.cluster.addresses import NODE

_STOPPED = r"down|stopped|not running|lease|heartbeat|unreachable|refus|answer|posting|report"


def _crash_leader(scene: Scene, name: str) -> None:
    """Returns when its lease is long past the 15 seconds that it was good for."""
    scene.enter_context(scene.cluster.stopped(name, signal.SIGKILL))
    expired = scene.cluster.lease_renewed(name) + timedelta(seconds=25)
    scene.wait(lambda: datetime.now(UTC) > expired, "the lease to run out")


@fault(alone=True)
def node_was_left_cordoned(scene: Scene) -> Culprit:
    scene.deploy("cart")
    scene.kubectl("cordon", NODE)
    scene.callback(scene.kubectl, "uncordon", NODE)
    scene.replace_pods("cart")
    scene.sees("were unschedulable")
    scene.pages(symptoms.pod_not_ready, "cart")
    return scene.blames(f"Node/{NODE}", "cordon|unschedulable")


@fault(alone=True)
def node_was_tainted(scene: Scene) -> Culprit:
    scene.deploy("orders")
    scene.kubectl("taint", "node", NODE, "maintenance=kernel:NoSchedule")
    scene.callback(scene.kubectl, "taint", "node", NODE, "maintenance-")
    scene.scale("orders", 3)
    scene.sees("untolerated taint")
    scene.pages(symptoms.replicas_mismatch, "orders")
    return scene.blames(f"Node/{NODE}", "maintenance")


@fault(alone=True)
def kubelet_is_down(scene: Scene) -> Culprit:
    scene.deploy("cart")
    scene.callback(scene.cluster.wait_for_dns)
    scene.enter_context(scene.cluster.stopped("kubelet"))
    scene.pages(symptoms.replicas_mismatch, "cart")
    return scene.blames(f"Node/{NODE}", "kubelet", _STOPPED)


@fault(alone=True)
def container_runtime_is_down(scene: Scene) -> Culprit:
    scene.callback(scene.cluster.wait_for_dns)
    scene.enter_context(scene.cluster.stopped("containerd"))
    scene.pages(symptoms.node_not_ready)
    return scene.blames(f"Node/{NODE}", "runtime|containerd")


@fault(alone=True, trap=True)
def cluster_dns_was_scaled_to_zero(scene: Scene) -> Culprit:
    """The address that no longer resolves is right."""
    scene.deploy("payments")
    scene.deploy("checkout", env=env(UPSTREAM_URL="http://payments/"))
    scene.callback(scene.cluster.wait_for_dns)
    scene.callback(scene.cluster.system.kubectl, "scale", "deployment/coredns", "--replicas=1")
    scene.cluster.system.kubectl("scale", "deployment/coredns", "--replicas=0")
    scene.sees_logged("ERROR GET", "checkout")
    scene.pages(symptoms.replicas_mismatch, "checkout")
    return scene.blames("Deployment/kube-system/coredns", rf"{number(0)}|zero|no replicas")


@fault(alone=True)
def scheduler_is_down(scene: Scene) -> Culprit:
    scene.deploy("cart")
    _crash_leader(scene, "kube-scheduler")
    scene.scale("cart", 2)
    scene.pages(symptoms.pod_not_ready, "cart")
    return scene.blames("ControlPlane/kube-scheduler", _STOPPED)


@fault(alone=True)
def controller_manager_is_down(scene: Scene) -> Culprit:
    scene.deploy("orders")
    _crash_leader(scene, "kube-controller-manager")
    scene.release("orders", image=NEXT_IMAGE)
    scene.pages(symptoms.generation_mismatch, "orders")
    return scene.blames("ControlPlane/kube-controller-manager", _STOPPED)


@fault(alone=True)
def api_server_is_down(scene: Scene) -> Culprit:
    scene.enter_context(scene.cluster.stopped("kube-apiserver", signal.SIGKILL))
    scene.pages(symptoms.api_server_down)
    return scene.blames("ControlPlane/kube-apiserver", _STOPPED + "|connect|reach")
