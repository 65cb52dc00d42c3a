import socket

from firsthand.integrations.kubernetes.doctor import READING
from support.cluster import manifests
from support.examine import doctor, table
from support.write_proxy import kubeconfig_of


def test_it_names_just_the_rule_that_is_lacking(kube, cli):
    withheld = {("get", "pods/log"), ("list", "events")}
    rules = [
        {"apiGroups": [group], "resources": [resource], "verbs": [verb]}
        for verb, group, resource in READING
        if (verb, resource) not in withheld
    ]
    kube.apply(*manifests.cluster_account(kube.name, kube.name, rules))
    keys = {"kubeconfig": str(kube.cluster.kubeconfig_for(kube.name, kube.name)), "fixes": True}
    rows = doctor(cli, table("kubernetes", **keys, fix_kubeconfig=str(kube.cluster.kubeconfig)))
    assert rows["kubernetes"]["status"] == "limited"
    assert rows["kubernetes"]["detail"].endswith(
        'a ClusterRole with {apiGroups: [""], resources: [events], verbs: [list]}, '
        '{apiGroups: [""], resources: [pods/log], verbs: [get]}'
    )
    fixes = rows["kubernetes fixes"]["detail"]
    assert fixes == "it can act in every namespace; it can cordon nodes"


def test_a_cluster_that_cannot_be_reached_has_failed(cli):
    assert "kubernetes" not in doctor(cli, "")
    row = doctor(cli, table("kubernetes", kubeconfig="absent"))["kubernetes"]
    assert row["status"] == "failed" and "kubernetes.kubeconfig" in row["detail"]
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        kubeconfig = kubeconfig_of(f"http://127.0.0.1:{unused.getsockname()[1]}")
        row = doctor(cli, table("kubernetes", kubeconfig=str(kubeconfig)))["kubernetes"]
    assert row["status"] == "failed" and "gave no answer" in row["detail"]
