"""What an application depends on, and whether its sockets or its errors point there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from firsthand.integrations.http.facts import Dependency
from firsthand.parsers.connections import is_loopback, join, split
from firsthand.servers.facts import LoggedError, Peer

# As drivers write an address: host:port, "host", port 1, host='a', port=1, and ('host', 1).
_ADDRESS = re.compile(
    r"""(?<![\w.-])(?<![^/]/)(\d{1,3}(?:\.\d{1,3}){3}|localhost|[a-z][\w-]*(?:\.[a-z][\w-]*)*(?=['"]))"""
    r"""(?::|['"]?\)?, (?:port[ =])?)(\d{2,5})\b(?!\.\d)"""
    r"""|(?:://|connecting to |connect to )([a-z][\w.-]*):(\d{2,5})\b"""
)
_OF_A_CONNECTION = re.compile(r"(?i)connect|refused|timed? ?out|unreachable|reset|http|url|resol")


@dataclass
class Link:
    """To a configured server, or else to an address."""

    server: Dependency | None
    address: str
    peers: list[Peer] = field(default_factory=list)
    errors: list[LoggedError] = field(default_factory=list)

    @property
    def name(self) -> str:
        if not self.server:
            return self.address
        product, name = self.server.product, self.server.target.id or ""
        return product if name in product.split() else f"{product} ({name})"

    @property
    def waiting(self) -> float:
        return sum(peer.waiting for peer in self.peers)

    @property
    def connections(self) -> int:
        return sum(peer.connections for peer in self.peers)


def links_of(
    known: Sequence[Dependency], peers: Sequence[Peer], errors: Sequence[LoggedError], own: str
) -> list[Link]:
    """`own` is the application's address."""
    links = {server.target: Link(server, join(server.host, server.port)) for server in known}
    others: dict[str, Link] = {}

    def at(address: str) -> Link:
        server = next((server for server in known if _is_at(server, address)), None)
        return links[server.target] if server else others.setdefault(address, Link(None, address))

    for peer in peers:
        at(peer.address).peers.append(peer)
    for error in errors:
        addresses = _addresses_in(error.text) - {own}
        named = [
            link
            for link in links.values()
            if link.server and re.search(link.server.mentions, error.text, re.I)
        ]
        # An address says which of several it is, or that it is none of them.
        chosen = [at(address) for address in sorted(addresses)[:1]]
        chosen = (
            chosen
            or [link for link in named if link.peers]
            or [link for link in named if link.server and link.server.declared]
        )
        for link in chosen or named * (len(named) == 1):
            link.errors.append(error)
    found = [
        link
        for link in links.values()
        if link.peers or link.errors or (link.server and link.server.declared)
    ]
    return [*found, *others.values()]


def _addresses_in(text: str) -> set[str]:
    found = _ADDRESS.findall(text) if _OF_A_CONNECTION.search(text) else []
    pairs = ((host or name, int(port or number)) for host, port, name, number in found)
    return {
        join("127.0.0.1" if host == "localhost" else host, port)
        for host, port in pairs
        if port < 2**16
    }


def _is_at(server: Dependency, address: str) -> bool:
    host, port = split(address)
    if not port:
        is_its_socket = host.endswith(f".{server.port}") or (
            server.target.type != "postgres" and server.target.type in host.rpartition("/")[2]
        )
        return server.is_local and (host == server.host or is_its_socket)
    if is_loopback(host):
        return port == server.port and server.is_local
    return port == server.port and (host in server.ips or host in (server.host, server.machine))
