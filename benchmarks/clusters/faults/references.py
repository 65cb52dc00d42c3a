"""Pod templates that name something which isn't there."""

from chains.cases import Culprit
from clusters import objects, shop, symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import env, mounting
from support.cluster import manifests


@fault()
def config_map_is_missing(scene: Scene) -> Culprit:
    scene.apply(manifests.config_map("cart-config", {"shop.conf": "currency = EUR\n"}))
    scene.deploy("cart", **mounting("/etc/shop", configMap={"name": "cart-config"}))
    scene.release("cart", **mounting("/etc/shop", configMap={"name": "cart-config-v2"}))
    scene.sees("FailedMount")
    scene.pages(symptoms.container_waiting, "cart")
    return scene.blames(["Deployment/cart", "ConfigMap/cart-config-v2"], "cart-config-v2")


@fault()
def config_map_key_was_renamed(scene: Scene) -> Culprit:
    scene.apply(manifests.config_map("tuning", {"worker-count": "8"}))
    workers = {"configMapKeyRef": {"name": "tuning", "key": "worker-count"}}
    scene.deploy("search", env=env(WORKERS=workers))
    scene.apply(manifests.config_map("tuning", {"workers": "8"}))
    scene.replace_pods("search")
    scene.sees("couldn't find key worker-count")
    scene.pages(symptoms.replicas_mismatch, "search")
    return scene.blames(["Deployment/search", "ConfigMap/tuning"], "worker-count")


@fault()
def secret_is_missing(scene: Scene) -> Culprit:
    scene.deploy("payments")
    scene.release("payments", envFrom=[{"secretRef": {"name": "acquirer-login"}}])
    scene.sees("acquirer-login.{1,3} not found")
    scene.pages(symptoms.pod_not_ready, "payments")
    return scene.blames(["Deployment/payments", "Secret/acquirer-login"], "acquirer-login")


@fault()
def secret_lacks_the_key(scene: Scene) -> Culprit:
    scene.apply(objects.secret("smtp", password="made-up"))
    scene.deploy("mailer")
    scene.release("mailer", env=env(SMTP={"secretKeyRef": {"name": "smtp", "key": "relay-login"}}))
    scene.sees("couldn't find key relay-login")
    scene.pages(symptoms.container_waiting, "mailer")
    return scene.blames(["Deployment/mailer", "Secret/smtp"], "relay-login")


@fault()
def service_account_is_missing(scene: Scene) -> Culprit:
    scene.deploy("exporter")
    scene.release("exporter", pod={"serviceAccountName": "bucket-writer"})
    scene.sees("error looking up service account")
    scene.pages(symptoms.rollout_stuck, "exporter")
    return scene.blames(["Deployment/exporter", "ServiceAccount/bucket-writer"], "bucket-writer")


@fault()
def priority_class_is_missing(scene: Scene) -> Culprit:
    scene.apply(shop.deployment("checkout", pod={"priorityClassName": "tier-one"}))
    scene.sees("no PriorityClass")
    scene.pages(symptoms.replicas_mismatch, "checkout")
    return scene.blames(["Deployment/checkout", "PriorityClass/tier-one"], "tier-one")
