"""The collector that asks Prometheus for node_exporter's series around an alert."""

import asyncio
import json
import math
import re
import time
from typing import Any

from temporalio import activity

from firsthand.activities import web
from firsthand.activities.messages import CollectInput
from firsthand.activities.sharing import Sharing
from firsthand.activities.threads import with_heartbeats
from firsthand.config import Settings, secret
from firsthand.core.alert import Alert
from firsthand.diagnosis.capture import Capture, Frame, Seen
from firsthand.diagnosis.causes.mounts import mount_name
from firsthand.diagnosis.fleet import plain
from firsthand.diagnosis.history import HISTORY, History, Points
from firsthand.parsers.alerts import host_of

_POINTS = 240
_AT_ONCE = 4  # histories, of about a dozen small queries each
_AFTER_END = 600  # seconds of calm that show a resolved alert's spike as over
_PEER_STEP = 60  # seconds; a longer rate over a whole job would be a heavy query
_MAX_PEERS, _MAX_GROUPS = 1000, 20
_STORAGE = 'fstype!~"squashfs|iso9660|erofs|ramfs|nsfs"'

Row = tuple[dict[str, str], Points]


class HistoryActivities:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings.prometheus
        self._web = web.Web()
        self._sharing = Sharing(settings.limits.model_copy(update={"collections": _AT_ONCE}))

    @activity.defn(name="firsthand.history")
    async def collect(self, wanted: CollectInput) -> Capture:
        if wanted.share_since is None:
            return await with_heartbeats(self._capture(wanted))
        alert = wanted.alert
        minute = alert.starts_at and alert.starts_at.replace(second=0, microsecond=0)
        key = wanted.kind, wanted.window, minute, alert.label("instance"), mount_name(alert)
        shared = self._sharing.get(
            alert.host or "", key, wanted.share_since, lambda: self._capture(wanted)
        )
        return await with_heartbeats(shared)

    async def _capture(self, wanted: CollectInput) -> Capture:
        try:
            async with asyncio.timeout(self._settings.timeout_seconds):
                history = await self._history(wanted)
        except web.Failed as error:
            return Capture.failed(HISTORY, f"{error}; check prometheus.url")
        except TimeoutError:
            return Capture.failed(HISTORY, f"no answer in {self._settings.timeout_seconds:g} s")
        if not history:
            reason = f"it has no node_exporter series of {wanted.alert.host} in the window"
            return Capture.failed(HISTORY, f"{reason}; check prometheus.host_label")
        coverage = (
            f"read {len(history.series)} series of {history.target}, {history.step:g} s apart"
        )
        return Capture.of(HISTORY, Seen([Frame(time.time(), facts=history.model_dump())], coverage))

    async def _history(self, wanted: CollectInput) -> History | None:
        alert, window, label, now = wanted.alert, wanted.window, self._label, time.time()
        end = min(now, window.end.timestamp() + _AFTER_END) if window.end else now
        step = max(1, math.ceil((end - window.start.timestamp()) / _POINTS))
        span = {"start": round(end - step * _POINTS, 3), "end": round(end, 3), "step": step}
        span["start"] += step * max(0, int((window.start.timestamp() - span["start"]) // step))
        if not (found := await self._find(alert, end)):
            return None
        job = f"job={quoted(found.get('job', ''))}"
        own = f"{job},{label}={quoted(found[label])}"
        measures = _measures(own, label, step, mount_name(alert))
        # A rate outlives its host by minutes, so only scrapes that worked count.
        live = f" and on ({label}) up{{{own}}} == 1"
        queries = [f"max(up{{{own}}})", *(f"({query}){live}" for query in measures.values())]
        up, *rows = [await self.query(query, **span) for query in queries]
        if not up:
            return None
        peers, groups = list[Row](), list[Row]()
        if query := _measures(job, label, min(step, _PEER_STEP), mount_name(alert)).get(
            wanted.kind
        ):
            peers = await self.query(query, time=_fired(alert, end))
        if query := _groups(wanted.kind, f"{label}=~{_on(found[label])}", own, step):
            groups = await self.query(query, **span)
        groups.sort(key=lambda row: -max(value for _, value in row[1]))
        return History(
            target=found[label],
            job=found.get("job", ""),
            step=step,
            up=up[0][1],
            series={name: row[0][1] for name, row in zip(measures, rows, strict=True) if row},
            peers={
                labels[label]: points[0][1]
                for labels, points in peers[:_MAX_PEERS]
                if labels.get(label, found[label]) != found[label]
            },
            groups={labels.get("groupname", ""): p for labels, p in groups[:_MAX_GROUPS]},
        )

    @property
    def _label(self) -> str:
        return self._settings.host_label

    async def _find(self, alert: Alert, at: float) -> dict[str, str] | None:
        """The host's node_exporter: by its label, or else by the name that it reports."""
        label, host = self._label, plain(alert.host or "")
        for selector in (f"{label}=~{_on(host)}", f"nodename=~{_on(host)}"):
            rows = await self.query(f"last_over_time(node_uname_info{{{selector}}}[1d])", time=at)
            known = [labels for labels, _ in rows if label in labels]
            exact = [labels for labels in known if labels[label] == alert.label(label)]
            if known:
                return (exact or known)[0]
        return None

    async def query(self, query: str, **when: float) -> list[Row]:
        path = "query_range" if "step" in when else "query"
        token = secret("PROMETHEUS_TOKEN")
        answer = await self._web.send(
            "POST",
            f"{self._settings.url}/api/v1/{path}",
            data={"query": query, **when},
            headers={"Authorization": f"Bearer {token}"} if token else {},
            seconds=self._settings.timeout_seconds,
        )
        try:
            rows = [(dict(row["metric"]), _points(row)) for row in answer["data"]["result"]]
        except (LookupError, TypeError, ValueError):
            raise web.Failed("its answer is not that of Prometheus") from None
        return [row for row in rows if row[1]]


def quoted(text: str) -> str:
    """A PromQL string. Its escapes are a superset of JSON's, but for surrogate pairs."""
    return json.dumps(text, ensure_ascii=False)


def _on(target: str) -> str:
    """A pattern for a host with any port. RE2 lets any punctuation be escaped."""
    name = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", host_of(target) or target)
    return quoted(rf"(?i)\[?{name}\]?(:\d+)?")


def _fired(alert: Alert, end: float) -> float:
    return round(min(end, alert.starts_at.timestamp()) if alert.starts_at else end, 3)


def _rate(series: str, step: int) -> str:
    """Over the step if that holds two scrapes, and otherwise between the last two."""
    return f"(rate({series}[{2 * step}s]) or irate({series}[5m]))"


def _measures(where: str, label: str, step: int, mount: str | None) -> dict[str, str]:
    by = f"by ({label})"
    disks = f"{where},mountpoint={quoted(mount)}" if mount else f"{where},{_STORAGE}"

    def cpu(more: str = "") -> str:
        return f"sum {by} {_rate(f'node_cpu_seconds_total{{{where}{more}}}', step)}"

    def disk(name: str) -> str:
        return f"node_filesystem_{name}{{{disks}}}"

    def traffic(way: str) -> str:
        return _rate(f'node_network_{way}_bytes_total{{{where},device!="lo"}}', step)

    def node(name: str) -> str:
        return f"node_{name}{{{where}}}"

    busy = ',mode=~"user|nice|system|irq|softirq"'
    cpus = f'node_cpu_seconds_total{{{where},mode="idle"}}'
    used = f"({disk('size_bytes')} - {disk('free_bytes')})"
    available = f"{node('memory_MemAvailable_bytes')} / {node('memory_MemTotal_bytes')}"
    return {
        "cpu": f"{cpu(busy)} / {cpu()}",
        "load": f"max {by} ({node('load1')}) / count {by} ({cpus})",
        "memory": f"max {by} (1 - {available})",
        "disk_space": f"max {by} ({used} / ({used} + {disk('avail_bytes')}))",
        "inodes": f"max {by} (1 - {disk('files_free')} / {disk('files')})",
        "disk_io": f"max {by} {_rate(node('disk_io_time_seconds_total'), step)}",
        "network": f"sum {by} ({traffic('receive')} + {traffic('transmit')})",
        "fd": f"max {by} ({node('filefd_allocated')} / {node('filefd_maximum')})",
    }


def _groups(kind: str, where: str, own: str, step: int) -> str | None:
    if kind == "cpu":
        used = _rate(f"namedprocess_namegroup_cpu_seconds_total{{{where}}}", step)
        whole = f'count(node_cpu_seconds_total{{{own},mode="idle"}})'
    elif kind == "memory":
        used = f'(namedprocess_namegroup_memory_bytes{{{where},memtype="resident"}})'
        whole = f"node_memory_MemTotal_bytes{{{own}}}"
    else:
        return None
    return f"topk(10, sum by (groupname) {used}) / scalar({whole})"


def _points(row: dict[str, Any]) -> Points:
    pairs = [(float(at), float(value)) for at, value in row.get("values") or [row["value"]]]
    return [(at, round(value, 4)) for at, value in pairs if math.isfinite(value)]
