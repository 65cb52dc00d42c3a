"""A case's metrics and call graph, in the form of a dump's `metrics.json`."""

import csv
import math
import re
from collections import defaultdict
from datetime import datetime, tzinfo

from outside.cloudops.case import Case
from outside.cloudops.describe.text import Json

# The set's name for a metric, and Firsthand's.
_NAMES = {
    "p50latency": "median_latency",
    "p90latency": "latency",
    "p95latency": "latency",
    "rps": "request_rate",
    "success_rate": "success_rate",
    "cpu": "cpu",
    "cpu_cfs": "throttled",
    "network_receive": "packets",
    "tcp_retans": "retransmits",
}
# What precedes a pair of figures in an alert, and the metric that they are of.
_ALERT_WORDS = {
    "[RPS] |": "rps",
    "[cpu core] |": "cpu",
    "Inbound:": "network_receive",
    "[TCP Retransmission] |": "tcp_retans",
} | {f"{name}:": name for name in _NAMES if name.endswith("latency")}
_FIGURES = re.compile(
    rf"({'|'.join(map(re.escape, _ALERT_WORDS))}) Normal=([\d.]+)\D+-> Current=([\d.]+)"
)
_POINTS = 4  # for each of the two levels that an alert gives

Columns = dict[tuple[str, str], list[float | None]]  # by workload or node, and the set's metric


def read_metrics(case: Case, zone: tzinfo, nodes: set[str]) -> Json | None:
    """None where the case has neither a table of metrics nor an alert about one."""

    def seconds(text: str) -> float:
        return datetime.fromisoformat(text).replace(tzinfo=zone).timestamp()

    alerts = [alert for alert in case.read("alert.json").get("alerts", ()) if "time_range" in alert]
    window = [seconds(end) for alert in alerts[:1] for end in alert["time_range"].split(" ~ ")]
    if (file := case.folder / "metrics.csv").exists():
        table = csv.DictReader(file.read_text("utf-8-sig").splitlines())
        rows = {seconds(row.pop("time")): row for row in table}
        start, step, columns = _from_rows(rows)
        # With no alert to date the window, the table's first quarter is the baseline.
        window_start = window[0] if window else start + (max(rows) - start) / 4
    elif window:
        window_start, step = window[0], (window[1] - window[0]) / _POINTS
        start, columns = window_start - step * _POINTS, _from_alerts(alerts)
    else:
        return None
    found: Json = {"workloads": defaultdict(dict), "nodes": defaultdict(dict)}
    for (name, metric), values in columns.items():
        if metric in _NAMES and (name in nodes) == (metric == "tcp_retans"):
            if metric.endswith("latency"):  # the set writes 0 where no request was timed
                values = [value or None for value in values]
            found["nodes" if name in nodes else "workloads"][name][_NAMES[metric]] = values
    times = {"start": start, "step": step, "window_start": window_start}
    return times | found | {"calls": _calls(case)}


def _from_rows(rows: dict[float, dict[str, str]]) -> tuple[float, float, Columns]:
    start, second, *_, end = sorted(rows)
    step = second - start
    grid = [rows.get(start + n * step, {}) for n in range(round((end - start) / step) + 1)]
    columns: Columns = {}
    for heading in rows[start]:
        name, _, metric = heading.rpartition("-")
        values = (float(row.get(heading) or "nan") for row in grid)
        columns[name, metric] = [value if math.isfinite(value) else None for value in values]
    return start, step, columns


def _from_alerts(alerts: list[Json]) -> Columns:
    """Each is a step from its normal level to its current one."""
    columns: Columns = {}
    for alert in alerts:
        evidence = "\n".join(alert["evidence"])
        levels = [(_ALERT_WORDS[words], *pair) for words, *pair in _FIGURES.findall(evidence)]
        # An alert gives no normal level of throttling, and is raised when there is some.
        levels += [
            ("cpu_cfs", 0, now) for now in re.findall(r"cpu_cfs\] \| Val: ([\d.]+)", evidence)
        ]
        for metric, *pair in levels:
            columns[alert["name"], metric] = [float(one) for one in pair for _ in range(_POINTS)]
    return columns


def _calls(case: Case) -> dict[str, list[str]]:
    """The first level of each service's tree."""
    return {
        call.args["service_name"]: callees
        for call in case.calls("GetServiceDependencies")
        if (callees := re.findall(r"^[├└]── (\S+)", call.output, re.M))
    }
