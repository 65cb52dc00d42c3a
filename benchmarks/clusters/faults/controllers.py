"""Jobs, CronJobs, StatefulSets, DaemonSets, autoscalers, budgets and custom resources."""

import json

from chains.cases import Culprit
from chains.truths import number
from clusters import objects, shop, symptoms
from clusters.registry import fault
from clusters.scene import Scene
from clusters.shop import (
    UNPUSHED_IMAGE,
    env,
    probe,
    task,
)
from support.cluster import manifests


@fault()
def job_fails_on_a_bad_setting(scene: Scene) -> Culprit:
    scene.apply(shop.job(task("backfill", "shop", "migrate", env=env(WORKERS="2x"))))
    scene.pages(symptoms.job_failed, "backfill")
    return scene.blames("Job/backfill", "WORKERS")


@fault()
def job_passes_its_deadline(scene: Scene) -> Culprit:
    slow = task("reindex", "shop", "export", env=env(WARM_UP_SECONDS="600"))
    scene.apply(shop.job(slow, activeDeadlineSeconds=40))
    scene.pages(symptoms.job_failed, "reindex")
    return scene.blames("Job/reindex", "deadline", number(40))


@fault()
def cron_job_has_an_unknown_flag(scene: Scene) -> Culprit:
    scene.apply(shop.cron_job(task("invoices", "shop", "export", "--since=yesterday")))
    scene.pages(symptoms.job_failed, "invoices")
    return scene.blames("CronJob/invoices", "--since")


@fault()
def cron_job_is_blocked_by_a_missing_secret(scene: Scene) -> Culprit:
    backup = task("backup", "shop", "export", envFrom=[{"secretRef": {"name": "bucket-login"}}])
    scene.apply(shop.cron_job(backup, concurrencyPolicy="Forbid"))
    scene.sees("CreateContainerConfigError")
    scene.pages(symptoms.container_waiting, "backup")
    return scene.blames(["CronJob/backup", "Secret/bucket-login"], "bucket-login")


@fault()
def stateful_set_update_stops_at_its_first_pod(scene: Scene) -> Culprit:
    scene.run(shop.stateful_set("queue", 2))
    scene.apply(shop.stateful_set("queue", 2, readinessProbe=probe(port=15672)))
    scene.sees("Readiness probe failed.*15672")
    scene.pages(symptoms.stateful_set_mismatch, "queue")
    return scene.blames("StatefulSet/queue", "readiness", number(15672))


@fault()
def daemon_set_has_a_bad_image(scene: Scene) -> Culprit:
    scene.run(manifests.workload("DaemonSet", "log-agent", shop.template("log-agent")))
    scene.kubectl("set", "image", "daemonset/log-agent", f"log-agent={UNPUSHED_IMAGE}")
    scene.sees("Failed to pull image")
    scene.pages(symptoms.daemon_set_stuck, "log-agent")
    return scene.blames("DaemonSet/log-agent", r"1\.5\.1")


@fault()
def autoscaler_names_a_renamed_deployment(scene: Scene) -> Culprit:
    scene.deploy("cart")
    scene.apply(objects.autoscaler("cart", "basket"))
    scene.sees("FailedGetScale")
    scene.pages(symptoms.someone_asks)
    return scene.blames(["HorizontalPodAutoscaler/cart", "Deployment/basket"], "basket")


@fault()
def autoscaler_has_no_metrics_server(scene: Scene) -> Culprit:
    scene.deploy("search")
    scene.apply(objects.autoscaler("search", "search"))
    scene.sees("FailedGetResourceMetric")
    scene.pages(symptoms.someone_asks)
    places = ["HorizontalPodAutoscaler/search", "APIService/v1beta1.metrics.k8s.io"]
    return scene.blames(places, r"metrics.(server|api|k8s)")


@fault()
def disruption_budget_wants_more_than_there_are(scene: Scene) -> Culprit:
    scene.deploy("sessions", 2)
    scene.apply(objects.disruption_budget("sessions", 3))
    scene.pages(symptoms.budget_unmet, "sessions")
    return scene.blames("PodDisruptionBudget/sessions", number(3), number(2))


@fault()
def custom_resource_is_not_ready(scene: Scene) -> Culprit:
    scene.deploy("web")
    message = 'Referenced issuer "acme-prod" does not exist'
    scene.apply(
        objects.certificate("internal", True, "Issued", "The certificate is up to date"),
        objects.certificate("public", False, "IssuerNotFound", message),
    )
    scene.pages(symptoms.someone_asks)
    return scene.blames("Certificate/public", "acme-prod")


def _hold_with_finalizer(scene: Scene, name: str, finalizer: str) -> None:
    def set_finalizers(*finalizers: str) -> None:
        patch = json.dumps({"metadata": {"finalizers": finalizers}})
        scene.kubectl("patch", name, "--type=merge", "--patch", patch)

    set_finalizers(finalizer)
    scene.callback(set_finalizers)


@fault()
def finalizer_holds_up_a_namespace(scene: Scene) -> Culprit:
    scene.apply(objects.certificate("public", True, "Issued", "The certificate is up to date"))
    _hold_with_finalizer(scene, "certificate/public", "example.com/revoke")
    scene.kubectl("delete", "namespace", scene.name, "--wait=false")
    scene.sees("SomeFinalizersRemain", f"namespaces/{scene.name}")
    scene.pages(symptoms.someone_asks)
    return scene.blames("Certificate/public", r"example\.com/revoke")


@fault()
def finalizer_keeps_a_stateful_pod_from_returning(scene: Scene) -> Culprit:
    scene.run(shop.stateful_set("ledger"))
    _hold_with_finalizer(scene, "pod/ledger-0", "example.com/snapshot")
    scene.kubectl("delete", "pod/ledger-0", "--wait=false")
    scene.pages(symptoms.stateful_set_mismatch, "ledger")
    return scene.blames("Pod/ledger-0", r"example\.com/snapshot")
