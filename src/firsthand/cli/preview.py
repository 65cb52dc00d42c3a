"""Tries the way to hosts for `doctor`, and previews an Alertmanager's alerts."""

import asyncio
import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from temporalio.client import Client

from firsthand.activities.diagnosis.collect import CollectActivities
from firsthand.cli import doctor_checks
from firsthand.config.environment import secret
from firsthand.config.settings import Settings
from firsthand.core.alert import OTHER, Alert
from firsthand.core.errors import InputError
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.fleet import Route
from firsthand.diagnosis.planning import PlanInput, make_plan
from firsthand.diagnosis.registry import installed
from firsthand.diagnosis.report import Focus
from firsthand.diagnosis.targets import HOST, Target
from firsthand.hosts.collecting import CollectInput, collectors_for, request_for
from firsthand.io import web
from firsthand.oncall.settings import read_url
from firsthand.parsers import alerts


class HostAccess(NamedTuple):
    unreachable: str | None
    blind: list[str]


class Row(NamedTuple):
    name: str
    kind: str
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
        self._collectors = collectors = collectors_for(settings)
        of_hosts = {"", *(one.name for one in installed().all if HOST in one.kinds.values())}
        self.known = [
            name
            for name, spec in collectors.items()
            if spec.doctor and spec.on_host and not spec.args and spec.integration in of_hosts
        ]
        self._activities = CollectActivities(settings, collectors)
        self._window = Window(
            start=datetime.now(UTC) - timedelta(minutes=settings.lookback_minutes)
        )

    async def collect(self, name: str, way: Route) -> Capture:
        focus = Focus(pids=(os.getpid(),) if way.via == "local" else ())
        wanted = self._input(name, Alert(name="doctor", host=way.host))
        return await self._activities.collect(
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
        for name, spec in self._collectors.items():
            wanted = self._input(name, Alert(name="doctor", host=way.host))
            if (
                spec.when
                and not spec.on_host
                and spec.when(request_for(spec, wanted, self._settings))
            ):
                found.append(await self._activities.query(wanted))
        gaps = [(capture.collector, capture.missing or capture.blind) for capture in found]
        return HostAccess(None, [f"{name}: {gap}" for name, gap in gaps if gap])

    async def preview(self, client: Client | None, alert: Alert) -> Row:
        wanted = PlanInput(key="doctor", alert=alert, at=datetime.now(UTC), on_call=True)
        plan, access = make_plan(wanted, self._settings), HostAccess(None, [])
        if way := plan.route:
            access = await self.look(client, way, plan.base + plan.extended)
        spots = ["its kind is unknown, so it gets context only; add a [[kinds]] rule"]
        spots *= plan.kind == OTHER
        if caveat := plan.caveat:
            spots = [f"{caveat.reason} {caveat.needs}"] * (caveat.allows != "cause")
        return Row(
            alert.name,
            plan.kind,
            (plan.alert or alert).host,
            way.via if way and not way.refusal else None,
            not access.unreachable,
            access.unreachable,
            spots + access.blind,
        )

    def _input(self, name: str, alert: Alert) -> CollectInput:
        return CollectInput(
            key="doctor",
            collector=name,
            alert=alert,
            window=self._window,
            share_since=0,
            target=Target(type=HOST, id=alert.host),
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
