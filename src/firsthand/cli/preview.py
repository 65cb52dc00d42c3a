"""Tries the way to hosts for `doctor`, and previews an Alertmanager's alerts."""

import asyncio
import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from temporalio.client import Client

from firsthand.activities.diagnosis.collect import HostActivities
from firsthand.activities.diagnosis.messages import CollectInput
from firsthand.cli import doctor_checks
from firsthand.config.environment import secret
from firsthand.config.settings import Settings
from firsthand.core.alert import Alert, Kind
from firsthand.core.errors import InputError
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.fleet import Route, route
from firsthand.diagnosis.report import Focus
from firsthand.diagnosis.templates import template_for
from firsthand.integrations.linux.caveats import caveat_for
from firsthand.integrations.linux.collectors import collectors_for
from firsthand.integrations.linux.collectors.presence import PRESENCE
from firsthand.integrations.prometheus.collectors.host_history import HistoryActivities
from firsthand.io import web
from firsthand.oncall.settings import read_url
from firsthand.parsers import alerts
from firsthand.parsers.alert_kinds import classify

_NEED_AN_ALERT = ("resample", "processes.later", "open_files.later", "scan", "service", PRESENCE)


class HostAccess(NamedTuple):
    unreachable: str | None
    blind: list[str]


class Row(NamedTuple):
    name: str
    kind: Kind
    host: str | None
    via: str | None
    reachable: bool
    reason: str | None
    blind_spots: list[str]


class HostChecker:
    """Runs collectors as a storm would: each once a host, and only so many at a time."""

    def __init__(self, settings: Settings) -> None:
        limits = settings.limits.model_copy(update={"share_seconds": 600})
        self._settings = settings = settings.model_copy(update={"limits": limits})
        collectors = collectors_for(settings)
        self.known = [name for name in collectors if name not in _NEED_AN_ALERT]
        self._hosts = HostActivities(settings, collectors)
        self._history = HistoryActivities(settings)
        self._window = Window(
            start=datetime.now(UTC) - timedelta(minutes=settings.lookback_minutes)
        )

    async def collect(self, name: str, way: Route) -> Capture:
        focus = Focus(pids=(os.getpid(),) if way.via == "local" else ())
        wanted = self._input(name, Alert(name="doctor", host=way.host))
        return await self._hosts.collect(
            wanted.model_copy(update={"focus": focus, "over_ssh": way.via == "ssh"})
        )

    async def look(self, client: Client | None, way: Route, names: Sequence[str]) -> HostAccess:
        if way.refusal:
            return HostAccess(way.refusal, [])
        if way.task_queue:
            if client and await doctor_checks.has_worker(client, way.task_queue):
                return HostAccess(None, ["not tried from here; run `firsthand doctor` on the host"])
            fix = f"run `firsthand worker --host {way.host}` there"
            return HostAccess(f"no worker polls {way.task_queue}; {fix}", [])
        found = await asyncio.gather(*(self.collect(n, way) for n in names if n in self.known))
        if lost := next((capture for capture in found if capture.unreachable), None):
            return HostAccess(lost.missing, [])
        if self._settings.prometheus.url:
            alert = Alert(name="doctor", host=way.host)
            found.append(await self._history.collect(self._input("history", alert)))
        gaps = [(capture.collector, capture.missing or capture.blind) for capture in found]
        return HostAccess(None, [f"{name}: {gap}" for name, gap in gaps if gap])

    async def preview(self, client: Client | None, alert: Alert) -> Row:
        settings = self._settings
        kind, way = classify(alert, settings.kinds), route(alert, settings.fleet, listed_only=True)
        template = template_for(kind or "other", settings.templates)
        sight = await self.look(client, way, template.base + template.extended)
        unknown = ["its kind is unknown, so it gets context only; add a [[kinds]] rule"]
        spots = unknown * (kind in (None, "other"))
        if caveat := caveat_for(alert, kind or "other", settings.kinds):
            spots = [f"{caveat.reason} {caveat.needs}"] * (caveat.allows != "cause")
        return Row(
            alert.name,
            kind or "other",
            way.host,
            None if way.refusal else way.via,
            not sight.unreachable,
            sight.unreachable,
            spots + sight.blind,
        )

    def _input(self, name: str, alert: Alert) -> CollectInput:
        return CollectInput(
            key="doctor", collector=name, alert=alert, window=self._window, share_since=0
        )


async def current_alerts(url: str, tenant: str | None = None) -> alerts.Delivery:
    """Those that would be sent: neither silenced nor inhibited."""
    try:
        base = (
            read_url(url if "://" in url else f"http://{url}").partition("#")[0].partition("?")[0]
        )
    except ValueError as error:
        raise InputError(f"--alerts: {error}.") from None
    headers = web.headers_for(secret("ALERTMANAGER_TOKEN"), tenant)
    try:
        listed = await web.Web().send(
            "GET",
            base.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts",
            params={"silenced": "false", "inhibited": "false"},
            headers=headers,
            seconds=20,
        )
        if not isinstance(listed, list):
            raise web.Failed("its answer is no list of alerts")
    except web.Failed as error:
        raise InputError(
            f"Can't read Alertmanager's alerts: {error}. Give its address, such as "
            "http://alertmanager:9093, and if it needs one, ALERTMANAGER_TOKEN."
        ) from None
    if not listed:
        return alerts.Delivery([], [], 0)
    return alerts.read_delivery(json.dumps(listed).encode())
