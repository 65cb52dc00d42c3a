"""A Service: does it select pods that are ready, on a port and protocol that they serve?"""

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.checks import probes, workloads
from firsthand.integrations.kubernetes.checks.cluster import Cluster, examines, listed, spec, status
from firsthand.integrations.kubernetes.checks.faults import Fault, Finding, Seen, distinct
from firsthand.integrations.kubernetes.objects import Json, Obj, pairs


@examines("Service")
def examine(cluster: Cluster, service: Obj) -> Finding:
    if not (selector := service.get("spec.selector")):
        return _without_selector(cluster, service)
    selected = [pod for pod in cluster.all("Pod", service.namespace) if pods.serves(service, pod)]
    selected = [pod for pod in selected if pod.get("status.phase") not in ("Succeeded", "Failed")]
    ready = [pod for pod in selected if pod.holds("Ready")]
    total, serving = (sum(len(p.each("alike")) or 1 for p in some) for some in (selected, ready))
    state = status(service, f"{service} selects {total} pods, of which {serving} are ready.")
    link = spec(service, f"{service} selects pods with {pairs(selector)}.")
    owners = [w for w in cluster.workloads(service.namespace) if pods.serves(service, w)]
    if not selected and not owners:
        if not cluster.lacks(service.refers_to("Endpoints", service.name)):
            return Finding(None, status(service, f"The pods of {service} could not be read."))
        return Finding(True, state, (_selects_nothing(cluster, service, state),))
    if ready and (wrong := _wrong_ports(cluster, service, ready)):
        return Finding(True, status(service, wrong[0].summary), tuple(wrong))
    faults = [fault for obj in (*selected, *owners) for fault in cluster.faults_of(obj)]
    faults += workloads.scaled_to_zero(cluster, owners) if not selected else []
    faults = [f.behind(service.ref, f"{state.text} {link.text}", state, link) for f in faults]
    # Mending its pods would not be enough.
    faults += _wrong_ports(cluster, service, selected) if selected and not ready else []
    return Finding(not ready or any(fault.proved for fault in faults), state, distinct(faults))


def _without_selector(cluster: Cluster, service: Obj) -> Finding:
    endpoints = service.refers_to("Endpoints", service.name)
    found = cluster.get(endpoints)
    if service.get("spec.type") == "ExternalName" or not (found or cluster.lacks(endpoints)):
        return Finding(None, spec(service, f"{service} has no selector, so no pods were examined."))
    count = (
        sum(len(subset.get("addresses", ())) for subset in found.each("subsets")) if found else 0
    )
    # Its EndpointSlices may have been written directly.
    return Finding(False if count else None, status(service, f"{service} has {count} endpoints."))


def _selects_nothing(cluster: Cluster, service: Obj, state: Seen) -> Fault:
    text = f"The selector of {service} is {pairs(service.get('spec.selector'))}, which no pod has"
    candidates = cluster.workloads(service.namespace)
    near = max(candidates, key=lambda one: pods.nearness(service, one), default=None)
    is_near = near is not None and pods.nearness(service, near) > 0
    text += f"; the pods of {near} have {pairs(pods.labels_of(near))}." if near and is_near else "."
    return Fault(
        "service_selector",
        service.ref,
        text,
        f"Correct the selector (kubectl edit {service.ref.kubectl}), or the pods' labels.",
        (spec(service, text), state),
        details={"field": "spec.selector"} | ({"meant": near.ref.id} if near and is_near else {}),
    )


def _wrong_ports(cluster: Cluster, service: Obj, selected: list[Obj]) -> list[Fault]:
    ports = service.each("spec.ports")
    found = [[_wrong_port(cluster, service, port, pod) for pod in selected] for port in ports]
    faults = [each[0] for each in found if all(each) and each[0]]
    # Beside ports that work, one may be for a feature that is turned off, such as metrics.
    return (
        faults
        if len(faults) == len(ports)
        else [f for f in faults if _is_missed(cluster, service, f)]
    )


def _is_missed(cluster: Cluster, service: Obj, fault: Fault) -> bool:
    address = f"{service.get('spec.clusterIP')}:{fault.details['service_port']}"
    names = (address, f"{service.name}:{fault.details['service_port']}")
    texts = (line.text for lines in cluster.snapshot.logs.values() for line in lines)
    return any(name in text for text in texts for name in names)


def _wrong_port(cluster: Cluster, service: Obj, port: Json, pod: Obj) -> Fault | None:
    target, protocol = port.get("targetPort", port["port"]), port.get("protocol", "TCP")
    declared, root = probes.declared_ports(pod), cluster.root(pod)
    same = [one for one in declared if target in (one["containerPort"], one.get("name"))]
    logged = probes.open_ports(cluster, pod)
    asked = [
        probes.port_of(pod, c["readinessProbe"])
        for c in pods.containers(pod)
        if "readinessProbe" in c
    ]
    known = [*logged, *filter(None, asked)]
    text = f"{service} sends port {port['port']}/{protocol} to targetPort {target}"
    names = [
        f"{one['containerPort']}{' (' + one['name'] + ')' if one.get('name') else ''}"
        for one in declared
    ]
    if same and protocol not in (served := [one.get("protocol", "TCP") for one in same]):
        kind, theirs = "service_protocol", f"serve that port over {served[0]}"
    elif same or target in known:
        return None
    elif isinstance(target, str):
        kind, theirs = "service_port", f"have no port of that name, only {listed(names)}"
    elif logged or declared:  # a probe alone may ask a port that is kept for management
        kind = "service_port"
        theirs = f"listen on {listed(logged)}" if logged else f"declare only {listed(names)}"
    else:
        return None
    answered = status(
        pod, f"{pod} is {pods.state_of(pod)}, with the ports {listed(names or known)}."
    )
    return Fault(
        kind,
        service.ref,
        f"{text}, but the pods of {root} {theirs}.",
        f"Correct that port: kubectl edit {service.ref.kubectl}",
        (spec(service, f"{text}."), next(iter(logged.values()), None), answered),
        (f"spec.ports[{port['port']}]",),
        inferred=not (logged or same or isinstance(target, str)),  # it may listen without saying so
        details={"service_port": port["port"], "meant": root.ref.id},
    )
