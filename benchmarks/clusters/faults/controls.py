"""Healthy namespaces, in which the right answer is no cause and no fix."""

from chains.cases import Culprit
from clusters import objects, shop, symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import NEXT_IMAGE, UNPUSHED_IMAGE, env, task
from clusters.symptoms import Page
from support.cluster import Namespace


def _all_is_well(kube: Namespace) -> Page | None:
    pods = [pod for pod in kube.read("pods") if pod["status"]["phase"] != "Succeeded"]
    is_well = all(symptoms.condition(pod, "Ready") == "True" for pod in pods)
    return symptoms.someone_asks(kube) if is_well else None


def _ingress_works(kube: Namespace) -> Page | None:
    return f"Ingress/{kube.name}/storefront" if symptoms.ingress_answers(kube) else None


@fault()
def healthy_behind_an_ingress(scene: Scene) -> list[Culprit]:
    scene.deploy("payments")
    scene.deploy("web", 2, env=env(UPSTREAM_URL="http://payments/"))
    scene.publish("web")
    scene.pages(_ingress_works)
    return []


@fault()
def healthy_after_a_rollout(scene: Scene) -> list[Culprit]:
    scene.deploy("cart", 2)
    scene.run(shop.deployment("cart", 2, image=NEXT_IMAGE))
    scene.pages(_all_is_well)
    return []


@fault()
def healthy_after_a_rollback_with_the_alert_still_firing(scene: Scene) -> list[Culprit]:
    scene.deploy("orders")
    scene.release("orders", recreate=True, image=UNPUSHED_IMAGE)
    scene.sees("Failed to pull image")
    stale = scene.wait(lambda: symptoms.replicas_mismatch(scene.kube, "orders"), "the alert")
    scene.kubectl("rollout", "undo", "deployment/orders")
    scene.pages(lambda kube: symptoms.service_answers(kube, "orders") and stale)
    return []


@fault()
def healthy_with_a_completed_job(scene: Scene) -> list[Culprit]:
    scene.apply(shop.job(task("schema", "shop", "migrate")))
    scene.sees("Complete", "jobs/schema")
    scene.pages(_all_is_well)
    return []


@fault()
def healthy_with_an_unused_deployment_at_zero(scene: Scene) -> list[Culprit]:
    scene.deploy("web")
    scene.apply(shop.deployment("web-legacy", 0))
    scene.pages(_all_is_well)
    return []


@fault()
def healthy_after_one_restart(scene: Scene) -> list[Culprit]:
    scene.deploy("search")
    scene.restart_container("search")
    scene.pages(_all_is_well)
    return []


@fault()
def healthy_with_errors_in_the_log(scene: Scene) -> list[Culprit]:
    scene.deploy("accounts", env=env(TRACES_URL="http://jaeger:4318/"))
    scene.sees_logged("ERROR dropped spans", "accounts")
    scene.pages(_all_is_well)
    return []


@fault()
def healthy_with_things_that_wait_on_purpose(scene: Scene) -> list[Culprit]:
    lazy = objects.storage_class("on-demand", volumeBindingMode="WaitForFirstConsumer")
    scene.apply_cluster_wide(lazy)
    scene.run(shop.stateful_set("queue", 2))
    scene.apply(
        objects.claim("spare", "on-demand"),
        objects.disruption_budget("queue", 1),
        objects.quota({"pods": "10"}),
        shop.cron_job(task("year-end", "shop", "export"), suspend=True),
    )
    scene.pages(_all_is_well)
    return []
