"""The alert rules of kube-prometheus that the lab fires, and Alertmanager's webhook for them."""

from typing import Any
from urllib.parse import urlencode

from accuracy.cases import stamp

_JOB = '{job="kube-state-metrics"}'
EXPRESSIONS = {
    "KubePodCrashLooping": """
        max_over_time(kube_pod_container_status_waiting_reason{job="kube-state-metrics",
        reason="CrashLoopBackOff"}[5m]) >= 1""",
    "KubePodNotReady": """
        sum by (namespace, pod, job, cluster) (max by (namespace, pod, job, cluster)
        (kube_pod_status_phase{job="kube-state-metrics",phase=~"Pending|Unknown|Failed"})
        * on (namespace, pod, cluster) group_left (owner_kind) topk by (namespace, pod, cluster)
        (1, max by (namespace, pod, owner_kind, cluster) (kube_pod_owner{owner_kind!="Job"})))
        > 0""",
    "KubeContainerWaiting": """
        kube_pod_container_status_waiting_reason{job="kube-state-metrics",
        reason!="CrashLoopBackOff"} > 0""",
    "KubeDeploymentReplicasMismatch": f"""
        (kube_deployment_spec_replicas{_JOB} > kube_deployment_status_replicas_available{_JOB})
        and (changes(kube_deployment_status_replicas_updated{_JOB}[10m]) == 0)""",
    "KubeDeploymentRolloutStuck": """
        kube_deployment_status_condition{condition="Progressing",job="kube-state-metrics",
        status="false"} != 0""",
    "KubeDeploymentGenerationMismatch": f"""
        kube_deployment_status_observed_generation{_JOB}
        != kube_deployment_metadata_generation{_JOB}""",
    "KubeStatefulSetReplicasMismatch": f"""
        (kube_statefulset_status_replicas_ready{_JOB} != kube_statefulset_replicas{_JOB})
        and (changes(kube_statefulset_status_replicas_updated{_JOB}[10m]) == 0)""",
    "KubeDaemonSetRolloutStuck": f"""
        ((kube_daemonset_status_current_number_scheduled{_JOB}
        != kube_daemonset_status_desired_number_scheduled{_JOB})
        or (kube_daemonset_status_number_misscheduled{_JOB} != 0)
        or (kube_daemonset_status_updated_number_scheduled{_JOB}
        != kube_daemonset_status_desired_number_scheduled{_JOB})
        or (kube_daemonset_status_number_available{_JOB}
        != kube_daemonset_status_desired_number_scheduled{_JOB}))
        and (changes(kube_daemonset_status_updated_number_scheduled{_JOB}[5m]) == 0)""",
    "KubeJobFailed": f"kube_job_failed{_JOB} > 0",
    "KubePdbNotEnoughHealthyPods": f"""
        (kube_poddisruptionbudget_status_desired_healthy{_JOB}
        - kube_poddisruptionbudget_status_current_healthy{_JOB}) > 0""",
    "KubeQuotaFullyUsed": """
        kube_resourcequota{job="kube-state-metrics",type="used"} / ignoring (instance, job, type)
        (kube_resourcequota{job="kube-state-metrics",type="hard"} > 0) == 1""",
    "KubeNodeNotReady": f"""
        kube_node_status_condition{{condition="Ready",job="kube-state-metrics",status="true"}} == 0
        and on (cluster, node) kube_node_spec_unschedulable{_JOB} == 0""",
    "KubeAPIDown": 'absent(up{job="apiserver"} == 1)',
}
# What the exporter's own target adds. A label that the metric has itself wins.
_EXPORTER = {
    "job": "kube-state-metrics",
    "instance": "10.42.3.250:8080",
    "container": "kube-state-metrics",
    "endpoint": "http",
    "namespace": "monitoring",
    "pod": "kube-state-metrics-6d8f7c9b54-x2kqp",
    "service": "kube-state-metrics",
}
# Those whose expressions drop some of that.
_KEPT = {
    "KubePodNotReady": {"job"},
    "KubeQuotaFullyUsed": set(_EXPORTER) - {"instance", "job"},
    "KubeAPIDown": set(),
}


def webhook(rule: str, labels: dict[str, str], began: float) -> dict[str, Any]:
    exporter = {name: _EXPORTER[name] for name in sorted(_KEPT.get(rule, _EXPORTER))}
    usual = {"alertname": rule, "severity": "warning", "prometheus": "monitoring/k8s"}
    query = urlencode({"g0.expr": " ".join(EXPRESSIONS[rule].split()), "g0.tab": 1})
    alert = {
        "status": "firing",
        "labels": usual | exporter | labels,
        "startsAt": stamp(began),
        "generatorURL": f"http://prometheus.invalid/graph?{query}",
    }
    return {"version": "4", "status": "firing", "alerts": [alert]}
