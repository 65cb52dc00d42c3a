"""What an application depends on, and whether its sockets or its errors point there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from firsthand.integrations.http.facts import Dependencies, Dependency
from firsthand.parsers.connections import is_loopback, join, split
from firsthand.servers.facts import LoggedError, Peer, ServerProcess

# As drivers write an address: host:port, "host", port 1, host='a', port=1, and ('host', 1).
_ADDRESS = re.compile(
    r"""(?<![\w.-])(\d{1,3}(?:\.\d{1,3}){3}|[a-z][\w.-]*)"""
    r"""(?::|['"]?\)?, (?:port[ =])?)(\d{2,5})\b(?![.:]\d)"""
)
# An address may as well be a client's, or a line in a file. One that it called stands after these.
_CALLED = re.compile(
    r"""(?i)(?:://|\bto |server at |dial tcp |ECONNREFUSED |ETIMEDOUT |host=)\(?['"]?$"""
)
_OF_A_CALL = re.compile(
    r"(?i)connect|refused|timed? ?out|unreachable|reset|resol|HTTP ?Error|Server Error"
)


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
    known: Dependencies, process: ServerProcess, errors: Sequence[LoggedError]
) -> list[Link]:
    links = {server.target: Link(server, join(server.host, server.port)) for server in known.known}
    others: dict[str, Link] = {}

    def server_at(address: str) -> Dependency | None:
        twin = join("127.0.0.1", process.twins[address]) if address in process.twins else address
        return next((one for one in known.known if _is_at(one, address) or _is_at(one, twin)), None)

    def at(address: str) -> Link:
        server = server_at(address)
        return links[server.target] if server else others.setdefault(address, Link(None, address))

    def addresses_in(text: str) -> list[str]:
        """The configured and the connected first."""
        sure, called = [path for path in process.twins if path in text], []
        for found in _ADDRESS.finditer(text):
            address = join(found[1].replace("localhost", "127.0.0.1"), int(found[2]))
            if server_at(address) or address in others:
                sure.append(address)
            elif _CALLED.search(text, 0, found.start()) and _OF_A_CALL.search(text):
                called.append(address)
        return [one for one in sure + called if one not in (process.address, known.front)]

    for peer in process.peers:
        at(peer.address).peers.append(peer)
    for error in errors:
        named = [
            link
            for link in links.values()
            if link.server and re.search(link.server.mentions, error.text, re.I)
        ]
        # An address says which of several it is, or that it is none of them.
        chosen = [at(address) for address in addresses_in(error.text)[:1]]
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


def _is_at(server: Dependency, address: str) -> bool:
    host, port = split(address)
    if not port:
        is_its_socket = host.endswith(f".{server.port}") or (
            server.target.type != "postgres" and server.target.type in host.rpartition("/")[2]
        )
        return server.is_local and (host == server.host or is_its_socket)
    if is_loopback(host):
        return port == server.port and server.is_local
    return port == server.port and host in (*server.ips, server.host, server.machine)
