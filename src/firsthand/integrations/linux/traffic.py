"""The network's counters, from two frames."""

from firsthand.diagnosis.capture import Frame
from firsthand.parsers import procfs

CONNTRACK = "/proc/sys/net/netfilter/nf_conntrack_"


class Traffic:
    """How far the counters moved."""

    def __init__(self, frames: list[Frame]) -> None:
        ends = frames[0].files, frames[-1].files
        self.seconds = frames[-1].at - frames[0].at
        first, last = (
            procfs.snmp(f["/proc/net/snmp"] + f.get("/proc/net/netstat", "")) for f in ends
        )
        self.counts = {name: last[name] - first[name] for name in first.keys() & last.keys()}
        before, after = (procfs.interfaces(f["/proc/net/dev"]) for f in ends)
        self.links = {
            name: procfs.InterfaceCounters(
                *(b - a for a, b in zip(before[name], after[name], strict=True))
            )
            for name in sorted(before.keys() & after.keys())
        }
        self.tracked = [int(ends[1].get(CONNTRACK + name, 0)) for name in ("count", "max")]
