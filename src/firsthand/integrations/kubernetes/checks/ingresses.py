"""An Ingress: does each route end at a Service that works?"""

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks.cluster import Cluster, examines, listed, spec, status
from firsthand.integrations.kubernetes.checks.faults import Fault, Finding, Seen, distinct
from firsthand.integrations.kubernetes.links import backends
from firsthand.integrations.kubernetes.objects import Json, Obj, Ref, dig


@examines("Ingress")
def examine(cluster: Cluster, ingress: Obj) -> Finding:
    routes = backends(ingress)
    found = [_of_route(cluster, ingress, *route) for route in routes]
    broken = [route for (route, _), (failing, _) in zip(routes, found, strict=True) if failing]
    faults = [fault for _, own in found for fault in own] + _absent(cluster, ingress, bool(broken))
    if broken:
        text = f"{ingress} can't serve {listed(broken)}, of its {len(routes)} routes."
    else:
        text = (
            faults[0].summary
            if faults
            else f"Each route of {ingress} ends at a Service with ready pods."
        )
    if broken or faults:
        return Finding(True, status(ingress, text), distinct(faults))
    if any(failing is None for failing, _ in found):
        return Finding(
            None, status(ingress, f"Not all the Services of {ingress} could be examined.")
        )
    return Finding(False, status(ingress, text))


def _of_route(
    cluster: Cluster, ingress: Obj, route: str, backend: Json
) -> tuple[bool | None, list[Fault]]:
    ref = ingress.refers_to("Service", backend["name"])
    port = dig(backend, "port.number") or dig(backend, "port.name")
    text = f"{ingress} sends {route} to {ref}, port {port}"
    link = spec(ingress, f"{text}.")
    if cluster.lacks(ref):
        others = [one.name for one in cluster.all("Service", ref.namespace)]
        others.sort(key=lambda name: -pods.similarity(name, ref.name))
        said = _absence(ref, f"; there is {listed(others)}" * bool(others))
        return True, [_fault("ingress_backend", ingress, f"{text}, but {said.text}", link, said)]
    if not (service := cluster.get(ref)):
        return None, []
    ports = service.each("spec.ports")
    if ports and not any(port in (one["port"], one.get("name")) for one in ports):
        names = listed(
            f"{one['port']}{' (' + one['name'] + ')' if one.get('name') else ''}" for one in ports
        )
        said = status(service, f"{service} has only port {names}.")
        return True, [_fault("ingress_port", ingress, f"{text}, but {said.text}", link, said)]
    found = cluster.examine(service)
    if not found:
        return None, []
    faults = cluster.faults_of(service)
    return found.failing, [f.behind(ingress.ref, link.text, link, found.state) for f in faults]


def _absent(cluster: Cluster, ingress: Obj, has_broken_route: bool) -> list[Fault]:
    faults = []
    wanted = [
        ("Secret", tls.get("secretName"), "ingress_secret") for tls in ingress.each("spec.tls")
    ]
    # A controller that has given it an address serves it, whatever its class.
    if not ingress.get("status.loadBalancer.ingress") and (
        cluster.all("IngressClass") or not has_broken_route
    ):
        wanted.append(("IngressClass", ingress.get("spec.ingressClassName"), "ingress_class"))
    for kind, name, fault in wanted:
        if name and cluster.lacks(ref := ingress.refers_to(kind, name)):
            link, said = spec(ingress, f"{ingress} names {ref}."), _absence(ref)
            faults.append(
                _fault(fault, ingress, f"{ingress} names {ref}, which doesn't exist.", link, said)
            )
    return faults


def _absence(ref: Ref, more: str = "") -> Seen:
    return status(ref, f"{ref} doesn't exist{more}.")


def _fault(kind: str, ingress: Obj, summary: str, link: Seen, said: Seen) -> Fault:
    advice = f"Correct it (kubectl edit {ingress.ref.kubectl}), or create what it names."
    return Fault(kind, ingress.ref, summary, advice, (link, said), (link.text,))
