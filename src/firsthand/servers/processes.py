"""A server's processes, as /proc shows them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from firsthand.engine.plan import Row
from firsthand.hosts.host import Host
from firsthand.parsers import procfs
from firsthand.servers.facts import Disk

_MOST_READ = 64  # of a server's processes, for what costs a read for each thread or descriptor


Table = dict[int, Row]


class CpuTimes(NamedTuple):
    at: float
    threads: dict[str, tuple[float, float]]  # seconds on a CPU, and waiting for one
    host_busy: float
    cpus: int


def table(host: Host) -> Table:
    host.expect("/proc/[0-9]*/stat")
    texts = filter(None, map(host.text, host.glob("/proc/[0-9]*/stat")))
    rows = procfs.stats("".join(f"{procfs.trim_stat(text)}\n" for text in texts))
    return {row["pid"]: row for row in rows if row["state"] != "Z"}


def family(rows: Table, holders: Iterable[int]) -> list[int]:
    """The holders of a listener, the oldest first, and all that descend from them."""
    children = defaultdict(list)
    for pid, row in rows.items():
        children[row["ppid"]].append(pid)
    # systemd holds the socket of a unit that it activates.
    found = [pid for pid in holders if pid in rows and rows[pid]["command"] != "systemd"]
    found.sort(key=lambda pid: (rows[pid]["start"], pid))
    known = set(found)
    for pid in found:
        new = [child for child in children[pid] if child not in known]
        found += new
        known.update(new)
    return found


def started(host: Host, row: Row) -> float:
    boot = host.now() - float(host.read("/proc/uptime").split()[0])
    return float(boot + row["start"] / host.constant("SC_CLK_TCK"))


def arguments(host: Host, pid: int) -> list[str]:
    return [word for word in (host.text(f"/proc/{pid}/cmdline", 4096) or "").split("\0") if word]


def cpu_times(host: Host, pids: list[int]) -> CpuTimes:
    patterns = [f"/proc/{pid}/task/*/schedstat" for pid in pids[: 4 * _MOST_READ]]
    host.expect(*patterns)
    threads = {}
    for path in (path for pattern in patterns for path in host.glob(pattern)):
        if words := (host.text(path) or "").split():
            threads[path] = int(words[0]) / 1e9, int(words[1]) / 1e9
    ticks = procfs.cpu_ticks(host.text("/proc/stat") or "cpu")
    busy = sum(count for state, count in ticks["cpu"].items() if state not in ("idle", "iowait"))
    return CpuTimes(host.now(), threads, busy / host.constant("SC_CLK_TCK"), max(1, len(ticks) - 1))


def cpu_use(before: CpuTimes, after: CpuTimes) -> dict[str, float]:
    """As the fields of a `ServerProcess`."""
    seconds = after.at - before.at or 1
    used, waited = (
        sum(max(0, now[n] - before.threads.get(t, (0, 0))[n]) for t, now in after.threads.items())
        for n in (0, 1)
    )
    return {
        "cores": used / seconds,
        "cores_wanted": waited / seconds,
        "host_cores": (after.host_busy - before.host_busy) / seconds,
        "cpus": after.cpus,
    }


def descriptors(host: Host, pids: list[int]) -> dict[int, list[tuple[str, str]]]:
    """Each one's number and what it is open on, for the processes that may be read."""
    found: dict[int, list[tuple[str, str]]] = {}
    host.expect(*(f"/proc/{pid}/fd/" for pid in pids[:_MOST_READ]))
    for pid in pids[:_MOST_READ]:
        with suppress(OSError):
            for entry in host.entries(f"/proc/{pid}/fd"):
                with suppress(FileNotFoundError):
                    found.setdefault(pid, []).append((entry.name, host.link(entry.path)))
    return found


def descriptor_limit(host: Host, pid: int) -> int | None:
    found = re.search(r"Max open files +(\d+)", host.text(f"/proc/{pid}/limits") or "")
    return int(found[1]) if found else None


def fullest_disk(host: Host, paths: Iterable[str]) -> Disk | None:
    disks = []
    for path in list(dict.fromkeys(paths))[:16]:
        with suppress(OSError):
            info = host.statvfs(path)
            if info.f_blocks:
                disks.append(
                    Disk(
                        path=path,
                        free_bytes=info.f_bavail * info.f_frsize,
                        used_bytes=(info.f_blocks - info.f_bfree) * info.f_frsize,
                        free_inodes=info.f_favail if info.f_files else None,
                    )
                )
    return min(disks, key=lambda disk: (disk.free_inodes != 0, disk.free_bytes), default=None)
