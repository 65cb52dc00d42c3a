"""The [telemetry] table."""

from firsthand.core.value import Setting


class TelemetrySettings(Setting):
    files: tuple[str, ...] = ()  # exports, or folders of them, which are read in place of stores
    reference: tuple[str, ...] = ()  # the same, from a time with no fault
    calls: dict[str, tuple[str, ...]] = {}  # by caller, where the telemetry doesn't show them
