"""`firsthand.parse`: the parsers, and alerts with where each is routed."""

from typing import TYPE_CHECKING

from firsthand import parsers
from firsthand.core.times import iso

if TYPE_CHECKING:
    from firsthand.config.settings import Settings


def parse(tool: str, data: bytes | str) -> parsers.Parsed:
    """Reads a tool's output, a log or an alert payload into rows.

    Args:
        tool: top, pidstat, ps, vmstat, iostat, mpstat, df, free, ss, log or alerts.
        data: What it printed or sent.

    Raises:
        InputError: If the data holds no such report.

    Example:
        parse("df", text).rows[0]["mount"]
    """
    return parse_alerts(data) if tool == "alerts" else parsers.parse(tool, data)


def parse_alerts(data: bytes | str, settings: "Settings | None" = None) -> parsers.Parsed:
    # Imported here because they load pydantic, which the other parsers don't need.
    from firsthand.config.settings import Settings
    from firsthand.core.alert import OTHER
    from firsthand.diagnosis.routing import route_alert
    from firsthand.diagnosis.settings import labels_read_by
    from firsthand.parsers.alerts import read_alerts

    settings, rows = settings or Settings(), []
    keep = labels_read_by(settings.kinds, settings.fleet)
    for alert in read_alerts(parsers.prepared(data), keep, settings.senders):
        routing = route_alert(alert, settings)
        rows.append(
            {
                "name": alert.name,
                "status": alert.status,
                "host": routing.host,
                "kind": routing.kind or OTHER,
                "target": routing.target and routing.target.model_dump(),
                "starts_at": alert.starts_at and iso(alert.starts_at),
                "labels": alert.labels,
            }
        )
    return parsers.Parsed("exact", rows)
