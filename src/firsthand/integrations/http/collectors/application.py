"""Watches the process behind an endpoint, and asks it once, on its own host."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlsplit

from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.request import Request
from firsthand.hosts.host import Host
from firsthand.integrations.http import ENDPOINT_FAILING, http, services
from firsthand.integrations.http.collectors.probe import USER_AGENT
from firsthand.integrations.http.proxies.config import address_of
from firsthand.parsers.connections import join, split
from firsthand.servers.answers import told
from firsthand.servers.watch import Watch

_LOOKS, _INTERVAL, _ANSWER_SECONDS = 4, 0.15, 0.6


@http.collector("application", kinds=(ENDPOINT_FAILING,), order=32, doctor=False)
def collect(host: Host, request: Request) -> CollectorResult:
    url = (request.target and request.target.id) or ""
    watch, began = Watch(host, request, address_of(url), None), host.now()
    service = services(request.settings).get((request.caller and request.caller.service) or "")
    with ThreadPoolExecutor(1) as thread:
        # Only a proxy's own HTTP upstream is asked, and only for the path in the config.
        may_ask = service and watch.listeners and url.startswith("http:")
        asked = (
            service and may_ask and thread.submit(_ask, host, watch.listeners[0].local, service.url)
        )
        facts = watch.run(_LOOKS, _INTERVAL).model_dump() | told(request)
        facts |= {"asked": asked.result()} if asked else {}
    return CollectorResult([Frame(began), Frame(host.now(), facts=facts)], *watch.coverage())


def _ask(host: Host, listener: str, url: str) -> dict[str, object]:
    (ip, port), parts = split(listener), urlsplit(url)
    address = join({"0.0.0.0": "127.0.0.1", "*": "127.0.0.1", "::": "::1"}.get(ip, ip), port)
    path = quote(parts.path or "/", "/%:@")
    question = f"GET {path} HTTP/1.0\r\nHost: {parts.netloc}\r\nUser-Agent: {USER_AGENT}\r\n\r\n"
    try:
        status = re.match(r"HTTP/\S+ (\d{3})", host.ask(address, question, _ANSWER_SECONDS))
    except OSError:
        status = None
    return {"path": path, "status": status and int(status[1]), "seconds": _ANSWER_SECONDS}
