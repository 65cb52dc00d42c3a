"""Pods that the API server refuses, or changes."""

from chains.cases import Culprit
from chains.truths import number
from clusters import objects, shop, symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import IMAGE, NEXT_IMAGE, UNPUSHED_IMAGE, env
from support.cluster import manifests
from support.cluster.node import CommandFailed


def _wait_until_refused(scene: Scene) -> None:
    """A new rule takes a moment to be enforced."""

    def is_refused() -> bool:
        try:
            scene.kubectl("run", "trial", f"--image={IMAGE}", "--dry-run=server")
        except CommandFailed:
            return True
        return False

    scene.wait(is_refused, "the rule to be enforced")


def _set_quota(scene: Scene, hard: dict[str, str]) -> None:
    scene.apply(objects.quota(hard))
    scene.sees('"used"', "resourcequotas")


@fault()
def quota_stops_a_scale_up(scene: Scene) -> Culprit:
    _set_quota(scene, {"pods": "2"})
    scene.deploy("cart")
    scene.scale("cart", 4)
    scene.sees("exceeded quota")
    scene.pages(symptoms.quota_used_up, "team-budget")
    return scene.blames("ResourceQuota/team-budget", "pods", number(2))


@fault()
def quota_leaves_no_room_for_a_rollout(scene: Scene) -> Culprit:
    scene.deploy("orders", 2)
    _set_quota(scene, {"limits.memory": "600Mi"})
    scene.release("orders", image=NEXT_IMAGE)
    scene.sees("exceeded quota")
    scene.pages(symptoms.rollout_stuck, "orders")
    return scene.blames("ResourceQuota/team-budget", "memory", "600 ?Mi")


@fault()
def limit_range_was_tightened(scene: Scene) -> Culprit:
    scene.deploy("search")
    scene.apply(objects.limit_range(max={"memory": "128Mi"}))
    scene.replace_pods("search")
    scene.sees("maximum memory usage")
    scene.pages(symptoms.replicas_mismatch, "search")
    return scene.blames("LimitRange/sizes", "128 ?Mi")


@fault(trap=True)
def limit_range_default_kills_for_memory(scene: Scene) -> Culprit:
    """The pod has a limit that its template doesn't."""
    scene.deploy("pricing", env=env(CACHE_MB="30"), resources=None)
    scene.apply(objects.limit_range(default={"memory": "24Mi"}))
    scene.replace_pods("pricing")
    scene.sees("OOMKilled")
    scene.pages(symptoms.crash_looping, "pricing")
    return scene.blames("LimitRange/sizes", "24 ?Mi")


@fault()
def pod_security_refuses_a_capability(scene: Scene) -> Culprit:
    scene.kubectl("label", "namespace", scene.name, "pod-security.kubernetes.io/enforce=baseline")
    scene.deploy("gateway")
    scene.release("gateway", securityContext={"capabilities": {"add": ["NET_ADMIN"]}})
    scene.sees("violates PodSecurity")
    scene.pages(symptoms.rollout_stuck, "gateway")
    return scene.blames("Deployment/gateway", "NET_ADMIN", "baseline|pod.?security")


@fault()
def admission_policy_demands_a_label(scene: Scene) -> Culprit:
    scene.deploy("cart")
    rule = "has(object.metadata.labels) && 'cost-centre' in object.metadata.labels"
    message = "every pod needs a cost-centre label"
    scene.apply_cluster_wide(*objects.admission_policy("chargeback", scene.name, rule, message))
    _wait_until_refused(scene)
    scene.replace_pods("cart")
    scene.sees(message)
    scene.pages(symptoms.replicas_mismatch, "cart")
    # Either the rule or the template has to change.
    return scene.blames(["ValidatingAdmissionPolicy/chargeback", "Deployment/cart"], "cost-centre")


@fault()
def webhook_outlived_its_service(scene: Scene) -> Culprit:
    scene.deploy("orders")
    scene.apply_cluster_wide(objects.webhook("image-scanner", scene.name, "scanner-hook"))
    _wait_until_refused(scene)
    scene.replace_pods("orders")
    scene.sees("failed calling webhook")
    scene.pages(symptoms.replicas_mismatch, "orders")
    places = ["ValidatingWebhookConfiguration/image-scanner", "Service/scanner-hook"]
    return scene.blames(places, "scanner-hook")


@fault(trap=True)
def webhook_server_has_a_bad_image(scene: Scene) -> Culprit:
    """The webhook's configuration is right."""
    scene.deploy("checkout")
    scene.apply(shop.deployment("guard", image=UNPUSHED_IMAGE), manifests.service("guard", 443))
    scene.apply_cluster_wide(objects.webhook("pod-guard", scene.name, "guard"))
    _wait_until_refused(scene)
    scene.replace_pods("checkout")
    scene.sees("failed calling webhook")
    scene.sees("Failed to pull image")
    scene.pages(symptoms.replicas_mismatch, "checkout")
    return scene.blames("Deployment/guard", r"1\.5\.1")
