"""A shop whose services use OpenTelemetry, and faults to find from their telemetry."""
