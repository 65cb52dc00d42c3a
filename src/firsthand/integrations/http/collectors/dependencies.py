"""The configured servers with their addresses, so that a socket or an error can be traced."""

import asyncio
import socket
import time
from collections.abc import Iterable
from contextlib import suppress

from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.registry import installed
from firsthand.diagnosis.request import Request
from firsthand.diagnosis.targets import Server
from firsthand.hosts.machine import is_this_machine
from firsthand.integrations.http import ENDPOINT_FAILING, SERVICE, http, services
from firsthand.integrations.http.facts import Dependencies, Dependency
from firsthand.integrations.http.proxies.config import address_of

_RESOLVE_SECONDS = 1


def named_by(entry: str, servers: Iterable[Server]) -> list[Server]:
    """As postgres:main, postgres.main or just main."""
    return [
        one
        for one in servers
        if entry.strip()
        in (one.target.id, *(f"{one.target.type}{s}{one.target.id}" for s in ":. "))
    ]


@http.query("dependencies", kinds=(ENDPOINT_FAILING,), order=33)
async def collect(request: Request) -> CollectorResult:
    settings, here, own = (
        request.settings,
        request.alert.host or "",
        request.caller and request.caller.service,
    )
    servers = [
        s for s in installed().servers(settings) if (s.target.type, s.target.id) != (SERVICE, own)
    ]
    service = services(settings).get(own or "")
    declared = [
        one for entry in (service.depends_on if service else ()) for one in named_by(entry, servers)
    ]

    async def described(server: Server) -> Dependency:
        ips = await _ips(server.host)
        is_local = server.machine == here or all(
            is_this_machine(name, settings.host_aliases) for name in (server.machine, here)
        )
        return Dependency(
            **dict(server), ips=ips, is_local=is_local or here in ips, declared=server in declared
        )

    front = address_of(service.url) if service else None
    known = Dependencies(known=tuple(await asyncio.gather(*map(described, servers))), front=front)
    frame = Frame(time.time(), facts=known.model_dump())
    return CollectorResult([frame], f"the config has {len(servers)} other server(s)")


async def _ips(host: str) -> tuple[str, ...]:
    with suppress(OSError, UnicodeError):
        if not host.startswith("/"):
            asked = asyncio.get_running_loop().getaddrinfo(host, 0, type=socket.SOCK_STREAM)
            return tuple(
                {str(one[4][0]) for one in await asyncio.wait_for(asked, _RESOLVE_SECONDS)}
            )
    return ()
