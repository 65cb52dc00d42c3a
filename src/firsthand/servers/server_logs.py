"""Finds a server's logs, and reads their ends."""

import re
import stat
from collections.abc import Iterable
from contextlib import suppress

from firsthand.config.settings import Settings
from firsthand.hosts.host import Host, Unavailable
from firsthand.parsers.logs.writers import writer_of
from firsthand.parsers.procfs import cgroup_owner, cgroup_paths
from firsthand.servers.log_errors import TAIL, Tail

_MOST_FILES = 12
_NAMED_A_LOG = re.compile(r"(?:\.(?:log|err|out|jsonl)|[_-]log)$|^/var/log/")
_USUAL = {
    "postgres": ("/var/log/postgresql/*.log",),
    "mysql": ("/var/log/mysql/error.log", "/var/log/mariadb/*.log", "/var/log/mysqld.log"),
    "redis": ("/var/log/redis/*.log",),
    "haproxy": ("/var/log/haproxy.log",),
}


def logs_among(descriptors: Iterable[tuple[str, str]]) -> list[str]:
    """Of a process's descriptors, each a number and what it is open on."""
    return [
        path
        for number, path in descriptors
        if path.startswith("/")
        and not path.startswith("/dev/")
        and (number in ("1", "2") or _NAMED_A_LOG.search(path))
    ]


class ServerLogs:
    """`writer` is as `writer_of` gives it."""

    def __init__(self, host: Host, settings: Settings, own: list[str], writer: str | None) -> None:
        self._host, self._settings, self._writer = host, settings, writer
        self._own = list(dict.fromkeys(own))[:_MOST_FILES]
        patterns = [*settings.logs, *(() if own else _USUAL.get(writer or "", ()))]
        written = {}
        for path in [*self._own, *(path for one in patterns for path in host.glob(one))]:
            with suppress(OSError):
                if stat.S_ISREG((info := host.stat(path)).st_mode):
                    written[path] = info.st_mtime
        self._own = [path for path in self._own if path in written]
        self.has_own = bool(self._own)
        others = sorted(written.keys() - set(self._own), key=lambda path: -written[path])
        self._configured = others[:_MOST_FILES]

    def own(self) -> list[Tail]:
        return self._read(self._own)

    def configured(self) -> list[Tail]:
        return self._read(self._configured)

    def journal(self, pid: int, since: float) -> list[Tail]:
        """Of its unit, for a server that writes no file."""
        groups = cgroup_paths(self._host.text(f"/proc/{pid}/cgroup") or "")
        unit = cgroup_owner(*groups.values()).get("unit")
        if not unit or not unit.endswith(".service"):
            return []
        command = ["journalctl", "-q", "--no-pager", "-n", "500", "-o", "json", "--all"]
        command += ["--output-fields=MESSAGE", f"--unit={unit}", f"--since=@{int(since) - 600}"]
        with suppress(Unavailable):
            data = self._host.run(command, 3).data
            return [Tail(f"the journal of {unit}", data)] if data.strip() else []
        return []

    def _read(self, paths: list[str]) -> list[Tail]:
        found = []
        for path in paths:
            with suppress(OSError):
                info, data = self._host.stat(path), self._host.read(path, TAIL, tail=True)
                if data.strip() and b"\0" not in data[-4096:] and writer_of(data) == self._writer:
                    found.append(Tail(path, data, info.st_mtime, self._settings.encoding_of(path)))
        return found
