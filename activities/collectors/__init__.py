"""The built-in collectors. Each is a function from a host and a request to what it saw."""

from functools import partial

from firsthand.activities.collectors import (
    cgroups,
    changes,
    filesystems,
    kernel_log,
    logs,
    network,
    open_files,
    processes,
    scan,
    service,
    tools,
)
from firsthand.activities.collectors.request import Collector, Request
from firsthand.activities.collectors.tools import command

BUILT_IN: dict[str, Collector] = {
    "processes": processes.collect,
    "resample": partial(processes.collect, intervals=2),
    "cgroups": cgroups.collect,
    "filesystems": filesystems.collect,
    "open_files": open_files.collect,
    "scan": scan.collect,
    "network": network.collect,
    "kernel_log": kernel_log.collect,
    "service": service.namesakes,
    "systemd": service.systemd,
    "changes": changes.collect,
    "logs": logs.collect,
    "top": tools.top,
    "pidstat": tools.pidstat,
    "iostat": tools.iostat,
    "ss": tools.ss,
    "perf": tools.perf,
}

__all__ = ["BUILT_IN", "Collector", "Request", "command"]
