"""Tries each store of telemetry for `firsthand doctor`."""

import asyncio
import os
import time
from typing import Any

from firsthand.config.settings import Settings
from firsthand.core.doctor import DoctorResult
from firsthand.core.errors import InputError
from firsthand.integrations.telemetry import NAME, configured, telemetry
from firsthand.integrations.telemetry.sources import prometheus, stores
from firsthand.integrations.telemetry.sources.client import Store
from firsthand.integrations.telemetry.sources.metric_queries import HISTOGRAMS
from firsthand.io import web
from firsthand.servers.prometheus import Queries


@telemetry.doctor
async def check(settings: Settings) -> list[DoctorResult]:
    if not (table := configured(settings)):
        return []
    paths = [*table.files, *table.reference]
    rows = [
        DoctorResult(f"{NAME}.files", "failed", f"{path} can't be read; check its path")
        for path in paths
        if not os.access(os.path.expanduser(path), os.R_OK)
    ]
    if table.files:
        return rows or [DoctorResult(f"{NAME}.files", "ok", "they are read in place of stores")]
    traces = stores.of_traces(table, table.timeout_seconds)
    tries = list(map(_tried, [*traces, *stores.of_logs(table, table.timeout_seconds)]))
    if settings.prometheus.url:
        tries.append(_metrics(settings))
    elif not traces:
        fix = "set telemetry.jaeger, telemetry.tempo or prometheus.url"
        rows.append(DoctorResult(NAME, "limited", f"it has no traces or metrics; {fix}"))
    return [*rows, *await asyncio.gather(*tries)]


async def _tried(store: Store[Any]) -> DoctorResult:
    row = f"{NAME}.{store.name.lower()}"
    try:
        services = await store.services()
    except (web.Failed, InputError) as error:
        return DoctorResult(row, "failed", f"{error}; {store.fix}")
    if not services:
        return DoctorResult(row, "limited", f"it has nothing with a service's name; check {row}")
    return DoctorResult(row, "ok", f"it has data of {len(services)} service(s)")


async def _metrics(settings: Settings) -> DoctorResult:
    row = f"{NAME} metrics"
    try:
        counters = await prometheus.scrape_intervals(Queries(settings.prometheus), time.time())
    except (web.Failed, InputError) as error:
        return DoctorResult(row, "failed", f"{error}; check prometheus.url and PROMETHEUS_TOKEN")
    if found := [one.metric for one in HISTOGRAMS if one.counter in counters]:
        return DoctorResult(row, "ok", f"Prometheus has {', '.join(found)}")
    return DoctorResult(row, "limited", f"{prometheus.NO_SERIES}; have Prometheus scrape some")
