"""Tries Prometheus for `firsthand doctor`."""

from firsthand.config.settings import Settings
from firsthand.core.doctor import DoctorResult
from firsthand.core.errors import InputError
from firsthand.integrations.prometheus import prometheus
from firsthand.io import web
from firsthand.servers.prometheus import Queries


@prometheus.doctor
async def check(settings: Settings) -> list[DoctorResult]:
    if not settings.prometheus.url:
        return []
    label = settings.prometheus.host_label
    query = f'count(node_uname_info{{{label}!=""}})'
    try:
        rows = await Queries(settings.prometheus).need("hosts", query, {})
    except (web.Failed, InputError) as error:
        fix = "check prometheus.url and PROMETHEUS_TOKEN"
        return [DoctorResult("prometheus", "failed", f"{error}; {fix}")]
    if not rows:
        fix = "scrape node_exporter, or set prometheus.host_label"
        return [DoctorResult("prometheus", "limited", f"no host has the label {label}; {fix}")]
    hosts = rows[0][1][0][1]
    return [DoctorResult("prometheus", "ok", f"it has node_exporter on {hosts:.0f} host(s)")]
