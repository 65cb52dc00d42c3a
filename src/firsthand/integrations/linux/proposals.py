"""The action that matches a verified cause."""

import re

from firsthand.core.times import iso
from firsthand.diagnosis.report import Hypothesis, Proposal, Subject
from firsthand.diagnosis.targets import HOST
from firsthand.integrations.linux import linux

# Ending the process ends these. A crash loop or a taken port needs a person's choice.
_OF_A_PROCESS = (
    "cpu_hog", "cpu_group", "short_lived_processes", "thread_leak", "memory_leak", "memory_hog",
    "io_hog", "fd_leak", "close_wait", "deleted_open_file", "connection_leak",
)  # fmt: skip
_OF_A_SERVICE = ("service_failed", "service_stopped", "not_listening")
_OF_A_FILE = ("growing_file", "large_file")
_LOG = re.compile(r"(?:\.(?:log|out|err)(?:\.\d+)?|[_-]log|^/var/log/.*[^z])$")


@linux.fix
def propose(cause: Hypothesis) -> Proposal | None:
    if cause.subject.job or (cause.target and cause.target.type != HOST):
        return None
    subject = cause.subject
    if cause.kind in _OF_A_FILE and subject.path and _LOG.search(subject.path):
        summary = f"Archive and truncate {subject.path}"
        return Proposal(action="truncate_log", params={"path": subject.path}, summary=summary)
    if cause.kind in _OF_A_SERVICE and (name := subject.unit or subject.command):
        return _restart(name, "systemd" if subject.unit else None)
    if cause.kind in _OF_A_PROCESS:
        return _end(subject, alone=cause.kind != "cpu_group")
    return None


def _end(subject: Subject, alone: bool) -> Proposal | None:
    if subject.supervisor:
        manager, _, name = subject.supervisor.partition(":")
        # Older collectors give a container's unit as if it were the host's.
        inside = manager == "systemd" and (subject.container or subject.pod)
        return _restart(name, manager) if name and not inside else None
    if not alone or not subject.pid or not subject.started:
        return None
    return Proposal(
        action="terminate_process",
        params={"pid": subject.pid, "started": iso(subject.started)},
        summary=f"Terminate pid {subject.pid} ({subject.command})",
    )


def _restart(name: str, manager: str | None) -> Proposal:
    params = {"name": name} | ({"manager": manager} if manager else {})
    return Proposal(action="restart_service", params=params, summary=f"Restart {name}")
