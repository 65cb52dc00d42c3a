"""Reads what concerns one object, from the API or from a dump."""

import time
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.request import Request
from firsthand.hosts.host import Unavailable
from firsthand.hosts.reach import may_read
from firsthand.integrations.kubernetes import TYPE, configured, kubernetes
from firsthand.integrations.kubernetes.api import Api, NoAnswer, Refused, connect
from firsthand.integrations.kubernetes.dump import Dump
from firsthand.integrations.kubernetes.gather import Gatherer
from firsthand.integrations.kubernetes.kinds import CLUSTER, CONTROL_PLANE
from firsthand.integrations.kubernetes.objects import Ref
from firsthand.integrations.kubernetes.reader import Reader
from firsthand.integrations.kubernetes.snapshot import Snapshot

_RUNNING = ("Pod", "Deployment", "ReplicaSet", "ready workloads")


@kubernetes.query(TYPE, order=40, doctor=False)
def collect(request: Request) -> CollectorResult:
    settings = configured(request.settings)
    if not settings or not request.target or not request.target.id:
        raise Unavailable("the config has no [kubernetes] table; add one, which may be empty")
    ref = Ref.read(request.target.id)
    if settings.dump:
        dump = Dump(Path(settings.dump))
        return _gather(dump, ref, request, now=dump.saved, dump=True, units=_states(dump))
    with connect(settings) as api:
        try:
            readiness = _readiness(api)
        except NoAnswer as error:
            if ref.kind != CONTROL_PLANE:
                raise Unavailable(str(error)) from None
            seen = Snapshot(start=ref, now=time.time(), unanswered=str(error))
            return CollectorResult([Frame(seen.now, facts=seen.model_dump())], "asked /readyz")
        return _gather(api, ref, request, fixes=settings.fixes, **readiness)


def _readiness(api: Api) -> dict[str, Any]:
    """The server's clock, by which its objects are dated, and its own checks that fail."""
    try:
        answer = api.request("GET", "/readyz")
    except Refused as error:
        if error.status == 401:
            raise Unavailable("the API server refused the credentials; renew them") from None
        failed = [part.split()[0] for part in error.body.split("[-]")[1:]]
        return {"now": time.time(), "failed_checks": failed}
    date = answer.headers.get("date")
    return {"now": parsedate_to_datetime(date).timestamp() if date else time.time()}


def _gather(source: Api | Dump, ref: Ref, request: Request, **facts: Any) -> CollectorResult:
    if ref.kind not in (CONTROL_PLANE, CLUSTER):
        try:
            ref = ref._replace(kind=source.kind(ref.kind).name)
        except (Refused, NoAnswer) as error:
            raise Unavailable(str(error)) from None
    gatherer = Gatherer(reader := Reader(source))
    gatherer.gather(ref)
    store = reader.store
    objects = store.everything()
    seen = Snapshot(
        start=ref,
        objects=[obj.data for obj in objects],
        examined=sorted(gatherer.visited),
        absent=sorted(store.absent),
        whole=sorted(store.whole),
        logs=reader.logs,
        partial=any(kind in _RUNNING for kinds in reader.unread.values() for kind in kinds),
        hosts=[
            node.name
            for node in store.all("Node")
            if isinstance(source, Api) and may_read(node.name, request.settings)
        ],
        **facts,
    )
    unread = (f"{', '.join(what)}: {why}" for why, what in reader.unread.items() if what)
    where = "a dump" if seen.dump else f"{reader.requests} requests"
    coverage = f"kept {len(objects)} objects and {len(reader.logs)} logs, from {where}"
    frame = Frame(time.time(), facts=seen.model_dump(mode="json"))
    return CollectorResult([frame], coverage, "; ".join(unread))


def _states(dump: Dump) -> dict[str, dict[str, str]]:
    """The line that says whether each unit runs."""
    return {
        node: {
            unit: line.strip()
            for unit, text in units.items()
            for line in text.splitlines()
            if line.strip().startswith("Active:")
        }
        for node, units in dump.units.items()
    }
