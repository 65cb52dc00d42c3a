"""Traces of 30 services, as the OpenTelemetry Collector's file exporter writes them."""

import json
import random
from collections import defaultdict
from pathlib import Path
from typing import Any

START, SECONDS = 1_780_000_000, 1800
ONSET = START + 1500
SERVICES = [f"service-{number:02}" for number in range(30)]
SLOWED = SERVICES[7]
_BATCH = 1000  # spans in a line
_INSTANCES = _ROUTES = _CALLEES = 3


def _attributes(given: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in given.items()
    ]


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _template(name: str, kind: int, attributes: dict[str, Any], failed: bool = False) -> str:
    ids = {"traceId": "%032x", "spanId": "%016x", "parentSpanId": "%s", "flags": 257}
    times = {"startTimeUnixNano": "%d", "endTimeUnixNano": "%d"}
    status = {"message": "out of stock", "code": 2} if failed else {}
    rest = {"attributes": _attributes(attributes), "status": status}
    return _compact({**ids, "name": name, "kind": kind, **times, **rest})


def _served(route: int, failed: bool) -> str:
    attributes = {
        "http.request.method": "GET",
        "http.route": f"/api/v1/things-{route}/{{id}}",
        "url.path": f"/api/v1/things-{route}/1234",
        "url.scheme": "http",
        "http.response.status_code": 500 if failed else 200,
        "network.protocol.version": "1.1",
    }
    return _template(f"GET {attributes['http.route']}", 2, attributes, failed)


def _called(service: str) -> str:
    attributes = {
        "http.request.method": "GET",
        "server.address": service,
        "server.port": 8080,
        "url.full": f"http://{service}:8080/api/v1/things/1234",
        "http.response.status_code": 200,
    }
    return _template("GET", 3, attributes)


def _resource(service: str, instance: int) -> str:
    attributes = {
        "service.name": service,
        "service.version": "1.4.2",
        "k8s.namespace.name": "shop",
        "k8s.deployment.name": service,
        "k8s.pod.name": f"{service}-5d8f7b9c4d-x7k2{instance}",
        "k8s.node.name": f"node-{instance}",
        "telemetry.sdk.language": "go",
        "telemetry.sdk.name": "opentelemetry",
    }
    return _compact({"attributes": _attributes(attributes)})


_SERVED = [[_served(route, failed) for failed in (False, True)] for route in range(_ROUTES)]
_CALLED = [_called(service) for service in SERVICES]
_RESOURCES = [[_resource(service, one) for one in range(_INSTANCES)] for service in SERVICES]
_QUERY = _template(
    "SELECT things",
    3,
    {
        "db.system.name": "postgresql",
        "db.query.text": "SELECT id, name, price FROM things WHERE id = $1",
        "server.address": "db.shop.svc",
        "server.port": 5432,
    },
)


class _Writer:
    def __init__(self) -> None:
        self.random, self.count, self.trace = random.Random(1), 0, 0
        self.waiting: dict[str, list[str]] = defaultdict(list)  # by resource

    def visit(self, service: int, parent: str, start: int) -> int:
        """A request to one service, which calls some of those below it. Gives when it ends."""
        pick = self.random.random
        spans = self.waiting[_RESOURCES[service][int(pick() * _INSTANCES)]]
        own = self.random.getrandbits(64)
        at = start + int((1 + pick()) * 2e6)
        if SERVICES[service] == SLOWED and start > ONSET * 10**9:
            at += 400 * 10**6
        callees = range(_CALLEES * service + 1, min(_CALLEES * (service + 1) + 1, len(SERVICES)))
        for callee in [one for one in callees if pick() < 0.6] if callees else [0]:
            call = self.random.getrandbits(64)
            end = self.visit(callee, f"{call:016x}", at + 10**5) if callee else at + 10**6
            template = _CALLED[callee] if callee else _QUERY
            spans.append(template % (self.trace, call, f"{own:016x}", at, at := end + 10**5))
            self.count += 1
        template = _SERVED[int(pick() * _ROUTES)][pick() < 0.002]
        spans.append(template % (self.trace, own, parent, start, at))
        self.count += 1
        return at

    def line(self) -> str:
        scope = '"scope":{"name":"otelhttp","version":"0.60.0"}'
        batches = (
            f'{{"resource":{resource},"scopeSpans":[{{{scope},"spans":[{",".join(spans)}]}}]}}'
            for resource, spans in self.waiting.items()
        )
        text = f'{{"resourceSpans":[{",".join(batches)}]}}\n'
        self.waiting.clear()
        return text


def write(path: Path, count: int) -> int:
    """Whole traces, up to about `count` spans. Gives how many there are."""
    writer, written = _Writer(), 0
    with path.open("w") as file:
        while writer.count < count:
            writer.trace = writer.random.getrandbits(128)
            writer.visit(0, "", int((START + SECONDS * writer.count / count) * 1e9))
            if writer.count >= min(count, written + _BATCH):
                written = writer.count
                file.write(writer.line())
    return writer.count
