"""Claims that don't bind, and volumes that can't be used."""

from chains.cases import Culprit
from clusters import objects, shop, symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import Manifest, mounting
from support.cluster import manifests

_CLAIM = "PersistentVolumeClaim/uploads"


def _use_claim(scene: Scene, name: str = "uploads") -> None:
    volume = mounting("/data", persistentVolumeClaim={"claimName": name})
    scene.apply(shop.deployment("media", **volume))
    scene.sees("FailedScheduling")
    scene.pages(symptoms.pod_not_ready, "media")


def _offer_volume(scene: Scene, **spec: Manifest) -> str:
    """A class with one volume. Both have the name that is returned."""
    name = f"local-{scene.name}"
    scene.apply_cluster_wide(objects.storage_class(name), objects.volume(name, name, **spec))
    return name


@fault()
def claim_is_missing(scene: Scene) -> Culprit:
    _use_claim(scene, "media-files")
    return scene.blames(["Deployment/media", "PersistentVolumeClaim/media-files"], "media-files")


@fault()
def claim_names_a_missing_class(scene: Scene) -> Culprit:
    scene.apply(objects.claim("uploads", "gp3-encrypted"))
    _use_claim(scene)
    return scene.blames([_CLAIM, "StorageClass/gp3-encrypted"], "gp3-encrypted")


@fault()
def claim_is_larger_than_any_volume(scene: Scene) -> Culprit:
    scene.apply(objects.claim("uploads", _offer_volume(scene), size="50Gi"))
    _use_claim(scene)
    return scene.blames(_CLAIM, "50 ?Gi")


@fault()
def claim_wants_another_access_mode(scene: Scene) -> Culprit:
    scene.apply(objects.claim("uploads", _offer_volume(scene), mode="ReadWriteMany"))
    _use_claim(scene)
    return scene.blames(_CLAIM, "ReadWriteMany|RWX")


@fault()
def class_has_no_provisioner_running(scene: Scene) -> Culprit:
    scene.apply_cluster_wide(objects.storage_class("network-disk", "disk.csi.example.com"))
    scene.apply(objects.claim("uploads", "network-disk"))
    scene.sees("ExternalProvisioning")
    _use_claim(scene)
    return scene.blames("StorageClass/network-disk", r"disk\.csi\.example\.com")


@fault()
def volume_is_on_a_node_that_has_gone(scene: Scene) -> Culprit:
    gone = objects.nodes_where("kubernetes.io/hostname", "node-7")
    name = _offer_volume(scene, nodeAffinity={"required": gone})
    scene.apply(objects.claim("uploads", name))
    scene.sees("Bound", "persistentvolumeclaims/uploads")
    _use_claim(scene)
    return scene.blames([f"PersistentVolume/{name}", "Node/node-7"], "node-7")


@fault()
def host_path_is_missing(scene: Scene) -> Culprit:
    scene.deploy("maps")
    tiles = {"path": "/var/lib/map-tiles", "type": "Directory"}
    scene.release("maps", **mounting("/tiles", hostPath=tiles))
    scene.sees("hostPath type check failed")
    scene.pages(symptoms.container_waiting, "maps")
    return scene.blames("Deployment/maps", "/var/lib/map-tiles")


@fault()
def stateful_set_claims_a_missing_class(scene: Scene) -> Culprit:
    queue = shop.stateful_set("queue", 2, volumeMounts=[{"name": "data", "mountPath": "/data"}])
    queue["spec"]["volumeClaimTemplates"] = [objects.claim("data", "fast-ssd")]
    scene.apply(queue, manifests.service("queue"))
    scene.sees("ProvisioningFailed")
    scene.pages(symptoms.stateful_set_mismatch, "queue")
    places = ["StatefulSet/queue", "PersistentVolumeClaim/data-queue-0", "StorageClass/fast-ssd"]
    return scene.blames(places, "fast-ssd")
