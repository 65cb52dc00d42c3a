"""What lies between a client and a healthy Service."""

import pytest

from support import dumps
from support.cluster import manifests

TIMED_OUT = f"{dumps.AT} error: dial tcp stock:80: i/o timeout\n"
UNRESOLVED = f"{dumps.AT} error: dial tcp: lookup stock on 10.43.0.10:53: no such host\n"


def diagnose(log, *more, pod=None, **files):
    web = dumps.ready_pod("web", pod=pod, env=[{"name": "STOCK_URL", "value": "http://stock:80"}])
    objects = [web, dumps.ready_pod("stock"), dumps.service("stock"), dumps.node(), *more]
    dumps.write(objects, **{"shop/web/logs.txt": log}, **files)
    return dumps.diagnose("Pod/shop/web")[0].cause


def policy(selected, way, *peers):
    side = "from" if way == "Ingress" else "to"
    rules = [{side: [{"podSelector": {"matchLabels": {"app": peer}}}]} for peer in peers]
    spec = {"podSelector": {"matchLabels": {"app": selected}}, "policyTypes": [way]}
    spec[way.lower()] = rules
    return dumps.saved(manifests.manifest("networking.k8s.io/v1", "NetworkPolicy", "p", spec=spec))


@pytest.mark.parametrize("denial", [policy("stock", "Ingress", "admin"), policy("web", "Egress")])
def test_a_policy_that_drops_the_calls_is_the_cause(denial):
    cause = diagnose(TIMED_OUT, denial)
    assert (cause.kind, cause.confidence) == ("network_policy", "high")
    assert [link.target.id for link in cause.chain] == ["Pod/shop/web", "NetworkPolicy/shop/p"]


@pytest.mark.parametrize(
    ("log", "other"),
    [
        (TIMED_OUT, policy("stock", "Ingress", "admin", "web")),
        (TIMED_OUT, policy("admin", "Ingress")),
        (TIMED_OUT.replace("i/o timeout", "connection refused"), policy("stock", "Ingress")),
        (TIMED_OUT.replace("10:00", "08:00"), policy("stock", "Ingress")),
    ],
    ids=["allowed", "elsewhere", "refused", "old"],
)
def test_a_policy_that_does_not_explain_the_error_is_no_cause(log, other):
    assert diagnose(log, other) is None


def test_a_pod_that_does_not_ask_the_clusters_dns():
    cause = diagnose(UNRESOLVED, pod={"hostNetwork": True})
    assert cause.kind == "dns_config" and "ClusterFirstWithHostNet" in cause.next_step


def test_kube_proxy_has_stopped_on_the_clients_node():
    unit = {"nodes/n1/kube-proxy.status": "kube-proxy.service\n   Active: inactive (dead)\n"}
    cause = diagnose(TIMED_OUT, **unit)
    assert (cause.kind, cause.target.id) == ("kube_proxy_down", "Node/n1")
