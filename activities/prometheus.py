"""The collector that asks Prometheus for node_exporter's series around an alert."""

import asyncio
import math
import time
from typing import Any

from temporalio import activity

from firsthand.activities import web
from firsthand.activities.messages import CollectInput
from firsthand.activities.sharing import Sharing
from firsthand.activities.threads import with_heartbeats
from firsthand.config import Settings, secret
from firsthand.core.alert import Alert
from firsthand.diagnosis import promql
from firsthand.diagnosis.capture import Capture, Frame, Seen
from firsthand.diagnosis.causes.mounts import mount_name
from firsthand.diagnosis.fleet import plain
from firsthand.diagnosis.history import HISTORY, History, Points

_POINTS = 240
_AT_ONCE = 4  # histories, of about a dozen small queries each
_AFTER_END = 600  # seconds of calm that show a resolved alert's spike as over
_PEER_STEP = 60  # seconds; a longer rate over a whole job would be a heavy query
_MAX_PEERS, _MAX_GROUPS = 1000, 20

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
        job = f"job={promql.quoted(found.get('job', ''))}"
        own = f"{job},{label}={promql.quoted(found[label])}"
        mount = mount_name(alert)
        measures = promql.measures(own, label, step, mount)
        # A rate outlives its host by minutes, so only scrapes that worked count.
        live = f" and on ({label}) up{{{own}}} == 1"
        queries = [f"max(up{{{own}}})", *(f"({query}){live}" for query in measures.values())]
        up, *rows = [await self.query(query, **span) for query in queries]
        if not up:
            return None
        peers, groups = list[Row](), list[Row]()
        if query := promql.measures(job, label, min(step, _PEER_STEP), mount).get(wanted.kind):
            peers = await self.query(query, time=_fired(alert, end))
        exporters = f"{label}=~{promql.any_port(found[label])}"
        if query := promql.groups(wanted.kind, exporters, own, step):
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
        for name in (label, "nodename"):
            selector = f"{name}=~{promql.any_port(host)}"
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


def _fired(alert: Alert, end: float) -> float:
    return round(min(end, alert.starts_at.timestamp()) if alert.starts_at else end, 3)


def _points(row: dict[str, Any]) -> Points:
    pairs = [(float(at), float(value)) for at, value in row.get("values") or [row["value"]]]
    return [(at, round(value, 4)) for at, value in pairs if math.isfinite(value)]
