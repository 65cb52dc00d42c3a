"""Images that can't be had."""

from chains.cases import Culprit
from clusters import symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import UNPUSHED_IMAGE
from support.cluster.addresses import REGISTRY


@fault()
def image_tag_was_never_pushed(scene: Scene) -> Culprit:
    scene.deploy("cart", 2)
    scene.release("cart", image=UNPUSHED_IMAGE)
    scene.sees("Failed to pull image.*not found")
    scene.pages(symptoms.container_waiting, "cart")
    return scene.blames("Deployment/cart", r"1\.5\.1")


@fault()
def image_registry_is_misspelt(scene: Scene) -> Culprit:
    scene.deploy("reviews")
    scene.release("reviews", image="regsitry.test/shop:1.5.0")
    scene.sees("Failed to pull image.*lookup")
    scene.pages(symptoms.pod_not_ready, "reviews")
    return scene.blames("Deployment/reviews", r"regsitry\.test")


@fault()
def image_needs_a_pull_secret(scene: Scene) -> Culprit:
    scene.deploy("billing")
    scene.release("billing", image=f"{REGISTRY}/private/billing:2.0")
    scene.sees("Failed to pull image.*authoriz")
    scene.pages(symptoms.rollout_stuck, "billing")
    return scene.blames("Deployment/billing", "private/billing", "auth|credential|secret|denied")


@fault()
def image_tag_is_an_unfilled_variable(scene: Scene) -> Culprit:
    scene.deploy("mailer")
    scene.release("mailer", image=f"{REGISTRY}/shop:${{GIT_SHA}}")
    scene.sees("InvalidImageName")
    scene.pages(symptoms.container_waiting, "mailer")
    return scene.blames("Deployment/mailer", "GIT_SHA")
