"""Finds the nginx or HAProxy that serves a site, and reads its config."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from firsthand.engine.plan import Row
from firsthand.hosts.host import Host
from firsthand.integrations.http.proxies import haproxy, nginx
from firsthand.integrations.http.proxies.config import Site
from firsthand.servers import processes

_PRODUCTS: dict[str, Literal["nginx", "HAProxy"]] = {
    "nginx": "nginx",
    "openresty": "nginx",
    "haproxy": "HAProxy",
}


@dataclass
class ProxyProcess:
    product: Literal["nginx", "HAProxy"]
    pid: int
    started: float
    workers: list[Row]
    arguments: list[str]
    config: str
    prefix: str
    files: dict[str, str]  # all of its config that could be read
    site: Site | None

    @property
    def pids(self) -> list[int]:
        return [self.pid, *(row["pid"] for row in self.workers if row["pid"] != self.pid)]


def masters(rows: dict[int, Row]) -> list[int]:
    return [
        pid
        for pid, row in rows.items()
        if row["command"] in _PRODUCTS
        and rows.get(row["ppid"], {}).get("command") != row["command"]
    ]


def find(host: Host, holders: set[int] | None, name: str, port: int | None) -> ProxyProcess | None:
    """`holders` have the port, if they can be seen. With no port, a load balancer is in front."""
    rows = processes.table(host)
    own = [p for p in masters(rows) if holders is None or holders & {*processes.family(rows, [p])}]
    found = [read(host, rows, pid, name, port) for pid in own[:8]]
    return next((one for one in found if one.site), found[0] if holders and found else None)


def read(
    host: Host, rows: dict[int, Row], pid: int, name: str = "", port: int | None = None
) -> ProxyProcess:
    product, arguments = _PRODUCTS[rows[pid]["command"]], processes.arguments(host, pid)
    files: dict[str, str] = {}
    folder = "/"
    with suppress(OSError):
        folder = host.link(f"/proc/{pid}/cwd")

    def texts(pattern: str) -> dict[str, str]:
        found = host.texts(*host.glob(posixpath.join(folder, pattern))[:200])
        files.update(found)
        return found

    if product == "nginx":
        config, prefix = (posixpath.join(folder, path) for path in nginx.paths_of(arguments))
        site = nginx.site_of(config, prefix, texts, name, port)
    else:
        paths, prefix = [posixpath.join(folder, p) for p in haproxy.configs_of(arguments)], folder
        parts = (
            text for path in paths for text in (texts(path) or texts(f"{path}/*.cfg")).values()
        )
        config, site = "".join(paths[:1]), haproxy.site_of("\n".join(parts), port)
    workers = [row for row in rows.values() if row["ppid"] == pid] or [rows[pid]]
    return ProxyProcess(
        product,
        pid,
        processes.started(host, rows[pid]),
        workers,
        arguments,
        config,
        prefix,
        files,
        site,
    )
