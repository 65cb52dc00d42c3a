"""Looks up the expression of an alert that came without one, in Prometheus's rules API."""

import time
from typing import Any

from firsthand.config.settings import Settings
from firsthand.core.alert import Alert
from firsthand.core.errors import InputError
from firsthand.integrations.prometheus import prometheus
from firsthand.io import web
from firsthand.oncall.settings import PrometheusSettings
from firsthand.servers.prometheus import send

_SECONDS = 2  # a diagnosis can do without it
_KEPT_SECONDS = 60
_kept: dict[tuple[PrometheusSettings, str], tuple[float, list[dict[str, Any]]]] = {}


@prometheus.expression
async def look_up(alert: Alert, settings: Settings) -> str | None:
    """Rules often share a name, so it is the only one whose labels the alert doesn't contradict."""
    if not settings.prometheus.url:
        return None
    queries = {
        rule["query"]
        for rule in await _rules(settings.prometheus, alert.name)
        if all(
            "{{" in str(value) or alert.labels.get(name, value) == value
            for name, value in (rule.get("labels") or {}).items()
        )
    }
    return str(queries.pop()) if len(queries) == 1 else None


async def _rules(settings: PrometheusSettings, name: str) -> list[dict[str, Any]]:
    now = time.monotonic()
    for key in [key for key, (at, _) in _kept.items() if at < now - _KEPT_SECONDS]:
        del _kept[key]
    if kept := _kept.get((settings, name)):
        return kept[1]
    wanted = {"type": "alert", "rule_name[]": name, "exclude_alerts": "true"}
    try:
        answer = await send(settings, "GET", "rules", _SECONDS, params=wanted)
        rules = [rule for group in answer["data"]["groups"] for rule in group["rules"]]
        rules = [rule for rule in rules if rule["name"] == name and "query" in rule]
    except (web.Failed, InputError, LookupError, TypeError):
        rules = []  # the collectors' gaps say what is wrong with the server
    _kept[settings, name] = now, rules
    return rules
