"""Where a service runs or what it is, among the targets that a walk may reach."""

from typing import TYPE_CHECKING

from firsthand.diagnosis.registry import installed
from firsthand.diagnosis.targets import HOST, Neighbour, Server, Target
from firsthand.hosts.machine import is_this_machine
from firsthand.hosts.reach import may_read
from firsthand.integrations.telemetry import SERVICE
from firsthand.integrations.telemetry.tables import Tables

if TYPE_CHECKING:
    from firsthand.config.settings import Settings

_KUBERNETES, _UNHEALTHY = "kubernetes", "kubernetes_health"
_PRODUCTS = {"postgresql": "postgres", "mariadb": "mysql", "valkey": "redis"}  # to target types
_ORIGINS = """
SELECT service, list(DISTINCT host) FILTER (host IS NOT NULL), mode(namespace), mode(workload)
FROM processes GROUP BY ALL
"""


def of_services(tables: Tables, settings: "Settings") -> dict[str, dict[str, Neighbour]]:
    found: dict[str, dict[str, Neighbour]] = {}
    for service, hosts, namespace, workload in tables.db.execute(_ORIGINS).fetchall():
        places = found.setdefault(service, {})
        if namespace and workload and _KUBERNETES in dict(settings):
            target = Target(type=_KUBERNETES, id=workload.replace("/", f"/{namespace}/"))
            places[_KUBERNETES] = Neighbour(target=target, kind=_UNHEALTHY)
        if len(hosts or ()) == 1 and may_read(hosts[0], settings):
            places[HOST] = Neighbour(target=Target(type=HOST, id=hosts[0]), kind="cpu")
    for server in installed().servers(settings):
        if server.target.type == SERVICE and server.target.id:
            found.setdefault(server.target.id, {})[SERVICE] = _neighbour(server)
    return found


def of_database(name: str, system: str, settings: "Settings") -> dict[str, Neighbour]:
    """`name` is its product and then its address, as its callers' spans give them."""
    kind = _PRODUCTS.get(system, system)
    servers = [server for server in installed().servers(settings) if server.target.type == kind]
    address = name.removeprefix(system).strip()
    fitting = [server for server in servers if not address or _is_at(server, address)]
    return {kind: _neighbour(fitting[0])} if len(fitting) == 1 else {}


def _is_at(server: Server, address: str) -> bool:
    host = address.removesuffix(f":{server.port}").strip("[]")
    is_short = server.host.startswith(f"{host}.") or host.startswith(f"{server.host}.")
    is_here = is_this_machine(host) and is_this_machine(server.host)
    return host in (server.host, server.target.id) or (is_short and ":" not in host) or is_here


def _neighbour(server: Server) -> Neighbour:
    return Neighbour(target=server.target, kind=server.kind, host=server.machine)
