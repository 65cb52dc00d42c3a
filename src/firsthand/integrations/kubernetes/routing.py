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
# How the metrics or the alerts of each part of the control plane begin, and its usual job.
_COMPONENTS = {
    "kube-scheduler": r"kube.scheduler|scheduler_(?:schedul|pending_pods|e2e)",
    "kube-controller-manager": r"kube.controller.manager",
    "kube-proxy": r"kube.?proxy",
    "kube-apiserver": r"apiserver|kube(?:rnetes)?.(?:api|client|version|build_info)",
    "kubelet": r"kubelet",
}
_OF_ANY_COMPONENT = re.compile(r"up|rest_client_\w+|process_\w+|workqueue_\w+|leader_election_\w+")
# For a name such as CPUThrottlingHigh or PodRestarts, whose expression isn't known.
_OF_A_POD = re.compile(r"(?:cpu_throttling|deployment|crash_?loop|oom_killed)")
# These measure an object's state. For any other, a healthy object doesn't clear the alert.
_STATES = re.compile(
    r"kube_(?:pod_(?:container_)?status_(?:phase|ready|waiting|unsched|terminated)|node_status_cond"
    r"|(?:deployment|statefulset|replicaset|daemonset)_(?:status|spec|replicas)(?!_number_miss)"
    r"|job_(?:status_)?failed|horizontalpodautoscaler_status|poddisruptionbudget|resourcequota"
    r"|persistentvolume(?:claim)?_status|endpoint|node_spec)|aggregator_unavailable_apiservice$"
    r"|kube_\w*(?:crash_looping|not_ready|not_healthy|mismatch|stuck|waiting|not_rolled_out"
    r"|not_scheduled|maxed_out|pressure|node_unreachable|healthy_pods)$"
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
    host = request.alert.label("node")  # `instance` is the exporter's
    if caveat := _why_not(request, ref):
        return Routing(target=target, kind=OTHER, host=host, caveat=caveat, system=TYPE)
    is_wider = ref.kind in (CLUSTER, CONTROL_PLANE, "Namespace")
    is_past = re.search(r"\bchanges\(kube_node", request.alert.expression or "")  # it flaps
    if request.target or (_STATES.match(measures[0]) and not is_wider and not is_past):
        return Routing(target=target, kind=HEALTH, host=host, system=TYPE)
    caveat = Caveat(
        reason=f"No fault was found on {ref}, but its state doesn't show what this alert measures.",
        needs="Look at the alert's own graph. With prometheus.url set, the report has its history.",
        allows="cause",
    )
    return Routing(target=target, kind=OTHER_MEASURE, host=host, caveat=caveat, system=TYPE)


def _measures(request: RouteRequest) -> list[str]:
    # A recording rule is named level:metric:operation.
    names = [m.split(":")[-2] if m.count(":") > 1 else m for m in request.metrics]
    words = re.sub(r"^(?:kubernetes|k 8 s) ", "kube ", words_of(request.alert.name))
    return names or [words.replace(" ", "_")]


def _subject(request: RouteRequest, measures: list[str]) -> Ref | None:
    alert, first = request.alert, measures[0]
    if first == "kube_node_info" and "up{" in (alert.expression or ""):
        first = "up"  # the nodes are counted only to see whether any kubelet should answer
    if _OF_ANY_COMPONENT.fullmatch(first):
        return _component(alert, first)
    rows = [row for row in _SUBJECTS if re.match(row[0], first)]
    # kube_pod_ is also how kube_poddisruptionbudget_ begins.
    for _, kind, *labels in sorted(rows, key=lambda row: row[1] == "Pod"):
        if not first.startswith(("kube", "aggregator")) and not _label(alert, "namespace"):
            return None  # cAdvisor runs beside plain Docker too
        name, namespace = _own_label(alert, labels, first), _label(alert, "namespace")
        if name and (namespace or not KINDS[kind].namespaced or "resource" not in first):
            return _ref(kind, namespace or "", name)
    if part := _part(first):
        return Ref(CONTROL_PLANE, "", part)
    may_be_ours = rows or (not request.metrics and _OF_A_POD.match(first))
    is_ours = first.startswith("kube_") or (may_be_ours and _label(alert, "namespace"))
    if is_ours or request.kind in kubernetes.kinds:
        return _by_labels(alert, first)
    return None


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
    for part in filter(None, map(_part, jobs)):
        node = alert.label("node") if part == "kubelet" else None
        return _ref("Node", "", node) if node else Ref(CONTROL_PLANE, "", part)
    is_a_client = metric.startswith("rest_client")
    return Ref(CONTROL_PLANE, "", "kube-apiserver") if is_a_client else None


def _part(text: str) -> str | None:
    return next((name for name, words in _COMPONENTS.items() if re.match(words, text)), None)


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
