"""An occurrence of an alert has one run, whose id derives from it. The recipe may never change."""

from datetime import datetime

from firsthand.actions.request import digest, slug
from firsthand.parsers.alerts import Received

INCIDENT, PREFIX = "firsthand.incident", "alert-"
RESOLVED = "resolved"  # the signal


def series_of(received: Received) -> str:
    """What the ids of all its occurrences begin with."""
    alert = received.alert
    own = digest(received.fingerprint, alert.name, alert.host, length=12)
    return PREFIX + "-".join(filter(None, [slug(alert.name), slug(alert.host or ""), own]))


def run_of(series: str, began: datetime) -> str:
    # To the millisecond, since Alertmanager's API gives no more of what its webhook gives whole.
    return f"{series}-{began:%Y%m%dT%H%M%S}.{began.microsecond // 1000:03d}Z"
