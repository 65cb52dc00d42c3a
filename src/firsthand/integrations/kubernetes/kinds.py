"""The built-in kinds of object, and where the API serves each."""

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    version: str  # with its group, as in apiVersion
    plural: str
    namespaced: bool = True
    short: str = ""

    @property
    def group(self) -> str:
        return self.version.rpartition("/")[0]

    def is_called(self, word: str) -> bool:
        """By any of the names that kubectl accepts."""
        name, _, group = word.lower().partition(".")
        return name in (self.name.lower(), self.plural, self.short) and group in ("", self.group)


_ADMISSION, _NETWORKING = "admissionregistration.k8s.io/v1", "networking.k8s.io/v1"

KINDS = {
    kind.name: kind
    for kind in (
        Kind("Pod", "v1", "pods", short="po"),
        Kind("Event", "v1", "events"),
        Kind("Service", "v1", "services", short="svc"),
        Kind("Endpoints", "v1", "endpoints", short="ep"),
        Kind("ConfigMap", "v1", "configmaps", short="cm"),
        Kind("Secret", "v1", "secrets"),
        Kind("ServiceAccount", "v1", "serviceaccounts", short="sa"),
        Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", short="pvc"),
        Kind("ResourceQuota", "v1", "resourcequotas", short="quota"),
        Kind("LimitRange", "v1", "limitranges", short="limits"),
        Kind("PersistentVolume", "v1", "persistentvolumes", False, "pv"),
        Kind("Node", "v1", "nodes", False, "no"),
        Kind("Namespace", "v1", "namespaces", False, "ns"),
        Kind("Deployment", "apps/v1", "deployments", short="deploy"),
        Kind("ReplicaSet", "apps/v1", "replicasets", short="rs"),
        Kind("StatefulSet", "apps/v1", "statefulsets", short="sts"),
        Kind("DaemonSet", "apps/v1", "daemonsets", short="ds"),
        Kind("ControllerRevision", "apps/v1", "controllerrevisions"),
        Kind("Job", "batch/v1", "jobs"),
        Kind("CronJob", "batch/v1", "cronjobs", short="cj"),
        Kind("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers", short="hpa"),
        Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", short="pdb"),
        Kind("EndpointSlice", "discovery.k8s.io/v1", "endpointslices"),
        Kind("Ingress", _NETWORKING, "ingresses", short="ing"),
        Kind("IngressClass", _NETWORKING, "ingressclasses", False),
        Kind("NetworkPolicy", _NETWORKING, "networkpolicies", short="netpol"),
        Kind("StorageClass", "storage.k8s.io/v1", "storageclasses", False, "sc"),
        Kind("Lease", "coordination.k8s.io/v1", "leases"),
        Kind("APIService", "apiregistration.k8s.io/v1", "apiservices", False),
        Kind(
            "ValidatingWebhookConfiguration", _ADMISSION, "validatingwebhookconfigurations", False
        ),
        Kind("MutatingWebhookConfiguration", _ADMISSION, "mutatingwebhookconfigurations", False),
        Kind("ValidatingAdmissionPolicy", _ADMISSION, "validatingadmissionpolicies", False),
    )
}

WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "CronJob", "Job")
CONTROL_PLANE = "ControlPlane"  # its parts, such as kube-scheduler, which are no objects
CLUSTER = "Cluster"  # for an alert about all nodes together


def canonical(word: str) -> str:
    """`deploy` is Deployment. A custom kind stays as it was written."""
    own = (name for name in (CONTROL_PLANE, CLUSTER) if name.lower() == word.lower())
    return next((kind.name for kind in KINDS.values() if kind.is_called(word)), next(own, word))
