"""Which service an alert is about. Its labels only choose among those in the config."""

import re
from typing import TYPE_CHECKING

from firsthand.core.alert import OTHER, Alert
from firsthand.core.errors import InputError
from firsthand.core.text import words_of
from firsthand.diagnosis.report import Caveat, Routing
from firsthand.diagnosis.request import RouteRequest
from firsthand.diagnosis.targets import Server, Target
from firsthand.hosts.machine import is_this_machine
from firsthand.hosts.reach import may_read
from firsthand.integrations.http import (
    ENDPOINT,
    ENDPOINT_FAILING,
    EXPIRING,
    FAILING,
    SERVICE,
    ServiceSettings,
    http,
    place_of,
    services,
)
from firsthand.parsers.connections import join

if TYPE_CHECKING:
    from firsthand.config.settings import Settings

_NAMING_LABELS = ("service", "job", "app", "backend", "proxy", "frontend", "pool")
_PLACING_LABELS = ("instance", "target", "url", "server_name", "vhost", "host")
_OF_A_WEB_SERVER = re.compile(
    r"(?:^|[ :])(?:nginx|haproxy|probe(?!_icmp|_dns)|php_?fpm|gunicorn|uwsgi|apache|traefik"
    r"|caddy|ssl|http)_"
)
_OF_REQUESTS = re.compile(
    r"http|request|response|latency|error|sl[oi]|envoy|availab|(?:^| )up(?: |$)"
)
_SAYS_SO = re.compile(
    r"\b(?:[45] ?xx|50\d|https?|errors?|fail\w*|latency|slow\w*|time ?outs?|down|unavailable"
    r"|unreachable|unhealthy|health\w*|probe|slo|burn|availability|response|apdex|p ?9\d|gateway"
    r"|upstream|backend|nginx|haproxy|fpm|workers?|site)\b|错误|延迟|超时|不可用|响应"
)
_OF_A_HOST = re.compile(
    r"\b(?:cpu|memory|mem|ram|swap|oom|disk|inodes?|file ?system|load|network|packets?|interface"
    r"|descriptors?|fd|i ?o)\b"
)
_EXPIRY = re.compile(r"expir|not_after|证书")


@http.route
def route(request: RouteRequest) -> Routing | None:
    alert, given, known = request.alert, request.target, services(request.settings)
    if given and given.type == ENDPOINT:
        try:
            return Routing(target=given, kind=ENDPOINT_FAILING, host=place_of(given.id or "")[0])
        except ValueError as error:
            raise InputError(f"The endpoint's URL is wrong: {error}.") from None
    if given and given.type != SERVICE:
        return None
    metrics, words = " ".join(request.metrics), words_of(alert.name)
    is_web = bool(_OF_A_WEB_SERVER.search(metrics))
    name = given.id if given else _meant(alert, known, is_web or bool(_SAYS_SO.search(words)))
    if not name or name not in known:
        return _unconfigured(name, alert) if given or is_web else None
    is_stated = bool(given) or request.kind in http.kinds
    if not is_stated and (
        not _OF_REQUESTS.search(metrics) and not is_web if metrics else _OF_A_HOST.search(words)
    ):
        return None
    kind = EXPIRING if _EXPIRY.search(f"{metrics} {words}") else FAILING
    is_about_requests = is_stated or metrics or kind == EXPIRING or _SAYS_SO.search(words)
    caveat = Caveat(
        reason=f"{name} answers its requests, but the alert may measure something else.",
        needs="Look at what the alert measures.",
        allows="cause",
    )
    return Routing(
        target=Target(type=SERVICE, id=name),
        kind=kind,
        host=machine_of(known[name], request.settings, alert.host),
        sure=is_web,
        caveat=None if is_about_requests else caveat,
    )


@http.servers
def servers(settings: "Settings") -> list[Server]:
    return [
        Server(
            target=Target(type=SERVICE, id=name),
            kind=FAILING,
            product=f"the service {name}",
            host=place_of(service.url)[0],
            port=place_of(service.url)[1],
            machine=machine_of(service, settings),
        )
        for name, service in services(settings).items()
    ]


def machine_of(service: ServiceSettings, settings: "Settings", alerted: str | None = None) -> str:
    """A public name is often a load balancer's. The alert's host may then be its proxy's."""
    hosts = [place_of(service.url)[0], *filter(None, [alerted])]
    readable = (host for host in hosts if may_read(host, settings))
    return service.host or next(readable, hosts[0])


def _meant(alert: Alert, known: dict[str, ServiceSettings], is_web: bool) -> str | None:
    labels = alert.labels
    if name := next((labels[key] for key in _NAMING_LABELS if labels.get(key) in known), None):
        return name
    places = {labels.get(key, "").rpartition("//")[2].partition("/")[0] for key in _PLACING_LABELS}
    for name, service in known.items() if is_web else ():
        host, port = place_of(service.url)
        if join(host, port) in places or (port in (80, 443) and host in places):
            return name
    # A proxy's exporter names no service.
    if (
        is_web
        and len(known) == 1
        and re.search("nginx|haproxy|fpm", f"{alert.name} {alert.expression}".lower())
    ):
        [(name, service)] = known.items()
        hosts = (alert.host or "localhost", service.host or place_of(service.url)[0])
        if not alert.label("service", "app") and (
            hosts[0] == hosts[1] or all(map(is_this_machine, hosts))
        ):
            return name
    return None


def _unconfigured(name: str | None, alert: Alert) -> Routing:
    caveat = Caveat(
        reason="No configured service fits this alert, so no cause was looked for.",
        needs=f"Add a [services.{name or 'NAME'}] table with its `url`, for the http integration. "
        "Name it after the alert's `service`, `job` or `app` label.",
    )
    target = Target(type=SERVICE, id=name)
    return Routing(target=target, kind=OTHER, host=alert.host, sure=False, caveat=caveat)
