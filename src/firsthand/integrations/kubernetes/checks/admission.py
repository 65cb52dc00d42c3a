"""Why the API server refuses a workload's pods: quotas, limit ranges and admission."""

import re

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks.cluster import Cluster, ends_of, spec, status
from firsthand.integrations.kubernetes.checks.faults import Absent, Fault, Seen
from firsthand.integrations.kubernetes.checks.quotas import exhausted
from firsthand.integrations.kubernetes.links import WEBHOOKS, service_in
from firsthand.integrations.kubernetes.objects import Obj, Ref, dig, pairs, quantity

_RESOURCES = ("containers",)


def refusal(cluster: Cluster, maker: Obj) -> Fault | None:
    """Its evidence has the refusal second."""
    if maker.holds("ReplicaFailure") and maker.condition("ReplicaFailure").get("message"):
        message = maker.condition("ReplicaFailure")["message"]
        said = status(maker, f"{maker} can't make pods: {message}")
    # The condition keeps its first message, and an event has the newest.
    if event := cluster.event(maker, "FailedCreate"):
        message, said = cluster.events(maker, "FailedCreate")[0].get("message"), event
    elif not maker.holds("ReplicaFailure"):
        return None
    root = cluster.root(maker)
    if absent := re.search(r'serviceaccount "([^"]+)" not found', message):
        account = root.refers_to("ServiceAccount", absent[1])
        if cluster.get(account):  # it was made a moment after the workload
            return None
        return _absent(root, account, "serviceAccountName", "missing_service_account", said)
    for explain in (_quota, _limit_range, _pod_security, _webhook, _policy, _absent_class):
        if fault := explain(cluster, root, message, said):
            return fault
    summary = f"The API server refuses the pods of {root}: {ends_of(message, 300)}"
    return Fault("pods_refused", root.ref, summary, "Mend what it objects to.", (said, said), ("",))


def _absent(root: Obj, ref: Ref, field: str, kind: str, said: Seen) -> Fault:
    text = f"{root} has {field} {ref.name}"
    summary = f"{text}, and there is no {ref}, so its pods are refused."
    advice = f"Create {ref}, or correct {field}."
    evidence = (spec(root, f"{text}."), said)
    return Fault(kind, root.ref, summary, advice, evidence, (field,), lacks=Absent(ref))


def _absent_class(cluster: Cluster, root: Obj, message: str, said: Seen) -> Fault | None:
    found = re.search(r'no (PriorityClass) with name (\S+)|(RuntimeClass) "([^"]+)" not', message)
    if not found:
        return None
    kind, name = filter(None, found.groups())
    return _absent(
        root, Ref(kind, "", name), f"{kind[0].lower()}{kind[1:]}Name", "missing_class", said
    )


def _quota(cluster: Cluster, root: Obj, message: str, said: Seen) -> Fault | None:
    if over := re.search(
        r"exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)", message
    ):
        asked, used, hard = (
            dict(p.split("=") for p in part.split(",")) for part in over.groups()[1:]
        )
        name = next(iter(asked))
        ref = root.refers_to("ResourceQuota", over[1])
        quota = cluster.get(ref)
        if quota:  # it may have been raised since
            used, hard = quota.get("status.used", used), quota.get("status.hard", hard)
            if quantity(used.get(name)) + quantity(asked[name]) <= quantity(hard.get(name)):
                return None
        return exhausted(
            ref, name, used[name], hard[name], f"a pod of {root} needs {asked[name]}", said
        )
    if unset := re.search(r"failed quota: (\S+): must specify (.*)", message):
        names = ", ".join(
            dict.fromkeys(re.findall(r"(?:limits|requests)\.[\w-]+|cpu|memory", unset[2]))
        )
        text = f"{root} doesn't set {names}"
        summary = f"{text}, which ResourceQuota {unset[1]} demands of every container."
        advice = "Set them, or give the namespace a LimitRange with defaults."
        evidence = (spec(root, f"{text}."), said)
        return Fault("resources_required", root.ref, summary, advice, evidence, _RESOURCES)
    return None


def _limit_range(cluster: Cluster, root: Obj, message: str, said: Seen) -> Fault | None:
    ranges = cluster.all("LimitRange", root.namespace)
    bound = re.search(
        r"(m(?:ax|in))imum (\S+) usage per \w+ is [^\]]*|(\S+) max limit to request[^\]]*", message
    )
    defaulted = re.search(r"must be less than or equal to (\S+) limit", message)
    if bound:
        key, name = (bound[1], bound[2]) if bound[1] else ("maxLimitRequestRatio", bound[3])
    elif defaulted and ranges:
        key, name = "default", defaulted[1]
    else:
        return None
    for one in ranges:
        for value in filter(
            None, (dig(limit, key, {}).get(name) for limit in one.each("spec.limits"))
        ):
            text = f"{one} sets {key} {name} to {value}"
            asked = "; ".join(
                f"{part} {amount}"
                for container in pods.containers(root)
                for part in ("requests", "limits")
                if (amount := dig(container, f"resources.{part}", {}).get(name))
            )
            summary = f"{text}, so the pods of {root} ({asked or 'which set none'}) are refused."
            advice = f"Bring the {name} of {root} within that, or change {one}."
            return Fault("limit_range", one.ref, summary, advice, (spec(one, f"{text}."), said))
    return None


def _pod_security(cluster: Cluster, root: Obj, message: str, said: Seen) -> Fault | None:
    if not (found := re.search(r'violates PodSecurity "([^"]+)": (.*)', message)):
        return None
    text = f"Namespace {root.namespace} enforces the PodSecurity level {found[1]}"
    return Fault(
        "pod_security",
        root.ref,
        f"{text}, which the pods of {root} violate: {ends_of(found[2], 320)}.",
        "Change those fields, or the namespace's label pod-security.kubernetes.io/enforce.",
        (spec(root.refers_to("Namespace", root.namespace), f"{text}."), said),
        ("securityContext", "host", "volumes", "containers"),
    )


def _webhook(cluster: Cluster, root: Obj, message: str, said: Seen) -> Fault | None:
    found = re.search(r'(failed calling|admission) webhook "([^"]+)":? (.*)', message)
    if not found:
        return None
    for config in (one for kind in WEBHOOKS for one in cluster.all(kind)):
        for hook in (hook for hook in config.each("webhooks") if hook["name"] == found[2]):
            service = service_in(hook.get("clientConfig"))
            place = f"Service {service.namespace}/{service.name}" if service else "its URL"
            text = f"{config} sends new pods to the webhook {found[2]} at {place}"
            sends = spec(config, f"{text}, with failurePolicy {hook.get('failurePolicy')}.")
            if found[1] == "admission":
                summary = f"{text}, which {ends_of(found[3], 250)}"
                advice = f"Change {root} as the webhook asks, or change its policy."
                return Fault("admission_denied", config.ref, summary, advice, (sends, said))
            for fault in cluster.faults_of(cluster.get(service))[:1]:
                return fault.behind(config.ref, sends.text, sends, said)
            why = "does not exist" if service and cluster.lacks(service) else "fails"
            summary = f"{text}, which {why}, so no pod is admitted: {ends_of(found[3], 200)}"
            advice = "Bring the webhook back, or delete its configuration if it was uninstalled."
            return Fault("webhook_unavailable", config.ref, summary, advice, (sends, said))
    return None


def _policy(cluster: Cluster, root: Obj, message: str, said: Seen) -> Fault | None:
    if not (
        found := re.search(r"ValidatingAdmissionPolicy '([^']+)'.* denied request: (.*)", message)
    ):
        return None
    policy = Ref("ValidatingAdmissionPolicy", "", found[1])
    summary = f"{policy} refuses the pods of {root}: {ends_of(found[2], 300)}"
    images = [container.get("image") for container in pods.containers(root)]
    pod = spec(
        root,
        f"The pods of {root} have the labels {pairs(pods.labels_of(root))} and run {images[0]}.",
    )
    return Fault(
        "admission_denied",
        policy,
        summary,
        f"Change {root} as it asks, or the policy.",
        (pod, said),
    )
