"""The lab's application, which is shop.sh, as an image and as manifests."""

from pathlib import Path
from typing import Any

from support.cluster import images, manifests
from support.cluster.addresses import REGISTRY

Manifest = dict[str, Any]

IMAGE, NEXT_IMAGE = f"{REGISTRY}/shop:1.4.2", f"{REGISTRY}/shop:1.5.0"
UNPUSHED_IMAGE = f"{REGISTRY}/shop:1.5.1"


def image() -> bytes:
    script = Path(__file__).with_suffix(".sh").read_bytes()
    return images.on_busybox([IMAGE, NEXT_IMAGE], ["shop", "serve"], {"bin/shop": script})


def env(**values: str | Manifest) -> list[Manifest]:
    """A value that is a dict says where to take it from."""
    return [
        {"name": name, "value" if isinstance(value, str) else "valueFrom": value}
        for name, value in ({"REGION": "eu-west"} | values).items()
    ]


def probe(path: str = "/ready", port: int = 8080, scheme: str = "HTTP", **timing: int) -> Manifest:
    request = {"path": path, "port": port, "scheme": scheme}
    return {"httpGet": request, "periodSeconds": 3, "timeoutSeconds": 3} | timing


def resources(cpu: str = "5m", memory: str = "16Mi", limit: str = "256Mi") -> Manifest:
    """`limit` is on memory. The requests are tiny so that every fault fits on the node."""
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": limit}}


def _container(**fields: Any) -> Manifest:
    usual = {"image": IMAGE, "command": None, "env": env(), "resources": resources()}
    return usual | fields


def task(name: str, *command: str, **fields: Any) -> Manifest:
    """A container that runs to its end."""
    return manifests.container(name, **_container(command=command, ports=None, **fields))


def template(name: str, pod: Manifest | None = None, **fields: Any) -> Manifest:
    return manifests.template(name, pod, **_container(**{"readinessProbe": probe()} | fields))


def deployment(name: str, replicas: int = 1, **fields: Any) -> Manifest:
    return manifests.workload("Deployment", name, template(name, **fields), replicas=replicas)


def stateful_set(name: str, replicas: int = 1, **fields: Any) -> Manifest:
    pods = template(name, **fields)
    return manifests.workload("StatefulSet", name, pods, replicas=replicas, serviceName=name)


def _job_spec(container: Manifest) -> Manifest:
    pods = manifests.template(
        container["name"], {"containers": [container], "restartPolicy": "Never"}
    )
    return {"template": pods, "backoffLimit": 1}


def job(container: Manifest, **spec: Any) -> Manifest:
    spec = _job_spec(container) | spec
    return manifests.manifest("batch/v1", "Job", container["name"], spec=spec)


def cron_job(container: Manifest, **spec: Any) -> Manifest:
    usual = {"schedule": "* * * * *", "jobTemplate": {"spec": _job_spec(container)}}
    return manifests.manifest("batch/v1", "CronJob", container["name"], spec=usual | spec)


def mounting(path: str, **source: Manifest) -> Manifest:
    """The fields that give a template one volume."""
    return {
        "pod": {"volumes": [{"name": "files", **source}]},
        "volumeMounts": [{"name": "files", "mountPath": path}],
    }
