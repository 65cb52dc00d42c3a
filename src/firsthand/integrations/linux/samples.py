"""Rates for the host and each process, from a few frames of /proc taken a moment apart."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from operator import methodcaller, sub
from typing import TypeVar

from firsthand.diagnosis.capture import Frame
from firsthand.engine.plan import Row
from firsthand.parsers import procfs

# A frame lists the processes that changed during the samples. The last also lists the others.
ACTIVE, IDLE, IO = "/proc/*/stat", "/proc/*/stat, unchanged", "/proc/*/io"
SEGMENTS = "/proc/sysvipc/shm"
_FORKED_WITHOUT_EXEC = 0x40

T = TypeVar("T")
Key = tuple[int, int]  # pid and start time, since pids are reused


def mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else 0


@dataclass(slots=True)
class Process:
    pid: int
    ppid: int
    command: str
    rows: list[Row | None]  # by frame
    last: Row
    parent: "Process | None" = None

    @property
    def lasting(self) -> bool:
        return None not in self.rows

    @property
    def forked(self) -> bool:
        """A copy of its parent, as in a pool of workers."""
        return bool(self.last["flags"] & _FORKED_WITHOUT_EXEC)

    def values(self, name: str) -> list[int]:
        return [row[name] for row in self.rows if row]


@dataclass(slots=True)
class Usage:
    """A rate in each interval."""

    process: Process
    rates: list[float]
    children: list["Usage"] = field(default_factory=list)  # short-lived ones that were seen


class Samples:
    def __init__(self, frames: list[Frame]) -> None:
        if len(frames) < 2:
            raise ValueError("rates need two frames")
        self.frames = frames
        self.seconds = [after.at - before.at for before, after in pairwise(frames)]
        self.times = [frame.at for frame in frames[1:]]
        self.hz, self.page = frames[0].facts["hz"], frames[0].facts["page"]
        self.ticks = self.each("/proc/stat", procfs.cpu_ticks)
        self.cpus = len(self.ticks[0]) - 1
        if self.cpus < 1 or min(self.seconds) <= 0:
            raise ValueError("/proc/stat lists no CPU, or the clock stepped back")
        self.own = {process.pid for process in frames[-1].processes if process.own}
        self.mapped = {process.pid: process.file_bytes for process in frames[-1].processes}
        self._active = self._read_active()
        self._idle = "\n" + frames[-1].files.get(IDLE, "")
        self._found: dict[int, Process | None] = {process.pid: process for process in self._active}
        for process in self._active:
            process.parent = self._find(process.ppid)

    @cached_property
    def processes(self) -> list[Process]:
        """Most are idle, and those are read only for a check that needs them all."""
        return self._active + self._read_idle(self._idle)

    @cached_property
    def by_pid(self) -> dict[int, Process]:
        return {process.pid: process for process in self.processes}

    def _find(self, pid: int) -> Process | None:
        if pid not in self._found:
            line = re.search(rf"\n{pid} \(.*", self._idle)
            self._found[pid] = next(iter(self._read_idle(line[0])), None) if line else None
        return self._found[pid]

    def _read_idle(self, text: str) -> list[Process]:
        return [
            Process(row["pid"], row["ppid"], row["command"], [row] * len(self.frames), row)
            for row in procfs.stats(text)
        ]

    def _read_active(self) -> list[Process]:
        found: dict[Key, Process] = {}
        for index, frame in enumerate(self.frames):
            for row in procfs.stats(frame.files[ACTIVE]):
                if not (process := found.get(key := (row["pid"], row["start"]))):
                    rows: list[Row | None] = [None] * len(self.frames)
                    process = found[key] = Process(key[0], row["ppid"], row["command"], rows, row)
                process.rows[index] = process.last = row
        return list(found.values())

    def ancestors(self, process: Process) -> list[int]:
        """The nearest first, without init and the kernel, from whom all descend."""
        found: list[int] = []
        while process.ppid > 2 and (parent := self._find(process.ppid)) and len(found) < 64:
            process = parent
            found.append(process.pid)
        return found

    def each(self, path: str, read: Callable[[str], T]) -> list[T]:
        return [read(frame.files.get(path, "")) for frame in self.frames]

    def rates(self, totals: list[float]) -> list[float]:
        steps = zip(map(sub, totals[1:], totals), self.seconds, strict=True)
        return [step / seconds if step > 0 else 0.0 for step, seconds in steps]

    def shares(self, *states: str, cpu: str = "cpu") -> list[float]:
        """The share of all CPU time that was spent in these states."""
        return [
            sum(after[cpu][state] - before[cpu][state] for state in states)
            / (sum(after[cpu].values()) - sum(before[cpu].values()) or 1)
            for before, after in pairwise(self.ticks)
        ]

    @cached_property
    def memory(self) -> dict[str, int]:
        return procfs.counters(self.frames[-1].files["/proc/meminfo"])

    @cached_property
    def cpu(self) -> list[Usage]:
        """Cores that each lasting process used itself."""
        lasting = (process for process in self._active if process.lasting)
        return self._usages(lasting, lambda row: (row["user"] + row["system"]) / self.hz)

    @cached_property
    def child_cpu(self) -> list[Usage]:
        """Cores used by children that came or went, under their nearest lasting ancestor."""
        return self._with_children(
            lambda row: (row["child_user"] + row["child_system"]) / self.hz,
            lambda row: (
                (row["user"] + row["system"] + row["child_user"] + row["child_system"]) / self.hz
            ),
        )

    @cached_property
    def io(self) -> list[Usage]:
        """Bytes a second. The kernel adds a dead child's count to its parent's."""
        for index, frame in enumerate(self.frames):
            lines = (map(int, line.split()) for line in frame.files.get(IO, "").splitlines())
            counts = {pid: sum(each) for pid, *each in lines}
            for process in self._active:
                if row := process.rows[index]:
                    row["io"] = counts.get(process.pid)
        count = methodcaller("get", "io")  # an idle parent has none
        return self._with_children(count, count)

    def _usages(self, processes: Iterable[Process], total: Callable[[Row], float]) -> list[Usage]:
        return [
            Usage(process, self.rates([total(row) if row else 0 for row in process.rows]))
            for process in processes
            if process.rows[0] is None or total(process.rows[0]) != total(process.last)
        ]

    def _with_children(
        self, inherited: Callable[[Row], float | None], total: Callable[[Row], float | None]
    ) -> list[Usage]:
        # A child's total moves to its parent when it dies, so only the family's sum is steady.
        families: dict[int, list[Process]] = defaultdict(list)
        for process in self._active:
            ancestor: Process | None = process
            for _ in range(64):
                if ancestor is None or ancestor.lasting:
                    if ancestor:
                        families[ancestor.pid] += [] if ancestor is process else [process]
                    break
                ancestor = ancestor.parent
        usages = []
        for pid, children in families.items():
            head = self._found[pid]
            assert head
            if not children and inherited(head.rows[0] or head.last) == inherited(head.last):
                continue
            own = [inherited(row) for row in head.rows if row]
            totals = [0.0 if None in own else value or 0 for value in own]
            for child in children:
                counts = (total(row) or 0 if row else 0 for row in child.rows)
                totals = [a + b for a, b in zip(totals, counts, strict=True)]
            usages.append(
                Usage(head, self.rates(totals), self._usages(children, lambda row: total(row) or 0))
            )
        return usages

    def rss(self, process: Process) -> int:
        return int(process.last["rss"] * self.page)

    def held(self, process: Process) -> int:
        """Without mapped files, which the kernel can take back, where their size is known."""
        return max(0, self.rss(process) - self.mapped.get(process.pid, 0))

    def growth(self, process: Process) -> float:
        """Bytes a second."""
        pages = steady_rise(process.values("rss")) if process.lasting else 0
        return float(pages * self.page / sum(self.seconds))


def steady_rise(sizes: list[int]) -> float:
    """By how much they rose, unless they also fell by more than a little."""
    steps = [after - before for before, after in pairwise(sizes)]
    rises = sum(step for step in steps if step > 0)
    return sum(steps) if sum(steps) >= 0.7 * rises else 0
