"""Follows the links from one object, and so reads only what concerns it."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import islice

from firsthand.integrations.kubernetes import conditions, pods
from firsthand.integrations.kubernetes.addresses import addresses
from firsthand.integrations.kubernetes.dump import Dump
from firsthand.integrations.kubernetes.kinds import CLUSTER, CONTROL_PLANE, KINDS, WORKLOADS
from firsthand.integrations.kubernetes.links import (
    DEFAULTED,
    DNS,
    LEADERS,
    SYSTEM,
    WEBHOOKS,
    backends,
    concerns,
    revision_of,
    service_in,
    time_of,
)
from firsthand.integrations.kubernetes.logs import UNREACHED, server_error
from firsthand.integrations.kubernetes.objects import Json, Obj, Ref, dig, selects
from firsthand.integrations.kubernetes.reader import Reader

_IN_DETAIL = 60  # healthy workloads of a namespace
_GROUPS = 8  # of one owner's pods
_REVISIONS = 10
_EVENTS = 12  # of one object
_TELLING = ("Killing", "ScalingReplicaSet", "FailedBinding", "ExternalProvisioning")
_PER_POD = ("statefulset.kubernetes.io/", "apps.kubernetes.io/", "batch.kubernetes.io/")


class Gatherer:
    def __init__(self, reader: Reader) -> None:
        self.read = reader
        self.visited: set[Ref] = set()
        self._queue = deque[Obj]()
        self._events: dict[str, list[Obj]] = {}  # of a namespace, where all have been read
        self._pods: dict[str, list[Obj]] = {}

    def gather(self, ref: Ref) -> None:
        if ref.kind in (CONTROL_PLANE, CLUSTER):
            self._control_plane(ref)
        elif not self.follow(ref) and ref.kind == "Pod":
            self._owner_of_the_gone(ref)
        while self._queue:
            self._visit(self._queue.popleft())

    def follow(self, ref: Ref | None) -> Obj | None:
        found = self.read.get(ref) if ref else None
        self._enter([found] if found else [])
        return found

    def _enter(self, objects: Iterable[Obj]) -> None:
        for obj in self.read.keep(objects):
            if obj.ref not in self.visited:
                self.visited.add(obj.ref)
                self._queue.append(obj)

    def _visit(self, obj: Obj) -> None:
        self.follow(obj.owner)
        match obj.kind:
            case "Namespace":
                self._namespace(obj.name)
                self._reporting(obj)
            case "Pod":
                self._pod(obj)
            case kind if kind in WORKLOADS:
                self._workload(obj)
            case "Service":
                self._service(obj)
            case "Ingress":
                self._ingress(obj)
            case "PersistentVolumeClaim":
                self._claim(obj)
            case "Node":
                self._node(obj)
            case _:
                self._other(obj)

    def _namespace(self, name: str) -> None:
        for kind, found in (("Event", self._events), ("Pod", self._pods)):
            objects, whole = self.read.search(kind, name, optional=True)
            found |= {name: objects} if whole else {}
        listed = [w for kind in WORKLOADS if kind != "ReplicaSet" for w in self._list(kind, name)]
        roots = [w for w in listed if not w.owner or w.owner.kind not in WORKLOADS]
        failing = [w for w in roots if _seems_to_fail(w)]
        others = [w for w in roots if not _seems_to_fail(w)]
        self._enter([*failing, *others[:_IN_DETAIL]])
        if len(others) > _IN_DETAIL:
            self.read.note("ready workloads", f"only the first {_IN_DETAIL} were examined")
        unfinished = "status.phase!=Running,status.phase!=Succeeded"
        found_pods = self._pods.get(name) or self.read.search("Pod", name, fields=unfinished)[0]
        self._enter_pods(p for p in found_pods if not p.owner or not pods.is_well(p))
        examined = [w for w in roots if w.ref in self.visited]
        for service in self.read.all("Service", name):
            served = [w for w in roots if pods.serves(service, w)]
            self._enter([service] if not served or any(w in examined for w in served) else [])
        self._enter(c for c in self._list("PersistentVolumeClaim", name) if not _is_bound(c))
        for kind in ("Ingress", "HorizontalPodAutoscaler", "ResourceQuota"):
            self._enter(self.read.all(kind, name))

    def _reporting(self, namespace: Obj) -> None:
        """Objects of any kind that say that they fail, or that hold up its deletion."""
        remaining = namespace.condition("NamespaceContentRemaining").get("message", "")
        for kind in (
            re.findall(r"(\S+?)\.? has \d+ resource", remaining) or self.read.custom_kinds()
        ):
            found, _ = self.read.search(kind, namespace.name, optional=True)
            held = (obj for obj in found if remaining or conditions.wrong(obj))
            self._enter(islice(held, _GROUPS))

    def _workload(self, workload: Obj) -> None:
        namespace, selector = workload.namespace, workload.get("spec.selector")
        if workload.kind == "CronJob":
            jobs = _owned(workload, self._list("Job", namespace))
            self._enter(sorted(jobs, key=lambda job: job.created)[-3:])
        elif workload.kind == "Deployment":
            sets = _owned(workload, self._list("ReplicaSet", namespace, selector))
            sets = sorted(sets, key=revision_of)
            self.read.keep(sets[-_REVISIONS:])
            self._enter(s for s in sets if s.get("spec.replicas") or s is sets[-1])
        else:
            self._enter_pods(_owned(workload, self._pods_of(namespace, selector)))
        if workload.kind in ("StatefulSet", "DaemonSet"):
            history = _owned(workload, self._list("ControllerRevision", namespace, selector))
            self.read.keep(sorted(history, key=revision_of)[-_REVISIONS:])
        if workload.get("spec.replicas") == 0 and not workload.owner:
            self._events_of(workload)
            self.read.all("HorizontalPodAutoscaler", namespace)
            self.read.all("Service", namespace)
        if _seems_to_fail(workload):
            self._creation(workload, self._events_of(workload))

    def _creation(self, workload: Obj, events: list[Obj]) -> None:
        """What may keep its pods from being made."""
        self._leases()
        said = json.dumps([workload.get("status.conditions"), [e.get("message") for e in events]])
        if "FailedCreate" not in said + json.dumps([e.get("reason") for e in events]):
            return
        for use in pods.uses(workload):
            if use.ref.kind == "ServiceAccount":
                self.read.get(use.ref)
        self.read.get(workload.refers_to("Namespace", workload.namespace))
        for kind in ("ResourceQuota", "LimitRange"):
            self.read.all(kind, workload.namespace)
        for config in (c for kind in WEBHOOKS if "webhook" in said for c in self._list(kind)):
            for hook in config.each("webhooks"):
                if hook["name"] in said:
                    self.read.keep([config])
                    self.follow(service_in(hook.get("clientConfig")))

    def _pod(self, pod: Obj) -> None:
        failing = not pods.is_well(pod) or bool(pod.get("metadata.deletionTimestamp"))
        restarted = any(status.get("restartCount") for status in pods.statuses(pod))
        for use in pods.uses(pod):
            if failing and use.ref.kind == "PersistentVolumeClaim":
                if not self.follow(use.ref):
                    self.read.all("ResourceQuota", pod.namespace)
            elif failing or use.ref.kind == "ConfigMap":
                self.read.get(use.ref)
        if failing or restarted:
            self._events_of(pod)
            if DEFAULTED in pod.annotations:
                self.read.all("LimitRange", pod.namespace)
        node = (
            self.read.get(pod.refers_to("Node", pod.get("spec.nodeName", "")))
            if _is_placed(pod)
            else None
        )
        if not _is_placed(pod):
            self._unscheduled(pod)
        elif node and (failing or isinstance(self.read.source, Dump)):  # which may hold its units
            self._enter([node])
        if node is None or node.holds("Ready"):  # or its kubelet would keep us waiting
            self._logs(pod)

    def _unscheduled(self, pod: Obj) -> None:
        self._leases()
        self._enter(node for node in self.read.all("Node") if not node.holds("Ready"))
        for kind in ("podAntiAffinity", "podAffinity"):
            path = f"spec.affinity.{kind}.requiredDuringSchedulingIgnoredDuringExecution"
            for term in pod.each(path):
                self._enter_pods(self._pods_of(pod.namespace, term.get("labelSelector")))

    def _logs(self, pod: Obj) -> None:
        lines = []
        for status in pods.statuses(pod):
            if dig(status, "state.running") or pods.has_failed(status):
                lines += self.read.log(pod.ref, status["name"])
            if status.get("restartCount"):
                lines += self.read.log(pod.ref, status["name"], previous=True)
        texts = [line.text for line in lines]
        if any(map(server_error, texts)):
            self._neighbours(pod.namespace)
        if not any(map(UNREACHED.search, texts)) and pods.is_well(pod):
            return
        self.read.all("Service", pod.namespace)
        for address in addresses(pod, self.read.store.get):
            ref = address.service(pod.namespace)
            if ref and not self.follow(ref):
                self._neighbours(pod.namespace)
        if any(map(UNREACHED.search, texts)):
            self.follow(DNS)
            self.read.all("NetworkPolicy", pod.namespace)

    def _neighbours(self, namespace: str) -> None:
        """For a server that is known only by its errors, or has lost its Service."""
        self.read.all("ResourceQuota", namespace)
        self.read.all("Service", namespace)
        for kind in ("Deployment", "StatefulSet"):
            self.read.keep(self._list(kind, namespace)[:_IN_DETAIL])

    def _service(self, service: Obj) -> None:
        if not (labels := service.get("spec.selector")):
            self.read.get(service.refers_to("Endpoints", service.name))
            return
        found, whole = self._search_pods(service.namespace, {"matchLabels": labels})
        self._enter_pods(found)
        if whole and not found:
            self.read.store.absent.add(service.refers_to("Endpoints", service.name))
        if not any(map(pods.is_well, found)):
            for kind in ("Deployment", "StatefulSet", "DaemonSet"):
                workloads = self._list(kind, service.namespace)
                self._enter(w for w in workloads if pods.serves(service, w))
                self.read.keep(w for w in workloads if pods.nearness(service, w))

    def _ingress(self, ingress: Obj) -> None:
        self.read.all("IngressClass")
        for _, backend in backends(ingress):
            if not self.follow(ingress.refers_to("Service", backend["name"])):
                self.read.all("Service", ingress.namespace)
        for name in filter(None, (tls.get("secretName") for tls in ingress.each("spec.tls"))):
            self.read.get(ingress.refers_to("Secret", name))

    def _claim(self, claim: Obj) -> None:
        if _is_bound(claim):
            self.read.get(claim.refers_to("PersistentVolume", claim.get("spec.volumeName", "")))
        else:
            self._events_of(claim)
            self.read.all("StorageClass")
            self.read.all("PersistentVolume")

    def _node(self, node: Obj) -> None:
        self._events_of(node)
        if not node.holds("Ready"):
            self.read.get(Ref("Lease", "kube-node-lease", node.name))
        found, _ = self.read.search(
            "Pod", SYSTEM, fields=f"spec.nodeName={node.name}", optional=True
        )
        self._enter_pods(pod for pod in found if not pods.is_well(pod))

    def _other(self, obj: Obj) -> None:
        self._events_of(obj)
        if scaled := obj.get("spec.scaleTargetRef"):
            self.follow(obj.refers_to(scaled["kind"], scaled["name"]))
            self.follow(Ref("APIService", "", "v1beta1.metrics.k8s.io"))
        elif obj.kind == "PodDisruptionBudget":
            self._enter_pods(self._pods_of(obj.namespace, obj.get("spec.selector")))
        elif obj.kind == "APIService":
            self.follow(service_in(obj.get("spec")))
        elif obj.kind == "ResourceQuota":
            self._enter(w for w in self._list("Deployment", obj.namespace) if _seems_to_fail(w))
        elif obj.kind not in KINDS and obj.namespace:
            for kind in ("Deployment", "StatefulSet", "Job"):
                self._enter(_owned(obj, self._list(kind, obj.namespace)))

    def _control_plane(self, ref: Ref) -> None:
        self._leases()
        self._enter(node for node in self.read.all("Node") if not node.holds("Ready"))
        for label in ("component", "k8s-app"):
            self._enter_pods(self._pods_of(SYSTEM, {"matchLabels": {label: ref.name}}))

    def _owner_of_the_gone(self, pod: Ref) -> None:
        """An alert may outlive its pod, whose name begins with its workload's."""
        for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job"):
            workloads = self._list(kind, pod.namespace)
            self._enter(w for w in workloads if pods.could_have_made(w, pod.name))

    def _leases(self) -> None:
        for name in LEADERS:
            self.read.get(Ref("Lease", SYSTEM, name))

    def _list(self, kind: str, namespace: str = "", selector: Json | None = None) -> list[Obj]:
        return self.read.search(kind, namespace, selector)[0]

    def _pods_of(self, namespace: str, selector: Json | None) -> list[Obj]:
        return self._search_pods(namespace, selector)[0] if selector else []

    def _search_pods(self, namespace: str, selector: Json) -> tuple[list[Obj], bool]:
        if namespace in self._pods:
            return [pod for pod in self._pods[namespace] if selects(selector, pod.labels)], True
        return self.read.search("Pod", namespace, selector)

    def _enter_pods(self, found: Iterable[Obj]) -> None:
        """One pod stands for all of its owner's that are in the same state."""
        groups = defaultdict[Ref, dict[object, list[Obj]]](lambda: defaultdict(list))
        for pod in found:
            groups[pod.owner or pod.ref._replace(name="")][_likeness(pod)].append(pod)
        for by_state in groups.values():
            ranked = sorted(by_state.values(), key=lambda alike: pods.is_well(alike[0]))
            for alike in ranked[: _GROUPS if ranked[0][0].owner else _IN_DETAIL]:
                # A known one, so that two ways to the same pods don't count them twice.
                first = max(alike, key=lambda pod: (pod.ref in self.visited, _restarts(pod)))
                self._enter([first])
                [kept] = self.read.keep([first])
                if len(alike) > len(kept.each("alike")):
                    kept.data["alike"] = [pod.get("spec.nodeName", "") for pod in alike]

    def _events_of(self, obj: Obj) -> list[Obj]:
        if obj.namespace in self._events:
            found = [e for e in self._events[obj.namespace] if concerns(e, obj)]
        else:
            fields = f"involvedObject.kind={obj.kind},involvedObject.name={obj.name}"
            found = self.read.search("Event", obj.namespace, fields=fields)[0]
        found = [e for e in found if e.get("type") == "Warning" or e.get("reason") in _TELLING]
        return self.read.keep(sorted(found, key=time_of)[-_EVENTS:])


def _owned(owner: Obj, objects: Iterable[Obj]) -> list[Obj]:
    return [obj for obj in objects if obj.owner == owner.ref]


def _is_bound(claim: Obj) -> bool:
    return bool(claim.get("status.phase") == "Bound")


def _is_placed(pod: Obj) -> bool:
    return bool(pod.get("spec.nodeName"))


def _restarts(pod: Obj) -> int:
    return sum(status.get("restartCount", 0) for status in pods.statuses(pod))


def _seems_to_fail(workload: Obj) -> bool:
    if workload.kind in ("Job", "CronJob"):
        return not workload.holds("Complete")
    wanted, ready, updated = pods.counts(workload)
    return not wanted or min(ready, updated) < wanted or pods.is_unobserved(workload)


def _likeness(pod: Obj) -> object:
    labels = {key: value for key, value in pod.labels.items() if not key.startswith(_PER_POD)}
    ends = [pods.last_end(status).get("reason") for status in pods.statuses(pod)]
    failing = [status["name"] for status in pods.statuses(pod) if pods.has_failed(status)]
    # With no container at fault, the reason is its own node or its own claim.
    own = not pods.is_well(pod) and not failing
    place = (pod.get("spec.nodeName"), pods.claims_of(pod)) if own else None
    ending = bool(pod.get("metadata.deletionTimestamp"))
    alone = None if pod.owner else pod.name
    return str(
        [sorted(labels.items()), pod.get("status.phase"), ending, failing, ends, place, alone]
    )
