"""Traces, logs and metrics of services, from their stores or from exported files."""

from typing import TYPE_CHECKING

from firsthand.diagnosis.integration import Integration
from firsthand.integrations.telemetry.settings import TelemetrySettings

if TYPE_CHECKING:
    from firsthand.config.settings import Settings

NAME, SERVICE = "telemetry", "service"
EVERY = "*"  # as a service's name: those at which requests enter
DEGRADED = "service_degraded"  # its requests are slower than before, fail, or go otherwise

telemetry = Integration(
    NAME, kinds={DEGRADED: SERVICE}, settings=TelemetrySettings, package=__name__
)


def configured(settings: "Settings") -> TelemetrySettings | None:
    """Its table, which turns it on even when empty, since Prometheus may have all that it needs."""
    return settings.table(NAME, TelemetrySettings) if NAME in dict(settings) else None
