"""Who would start a process again if it ended."""

from firsthand.hosts.host import Host
from firsthand.parsers import procfs

_OTHERS = {"runsv": "runit", "s6-supervise": "s6", "supervise": "daemontools"}
_SYSTEMD_TREES = ("/sys/fs/cgroup/systemd", "/sys/fs/cgroup/unified", "/sys/fs/cgroup")


def supervisor_of(host: Host, pid: int, ppid: int, groups: dict[str, str]) -> str | None:
    """The manager and, where Firsthand can restart it, the service: "systemd:web.service"."""
    parent = (host.text(f"/proc/{ppid}/cmdline") or "").split("\0")
    status = host.text(f"/proc/{pid}/status") or ""
    ids = next((line.split()[1:] for line in status.splitlines() if line.startswith("NSpid")), [])
    if any(argument.endswith("supervisord") for argument in parent[:3]):
        if len(ids) > 1:  # the host's supervisord may have a program of the same name
            return "a container's supervisor"
        name = _supervised_name(host, pid)
        return f"supervisor:{name}" if name else "supervisor"
    if other := _OTHERS.get((host.text(f"/proc/{ppid}/comm") or "").strip()):
        return other
    if len(ids) > 1 and ids[-1] == "1":
        return "a container's runtime"
    path = _systemd_path(groups)
    unit = procfs.cgroup_owner(path).get("unit")
    if not unit or not _is_oldest(host, pid, path):
        return None
    other = unit_of(host, groups)
    return f"{other}'s systemd" if other else f"systemd:{unit}"


def unit_of(host: Host, groups: dict[str, str]) -> str | None:
    """Whose a process's unit is, if not the host's. The host may have one of the same name."""
    path = _systemd_path(groups)
    if not procfs.unit_manager(path):
        return None
    # The host may itself be a container that sees its cgroups from outside.
    init = _systemd_path(procfs.cgroup_paths(host.text("/proc/1/cgroup") or ""))
    return procfs.unit_manager(path.removeprefix(init.removesuffix("/init.scope") + "/"))


def _systemd_path(groups: dict[str, str]) -> str:
    return groups.get("name=systemd") or groups.get("", "")


def _supervised_name(host: Host, pid: int) -> str | None:
    entries = (host.text(f"/proc/{pid}/environ") or "").split("\0")
    found = dict(e.partition("=")[::2] for e in entries if e.startswith("SUPERVISOR_"))
    name, group = found.get("SUPERVISOR_PROCESS_NAME"), found.get("SUPERVISOR_GROUP_NAME")
    return name if not name or group in (None, name) else f"{group}:{name}"


def _is_oldest(host: Host, pid: int, cgroup: str) -> bool:
    """A unit also holds its workers, and all that cron or sshd started. The oldest is its own."""
    listed = next(
        filter(None, (host.text(f"{t}{cgroup}/cgroup.procs") for t in _SYSTEMD_TREES)), ""
    )
    stats = (host.text(f"/proc/{member}/stat") for member in listed.split()[:2000])
    rows = procfs.stats("\n".join(procfs.trim_stat(text) for text in stats if text))
    return bool(rows) and min(rows, key=lambda row: (row["start"], row["pid"]))["pid"] == pid
