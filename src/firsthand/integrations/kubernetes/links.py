"""Where objects other than pods point to one another."""

from firsthand.integrations.kubernetes.objects import Json, Obj, Ref, dig

DEFAULTED = "kubernetes.io/limit-ranger"  # the annotation that says what a LimitRange set
SYSTEM = "kube-system"
DNS = Ref("Service", SYSTEM, "kube-dns")
LEADERS = ("kube-scheduler", "kube-controller-manager")
WEBHOOKS = ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")


def concerns(event: Obj, obj: Obj) -> bool:
    about = event.get("involvedObject", {})
    return (about.get("kind"), about.get("name")) == (obj.kind, obj.name)


def time_of(event: Obj) -> float:
    fields = ("series.lastObservedTime", "lastTimestamp", "eventTime")
    return next(filter(None, map(event.time, fields)), event.created)


def revision_of(obj: Obj) -> int:
    return int(obj.get("revision") or obj.annotations.get("deployment.kubernetes.io/revision", 0))


def backends(ingress: Obj) -> list[tuple[str, Json]]:
    """Each route's host and path, with its Service's name and port."""
    routes = [("its default backend", ingress.get("spec.defaultBackend.service"))]
    for rule in ingress.each("spec.rules"):
        for path in dig(rule, "http.paths", ()):
            route = f"{rule.get('host', '')}{path.get('path', '/')}"
            routes.append((route, dig(path, "backend.service")))
    return [(route, service) for route, service in routes if service]


def service_in(holder: Json | None) -> Ref | None:
    service = dig(holder, "service")
    return Ref("Service", service["namespace"], service["name"]) if service else None
