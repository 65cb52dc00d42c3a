"""A gateway whose configuration sends a path to another Service than the one that serves it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks.cluster import RECENT, Cluster, spec
from firsthand.integrations.kubernetes.checks.faults import Fault, Seen
from firsthand.integrations.kubernetes.logs import REQUEST
from firsthand.integrations.kubernetes.objects import Obj

_BACKEND = r"\w+://(?:\$\{\w+:)?(?P<backend>[a-z][a-z0-9-]*)"
_ROUTES = (
    re.compile(rf"uri: *{_BACKEND}.*\n\s*predicates:\s*- *Path=(?P<path>/[^\s*,]*)"),  # Spring
    re.compile(rf"location +(?:\^~ +)?(?P<path>/\S*) *\{{[^{{}}]*?proxy_pass +{_BACKEND}"),  # nginx
)
_IN_EVERY_NAME = 0.5  # a word that this share of the Services have says nothing about one


class Route(NamedTuple):
    path: str
    backend: str


def faults(cluster: Cluster, namespace: str) -> Iterator[Fault]:
    """Nothing declares who should serve a path, so its name is the sign, and errors the proof."""
    services = [one.name for one in cluster.all("Service", namespace)]
    stems = _stems(services)
    for config in cluster.all("ConfigMap", namespace):
        for key, text in config.get("data", {}).items():
            routes = [
                Route(m["path"], m["backend"]) for form in _ROUTES for m in form.finditer(text)
            ]
            unrouted = set(services) - {route.backend for route in routes}
            for route in routes:
                words = {re.sub(r"[\W_]", "", part.lower()) for part in route.path.split("/")}
                meant = [name for name in sorted(unrouted) if not words.isdisjoint(stems[name])]
                if meant and words.isdisjoint(stems.get(route.backend, ())):
                    yield _misroute(
                        cluster, config, key, route, meant[0], route.backend in services
                    )


def _stems(services: list[str]) -> dict[str, set[str]]:
    """How a path may spell each: shop-cart-service as cart or cartservice."""
    parts = {name: name.split("-") for name in services}
    limit = max(1, _IN_EVERY_NAME * len(services))
    common = {w for ws in parts.values() for w in ws if sum(w in o for o in parts.values()) > limit}
    return {
        name: {
            "".join(words),
            "".join(word for word in words if word not in common),
            "".join(words[1:] if words[0] in common else words),
        }
        - {""}
        for name, words in parts.items()
    }


def _misroute(
    cluster: Cluster, config: Obj, key: str, route: Route, meant: str, exists: bool
) -> Fault:
    text = f"{key} in {config} routes {route.path} to {route.backend}"
    text += f"{', which is no Service' * (not exists)}, and no route leads to Service {meant}."
    failed = next(_failures(cluster, config.namespace, route.path), None)
    return Fault(
        "misrouted",
        config.ref,
        text,
        f"Route it to {meant} (kubectl edit {config.ref.kubectl}), and restart the gateway.",
        (spec(config, text), failed),
        (route.path,),
        proved=bool(failed),
        inferred=True,
        details={"meant": config.refers_to("Service", meant).id},
    )


def _failures(cluster: Cluster, namespace: str, path: str) -> Iterator[Seen]:
    for pod in cluster.all("Pod", namespace):
        for name in (one["name"] for one in pods.statuses(pod)):
            for line in cluster.log(pod, name):
                request = REQUEST.search(line.text)
                is_recent = cluster.now - (line.time or cluster.now) < RECENT
                if request and request[1].startswith(path) and is_recent:
                    yield cluster.logged(pod, name, line)
