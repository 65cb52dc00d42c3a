"""Pods that ask for what no node has."""

from chains.cases import Culprit
from chains.truths import number
from clusters import objects, symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import resources


@fault()
def node_selector_matches_nothing(scene: Scene) -> Culprit:
    scene.deploy("search")
    scene.release("search", pod={"nodeSelector": {"disktype": "nvme"}})
    scene.sees("didn't match Pod's node affinity/selector")
    scene.pages(symptoms.pod_not_ready, "search")
    return scene.blames("Deployment/search", "disktype", "nvme")


@fault()
def node_affinity_names_another_zone(scene: Scene) -> Culprit:
    scene.deploy("cart")
    zone = objects.nodes_where("topology.kubernetes.io/zone", "eu-west-1d")
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": zone}}
    scene.release("cart", pod={"affinity": affinity})
    scene.sees("didn't match Pod's node affinity/selector")
    scene.pages(symptoms.rollout_stuck, "cart")
    return scene.blames("Deployment/cart", "eu-west-1d")


@fault()
def anti_affinity_needs_more_nodes(scene: Scene) -> Culprit:
    apart = {"labelSelector": {"matchLabels": {"app": "sessions"}}}
    apart["topologyKey"] = "kubernetes.io/hostname"
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    scene.deploy("sessions", pod={"affinity": affinity})
    scene.scale("sessions", 3)
    scene.sees("anti-affinity rules")
    scene.pages(symptoms.replicas_mismatch, "sessions")
    return scene.blames("Deployment/sessions", "anti.?affinity")


@fault()
def cpu_request_lost_its_unit(scene: Scene) -> Culprit:
    scene.deploy("pricing")
    scene.release("pricing", resources=resources(cpu="500"))
    scene.sees("Insufficient cpu")
    scene.pages(symptoms.pod_not_ready, "pricing")
    return scene.blames("Deployment/pricing", "cpu|cores", number(500))


@fault()
def host_port_is_taken_by_its_twin(scene: Scene) -> Culprit:
    scene.deploy("edge", ports=[{"containerPort": 8080, "hostPort": 18443}])
    scene.scale("edge", 2)
    scene.sees("free ports")
    scene.pages(symptoms.pod_not_ready, "edge")
    return scene.blames("Deployment/edge", number(18443))


@fault(trap=True)
def named_scheduler_does_not_exist(scene: Scene) -> Culprit:
    """Nothing reports on the pod, as if the cluster's own scheduler were down."""
    scene.deploy("training")
    scene.release("training", pod={"schedulerName": "volcano"})
    scene.pages(symptoms.pod_not_ready, "training")
    return scene.blames("Deployment/training", "volcano")
