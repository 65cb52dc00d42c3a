"""Causes faults side by side, and keeps them in place while they are diagnosed."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

from chains.cases import Run, Truth
from clusters import objects, rules, shop
from clusters.faults import FAULTS
from clusters.scene import Scene
from clusters.symptoms import Alert
from support.cluster import Cluster
from support.cluster.namespace import wait_until
from support.cluster.node import CommandFailed

# No rule fires at once. Real ones wait for minutes, which the lab can't afford.
_PENDING_SECONDS = 10


class Staged(NamedTuple):
    scene: Scene
    run: Run

    def page(self, folder: Path) -> list[str]:
        """The arguments for `diagnose`. Raises TimeoutError if the symptom has gone."""
        page = wait_until(self.scene.symptom, "the symptom to show again", 30)
        if not isinstance(page, Alert):
            return ["--target", f"kubernetes:{page}"]
        path = folder / "alert.json"
        path.write_text(json.dumps(rules.webhook(*page, self.scene.began)))
        return [str(path)]


def prepare(cluster: Cluster) -> Path:
    """Installs what the faults share, and returns the kubeconfig that Firsthand gets."""
    cluster.import_image(shop.image())
    cluster.system.apply(objects.ingress_class(), objects.certificate_definition())
    cluster.start("traefik")
    return cluster.reader_kubeconfig([objects.CUSTOM_GROUP])


def waves(names: list[str], size: int) -> list[list[str]]:
    """The groups that can be in place together. Each takes faults from all over the list."""
    shared = [name for name in names if not FAULTS[name].alone]
    count = -(-len(shared) // size)
    alone = [[name] for name in names if FAULTS[name].alone]
    return [shared[start::count] for start in range(count)] + alone


def _inject(name: str, scene: Scene) -> Staged:
    run = Run(fault=name, trap=FAULTS[name].trap)
    try:
        scene.enter_context(scene.kube)
        blamed = FAULTS[name].inject(scene)
        update = {"truth": Truth(culprits=blamed if isinstance(blamed, list) else [blamed])}
    except (CommandFailed, TimeoutError) as error:
        update = {"invalid": str(error)}
    return Staged(scene, run.model_copy(update=update))


def _is_empty(cluster: Cluster) -> bool:
    pods = cluster.system.get("pods", "--all-namespaces")
    return not any(pod["metadata"]["namespace"].startswith("shop-") for pod in pods)


@contextmanager
def staged(cluster: Cluster, names: list[str]) -> Iterator[list[Staged]]:
    if any(FAULTS[name].alone for name in names):
        wait_until(lambda: _is_empty(cluster), "earlier faults to go")
    with ExitStack() as stack:
        scenes = [stack.enter_context(Scene(cluster, name)) for name in names]
        # Unlike an executor's, these threads don't hold up a Ctrl-C.
        with ThreadPool(len(names)) as threads:
            found = threads.starmap(_inject, zip(names, scenes, strict=True), chunksize=1)
        time.sleep(_PENDING_SECONDS)
        yield found
