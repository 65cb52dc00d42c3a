"""The built-in collectors. Each is a function from a host and a request to what it saw."""

import re
from collections.abc import Hashable, Mapping
from functools import partial

from firsthand.config.settings import COLLECTOR_NAME, Settings
from firsthand.core.errors import InputError
from firsthand.integrations.linux.collectors import (
    cgroups,
    changes,
    filesystems,
    kernel_log,
    log_digests,
    network,
    open_files,
    presence,
    processes,
    scan,
    service,
    tools,
    transfers,
)
from firsthand.integrations.linux.collectors.request import Collector, Request
from firsthand.integrations.linux.collectors.tools import command
from firsthand.integrations.linux.services import service_name

# A new one has a dot in its name, which no user's collector can have.
BUILT_IN: dict[str, Collector] = {
    "processes": processes.collect,
    "resample": partial(processes.collect, intervals=2),
    "processes.later": partial(processes.collect, intervals=3, interval=2),
    "cgroups": cgroups.collect,
    "filesystems": filesystems.collect,
    "open_files": open_files.collect,
    "open_files.later": open_files.collect,
    "scan": scan.collect,
    "network": network.collect,
    "ss.flows": transfers.collect,
    "kernel_log": kernel_log.collect,
    "service": service.matching_processes,
    "systemd": service.systemd,
    "changes": changes.collect,
    "logs": log_digests.collect,
    "top": tools.top,
    "pidstat": tools.pidstat,
    "iostat": tools.iostat,
    "ss": tools.ss,
    "perf": tools.perf,
}

# Built-in collectors that look at the window, and at the alert's service.
_WINDOWED, _OF_A_SERVICE = ("scan", "kernel_log", "changes", "logs"), ("service", "systemd", "logs")

__all__ = ["BUILT_IN", "Collector", "Request", "collectors_for", "needs_of"]


def collectors_for(
    settings: Settings, given: Mapping[str, Collector] | None = None
) -> dict[str, Collector]:
    known = dict(BUILT_IN)
    configured = [(name, command(spec)) for name, spec in settings.collectors.items()]
    for name, collector in [*configured, *(given or {}).items()]:
        if name in known or name == "recording":
            raise InputError(
                f"There is a collector named {name!r} already. Give yours another name."
            )
        if not re.fullmatch(COLLECTOR_NAME, name):
            raise InputError(
                f"A collector's name is lower-case letters, digits, _ and -, unlike {name!r}."
            )
        known[name] = collector
    for kind, template in settings.templates.items():
        if unknown := [name for name in template.base + template.extended if name not in known]:
            raise InputError(
                f"templates.{kind} names the collector {unknown[0]!r}, which doesn't exist. Define "
                f"it under [collectors], or choose from: {', '.join(known)}."
            )
    return known | {presence.PRESENCE: presence.collect}  # a fix's own, and for no template


def needs_of(name: str, request: Request) -> Hashable:
    """What a collector uses of a request. Requests that are alike in this can share a capture."""
    if name not in BUILT_IN and name not in request.settings.collectors:
        return request.alert.model_dump_json(), request.window, request.focus
    return (
        request.window if name in _WINDOWED else None,
        service_name(request.alert) if name in _OF_A_SERVICE else None,
        request.focus.mount if name == "scan" else None,
        request.focus.pids
        if name in ("processes", "resample", "processes.later", "perf")
        else None,
    )
