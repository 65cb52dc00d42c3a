"""A real Kubernetes cluster of one node, in namespaces of its own and with no route out.

The `cluster` fixture is one cluster for the whole run, and `kube` is a new namespace in it. A test
that uses either gets the `cluster` marker, and `make test` runs those in a pass of their own.

    from support.cluster import manifests

    def test_a_healthy_service_has_no_cause(kube, cli):
        kube.apply(manifests.deployment("web"), manifests.service("web"))
        kube.rolled_out("deployment/web")
        Path("firsthand.toml").write_text("[kubernetes]")
        cli.environment["KUBECONFIG"] = str(kube.cluster.reader_kubeconfig())
        report = cli.json("diagnose", "--target", f"kubernetes:Service/{kube.name}/web")
        assert report["cause"] is None

A test that changes the node or the control plane must put it back:

    with cluster.stopped("kube-scheduler"):
        ...

To start one by hand, run `PYTHONPATH=tests python -m support.cluster`.
"""

from support.cluster.cluster import Cluster
from support.cluster.namespace import Namespace

__all__ = ["Cluster", "Namespace"]
