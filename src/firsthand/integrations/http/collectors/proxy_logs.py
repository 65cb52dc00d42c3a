"""Reads the end of a proxy's logs."""

import re
from collections import Counter
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from firsthand.config.settings import Settings
from firsthand.core.literals import without_data
from firsthand.core.text import one_line
from firsthand.core.times import fixed_zone
from firsthand.hosts.host import Host
from firsthand.integrations.http.collectors.proxy_process import ProxyProcess
from firsthand.integrations.http.facts import ProxyError
from firsthand.integrations.http.proxies import access_log, nginx
from firsthand.integrations.http.proxies.access_log import Served
from firsthand.parsers.logs.syntax import zone_of
from firsthand.servers import processes
from firsthand.servers.server_logs import ServerLogs, logs_among

_ACCESS_TAIL, _ERROR_TAIL = 2 * 2**20, 2**18
_ERROR = re.compile(
    r"(?m)^([\d/]{10} [\d:]{8}) \[(?:error|crit|alert"
    r"|emerg)\] \S+ (?:\*\d+ )?(.*(?:\n(?![\d/]{10} ).+)*)"
)
_KINDS = {kind: re.compile(pattern) for kind, pattern in nginx.ERRORS.items()}


class ProxyLogs:
    def __init__(self, host: Host, settings: Settings, proxy: ProxyProcess | None) -> None:
        self._host, self._site = host, proxy and proxy.site
        self.access: dict[str, re.Pattern[str]] = {}
        opened = processes.descriptors(host, proxy.pids[:3]) if proxy else {}
        files = [pair for of_one in opened.values() for pair in of_one]
        streams = {"1": "/dev/stdout", "2": "/dev/stderr"}
        # Its standard streams may lead to a file.
        real = {streams[number]: path for number, path in files if number in streams}
        own = logs_among(files)
        for path, form in self._site.access_logs.items() if self._site else ():
            if host.is_file(path := real.get(path, path)) and not path.startswith("/dev/"):
                self.access[path] = access_log.line_pattern(form)
        if not self.access:
            is_haproxy = bool(proxy and proxy.product == "HAProxy")
            line = access_log.HAPROXY if is_haproxy else access_log.line_pattern(nginx.COMBINED)
            logs = ServerLogs(host, settings, own, "haproxy" if is_haproxy else "access")
            self.access = {tail.source: line for tail in (logs.own() or logs.configured())[:1]}
        named = [real.get(path, path) for path in self._site.error_logs] if self._site else []
        is_nginx = proxy and proxy.product == "nginx"
        self.error_logs = [
            path
            for path in dict.fromkeys([*named, *own] if is_nginx else ())
            if path not in self.access and host.is_file(path) and not path.startswith("/dev/")
        ]

    def sizes(self) -> dict[str, int]:
        return {path: self._host.stat(path).st_size for path in self.access}

    def requests(self, after: dict[str, int] | None = None) -> list[Served]:
        """Raises OSError."""
        found, host = list[Served](), self._host
        for path, line in self.access.items():
            if after:
                data = host.read_at(path, after[path], _ACCESS_TAIL).rpartition(b"\n")[0]
            else:
                data = host.read(path, _ACCESS_TAIL, tail=True)
            names = self._site.names if self._site else []
            found += access_log.requests_in(
                data.decode(errors="replace"), line, host.utc_offset(), names
            )
        return sorted(found, key=lambda request: request.ended)

    def errors(self, since: float) -> list[ProxyError]:
        counts, latest = Counter[tuple[str, str | None]](), {}
        for time, text in (one for path in self.error_logs for one in self._logged(path)):
            if time >= int(since) and self._is_ours(text):
                kinds = (kind for kind, words in _KINDS.items() if words.search(_head(text)))
                if kind := next(kinds, None):
                    counts[key := (kind, nginx.upstream_in(text))] += 1
                    latest[key] = time, text
        return [
            ProxyError(
                kind=kind,
                upstream=upstream,
                count=count,
                last=latest[kind, upstream][0],
                text=one_line(without_data(_head(latest[kind, upstream][1])), 300),
            )
            for (kind, upstream), count in counts.most_common(12)
        ]

    def _logged(self, path: str) -> list[tuple[float, str]]:
        with suppress(OSError):
            text = self._host.read(path, _ERROR_TAIL, tail=True).decode(errors="replace")
            if found := _ERROR.findall(text):
                last = int(_as_utc(found[-1][0]) * 1e6), False, 0, 0
                zone = zone_of(last, self._host.stat(path).st_mtime, self._host.utc_offset())
                return [(_as_utc(stamp) - zone, said) for stamp, said in found]
        return []

    def _is_ours(self, text: str) -> bool:
        server = re.search(r", server: ([^,]+),", text)
        return not (server and self._site and self._site.names) or server[1] in self._site.names


def _head(text: str) -> str:
    """Without the request, which a client wrote, and without PHP's trace and its arguments."""
    return text.partition("\n")[0].partition(", client: ")[0]


@lru_cache(maxsize=1024)
def _as_utc(stamp: str) -> float:
    return datetime.strptime(stamp, "%Y/%m/%d %H:%M:%S").replace(tzinfo=fixed_zone(0)).timestamp()
