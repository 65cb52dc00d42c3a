"""What lies between a client and a Service that is well: DNS, network policies and kube-proxy."""

import re

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks.cluster import Cluster, listed, spec
from firsthand.integrations.kubernetes.checks.faults import Fault, Seen
from firsthand.integrations.kubernetes.links import DNS, SYSTEM
from firsthand.integrations.kubernetes.logs import TIMED_OUT
from firsthand.integrations.kubernetes.objects import Json, Obj, dig, selects


def of_dns(cluster: Cluster, pod: Obj, said: Seen) -> list[Fault]:
    root, policy = cluster.root(pod), pod.get("spec.dnsPolicy", "ClusterFirst")
    servers, dns = pod.each("spec.dnsConfig.nameservers"), cluster.get(DNS)
    if policy == "None" and not (dns and dns.get("spec.clusterIP") in servers):
        text = f"{root} has dnsPolicy None, with the nameserver {listed(servers)}"
    elif policy == "Default" or (policy == "ClusterFirst" and pod.get("spec.hostNetwork")):
        text = f"{root} has dnsPolicy {policy}{' with hostNetwork' * (policy != 'Default')}"
    else:
        link = spec(pod, f"{pod} asks the cluster's DNS.")
        found = cluster.examine(dns) if dns and dns.ref in cluster.examined else None
        is_down = found and found.failing and not _ready_pods(cluster, dns)
        faults = cluster.faults_of(dns) if is_down else ()
        return [
            fault.behind(pod.ref, f"{root} can't resolve names.", said, link) for fault in faults
        ]
    summary = f"{text}, so it doesn't ask the cluster's DNS, and its look-ups fail."
    advice = f"Set dnsPolicy to ClusterFirst{'WithHostNet' * pod.get('spec.hostNetwork', False)}."
    evidence, fields = (spec(root, f"{text}."), said), ("dnsPolicy", "dnsConfig", "hostNetwork")
    return [Fault("dns_config", root.ref, summary, advice, evidence, fields)]


def of_path(cluster: Cluster, client: Obj, service: Obj, said: Seen) -> list[Fault]:
    servers = _ready_pods(cluster, service)
    if servers and re.search(TIMED_OUT, said.text, re.I):  # a policy drops packets
        for own, peer, way in ((servers[0], client, "Ingress"), (client, servers[0], "Egress")):
            if policy := _denying(cluster, own, peer, way):
                text = f"{policy} limits the {way.lower()} of {cluster.root(own)}, and no rule "
                text += f"allows {cluster.root(peer)}."
                evidence = (spec(policy, text), said)
                return [Fault("network_policy", policy.ref, text, "Add a rule for it.", evidence)]
    node = client.get("spec.nodeName", "")
    proxies = [p for p in cluster.all("Pod", SYSTEM) if p.labels.get("k8s-app") == "kube-proxy"]
    found = [f for p in proxies if node in p.each("alike") for f in cluster.faults_of(p)]
    on_node = cluster.faults_of(cluster.get(client.refers_to("Node", node)))
    return found + [fault for fault in on_node if fault.kind == "kube_proxy_down"]


def _ready_pods(cluster: Cluster, service: Obj | None) -> list[Obj]:
    return [
        p for p in cluster.all("Pod") if service and pods.serves(service, p) and p.holds("Ready")
    ]


def _denying(cluster: Cluster, own: Obj, peer: Obj, way: str) -> Obj | None:
    """Ports are not compared, so a rule that might allow the peer counts as allowing it."""
    policies = [
        policy
        for policy in cluster.all("NetworkPolicy", own.namespace)
        if way in policy.each("spec.policyTypes")
        and selects(policy.get("spec.podSelector", {}), own.labels)
    ]
    rules = (rule for policy in policies for rule in policy.each(f"spec.{way.lower()}"))
    sides = (dig(rule, "from") or dig(rule, "to") or [{}] for rule in rules)
    allowed = any(_may_mean(side, own, peer) for each in sides for side in each)
    return None if allowed or not policies else policies[0]


def _may_mean(side: Json, own: Obj, peer: Obj) -> bool:
    here_only = "podSelector" in side and "namespaceSelector" not in side
    in_reach = own.namespace == peer.namespace or not here_only
    return in_reach and selects(dig(side, "podSelector", {}), peer.labels)
