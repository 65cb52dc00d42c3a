"""CoreDNS, under the names that kubeadm gives it."""

from support.cluster import manifests
from support.cluster.addresses import DNS_IP
from support.cluster.images import COREDNS

_COREFILE = """\
cluster.local {
    errors
    ready
    kubernetes
}
# There is no world outside.
. {
    template ANY ANY {
        rcode NXDOMAIN
    }
}
"""


def coredns():
    labels = {"k8s-app": "kube-dns"}
    watched = {
        "apiGroups": ["", "discovery.k8s.io"],
        "resources": ["namespaces", "services", "endpoints", "endpointslices"],
        "verbs": ["list", "watch"],
    }
    protocols = {"dns": "UDP", "dns-tcp": "TCP"}
    template = manifests.template(
        "coredns",
        pod={
            "serviceAccountName": "coredns",
            "dnsPolicy": "Default",
            "priorityClassName": "system-cluster-critical",
            "volumes": [{"name": "config", "configMap": {"name": "coredns"}}],
        },
        image=COREDNS,
        command=["/coredns", "-conf", "/etc/coredns/Corefile"],
        ports=[{"name": n, "containerPort": 53, "protocol": p} for n, p in protocols.items()],
        volumeMounts=[{"name": "config", "mountPath": "/etc/coredns"}],
        readinessProbe={"httpGet": {"path": "/ready", "port": 8181}, "timeoutSeconds": 5},
    ) | {"metadata": {"labels": labels}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    ports = [{"name": name, "port": 53, "protocol": p} for name, p in protocols.items()]
    return [
        *manifests.cluster_account("kube-system", "coredns", [watched]),
        manifests.config_map("coredns", {"Corefile": _COREFILE}),
        manifests.manifest("apps/v1", "Deployment", "coredns", {"labels": labels}, spec=spec),
        manifests.service("kube-dns", selector=labels, clusterIP=DNS_IP, ports=ports),
    ]
