"""The [telemetry] table."""

from pydantic import Field

from firsthand.core.value import Setting
from firsthand.oncall.settings import Base, Tenant


class StoreSettings(Setting):
    url: Base = Field(repr=False)
    tenant: Tenant | None = None


class LokiSettings(StoreSettings):
    service_label: str = Field(default="service_name", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")


class ElasticsearchSettings(Setting):
    url: Base = Field(repr=False)
    index: str = Field(default="logs-*,ss4o_logs-*", min_length=1)
    service_field: str | None = Field(default=None, min_length=1)


class TelemetrySettings(Setting):
    files: tuple[str, ...] = ()  # exports, or folders of them, which are read in place of stores
    reference: tuple[str, ...] = ()  # the same, from a time with no fault
    calls: dict[str, tuple[str, ...]] = {}  # by caller, where the telemetry doesn't show them
    jaeger: StoreSettings | None = None
    tempo: StoreSettings | None = None
    loki: LokiSettings | None = None
    elasticsearch: ElasticsearchSettings | None = None  # or OpenSearch
    timeout_seconds: float = Field(default=10, gt=0, le=60)
