"""An alert reaches the object that its metric measures, and never the exporter's."""

import json
import re

import pytest

from firsthand import Alert, InputError, Settings
from firsthand.diagnosis.planning import PlanInput, make_plan
from firsthand.diagnosis.targets import Target
from firsthand.integrations.kubernetes.objects import Ref
from support.scenes import NOW

EXPORTER = {
    "job": "kube-state-metrics",
    "instance": "10.42.0.9:8080",
    "namespace": "monitoring",
    "pod": "kube-state-metrics-6d8f7c9b54-x2kqp",
    "service": "kube-state-metrics",
}
# By a word in a public rule's name: the labels of its series, and its object. Model-labelled.
SUBJECTS = {
    "KubeStateMetrics": ({}, f"Pod/monitoring/{EXPORTER['pod']}"),
    "Api|Certificate": ({"job": "apiserver"}, "ControlPlane/kube-apiserver"),
    "Node": ({"node": "n1"}, "Node/n1"),
    "Cronjob|Job": ({"job_name": "x"}, "Job/shop/x"),
    "Volume": ({"persistentvolumeclaim": "x", "node": "n1"}, "PersistentVolumeClaim/shop/x"),
    "Pod|Container": ({"pod": "x"}, "Pod/shop/x"),
    "Deployment": ({"deployment": "x"}, "Deployment/shop/x"),
    "Statefulset": ({"statefulset": "x"}, "StatefulSet/shop/x"),
    "Daemonset": ({"daemonset": "x"}, "DaemonSet/shop/x"),
    "Replicaset": ({"replicaset": "x"}, "ReplicaSet/shop/x"),
    "Hpa": ({"horizontalpodautoscaler": "x"}, "HorizontalPodAutoscaler/shop/x"),
    "Resourcequota": ({"resourcequota": "x"}, "ResourceQuota/shop/x"),
}


def plan(name="A", expression=None, labels=None, target=None, **table):
    alert = Alert(name=name, expression=expression, labels=labels or {})
    target = target and Target(type="kubernetes", id=target)
    wanted = PlanInput(key="k", alert=alert, at=NOW, target=target)
    return make_plan(wanted, Settings(kubernetes=table))


def test_nine_in_ten_public_rules_reach_their_object(corpus):
    lines = (corpus.parent / "alert-rules/rules.jsonl").read_text().splitlines()
    rules = [rule for rule in map(json.loads, lines) if rule["about"] == "Kubernetes"]
    missed = {}
    for rule in rules:
        own, wanted = next(v for words, v in SUBJECTS.items() if re.search(words, rule["alert"]))
        labels = EXPORTER | own | ({"namespace": "shop"} if "/shop/" in wanted else {})
        if kept := re.search(r"\bby \(([^)]*)\)", rule["expr"]):
            labels = {name: labels[name] for name in kept[1].split(", ") if name in labels}
        if (found := plan(rule["alert"], rule["expr"], labels).target.id) != wanted:
            missed[rule["alert"]] = found
    # Its expression drops the namespace.
    assert (len(rules), missed) == (30, {"KubernetesHpaUnderutilized": None})


@pytest.mark.parametrize(
    ("expression", "labels", "target", "kind"),
    [
        ("kube_pod_status_ready == 0", {"pod": "a-0"}, "Pod/shop/a-0", "health"),
        ("kube_job_failed > 0", {"job_name": "sync"}, "Job/shop/sync", "health"),
        (
            "kube_poddisruptionbudget_status_current_healthy < 1",
            {"poddisruptionbudget": "keep"},
            "PodDisruptionBudget/shop/keep",
            "health",
        ),
        (
            "kube_pod_status_ready == 0",
            {"namespace": "monitoring", "exported_namespace": "shop", "exported_pod": "a-0"},
            "Pod/shop/a-0",
            "health",
        ),
        ("sum(kube_deployment_spec_replicas) by (namespace) < 3", {}, "Namespace/shop", "other"),
        ("container_cpu_cfs_throttled_periods_total > 9", {"pod": "a"}, "Pod/shop/a", "other"),
        ("changes(kube_node_status_condition[15m]) > 2", {"node": "n1"}, "Node/n1", "other"),
        ('absent(up{job="kube-scheduler"} == 1)', {}, "ControlPlane/kube-scheduler", "other"),
    ],
)
def test_the_metric_chooses_the_label_and_only_a_state_can_be_cleared(
    expression, labels, target, kind
):
    found = plan(expression=expression, labels=EXPORTER | {"namespace": "shop"} | labels)
    assert (found.target.id, found.kind) == (target, f"kubernetes_{kind}")


def test_a_container_outside_kubernetes_is_left_to_the_host():
    found = plan(expression="container_memory_working_set_bytes > 1e9", labels={"name": "web"})
    assert found.target.type == "host"


@pytest.mark.parametrize(
    ("labels", "why"),
    [
        ({"cluster": "us"}, "from the cluster us, and this one is eu"),
        ({"pod": "../../secrets/db"}, "don't say which Pod"),
    ],
)
def test_nothing_is_read_for_another_cluster_or_an_impossible_name(labels, why):
    labels = {"namespace": "shop", "pod": "a-0"} | labels
    found = plan("KubePodCrashLooping", labels=labels, cluster="eu")
    assert found.base == () and why in found.caveat.reason


@pytest.mark.parametrize(
    ("written", "meant"),
    [("deploy/shop/cart", "Deployment/shop/cart"), ("NS/shop", "Namespace/shop")],
)
def test_a_target_may_be_written_as_for_kubectl(written, meant):
    assert Ref.read(written).id == meant


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("cart", "KIND/NAMESPACE/NAME"),
        ("Deployment/cart", "Deployment/NAMESPACE/NAME"),
        ("Node/shop/n1", "Node/NAME"),
        ("Pod/shop/a?watch=1", "KIND/NAMESPACE/NAME"),
    ],
)
def test_a_malformed_target_says_how_to_write_it(written, advice):
    with pytest.raises(InputError, match=advice):
        plan(target=written)
