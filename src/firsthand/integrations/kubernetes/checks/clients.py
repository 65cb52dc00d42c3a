"""An application that can't reach what it calls: the address, the Service, DNS or the network."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.addresses import HOST, Address, addresses
from firsthand.integrations.kubernetes.checks import databases, network, quotas
from firsthand.integrations.kubernetes.checks.cluster import RECENT, Cluster, listed, spec, status
from firsthand.integrations.kubernetes.checks.crashes import last_lines
from firsthand.integrations.kubernetes.checks.faults import Fault, Seen
from firsthand.integrations.kubernetes.logs import UNREACHED, UNRESOLVED
from firsthand.integrations.kubernetes.objects import Json, Obj, Ref, dig

_LOOKED_UP = re.compile(
    rf"(?:lookup|UnknownHostException:|bad address|ENOTFOUND|in upstream|resolve host:?"
    rf"|translate host name) ['\"]?({HOST})(?![\w-])"
)


_TELEMETRY = re.compile(
    r"(?i)(?<![a-z])(?:traces?|tracing|otel|otlp|jaeger|zipkin|tempo|statsd|telemetry|apm|sentry"
    r"|pushgateway|fluentd?|logstash|pyroscope)(?![a-z])"
)


class Complaint(NamedTuple):
    text: str
    seen: Seen


def faults(cluster: Cluster, pod: Obj, containers: list[Json], failing: bool) -> list[Fault]:
    """Of a pod that is ready, only recent errors count, and only where the cause is still there."""
    complaints = [
        Complaint(line.text, cluster.logged(pod, one["name"], line))
        for one in containers
        for line in reversed(
            last_lines(cluster, pod, one) if failing else cluster.log(pod, one["name"])
        )
        if failing or cluster.now - (line.time or cluster.now) < RECENT
    ]
    unreached = [one for one in complaints if UNREACHED.search(one.text)]
    unresolved = next(
        (one.seen for one in unreached if re.search(UNRESOLVED, one.text, re.I)), None
    )
    if unresolved and (found := network.of_dns(cluster, pod, unresolved)):
        return found
    is_running = all(dig(one, "state.running") for one in containers)
    found = [
        replace(fault, proved=False) if is_running and _is_telemetry(address) else fault
        for address in _addresses(cluster, pod, unreached)
        for fault in _of_address(cluster, pod, address, unreached, failing)
    ]
    if any(fault.proved for fault in found):
        return found
    return databases.faults(cluster, pod, [one.seen for one in complaints], failing) or found


def _is_telemetry(address: Address) -> bool:
    """An application goes on without these, however much it complains."""
    return bool(_TELEMETRY.search(f"{address.name} {address.host}"))


def _addresses(cluster: Cluster, pod: Obj, unreached: list[Complaint]) -> list[Address]:
    """With those that only its log shows, since a name may be built in or come from a Secret."""
    known = addresses(pod, cluster.get)
    hosts = {host for one in unreached for host in _LOOKED_UP.findall(one.text)}
    hosts = {host for host in hosts if "." not in host or ".svc" in host}
    hosts -= {address.host for address in known}
    return known + [Address(host, None, pod.ref, "", "") for host in sorted(hosts)]


def _of_address(
    cluster: Cluster, pod: Obj, address: Address, unreached: list[Complaint], failing: bool
) -> Iterator[Fault]:
    ref = address.service(pod.namespace)
    service = cluster.get(ref)
    names = [address.host, service and service.get("spec.clusterIP")]
    pattern = rf"(?<![\w.-])(?:{'|'.join(re.escape(n) for n in names if n)})(?![\w-])"
    named = next((one.seen for one in unreached if re.search(pattern, one.text)), None)
    # Many clients don't say which server they failed to reach.
    others = [a.host for a in addresses(pod, cluster.get) if a.host != address.host]
    unnamed = (one.seen for one in unreached if not any(host in one.text for host in others))
    said = named or (next(unnamed, None) if failing else None)
    if not ref or (not service and "." in address.host and ".svc" not in address.host):
        if named and failing:
            yield _wrong(
                cluster, pod, address, "unreachable_address", "which it can't reach", named
            )
    elif cluster.lacks(ref):
        yield from _no_service(cluster, pod, address, ref, said, bool(named))
    elif service and not _offers(service, address.port):
        ports = listed(port["port"] for port in service.each("spec.ports"))
        fault = _wrong(
            cluster, pod, address, "wrong_address", f"but {service} has only port {ports}", said
        )
        yield replace(fault, proved=bool(said))
    elif service and said:
        link = _stated(cluster, pod, address)
        summary = f"{cluster.root(pod)} can't reach {service}."
        there = cluster.faults_of(service) or (
            network.of_path(cluster, pod, service, said) if named else ()
        )
        yield from (fault.behind(pod.ref, summary, said, link) for fault in there)


def _offers(service: Obj, port: int | None) -> bool:
    """A headless or external name leads straight to its servers, on any port."""
    direct = service.get("spec.clusterIP", "None") == "None"
    return not port or direct or any(one["port"] == port for one in service.each("spec.ports"))


def _no_service(
    cluster: Cluster, pod: Obj, address: Address, ref: Ref, said: Seen | None, named: bool
) -> Iterator[Fault]:
    """An address that nothing uses is harmless, so it takes an error to make it a cause."""
    server = next((w for w in cluster.workloads(ref.namespace) if w.name == ref.name), None)
    services = [one.name for one in cluster.all("Service", ref.namespace)]
    if server and said:
        text = f"{server} has no Service, though {cluster.root(pod)} calls it as {address}."
        absent = status(ref, f"{ref} doesn't exist.")
        fault = quotas.keeping_out(cluster, ref, ("services",), said)
        fault = fault or Fault("missing_service", ref, text, f"Create {ref}.", (absent, said))
        yield fault.behind(pod.ref, text, said, absent, _stated(cluster, pod, address))
        return
    near = max(services, key=lambda name: pods.similarity(name, ref.name), default="")
    is_near = pods.similarity(near, ref.name) > 0
    if named or (is_near and address.name):
        problem = f"but there is no Service {ref.name} in {ref.namespace}"
        problem += f"; there is {near}" * is_near
        yield replace(
            _wrong(cluster, pod, address, "wrong_address", problem, said), proved=bool(said)
        )


def _stated(cluster: Cluster, pod: Obj, address: Address) -> Seen:
    holder = cluster.root(pod).ref if address.holder == pod.ref else address.holder
    if not address.name:
        return spec(holder, f"{holder} calls {address}.")
    return spec(holder, f"{holder} has the address {address} in {address.name}.")


def _wrong(
    cluster: Cluster, pod: Obj, address: Address, kind: str, problem: str, said: Seen | None
) -> Fault:
    stated = _stated(cluster, pod, address)
    summary = f"{stated.text.removesuffix('.')}, {problem}."
    advice = "Correct the address, or bring back what it names."
    details = {"client": cluster.root(pod).ref.id}
    return Fault(
        kind, stated.about, summary, advice, (stated, said), (address.field,), details=details
    )
