"""The collector that asks Prometheus for node_exporter's series around an alert."""

import math
import time

from temporalio import activity

from firsthand.activities.diagnosis.messages import CollectInput
from firsthand.activities.diagnosis.sharing import Sharing
from firsthand.config.settings import Settings
from firsthand.core.alert import Alert
from firsthand.diagnosis.capture import Capture, CollectorResult, Frame
from firsthand.diagnosis.fleet import plain
from firsthand.hosts.host import Unavailable
from firsthand.integrations.linux.checks.mounts import mount_name
from firsthand.integrations.prometheus import promql
from firsthand.integrations.prometheus.api import Api, Queries, Row
from firsthand.integrations.prometheus.series import HISTORY, History
from firsthand.io import web
from firsthand.io.threads import with_heartbeats

_POINTS = 240
_AT_ONCE = 4  # histories, of about a dozen small queries each
_AFTER_END = 600  # seconds of calm that show a resolved alert's spike as over
_PEER_STEP = 60  # seconds; a longer rate over a whole job would be a heavy query
_MAX_PEERS, _MAX_GROUPS = 1000, 20


class HistoryActivities:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings.prometheus
        self._api = Api(settings.prometheus)
        self._sharing = Sharing(settings.limits.model_copy(update={"collections": _AT_ONCE}))

    @activity.defn(name="firsthand.history")
    async def collect(self, wanted: CollectInput) -> Capture:
        if wanted.share_since is None:
            return await with_heartbeats(self._capture(wanted))
        alert = wanted.alert
        minute = alert.starts_at and alert.starts_at.replace(second=0, microsecond=0)
        labels = ("instance", self._settings.host_label, self._settings.cluster_label)
        key = wanted.kind, wanted.window, minute, *map(alert.label, labels), mount_name(alert)
        shared = self._sharing.get(
            alert.host or "", key, wanted.share_since, lambda: self._capture(wanted)
        )
        return await with_heartbeats(shared)

    async def _capture(self, wanted: CollectInput) -> Capture:
        queries = Queries(self._api)
        try:
            history = await self._history(wanted, queries)
        except web.Failed as error:
            return Capture.failed(HISTORY, f"{error}; check prometheus.url")
        except Unavailable as error:
            return Capture.failed(HISTORY, str(error))
        if not history:
            reason = f"it has no node_exporter series of {wanted.alert.host} in the window"
            reason += "; check prometheus.host_label"
            return Capture.failed(HISTORY, queries.blind() or reason)
        coverage = (
            f"read {len(history.series)} series of {history.target}, {history.step:g} s apart"
        )
        frame = Frame(time.time(), facts=history.model_dump())
        return Capture.of(HISTORY, CollectorResult([frame], coverage, queries.blind()))

    async def _history(self, wanted: CollectInput, queries: Queries) -> History | None:
        alert, window, now = wanted.alert, wanted.window, time.time()
        label, by_cluster = self._settings.host_label, self._settings.cluster_label
        end = min(now, window.end.timestamp() + _AFTER_END) if window.end else now
        step = max(1, math.ceil((end - window.start.timestamp()) / _POINTS))
        span = {"start": round(end - step * _POINTS, 3), "end": round(end, 3), "step": step}
        span["start"] += step * max(0, int((window.start.timestamp() - span["start"]) // step))
        if not (found := await self._find(alert, end, queries)):
            return None
        cluster = found.get(by_cluster, "")
        job = f"job={promql.quoted(found.get('job', ''))},{by_cluster}={promql.quoted(cluster)}"
        own = f"{job},{label}={promql.quoted(found[label])}"
        mount = mount_name(alert)
        measures = promql.measures(own, label, step, mount)
        up = await queries.ask("up", f"max(up{{{own}}})", span)
        # A rate outlives its host by minutes, so only scrapes that worked count.
        live = f" and on ({label}) up{{{own}}} == 1"
        rows = {
            name: await queries.ask(name, f"({measures[name]}){live}", span)
            for name in sorted(measures, key=lambda name: name != wanted.kind)
        }
        series = {name: rows[name][0][1] for name in measures if rows[name]}
        scraped = sorted({(at, 1.0) for points in series.values() for at, _ in points})
        if not (up or scraped):
            return None
        peers, groups = list[Row](), list[Row]()
        exporters = f"{label}=~{promql.any_port(found[label])}"
        exporters += f",{by_cluster}=~{promql.exactly_or_absent(cluster)}" if cluster else ""
        if query := promql.groups(wanted.kind, exporters, own, step):
            groups = await queries.ask("groups", query, span)
        if query := promql.measures(job, label, min(step, _PEER_STEP), mount).get(wanted.kind):
            peers = await queries.ask("peers", query, {"time": _fired(alert, end)})
        groups.sort(key=lambda row: -max(value for _, value in row[1]))
        return History(
            target=found[label],
            job=found.get("job", ""),
            step=step,
            up=up[0][1] if up else scraped,
            series=series,
            peers={
                labels[label]: points[0][1]
                for labels, points in peers[:_MAX_PEERS]
                if labels.get(label, found[label]) != found[label]
            },
            groups={labels.get("groupname", ""): p for labels, p in groups[:_MAX_GROUPS]},
            partial=list(queries.problems),
        )

    async def _find(self, alert: Alert, at: float, queries: Queries) -> dict[str, str] | None:
        """The host's node_exporter: by its label, or else by the name that it reports."""
        label, by_cluster = self._settings.host_label, self._settings.cluster_label
        host, cluster = promql.any_port(plain(alert.host or "")), alert.label(by_cluster)
        # A plain Prometheus adds the cluster to its alerts, and not to its series.
        where = f",{by_cluster}=~{promql.exactly_or_absent(cluster)}" if cluster else ""
        for name in (label, "nodename"):
            query = f"last_over_time(node_uname_info{{{name}=~{host}{where}}}[1d])"
            rows = await queries.need("the host", query, {"time": at})
            known = [labels for labels, _ in rows if label in labels]
            known = [one for one in known if cluster and by_cluster in one] or known
            known = [one for one in known if one[label] == alert.label(label)] or known
            if len(clusters := sorted({one.get(by_cluster, '""') for one in known})) > 1:
                raise Unavailable(
                    f"it has {alert.host} in several clusters ({', '.join(clusters[:5])}); "
                    f"give the alert the label {by_cluster}"
                )
            if known:
                return known[0]
        return None

    async def query(self, query: str, **when: float) -> list[Row]:
        return (await self._api.query(query, self._settings.timeout_seconds, when)).rows


def _fired(alert: Alert, end: float) -> float:
    return round(min(end, alert.starts_at.timestamp()) if alert.starts_at else end, 3)
