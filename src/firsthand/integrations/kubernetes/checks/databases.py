"""What a database told its client, where the address is in a Secret that is never read."""

import re

from firsthand.integrations.kubernetes import pods
from firsthand.integrations.kubernetes.addresses import addresses
from firsthand.integrations.kubernetes.checks import probes
from firsthand.integrations.kubernetes.checks.cluster import Cluster, ends_of, listed, spec, status
from firsthand.integrations.kubernetes.checks.faults import Fault, Seen
from firsthand.integrations.kubernetes.logs import REFUSED, UNREACHED, server_error
from firsthand.integrations.kubernetes.objects import Obj

# For each product, the words of its clients and images, and its usual port.
_PRODUCTS = {
    "MySQL": (r"mysql|mariadb|percona|Too many connections|Access denied for user", 3306),
    "PostgreSQL": (
        r"postgres|psycopg|\bpq:|too many clients|connection slots|read-only trans",
        5432,
    ),
    "Redis": (r"redis|valkey|READONLY You|max number of clients", 6379),
    "MongoDB": (r"mongo", 27017),
}
_CREDENTIALS = re.compile(
    r"Access denied for user|password authentication failed|WRONGPASS|NOAUTH"
    r"|Authentication failed|ACCESS_REFUSED"
)
_MEANINGS = {
    "server_read_only": ("is read-only, and refuses writes", "Find why, as after a failover."),
    "server_out_of_connections": ("has no free connection", "See who holds them, and its limit."),
}
_LATELY = 1800  # seconds


def faults(cluster: Cluster, pod: Obj, lines: list[Seen], failing: bool) -> list[Fault]:
    said = [(line, line.text.partition(" logged")[2]) for line in lines]
    for line, text in said:
        if kind := server_error(text):
            return [_of_server(cluster, pod, kind, line, _product([text]))]
    if not failing:
        return []
    product = _product(
        [text for _, text in said if UNREACHED.search(text) or _CREDENTIALS.search(text)]
    )
    for line, text in said:
        if _CREDENTIALS.search(text):
            return [_credentials(cluster, pod, line, product)]
    unreached = [line for line, text in said if UNREACHED.search(text)]
    return _unreached(cluster, pod, unreached, product) if product and unreached else []


def _product(texts: list[str]) -> str | None:
    found = (
        name
        for text in texts
        for name, (words, _) in _PRODUCTS.items()
        if re.search(words, text, re.I)
    )
    return next(found, None)


def _servers(cluster: Cluster, namespace: str, product: str | None) -> list[Obj]:
    port = _PRODUCTS[product][1] if product else None
    return [
        workload
        for workload in cluster.workloads(namespace)
        if any(one["containerPort"] == port for one in probes.declared_ports(workload))
    ]


def _settings(pod: Obj) -> tuple[str, tuple[str, ...]]:
    """Where its settings come from, and the fields that say so."""
    uses = [use for one in pods.containers(pod) for use in pods.variables_from(pod, one)]
    secrets = [use for use in uses if use.ref.kind == "Secret"]
    place = listed(str(use.ref) for use in secrets or uses) if uses else "its own settings"
    return place, tuple(f"containers[{one['name']}].env" for one in pods.containers(pod))


def _credentials(cluster: Cluster, pod: Obj, line: Seen, product: str | None) -> Fault:
    root, (place, fields) = cluster.root(pod), _settings(pod)
    text = f"{root} takes its credentials from {place}"
    said = line.text[_CREDENTIALS.search(line.text).start() :]  # type: ignore[union-attr]
    summary = f"{text}, and {product or 'its server'} refuses them: {ends_of(said, 160)}"
    advice = "Correct the user or the password there, and restart its pods."
    evidence = (line, spec(root, f"{text}."))
    return Fault(
        "credentials_refused",
        root.ref,
        summary,
        advice,
        evidence,
        fields,
        details={"product": product},
    )


def _unreached(cluster: Cluster, pod: Obj, lines: list[Seen], product: str) -> list[Fault]:
    root, (place, fields) = cluster.root(pod), _settings(pod)
    servers = [one for one in _servers(cluster, pod.namespace, product) if one is not root]
    link = spec(root, f"{root} takes the address of {product} from {place}.")
    if there := [fault for server in servers for fault in cluster.faults_of(server)]:
        return [f.behind(pod.ref, f"{root} can't reach {product}.", lines[0]) for f in there]
    if not servers or any(pods.counts(server)[1] == 0 for server in servers):
        return []
    refused = next((line for line in lines if re.search(REFUSED, line.text, re.I)), None)
    ready = status(
        servers[0], f"{listed(map(str, servers))} is ready, on port {_PRODUCTS[product][1]}."
    )
    wrong = "port" if refused else "address"  # a host that refuses has been reached
    summary = f"{root} can't connect to {product}, though {ready.text} "
    summary += f"So the {wrong} in {place} is likely wrong."
    advice = f"Compare the host and port in {place} with the server's Service."
    evidence = (refused or lines[0], link, ready)
    details = {"product": product}
    return [
        Fault(
            f"database_{wrong}",
            root.ref,
            summary,
            advice,
            evidence,
            fields,
            inferred=True,
            details=details,
        )
    ]


def _of_server(cluster: Cluster, pod: Obj, kind: str, line: Seen, product: str | None) -> Fault:
    root, (meaning, advice) = cluster.root(pod), _MEANINGS[kind]
    server, link, inferred = _server_of(cluster, pod, product)
    name = f"{product or 'The database'} in {server}" if server else f"The database of {root}"
    summary = f"{name} {meaning}: {ends_of(line.text.partition(': ')[2][-200:], 200)}"
    fault = Fault(kind, (server or root).ref, summary, advice, (line, link), inferred=inferred)
    return fault.behind(pod.ref, f"{root} gets errors from its database.", line, link)


def _server_of(
    cluster: Cluster, pod: Obj, product: str | None
) -> tuple[Obj | None, Seen | None, bool]:
    """The server that a client uses, the evidence, and whether that is only by exclusion."""
    servers = _servers(cluster, pod.namespace, product)
    if cluster.root(pod) in servers:
        return cluster.root(pod), None, False
    for address in addresses(pod, cluster.get):
        service = cluster.get(address.service(pod.namespace))
        for server in (one for one in servers if service and pods.serves(service, one)):
            return server, spec(pod, f"{pod} has the address {address}, which is {server}."), False
    ip = re.compile(rf"(?<![\d.]){re.escape(pod.get('status.podIP', 'none'))}(?!\d)")
    for server, own in [(one, own) for one in servers for own in cluster.pods_of(one)]:
        for name in (one["name"] for one in pods.statuses(own)):
            for line in (line for line in cluster.log(own, name) if ip.search(line.text)):
                return server, cluster.logged(own, name, line)._replace(origin="server"), False
    if len(servers) == 1:
        return servers[0], spec(servers[0], f"{servers[0]} is the only {product} here."), True
    started = [
        one
        for one in servers
        if any(cluster.now - p.created < _LATELY for p in cluster.pods_of(one))
    ]
    if len(started) == 1:
        text = f"Of the {len(servers)} {product} servers here, only {started[0]} has new pods."
        return started[0], status(started[0], text), True
    return None, None, True
