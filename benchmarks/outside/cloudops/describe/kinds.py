"""Which function reads which kind."""

from collections.abc import Callable

from outside.cloudops.describe import cluster, configuration, network, pods, storage, workloads
from outside.cloudops.describe.text import Field, Json

READERS: dict[str, Callable[[Field], Json]] = {
    "Pod": pods.pod,
    "Deployment": workloads.deployment,
    "ReplicaSet": workloads.replica_set,
    "StatefulSet": workloads.stateful_set,
    "DaemonSet": workloads.daemon_set,
    "Job": workloads.job,
    "Service": network.service,
    "Endpoints": network.endpoints,
    "Ingress": network.ingress,
    "ConfigMap": configuration.config_map,
    "Secret": configuration.secret,
    "ServiceAccount": configuration.service_account,
    "PersistentVolumeClaim": storage.claim,
    "PersistentVolume": storage.volume,
    "StorageClass": storage.storage_class,
    "ResourceQuota": cluster.quota,
    "Node": cluster.node,
    "Namespace": cluster.namespace,
}
