"""The kernel log: its records, and the OOM killer's reports in it."""

import re
from dataclasses import dataclass
from datetime import datetime

from firsthand.core.times import from_micros, from_seconds, iso
from firsthand.parsers.logs.plain import records
from firsthand.parsers.logs.syntax import clock

OOM_LINES = (
    r"invoked oom-killer|oom-kill:|Killed process \d|[Oo]ut of memory|killed as a result of limit"
    r"|memory: usage \d"
)


def from_kmsg(text: str, booted: float) -> str:
    """/dev/kmsg as syslog lines. What user space wrote there is left out: it could be forged."""
    found = re.findall(r"(?m)^([0-7]),\d+,(\d+),[^;\n]*;(.*)", text)
    return "".join(
        f"<{level}>{iso(from_seconds(booted + int(micros) / 1e6))} {message}\n"
        for level, micros, message in found
    )


@dataclass
class OomKill:
    time: datetime | None = None
    pid: int = 0
    command: str = ""
    invoker: str | None = None  # the command whose request for memory could not be met
    rss_bytes: int = 0
    by_cgroup: bool = False
    limit_bytes: int | None = None
    limit_cgroup: str | None = None
    victim_cgroup: str | None = None


def oom_kills(data: bytes, now: datetime) -> list[OomKill]:
    """A report is spread over several lines, and ends with the victim."""
    kills, kill = [], OomKill()
    for raw, stamp, _ in records(data, clock(now)):
        line = raw.decode(errors="replace")
        if asked := re.search(r"(\S+) invoked oom-killer", line):
            kill = OomKill(invoker=asked[1])
        if limit := re.search(r"\bmemory: usage \d+kB, limit (\d+)kB", line):
            kill.limit_bytes = int(limit[1]) * 1024
        if found := re.search(r"oom_memcg=([^,]+),task_memcg=([^,]+)", line):
            kill.limit_cgroup, kill.victim_cgroup = found.groups()
        elif found := re.search(r"Task in (\S+) killed as a result of limit of (\S+)", line):
            kill.victim_cgroup, kill.limit_cgroup = found.groups()
        elif found := re.search(r"task_memcg=([^,]+)", line):
            kill.victim_cgroup = found[1]
        kill.by_cgroup |= "cgroup out of memory" in line or kill.limit_cgroup is not None
        if victim := re.search(
            r"Killed process (\d+)(?:, UID \d+,)? \((.*)\),? (?:UID \d+, )?total-vm", line
        ):
            kill.time = from_micros(stamp[0]) if stamp else None
            kill.pid, kill.command = int(victim[1]), victim[2]
            kill.rss_bytes = sum(int(kib) * 1024 for kib in re.findall(r"-rss:(\d+)kB", line))
            kills.append(kill)
            kill = OomKill()
    return kills
