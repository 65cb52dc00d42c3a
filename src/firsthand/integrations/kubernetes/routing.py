"""Which object an alert is about, going by the metric that it measures.

kube-state-metrics, the kubelet and cAdvisor report on other objects, and Prometheus adds the
exporter's own `namespace`, `pod` and `service`. So only the metric says which label counts.
"""

import re

from firsthand.core.alert import OTHER, Alert
from firsthand.core.errors import InputError
from firsthand.core.text import words_of
from firsthand.diagnosis.report import Caveat, Routing
from firsthand.diagnosis.request import RouteRequest
from firsthand.diagnosis.targets import Target
from firsthand.integrations.kubernetes import HEALTH, OTHER_MEASURE, TYPE, configured, kubernetes
from firsthand.integrations.kubernetes.kinds import CLUSTER, CONTROL_PLANE, KINDS
from firsthand.integrations.kubernetes.objects import Ref

# The start of a metric or of an alert's words, the kind that it measures, and the labels for it.
_SUBJECTS = (
    (
        r"kube_?(?:pod|container)|container_|pod_|node_namespace_pod|prober_",
        "Pod",
        "pod",
        "pod_name",
    ),
    (r"kube_deployment", "Deployment", "deployment"),
    (r"kube_stateful_?set", "StatefulSet", "statefulset"),
    (r"kube_daemon_?set", "DaemonSet", "daemonset"),
    (r"kube_replica_?set", "ReplicaSet", "replicaset"),
    (r"kube_cron_?job", "CronJob", "cronjob"),
    (r"kube_job", "Job", "job_name"),
    (r"kube_(?:horizontalpod|hpa)", "HorizontalPodAutoscaler", "horizontalpodautoscaler", "hpa"),
    (r"kube_(?:poddisruption|pdb)", "PodDisruptionBudget", "poddisruptionbudget"),
    (r"kube_(?:resource_?)?quota", "ResourceQuota", "resourcequota"),
    (
        r"kubelet_volume_stats|kube_(?:persistent_?volume_?claim|pvc|volume)"
        r"|kube_persistent_volume_(?:inodes_)?fill",
        "PersistentVolumeClaim",
        "persistentvolumeclaim",
    ),
    (r"kube_persistent_?volume", "PersistentVolume", "persistentvolume"),
    (r"kube_endpoint", "Service", "endpoint"),
    (r"kube_service", "Service", "service"),
    (r"kube_ingress|nginx_ingress_controller_request", "Ingress", "ingress"),
    (r"kube_namespace", "Namespace", "namespace"),
    (r"kube_node|kubelet_", "Node", "node"),
    (r"aggregator_unavailable|kube_aggregated_api", "APIService", "name"),
    (r"kube_state_metrics", "Pod", "pod"),
)
_COMPONENTS = {
    "kube-scheduler": r"(?:kube.)?scheduler(?:_(?:down|schedul|pending|e2e)|$)",
    "kube-controller-manager": r"kube.controller.manager",
    "kube-proxy": r"kube.?proxy",
    "kube-apiserver": r"(?:kube.)?api_?server|kube_(?:api|client|version)|kubernetes_build_info",
    "kubelet": r"kubelet",
}
_OF_ANY_COMPONENT = re.compile(r"up|rest_client_\w+|process_\w+|workqueue_\w+|leader_election_\w+")
# For these, a healthy object doesn't show that the alert has cleared.
_NOT_A_STATE = re.compile(
    r"kubelet_(?!down)|apiserver_|rest_client|cpu|memory_(?!pressure)|fs_|network_(?!unav)|volume_(?!claim|err)"
    r"|(?<!kube_)pod_container_resource|allocatable|capacity|state_metrics|build_info|version"
    r"|certificate|nginx_ingress|flapping|overcommit|quantile|too_many|last_seen|budget_burn"
    r"|start_time|schedule_time|too_long|not_completed|slow|misscheduled|mis_scheduled"
)


@kubernetes.route
def route(request: RouteRequest) -> Routing | None:
    if request.target and request.target.type != TYPE:
        return None
    measures = _measures(request)
    if request.target:
        ref = Ref.read(request.target.id or "")
    elif found := _subject(request, measures):
        ref = found
    else:
        return None
    target = ref.target if ref.name else Target(type=TYPE)
    if caveat := _why_not(request, ref):
        return Routing(target=target, kind=OTHER, caveat=caveat, system=TYPE)
    whole = ref.kind == CLUSTER or (ref.kind == "Namespace" and "namespace" not in measures[0])
    if request.target or not (whole or _NOT_A_STATE.search(measures[0])):
        return Routing(target=target, kind=HEALTH, system=TYPE)
    caveat = Caveat(
        reason=f"No fault was found on {ref}, but its state doesn't show what this alert measures.",
        needs="Look at the alert's own graph. With prometheus.url set, the report has its history.",
        allows="cause",
    )
    kind = HEALTH if whole else OTHER_MEASURE
    return Routing(target=target, kind=kind, caveat=caveat, system=TYPE)


def _measures(request: RouteRequest) -> list[str]:
    # A recording rule is named level:metric:operation.
    names = [m.split(":")[-2] if m.count(":") > 1 else m for m in request.metrics]
    words = re.sub(r"^(?:kubernetes|k 8 s) ", "kube ", words_of(request.alert.name))
    return names or [words.replace(" ", "_")]


def _subject(request: RouteRequest, measures: list[str]) -> Ref | None:
    alert, first = request.alert, measures[0]
    if _OF_ANY_COMPONENT.fullmatch(first):
        return _component(alert, first)
    rows = [row for row in _SUBJECTS if re.match(row[0], first)]
    # kube_pod_ is also how kube_poddisruptionbudget_ begins.
    for _, kind, *labels in sorted(rows, key=lambda row: row[1] == "Pod"):
        if not first.startswith(("kube", "aggregator")) and not _label(alert, "namespace"):
            return None  # cAdvisor runs beside plain Docker too
        if name := _own_label(alert, labels, first):
            return _ref(kind, _label(alert, "namespace") or "", name)
    if name := next((n for n, words in _COMPONENTS.items() if re.match(words, first)), None):
        return Ref(CONTROL_PLANE, "", name)
    is_ours = first.startswith("kube") or (rows and _label(alert, "namespace"))
    if is_ours or request.kind in kubernetes.kinds or _is_of_a_pod(request):
        return _by_labels(alert, first)
    return None


def _is_of_a_pod(request: RouteRequest) -> bool:
    """For a name such as CPUThrottlingHigh or PodRestarts, whose expression isn't known."""
    words = r"\b(?:pod|container|throttling|crash ?loop\w*|oom ?killed|deployment|replicas)\b"
    has_words = not request.metrics and re.search(words, words_of(request.alert.name))
    return bool(has_words and request.alert.label("namespace"))


def _by_labels(alert: Alert, metric: str) -> Ref:
    """An aggregate has lost its metric's own label. The narrowest that is left says where."""
    namespace = _label(alert, "namespace") or ""
    for kind in ("Deployment", "StatefulSet", "DaemonSet", "Pod", "Node"):
        name = _own_label(alert, [kind.lower()], metric)
        if name and (namespace or kind == "Node"):
            return _ref(kind, namespace, name)
    if namespace and not metric.startswith("kube_node"):
        return _ref("Namespace", "", namespace)
    return Ref(CLUSTER, "", "nodes")


def _component(alert: Alert, metric: str) -> Ref | None:
    jobs = [alert.label("job") or "", *re.findall(r'job=~?"([^"]*)"', alert.expression or "")]
    for job in jobs:
        if name := next((n for n, words in _COMPONENTS.items() if re.match(words, job)), None):
            node = alert.label("node") if name == "kubelet" else None
            return _ref("Node", "", node) if node else Ref(CONTROL_PLANE, "", name)
    is_a_client = metric.startswith("rest_client")
    return Ref(CONTROL_PLANE, "", "kube-apiserver") if is_a_client else None


def _label(alert: Alert, name: str) -> str | None:
    """Without honor_labels, Prometheus renames the metric's own label."""
    return alert.label(f"exported_{name}", name, f"kubernetes_{name}", f"k8s_{name}_name")


def _own_label(alert: Alert, names: list[str], metric: str) -> str | None:
    value = next(filter(None, (_label(alert, name) for name in names)), None)
    is_the_exporters = names[0] in ("pod", "service") and "kube-state-metrics" in (value or "")
    return None if is_the_exporters and not re.match("kube_(?:pod|state)_", metric) else value


def _ref(kind: str, namespace: str, name: str) -> Ref:
    """Without a name, if the labels can't be those of a real object."""
    try:
        return Ref.read(Ref(kind, namespace if KINDS[kind].namespaced else "", name).id)
    except InputError:
        return Ref(kind, "", "")


def _why_not(request: RouteRequest, ref: Ref) -> Caveat | None:
    settings, theirs = configured(request.settings), request.alert.label("cluster")
    if not settings:
        reason = "The config names no Kubernetes cluster"
        needs = "Add a [kubernetes] table to the config, for the kubernetes integration."
    elif settings.cluster and theirs not in (None, settings.cluster):
        reason = f"The alert is from the cluster {theirs}, and this one is {settings.cluster}"
        needs = "Send it to the Firsthand of that cluster."
    elif not ref.name:
        reason = f"The alert's labels don't say which {ref.kind} it is about"
        needs = "Keep its name and `namespace` in the rule's result, or use --target."
    else:
        return None
    reason += ", so no cause was looked for, and nothing on a host was checked in its place."
    return Caveat(reason=reason, needs=needs)
