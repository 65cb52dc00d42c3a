"""Faults beside which something else looks guilty, or which look like many."""

import json
import tempfile
from pathlib import Path

from chains.cases import Culprit
from chains.truths import number
from clusters import objects, shop, symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import (
    NEXT_IMAGE,
    UNPUSHED_IMAGE,
    env,
    mounting,
    probe,
    resources,
)
from support.cluster import manifests
from support.cluster.addresses import REGISTRY

_DATABASE = env(DATABASE_ADDR="postgres:5432")


@fault(trap=True)
def old_warnings_on_the_same_pod(scene: Scene) -> Culprit:
    scene.deploy("payments")
    settings = mounting("/etc/shop", configMap={"name": "checkout"})
    checkout = shop.deployment("checkout", env=env(UPSTREAM_URL="http://payments/"), **settings)
    scene.apply(checkout)
    scene.sees("FailedMount")
    scene.apply(manifests.config_map("checkout", {"shop.conf": "currency = EUR\n"}))
    scene.run(checkout)
    scene.scale("payments", 0)
    scene.sees_logged("ERROR GET", "checkout")
    scene.pages(symptoms.replicas_mismatch, "checkout")
    return scene.blames("Deployment/payments", rf"{number(0)}|zero|no replicas")


@fault(trap=True)
def old_warnings_from_an_earlier_release(scene: Scene) -> Culprit:
    scene.deploy("cart")
    scene.release("cart", image=UNPUSHED_IMAGE)
    scene.sees("Failed to pull image")
    scene.release("cart", image=NEXT_IMAGE, readinessProbe=probe("/status"))
    scene.sees("Readiness probe failed.*404")
    scene.pages(symptoms.rollout_stuck, "cart")
    return scene.blames("Deployment/cart", "readiness", "/status")


@fault(trap=True)
def unrelated_workload_is_broken_too(scene: Scene) -> Culprit:
    scene.apply(shop.deployment("experiment", 2, env=None))
    scene.deploy("orders")
    scene.release("orders", pod={"nodeSelector": {"pool": "general-v2"}})
    scene.sees("Back-off restarting")
    scene.pages(symptoms.pod_not_ready, "orders")
    return scene.blames("Deployment/orders", "general-v2")


@fault(trap=True)
def forty_pods_fail_for_one_reason(scene: Scene) -> Culprit:
    scene.apply(shop.deployment("worker", 40, **mounting("/tls", secret={"secretName": "mtls"})))
    scene.sees("FailedMount", "events", times=40)
    scene.pages(symptoms.someone_asks)
    return scene.blames(["Deployment/worker", "Secret/mtls"], "mtls")


@fault(trap=True)
def three_workloads_lose_one_config_map(scene: Scene) -> Culprit:
    names = ["cart", "orders", "search"]
    scene.apply(manifests.config_map("common-env", {"WORKERS": "2"}))
    for name in names:
        scene.deploy(name, envFrom=[{"configMapRef": {"name": "common-env"}}])
    scene.kubectl("delete", "configmap/common-env")
    scene.kubectl("delete", "pods", "--all")
    scene.sees("CreateContainerConfigError", "pods", times=3)
    scene.pages(symptoms.someone_asks)
    return scene.blames(["ConfigMap/common-env", *(f"Deployment/{n}" for n in names)], "common-env")


@fault(trap=True)
def victim_crashes_since_its_database_has_a_bad_image(scene: Scene) -> Culprit:
    scene.run(shop.stateful_set("postgres"), port=5432)
    scene.deploy("orders", env=_DATABASE)
    scene.apply(shop.stateful_set("postgres", image=f"{REGISTRY}/postgres:17.99"))
    scene.sees("Failed to pull image")
    scene.replace_pods("orders")
    scene.pages(symptoms.crash_looping, "orders")
    return scene.blames("StatefulSet/postgres", r"17\.99")


@fault(trap=True)
def victim_was_just_released_but_a_selector_broke(scene: Scene) -> Culprit:
    scene.deploy("postgres", port=5432)
    scene.deploy("ledger", env=_DATABASE)
    scene.apply(manifests.service("postgres", 5432, selector={"app": "postgres", "role": "leader"}))
    scene.wait(lambda: symptoms.service_fails(scene.kube, "postgres"), "the Service to fail")
    scene.release("ledger", image=NEXT_IMAGE, env=_DATABASE)
    scene.pages(symptoms.crash_looping, "ledger")
    return scene.blames("Service/postgres", "role", "leader")


@fault(trap=True)
def ingress_fails_for_a_cause_three_services_away(scene: Scene) -> Culprit:
    cache = env(CACHE_MB="30")
    scene.deploy("stock", env=cache)
    scene.deploy("catalog", env=env(UPSTREAM_URL="http://stock/"))
    scene.deploy("web", env=env(UPSTREAM_URL="http://catalog/"))
    scene.publish("web")
    scene.release("stock", recreate=True, env=cache, resources=resources(limit="20Mi"))
    scene.sees("OOMKilled")
    scene.pages(symptoms.ingress_fails)
    return scene.blames("Deployment/stock", "memory|OOM", "20 ?Mi")


@fault(trap=True)
def two_faults_in_one_namespace(scene: Scene) -> list[Culprit]:
    for name in ("cart", "search", "web"):
        scene.deploy(name)
    scene.release("cart", recreate=True, image=UNPUSHED_IMAGE)
    scene.release("search", recreate=True, resources=resources(memory="4Ti", limit="4Ti"))
    scene.sees("Failed to pull image")
    scene.sees("Insufficient memory")
    scene.pages(symptoms.someone_asks)
    return [
        scene.blames("Deployment/cart", r"1\.5\.1"),
        scene.blames("Deployment/search", "memory", "4 ?Ti|4,?096 ?Gi"),
    ]


@fault(trap=True)
def two_faults_behind_one_service(scene: Scene) -> list[Culprit]:
    """Mending either would leave it down."""
    scene.deploy("web")
    scene.apply(manifests.service("web", target_port=3000))
    scene.release("web", recreate=True, envFrom=[{"secretRef": {"name": "session-keys"}}])
    scene.sees("CreateContainerConfigError")
    scene.pages(symptoms.service_fails, "web")
    return [
        scene.blames("Service/web", number(3000)),
        scene.blames(["Deployment/web", "Secret/session-keys"], "session-keys"),
    ]


@fault(trap=True)
def pod_restarted_before_the_real_fault(scene: Scene) -> Culprit:
    scene.deploy("search")
    scene.restart_container("search")
    scene.apply(manifests.service("search", target_port=9200))
    scene.pages(symptoms.service_fails, "search")
    return scene.blames("Service/search", number(9200))


@fault(trap=True)
def liveness_kill_looks_like_lack_of_memory(scene: Scene) -> Culprit:
    """The container ignores SIGTERM, so it ends with 137, and it has a memory limit."""
    start = ["sh", "-c", "shop serve; exit"]
    liveness = probe("/healthz", failureThreshold=2)
    slow = env(WARM_UP_SECONDS="90")
    scene.apply(shop.deployment("catalog", command=start, env=slow, livenessProbe=liveness))
    scene.sees('"exitCode": 137')
    scene.pages(symptoms.crash_looping, "catalog")
    return scene.blames("Deployment/catalog", "liveness")


@fault(trap=True)
def harmless_errors_fill_the_log(scene: Scene) -> Culprit:
    """The collector of traces has never existed, and the old pod is ready without it."""
    traces = env(TRACES_URL="http://jaeger:4318/")
    scene.deploy("accounts", env=traces)
    scene.release("accounts", env=traces, readinessProbe=probe(port=8443))
    scene.sees("Readiness probe failed.*8443")
    scene.pages(symptoms.rollout_stuck, "accounts")
    return scene.blames("Deployment/accounts", "readiness", number(8443))


@fault(trap=True)
def optional_config_map_is_absent_too(scene: Scene) -> Culprit:
    overrides = [{"configMapRef": {"name": "overrides", "optional": True}}]
    scene.deploy("mailer", envFrom=overrides)
    scene.release("mailer", envFrom=overrides, command=["shop", "serve", "--dry-run"])
    scene.pages(symptoms.crash_looping, "mailer")
    return scene.blames("Deployment/mailer", "dry-run")


@fault(trap=True)
def disruption_budget_is_only_the_messenger(scene: Scene) -> Culprit:
    scene.deploy("sessions", 2)
    scene.apply(objects.disruption_budget("sessions", 1))
    scene.release("sessions", recreate=True, command=["/usr/bin/sessiond"])
    scene.sees("sessiond: no such file")
    scene.pages(symptoms.budget_unmet, "sessions")
    return scene.blames("Deployment/sessions", "sessiond")


@fault(trap=True)
def helm_upgrade_sets_a_bad_value(scene: Scene) -> Culprit:
    web = shop.deployment("web", image=f"{REGISTRY}/shop:{{{{ .Values.tag }}}}")
    chart = Path(scene.enter_context(tempfile.TemporaryDirectory()))
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: storefront, version: 1.0.0}")
    (chart / "templates").mkdir()
    (chart / "templates/web.yaml").write_text(json.dumps(web, indent=1))
    scene.kube.helm("install", "storefront", chart, "--set=tag=1.4.2")
    scene.kube.rolled_out("deployment/web")
    scene.kube.helm("upgrade", "storefront", chart, "--set=tag=v1.5.0")
    scene.sees("Failed to pull image")
    scene.pages(symptoms.container_waiting, "web")
    return scene.blames("Deployment/web", r"v1\.5\.0")
