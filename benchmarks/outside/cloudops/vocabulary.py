"""Says a report in this set's words. The choice of cause is the report's, and is not changed."""

from firsthand.diagnosis.report import Diagnosis, Hypothesis
from firsthand.integrations.kubernetes.kinds import WORKLOADS
from firsthand.integrations.kubernetes.objects import Ref
from outside.cloudops.describe.text import Json

# A kind, or a kind with the detail of its subject that the set tells apart.
_CAUSES = {
    "runtime_down": "containerd_unavailable",
    "kubelet_down": "kubelet_unavailable",
    "kube_proxy_down": "kube_proxy_unavailable",
    "component_down": "kube_scheduler_unavailable",
    "insufficient_resources cpu": "cpu_capacity_mismatch",
    "insufficient_resources memory": "memory_capacity_mismatch",
    "node_affinity": "node_affinity_mismatch",
    "node_selector": "node_selector_mismatch",
    "node_cordoned": "node_cordon_mismatch",
    "taint": "taint_toleration_mismatch",
    "pod_anti_affinity": "pod_anti_affinity_conflict",
    "quota_exhausted cpu": "namespace_cpu_quota_exceeded",
    "quota_exhausted memory": "namespace_memory_quota_exceeded",
    "quota_exhausted pods": "namespace_pod_quota_exceeded",
    "quota_exhausted services": "namespace_service_quota_exceeded",
    "quota_exhausted storage": "namespace_storage_quota_exceeded",
    "quota_exhausted persistentvolumeclaims": "namespace_storage_quota_exceeded",
    "missing_service_account": "missing_service_account",
    "missing_secret": "missing_secret_binding",
    "missing_secret_key": "missing_secret_binding",
    "image_not_found": "incorrect_image_reference",
    "image_pull_denied": "missing_image_pull_secret",
    "registry_unresolved": "image_registry_dns_failure",
    "volume_taken": "pv_binding_occupied",
    "claim_access_mode": "pvc_access_mode_mismatch",
    "claim_capacity": "pvc_capacity_mismatch",
    "claim_selector": "pvc_selector_mismatch",
    "claim_storage_class": "pvc_storage_class_mismatch",
    "permission_denied": "volume_mount_permission_denied",
    "out_of_memory": "oom_killed",
    "probe_port liveness": "liveness_probe_incorrect_port",
    "probe_protocol liveness": "liveness_probe_incorrect_protocol",
    "slow_start liveness": "liveness_probe_incorrect_timing",
    "probe_timeout liveness": "liveness_probe_incorrect_timing",
    "probe_port readiness": "readiness_probe_incorrect_port",
    "probe_protocol readiness": "readiness_probe_incorrect_protocol",
    "port_conflict": "service_sidecar_port_conflict",
    "zero_replicas": "deployment_zero_replicas",
    "service_selector": "service_selector_mismatch",
    "service_port": "service_port_mapping_mismatch",
    "service_protocol": "service_protocol_mismatch",
    "wrong_address": "service_env_var_address_mismatch",
    "dns_config": "service_dns_resolution_failure",
    "misrouted": "gateway_misroute",
    "credentials_refused": "mysql_invalid_credentials",
    "database_port": "mysql_invalid_port",
    "server_read_only": "db_read_only",
    "server_out_of_connections": "db_connection_exhaustion",
    "cpu_saturated": "pod_cpu_overload",
    "network_delay": "pod_network_delay",
    "node_network_delay": "node_network_delay",
    "node_packet_loss": "node_network_packet_loss",
}


def answer(report: Diagnosis) -> Json:
    ranked = [_object(hypothesis) for hypothesis in report.hypotheses]
    return {
        "status": report.status.value,
        "object": ranked[0] if report.cause else None,
        "cause": _cause(report.cause) if report.cause else None,
        "ranked": [name for name in dict.fromkeys(ranked) if name],
    }


def _cause(cause: Hypothesis) -> str | None:
    subject = cause.subject.model_dump()
    resource = subject.get("resource", "").replace("/", ".").rpartition(".")[2]
    return _CAUSES.get(f"{cause.kind} {subject.get('probe') or resource}", _CAUSES.get(cause.kind))


def _object(cause: Hypothesis) -> str | None:
    """The set knows only applications, nodes and namespaces, so a part stands for its whole."""
    subject = cause.subject.model_dump()
    if "object" not in subject:
        return None
    at = Ref.read(subject.get("meant") or subject.get("client") or subject["object"])
    if at.kind == "ResourceQuota":
        return f"namespace/{at.namespace}"
    if "node" in subject or (at.kind == "Node" and cause.kind != "node_cordoned"):
        return f"node/{subject.get('node') or at.name}"
    way = [at, *(Ref.read(link.target.id or "") for link in reversed(cause.chain))]
    apps = (ref for ref in way if ref.kind in (*WORKLOADS, "Service"))
    return next((f"app/{ref.name}" for ref in apps), None)
