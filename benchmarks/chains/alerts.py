"""The page, which says only that something is wrong at the front."""

import random
import time
from typing import Any
from urllib.parse import urlencode

from accuracy.cases import stamp
from chains.cases import Symptom

_REQUESTS = 'rate(http_requests_total{service="shop"%s}[5m])'
_ERROR_SHARE = "sum({}) / sum({}) > 0.05".format(_REQUESTS % ',status=~"5.."', _REQUESTS % "")
_BUCKETS = 'rate(http_request_duration_seconds_bucket{service="shop"}[5m])'
_ERRORS = [
    ("HighErrorRate", None),
    ("HighErrorRate", _ERROR_SHARE),
    ("Http5xxRateHigh", None),
    ("ShopErrors", _ERROR_SHARE),
    ("ErrorBudgetBurn", _ERROR_SHARE),
    ("CheckoutFailing", None),
]
_UNREACHABLE = [
    ("SiteDown", None),
    ("BlackboxProbeFailed", 'probe_success{service="shop"} == 0'),
    ("EndpointDown", None),
]
_SLOW = [
    ("HighLatency", None),
    ("ShopSlow", f"histogram_quantile(0.95, sum by (le) ({_BUCKETS})) > 0.5"),
    ("SlowResponses", None),
]


def alert(fault: str, symptom: Symptom, answers: bool, began: float) -> dict[str, Any]:
    """An Alertmanager payload. `answers` is whether the front gives any HTTP answer."""
    choices = _SLOW if symptom == "slow" else _ERRORS if answers else _UNREACHABLE
    name, expression = random.Random(fault).choice(choices)
    labels = {"alertname": name, "service": "shop", "severity": "critical"}
    firing = {"status": "firing", "labels": labels, "startsAt": stamp(min(began + 2, time.time()))}
    if expression:
        query = urlencode({"g0.expr": expression, "g0.tab": 1})
        firing["generatorURL"] = f"http://prometheus.invalid/graph?{query}"
    return {"version": "4", "alerts": [firing]}
