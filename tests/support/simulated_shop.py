"""Made-up traces and logs of a small shop, in which a test says what goes wrong and when.

front → catalog → stock
      → checkout → payment → PostgreSQL
                 → stock
"""

import json
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from firsthand import Alert, Settings
from firsthand.testing import record
from support import exports
from support.examine import examine_alert

START, ONSET, END = 1_700_000_000, 1_700_000_300, 1_700_000_420
CALLS = {"front": ["catalog", "checkout"], "catalog": ["stock"], "checkout": ["payment", "stock"]}
DATABASE = {"db.system": "postgresql", "server.address": "127.0.0.1", "server.port": 5432}


@dataclass
class Visit:
    """One request in one service. A fault changes these before it is carried out."""

    service: str
    caller: str | None
    random: random.Random
    route: str = "GET /a"
    instance: str = "1"
    version: str = "1.0"
    ms: float = 10
    way_ms: float = 1  # from its caller
    query_ms: float = 2
    fails: bool = False
    is_down: bool = False
    patience_ms: float = 1e9  # for each of its calls
    forgives: bool = False  # a call that fails
    side_by_side: bool = False
    calls: list[str] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)


class _Shop:
    def __init__(self, fault, always):
        self.fault, self.always = fault, always
        self.random, self.ids, self.documents = random.Random(7), count(1), []

    def visit(self, service, caller, trace, parent, at):
        """Gives when its reply arrives, and whether it failed."""
        visit = Visit(service, caller, self.random, calls=list(CALLS.get(service, ())))
        visit.route, visit.instance = (self.random.choice(x) for x in (["GET /a", "GET /b"], "12"))
        visit.logs = [f"INFO handled the request for {self.random.randrange(999)}"]
        for change in filter(None, [self.always, at >= ONSET and self.fault]):
            change(visit)
        if visit.is_down:
            return at + 0.001, True
        own, began, spans = next(self.ids), at + visit.way_ms / 1000, []
        ready = end = began + visit.ms * self.random.uniform(0.7, 1.3) / 1000
        failed = visit.fails
        for callee in visit.calls:
            call, start = next(self.ids), ready if visit.side_by_side else end
            done, lost = self.visit(callee, service, trace, call, start)
            limit = start + visit.patience_ms / 1000
            done, lost = min(done, limit), lost or done > limit
            spans.append(_span(trace, call, own, start, done, lost, 3, {"peer.service": callee}))
            end, failed = max(end, done), failed or (lost and not visit.forgives)
        if service == "payment":
            start, end = end, end + visit.query_ms / 1000
            spans.append(_span(trace, next(self.ids), own, start, end, False, 3, DATABASE))
        spans.append(_span(trace, own, parent, began, end, failed, 2, {}) | {"name": visit.route})
        tags = {
            "service.instance.id": f"{service}-{visit.instance}",
            "service.version": visit.version,
        }
        tags |= {"k8s.namespace.name": "shop", "k8s.deployment.name": service}
        place = {"traceId": trace, "spanId": f"{own:016x}", "timeUnixNano": str(int(began * 1e9))}
        lines = [place | {"body": {"stringValue": text}} for text in visit.logs]
        self.documents += [exports.traces(exports.batch(service, *spans, tags=tags))]
        self.documents += [exports.logs(service, *lines)] * bool(lines)
        return end, failed


def _span(trace, number, parent, start, end, failed, kind, tags):
    times = {"startTimeUnixNano": str(int(start * 1e9)), "endTimeUnixNano": str(int(end * 1e9))}
    status = {"code": 2, "message": "out of luck"} if failed else {}
    return exports.span(number, parent, trace=trace, tags=tags, kind=kind, status=status) | times


def export(fault=None, always=None, more_traffic=1):
    """Writes export/shop.json, with a request each second."""
    shop, at = _Shop(fault, always), START
    while at < END:
        shop.visit("front", None, f"{next(shop.ids):032x}", None, at)
        at += 1 / (more_traffic if at >= ONSET else 1)
    Path("export").mkdir(exist_ok=True)
    Path("export/shop.json").write_text("\n".join(map(json.dumps, shop.documents)))


def at(service, **fields):
    """A fault that sets these fields in one service."""
    return lambda visit: vars(visit).update(fields if visit.service == service else {})


def alert(name="HighLatency", fired=ONSET + 60):
    return Alert(
        name=name, labels={"service": "front"}, starts_at=datetime.fromtimestamp(fired, UTC)
    )


def settings(**more):
    return Settings(**{"telemetry": {"files": [str(Path("export").absolute())]}} | more)


def findings(name="HighLatency", **more):
    return examine_alert(settings(**more), alert(name))[0]


async def report(address, name="HighLatency", **more):
    return await record(alert(name), "recording", settings(**more), address)
