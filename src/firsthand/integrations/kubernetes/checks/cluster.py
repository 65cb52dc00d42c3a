"""The snapshot as the checks see it, and which function examines each kind of object."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from firsthand.core.text import duration, one_line
from firsthand.integrations.kubernetes.checks.faults import Fault, Finding, Seen
from firsthand.integrations.kubernetes.kinds import WORKLOADS
from firsthand.integrations.kubernetes.links import time_of
from firsthand.integrations.kubernetes.logs import Line, log_name
from firsthand.integrations.kubernetes.objects import Obj, Ref
from firsthand.integrations.kubernetes.snapshot import Snapshot
from firsthand.integrations.kubernetes.store import Store

Examiner = Callable[["Cluster", Obj], Finding]

ANY = "*"  # the kinds that have no examiner of their own
RECENT = 600  # seconds in which an error or a restart still says something about now

_EXAMINERS: dict[str, Examiner] = {}


def examines(*kinds: str) -> Callable[[Examiner], Examiner]:
    def register(function: Examiner) -> Examiner:
        _EXAMINERS.update(dict.fromkeys(kinds, function))
        return function

    return register


class Cluster(Store):
    def __init__(self, snapshot: Snapshot, alerted: float | None = None) -> None:
        super().__init__(map(Obj, snapshot.objects))
        self.snapshot, self.now, self.alerted = snapshot, snapshot.now, alerted
        self.absent, self.whole = set(snapshot.absent), set(snapshot.whole)
        self.examined = set(snapshot.examined)
        self.gaps: list[str] = []
        self._findings: dict[Ref, Finding | None] = {}
        self._events = defaultdict[tuple[str, str], list[Obj]](list)
        for event in sorted(self.all("Event"), key=time_of, reverse=True):
            about = event.get("involvedObject.kind"), event.get("involvedObject.name")
            self._events[about].append(event)

    def examine(self, obj: Obj) -> Finding | None:
        """None while it is being examined already, which ends a cycle."""
        if obj.ref not in self._findings:
            self._findings[obj.ref] = None
            examiner = _EXAMINERS.get(obj.kind, _EXAMINERS[ANY])
            self._findings[obj.ref] = examiner(self, obj)
        return self._findings[obj.ref]

    def faults_of(self, obj: Obj | None) -> tuple[Fault, ...]:
        found = self.examine(obj) if obj and obj.ref in self.examined else None
        return found.faults if found and found.failing else ()

    def root(self, obj: Obj) -> Obj:
        """The workload whose template made it, or else itself."""
        for _ in WORKLOADS:  # owners could form a ring
            owner = self.get(obj.owner)
            obj = owner if owner and owner.kind in WORKLOADS else obj
        return obj

    def owned(self, owner: Obj, kind: str) -> list[Obj]:
        return [obj for obj in self.all(kind, owner.namespace) if obj.owner == owner.ref]

    def pods_of(self, workload: Obj) -> list[Obj]:
        """The newest first."""
        owners = {workload.ref, *(one.ref for one in self.owned(workload, "ReplicaSet"))}
        found = [pod for pod in self.all("Pod", workload.namespace) if pod.owner in owners]
        return sorted(found, key=lambda pod: -pod.created)

    def workloads(self, namespace: str) -> list[Obj]:
        found = (obj for kind in WORKLOADS for obj in self.all(kind, namespace))
        return [obj for obj in found if self.root(obj) is obj]

    def events(self, obj: Obj, reason: str = "", words: str = "") -> list[Obj]:
        """The newest first, without those of an earlier object of the same name."""
        return [
            event
            for event in self._events[obj.kind, obj.name]
            if (not obj.namespace or event.namespace == obj.namespace)
            and (not obj.namespace or event.get("involvedObject.uid", obj.uid) == obj.uid)
            and re.match(reason, event.get("reason", ""))
            and re.search(words, event.get("message", ""))
        ]

    def event(self, obj: Obj, reason: str = "", words: str = "") -> Seen | None:
        """The newest that fits, as evidence."""
        for event in self.events(obj, reason, words)[:1]:
            count = event.get("series.count") or event.get("count") or 1
            when = f"{f'{count} times, last ' * (count > 1)}{self.ago(time_of(event))}"
            text = f"{event.get('reason')} on {obj} ({when}): {event.get('message', '')}"
            return Seen("events", obj.ref, ends_of(text))
        return None

    def log(self, pod: Obj, container: str, previous: bool = False) -> list[Line]:
        return self.snapshot.logs.get(log_name(pod.ref, container, previous), [])

    def logged(self, pod: Obj, container: str, line: Line) -> Seen:
        times = f" {line.repeats} times" * (line.repeats > 1)
        return Seen("log", pod.ref, f"Container {container} of {pod} logged{times}: {line.text}")

    def ago(self, time: float) -> str:
        return f"{duration(max(0, self.now - time))} ago"

    def when(self, time: float) -> str:
        if self.alerted and time <= self.alerted <= self.now:
            return f"{duration(self.alerted - time)} before the alert"
        return self.ago(time)


def spec(obj: Obj | Ref, text: str) -> Seen:
    return Seen("spec", obj if isinstance(obj, Ref) else obj.ref, text)


def status(obj: Obj | Ref, text: str) -> Seen:
    return Seen("status", obj if isinstance(obj, Ref) else obj.ref, ends_of(text))


def ends_of(text: str, limit: int = 390) -> str:
    """Go wraps its errors from the left, so the reason is at the end."""
    text = " ".join(text.split())
    return one_line(
        text if len(text) <= limit else f"{text[: limit // 2]}…{text[-limit // 2 + 2 :]}"
    )


def listed(names: Iterable[object], most: int = 4) -> str:
    words = [str(name) for name in dict.fromkeys(names)]
    rest = [f"{len(words) - most} more"] * (len(words) > most)
    *first, last = [*words[:most], *rest] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last
