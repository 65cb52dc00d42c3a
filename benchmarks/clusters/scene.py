"""What a fault works on: a namespace of its own."""

import json
import random
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from chains.cases import Culprit, Place
from clusters import objects, shop, symptoms
from clusters.shop import Manifest
from clusters.symptoms import Page
from support.cluster import Cluster, manifests
from support.cluster.namespace import wait_until

_CLUSTER_WIDE = re.compile(
    r"(APIService|ControlPlane|IngressClass|Namespace|Node|PersistentVolume|PriorityClass"
    r"|StorageClass|Validating\w+)/"
)
_PATIENCE_SECONDS, _PROGRESS_SECONDS = 240, 15


class Scene(ExitStack):
    """Leaving it undoes the fault."""

    symptom: Callable[[], Page | None]
    began: float

    def __init__(self, cluster: Cluster, fault: str) -> None:
        super().__init__()
        # The fault's own name would give the answer away.
        self.name = "shop-" + "".join(random.Random(fault).choices("bcdfghjklmnpqrstvwxz", k=5))
        self.cluster, self.kube = cluster, cluster.namespace(self.name)
        self.apply, self.kubectl = self.kube.apply, self.kube.kubectl

    def apply_cluster_wide(self, *manifests: Manifest) -> None:
        """For objects that won't go with the namespace."""
        self.apply(*manifests)
        for manifest in manifests:
            name = f"{manifest['kind']}/{manifest['metadata']['name']}"
            self.callback(self.kubectl, "delete", name, "--wait=false")

    def wait(self, condition: Callable[[], object], what: str) -> Any:
        return wait_until(condition, what, _PATIENCE_SECONDS)

    def run(self, workload: Manifest, port: int = 80) -> None:
        """Starts a workload behind a Service, and sees that it is healthy."""
        name = workload["metadata"]["name"]
        self.apply(workload, manifests.service(name, port))
        self.kube.rolled_out(f"{workload['kind']}/{name}")
        self.wait(partial(symptoms.service_answers, self.kube, name), f"{name} to answer")

    def deploy(self, name: str, replicas: int = 1, port: int = 80, **fields: Any) -> None:
        self.run(shop.deployment(name, replicas, **fields), port)

    def ingress(self, service: str, **fields: Any) -> Manifest:
        return objects.ingress(f"{self.name}.example.com", service, **fields)

    def publish(self, service: str) -> None:
        """Puts a working Ingress in front of it."""
        self.apply(self.ingress(service))
        self.wait(partial(symptoms.ingress_answers, self.kube), "the Ingress to answer")

    def release(self, name: str, recreate: bool = False, **fields: Any) -> None:
        """Rolls out a template with these fields, in place of the one that the Deployment has."""
        spec = {"template": shop.template(name, **fields)}
        spec["progressDeadlineSeconds"] = _PROGRESS_SECONDS
        if recreate:
            spec["strategy"] = {"type": "Recreate"}
        patch = [{"op": "replace", "path": f"/spec/{k}", "value": v} for k, v in spec.items()]
        self.kubectl("patch", f"deployment/{name}", "--type=json", "--patch", json.dumps(patch))

    def scale(self, name: str, replicas: int) -> None:
        self.kubectl("scale", f"deployment/{name}", f"--replicas={replicas}")

    def replace_pods(self, app: str) -> None:
        """As a drain would. Many a fault shows only when a pod next starts."""
        self.kubectl("delete", "pods", f"--selector=app={app}")

    def restart_container(self, name: str) -> None:
        """Ends it once, and waits until it is back."""
        self.kubectl("exec", f"deployment/{name}", "--", "kill", "1")
        self.sees(r'"ready": true, "restartCount": 1', "pods")

    def sees(self, pattern: str, *paths: str, times: int = 1) -> None:
        """Waits for this in the JSON of `times` objects: by default, among pods and events."""

        def is_there() -> bool:
            found = [self.kube.read(path) for path in paths or ("pods", "events")]
            each = [one for some in found for one in (some if isinstance(some, list) else [some])]
            return sum(bool(re.search(pattern, json.dumps(one))) for one in each) >= times

        self.wait(is_there, repr(pattern))

    def sees_logged(self, pattern: str, app: str, container: str = "") -> None:
        def is_there() -> bool:
            for pod in self.kube.read("pods", labelSelector=f"app={app}"):
                path = f"pods/{pod['metadata']['name']}/log"
                if re.search(pattern, self.cluster.api.read(self.name, path, container=container)):
                    return True
            return False

        self.wait(is_there, f"{app} to log {pattern!r}")

    def pages(self, symptom: Callable[..., Page | None], *arguments: str) -> None:
        """Waits for the symptom that the diagnosis will start from."""
        self.symptom = partial(symptom, self.kube, *arguments)
        self.wait(self.symptom, symptom.__name__)
        self.began = time.time()

    def blames(self, places: str | list[str], *facts: str) -> Culprit:
        """Any of `places`, as KIND/NAME, is right. The summary must match each of `facts`."""
        ids = [
            place
            if _CLUSTER_WIDE.match(place) or place.count("/") == 2
            else place.replace("/", f"/{self.name}/")
            for place in ([places] if isinstance(places, str) else places)
        ]
        return Culprit(places=[Place(type="kubernetes", id=id) for id in ids], patterns=list(facts))
