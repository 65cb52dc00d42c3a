"""Why a pod gets no node. The scheduler counts the nodes that it rejects; this names the field."""

import re
from collections import Counter

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks import control_plane, volumes
from firsthand.integrations.kubernetes.checks.cluster import Cluster, ends_of, listed, spec, status
from firsthand.integrations.kubernetes.checks.faults import Fault, Seen
from firsthand.integrations.kubernetes.objects import (
    Json,
    Obj,
    dig,
    pairs,
    quantity,
    selector_text,
    selects,
)

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_CORDON = "node.kubernetes.io/unschedulable"
_UNSEEN = 5  # seconds in which a scheduler that works has looked at a new pod


def faults(cluster: Cluster, pod: Obj) -> list[Fault]:
    condition, root = pod.condition("PodScheduled"), cluster.root(pod)
    if gates := [gate["name"] for gate in pod.each("spec.schedulingGates")]:
        text = (
            f"The pods of {root} have the scheduling gate {listed(gates)}, which nothing removes."
        )
        evidence = (spec(root, text), status(pod, f"{pod} is SchedulingGated."))
        return [Fault("scheduling_gate", root.ref, text, "Check the gate's controller.", evidence)]
    events = cluster.events(pod, "FailedScheduling")
    message = condition.get("message") or next((event.get("message") for event in events), "")
    if not condition or not message or control_plane.leader_fault(cluster, "kube-scheduler"):
        return _unseen(cluster, pod, bool(condition))
    message = message.partition(" preemption:")[0]
    said = status(pod, f"The scheduler says of {pod}: {message}")
    if found := volumes.of_claims(cluster, pod, message, said):
        return found
    nodes = cluster.all("Node")
    # The control plane's nodes turn every pod away, and count only if they are asked for.
    if not any(role in str([pod.get("spec.nodeSelector"), _terms(pod)]) for role in _ROLES):
        nodes = [node for node in nodes if not _is_reserved(pod, node)] or nodes
    if cluster.has_all("Node") and (fault := _no_node_matches(cluster, pod, nodes, said)):
        return [fault]
    meant = [node for node in nodes if _is_meant_for(pod, node)]
    if meant and all(_obstacle(pod, node) for node in meant):
        return _closed(cluster, pod, meant, said)
    return [_no_room(cluster, pod, [n for n in meant if not _obstacle(pod, n)], message, said)]


def _unseen(cluster: Cluster, pod: Obj, judged: bool) -> list[Fault]:
    root, name = cluster.root(pod), pod.get("spec.schedulerName", "default-scheduler")
    text = f"{pod} was made {cluster.ago(pod.created)}, and no scheduler has placed or refused it."
    said = status(pod, f"{pod} has no node." if judged else text)
    down = control_plane.leader_fault(cluster, "kube-scheduler")
    if (judged or cluster.now - pod.created < _UNSEEN) and not down:
        return []
    if name != "default-scheduler":
        asks = f"{root} has schedulerName {name}"
        summary = f"{asks}, and no scheduler of that name has looked at its pods."
        advice = "Start that scheduler, or remove schedulerName."
        evidence = (spec(root, f"{asks}."), said)
        return [Fault("scheduler_name", root.ref, summary, advice, evidence, ("schedulerName",))]
    fault = down or control_plane.silent_scheduler(cluster, said)
    link = spec(pod, f"{pod} waits for the default scheduler.")
    return [fault.behind(pod.ref, said.text, said, link)] if fault else []


def _terms(pod: Obj) -> list[Json]:
    return pod.each(f"spec.affinity.nodeAffinity.{_REQUIRED}.nodeSelectorTerms")


def _is_meant_for(pod: Obj, node: Obj) -> bool:
    selected = pod.get("spec.nodeSelector", {}).items() <= node.labels.items()
    return selected and (not _terms(pod) or any(fits(term, node) for term in _terms(pod)))


def fits(term: Json, node: Obj) -> bool:
    by_name = {"matchExpressions": term.get("matchFields")}
    return selects(term, node.labels) and selects(by_name, {"metadata.name": node.name})


def _no_node_matches(cluster: Cluster, pod: Obj, nodes: list[Obj], said: Seen) -> Fault | None:
    if any(_is_meant_for(pod, node) for node in nodes) or not nodes:
        return None
    root, selector = cluster.root(pod), pod.get("spec.nodeSelector", {})
    if not any(selector.items() <= node.labels.items() for node in nodes):
        kind, field, wanted, keys = "node_selector", "nodeSelector", pairs(selector), [*selector]
    else:
        kind, field = "node_affinity", "affinity.nodeAffinity"
        wanted = " or ".join(map(selector_text, _terms(pod)))
        keys = [rule["key"] for term in _terms(pod) for rule in dig(term, "matchExpressions", ())]
    have = [f"{key}={node.labels[key]}" for key in keys for node in nodes if key in node.labels]
    text = f"The {field} of {root} demands {wanted}, which no node that takes pods has"
    text += f"; they have {listed(have)}." if have else "."
    advice = f"Correct its {field}, or label a node."
    return Fault(kind, root.ref, text, advice, (spec(root, text), said), (field,))


def _untolerated(pod: Obj, node: Obj) -> list[Json]:
    def tolerates(rule: Json, taint: Json) -> bool:
        any_value = rule.get("operator") == "Exists"
        same_key = rule.get("key") == taint["key"] or (any_value and not rule.get("key"))
        same_value = any_value or rule.get("value", "") == taint.get("value", "")
        return same_key and same_value and rule.get("effect") in (None, "", taint["effect"])

    taints = node.each("spec.taints")
    taints += [{"key": _CORDON, "effect": "NoSchedule"}] * node.get("spec.unschedulable", False)
    return [
        taint
        for taint in taints
        if taint["effect"] != "PreferNoSchedule"
        and not any(tolerates(rule, taint) for rule in pod.each("spec.tolerations"))
    ]


def _is_reserved(pod: Obj, node: Obj) -> bool:
    in_role = any(role in node.labels for role in _ROLES)
    return (in_role or node.labels.get("kubernetes.io/role") == "master") and bool(
        _obstacle(pod, node)
    )


def _obstacle(pod: Obj, node: Obj) -> str | None:
    keys = {taint["key"] for taint in _untolerated(pod, node)}
    if any(key.startswith("node.kubernetes.io/") for key in keys - {_CORDON}):
        return "unwell"  # Kubernetes sets those taints for a node's conditions
    return "taint" if keys - {_CORDON} else "cordon" if keys else None


def _closed(cluster: Cluster, pod: Obj, meant: list[Obj], said: Seen) -> list[Fault]:
    """A node that it could use but for a cordon or a failure comes before another team's taint."""
    root, by_obstacle = cluster.root(pod), {node.name: _obstacle(pod, node) for node in meant}
    link = spec(pod, f"The nodes that {pod} could use are {listed(by_obstacle)}.")
    unwell = [f for n in meant if by_obstacle[n.name] == "unwell" for f in cluster.faults_of(n)]
    cordoned = [node for node in meant if by_obstacle[node.name] == "cordon"]
    if found := unwell or [cordon(node, cordoned) for node in cordoned[:1]]:
        return [fault.behind(pod.ref, said.text, said, link) for fault in found]
    taints = Counter(
        f"{taint['key']}{'=' * bool(taint.get('value'))}{taint.get('value', '')}:{taint['effect']}"
        for node in meant
        for taint in _untolerated(pod, node)
    )
    taint = taints.most_common(1)[0][0]
    # Pods of the same spec were placed there, so the taint came later.
    twins = cluster.all("Pod", pod.namespace)
    hosts = {n for p in twins if pod.owner and p.owner == pod.owner for n in p.each("alike")}
    for node in (node for node in meant if node.name in hosts and root.kind == "Deployment"):
        text = f"{node} has been given the taint {taint}, which {root} doesn't tolerate."
        advice = "Remove the taint if its purpose is over, or add a node."
        fault = Fault("node_tainted", node.ref, text, advice, (spec(node, text), said))
        return [fault.behind(pod.ref, said.text, said, link)]
    text = f"{root} has no toleration for the taint {taint}, which keeps it "
    text += f"off Node {listed(by_obstacle)}."
    advice = "Add that toleration, or remove the taint."
    return [Fault("taint", root.ref, text, advice, (spec(root, text), said), ("tolerations",))]


def cordon(node: Obj, cordoned: list[Obj]) -> Fault:
    others = [other.name for other in cordoned if other is not node]
    text = f"{node} is cordoned (spec.unschedulable){f', as is {listed(others)}' * bool(others)}."
    advice = f"If its maintenance is over: kubectl uncordon {node.name}"
    evidence = (spec(node, text), status(node, f"{node} is SchedulingDisabled."))
    return Fault("node_cordoned", node.ref, text, advice, evidence, remedy={"action": "uncordon"})


def _no_room(cluster: Cluster, pod: Obj, nodes: list[Obj], message: str, said: Seen) -> Fault:
    root = cluster.root(pod)
    # Of several resources, one that no node could ever supply is the one to name.
    lacking = re.findall(r"Insufficient ([\w./-]*\w)", message)
    lacking.sort(key=lambda name: sum(map(quantity, _requests(pod, name))) <= _most(nodes, name)[0])
    kind, field, advice, details = "unschedulable", "", "Relax what it asks for.", {}
    text = f"No node takes the pods of {root}: {ends_of(message, 250)}"
    if lacking:
        name, details = lacking[0], {"resource": lacking[0]}
        most, largest = _most(nodes, name)
        kind, field, advice = "insufficient_resources", "containers", "Lower it, or add a node."
        text = f"Each pod of {root} requests {' + '.join(_requests(pod, name))} {name}, "
        too_big = sum(map(quantity, _requests(pod, name))) > most and nodes
        text += (
            f"but the largest node can allocate {largest}."
            if too_big
            else "and no node has that much free."
        )
    elif found := re.search(r"pod (anti-)?affinity|existing pods (anti-)affinity", message):
        field = f"affinity.pod{'Anti' * any(found.groups())}Affinity"
        kind = "pod_anti_affinity" if any(found.groups()) else "pod_affinity"
        for term in pod.each(f"spec.{field}.{_REQUIRED}")[:1]:
            labels, place = selector_text(dig(term, "labelSelector", {})), term["topologyKey"]
            rule, fact = ("forbids", "each") if any(found.groups()) else ("demands", "none")
            text = f"The {field} of {root} {rule} a pod with {labels} in the same {place}, "
            text += f"and {fact} of the {len(nodes)} nodes that it could use has one."
    elif "free ports" in message:
        ports = [
            p["hostPort"]
            for c in pods.containers(pod)
            for p in dig(c, "ports", ())
            if p.get("hostPort")
        ]
        kind, field = "host_port", "containers"
        text = f"The pods of {root} ask for hostPort {listed(ports)}, which is taken on every node."
    elif "topology spread" in message:
        kind, field = "topology_spread", "topologySpreadConstraints"
        keys = listed(rule["topologyKey"] for rule in pod.each(f"spec.{field}"))
        text = f"The {field} of {root}, over {keys}, can't be met by any node."
    asked = spec(root, text) if field else None
    return Fault(kind, root.ref, text, advice, (said, asked), (field,), details=details)


def _requests(pod: Obj, name: str) -> list[str]:
    amounts = (dig(one, "resources.requests", {}).get(name) for one in pod.each("spec.containers"))
    return [str(amount) for amount in amounts if amount]


def _most(nodes: list[Obj], name: str) -> tuple[float, str]:
    amounts = [str(node.get("status.allocatable", {}).get(name, 0)) for node in nodes]
    return max(((quantity(amount), amount) for amount in amounts), default=(0, "0"))
