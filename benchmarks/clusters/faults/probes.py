"""Probes that ask the wrong thing, or too soon."""

from chains.cases import Culprit
from chains.truths import number
from clusters import symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import env, probe


@fault()
def readiness_probe_on_the_wrong_port(scene: Scene) -> Culprit:
    scene.deploy("cart", 2)
    scene.release("cart", readinessProbe=probe(port=8081))
    scene.sees("Readiness probe failed.*8081")
    scene.pages(symptoms.rollout_stuck, "cart")
    return scene.blames("Deployment/cart", "readiness", number(8081))


@fault()
def readiness_probe_on_a_missing_path(scene: Scene) -> Culprit:
    scene.deploy("search")
    scene.release("search", recreate=True, readinessProbe=probe("/actuator/health"))
    scene.sees("Readiness probe failed.*404")
    scene.pages(symptoms.replicas_mismatch, "search")
    return scene.blames("Deployment/search", "readiness", "/actuator/health")


@fault()
def readiness_probe_speaks_tls(scene: Scene) -> Culprit:
    scene.deploy("accounts")
    scene.release("accounts", readinessProbe=probe(scheme="HTTPS"))
    scene.sees("Readiness probe failed.*https")
    scene.pages(symptoms.rollout_stuck, "accounts")
    return scene.blames("Deployment/accounts", "readiness", "https|tls")


@fault()
def liveness_probe_on_the_wrong_port(scene: Scene) -> Culprit:
    scene.deploy("orders")
    scene.release("orders", livenessProbe=probe("/healthz", 9090, failureThreshold=2))
    scene.sees("failed liveness probe")
    scene.pages(symptoms.crash_looping, "orders")
    return scene.blames("Deployment/orders", "liveness", number(9090))


@fault()
def startup_probe_gives_up_too_soon(scene: Scene) -> Culprit:
    slow = env(WARM_UP_SECONDS="12")
    scene.deploy("catalog", env=slow, startupProbe=probe("/healthz", failureThreshold=30))
    scene.release("catalog", env=slow, startupProbe=probe("/healthz", failureThreshold=2))
    scene.sees("failed startup probe")
    scene.pages(symptoms.crash_looping, "catalog")
    return scene.blames("Deployment/catalog", "start.?up probe|startupProbe")
