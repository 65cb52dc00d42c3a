"""Walks one file system, for a bounded time, for its big files and directories."""

import heapq
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

from firsthand.core.text import size
from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.request import Request
from firsthand.hosts.host import Host, Unavailable
from firsthand.integrations.linux import linux
from firsthand.integrations.linux.collectors import log_growth, mapped, proc
from firsthand.integrations.linux.facts import Directory, File, Scan
from firsthand.parsers import procfs

_FILES = 12
_NOTABLE = 0.05
_GROWTH_INTERVAL = 1.0
_MAPS_SECONDS = 5
_DUMPS = ("/var/lib/systemd/coredump/", "/var/lib/apport/coredump/")

F = TypeVar("F", bound=File)


@dataclass(slots=True)
class _Totals:
    path: str
    parent: "_Totals | None"
    bytes: int = 0
    inodes: int = 0
    recent_bytes: int = 0
    recent_inodes: int = 0

    def add(self, count: int, recent: bool) -> None:
        self.bytes += count
        self.inodes += 1
        self.recent_bytes += count * recent
        self.recent_inodes += recent


class _Walk:
    def __init__(self, host: Host, root: str, since: float, seconds: float) -> None:
        self.host, self.since, self.deadline = host, since, host.now() + seconds
        self.device = host.stat(root).st_dev
        # A bind mount has the same device, but its files are counted where they live.
        self.mounts = {
            mount.path for mount in procfs.mounts(host.text("/proc/self/mountinfo") or "")
        }
        self.directories = [_Totals(root, None)]
        self.queue = [(0.0, 0)]
        self.largest: dict[bool, list[tuple[int, str, int, float, float]]] = {True: [], False: []}
        self.linked: set[int] = set()
        self.denied = 0
        self.timed_out = False

    def run(self) -> None:
        while self.queue and not self.timed_out:
            self.host.pause()
            directory = self.directories[heapq.heappop(self.queue)[1]]
            try:
                self._read(directory)
            except PermissionError:
                self.denied += 1
            except OSError:
                continue  # it was removed meanwhile
        for directory in reversed(self.directories):  # children stand after their parents
            if parent := directory.parent:
                parent.bytes += directory.bytes
                parent.inodes += directory.inodes
                parent.recent_bytes += directory.recent_bytes
                parent.recent_inodes += directory.recent_inodes

    def _read(self, directory: _Totals) -> None:
        for entry in self.host.entries(directory.path):
            if (now := self.host.now()) > self.deadline:
                self.timed_out = True
                return
            if entry.path not in self.mounts:
                with suppress(FileNotFoundError):
                    self._count(directory, entry.path, entry.stat(follow_symlinks=False), now)

    def _count(self, directory: _Totals, path: str, info: os.stat_result, now: float) -> None:
        if info.st_dev != self.device or info.st_ino in self.linked:
            return
        count, recent = info.st_blocks * 512, info.st_mtime >= self.since
        directory.add(count, recent)
        if stat.S_ISDIR(info.st_mode):
            # Those changed last go first, so that a scan that runs out of time has seen them.
            heapq.heappush(self.queue, (-info.st_mtime, len(self.directories)))
            self.directories.append(_Totals(path, directory))
        elif stat.S_ISREG(info.st_mode):
            if info.st_nlink > 1:
                self.linked.add(info.st_ino)
            heap = self.largest[recent]
            push = heapq.heappush if len(heap) < _FILES else heapq.heappushpop
            push(heap, (count, path, info.st_ino, info.st_mtime, now))

    def describe(self, count: int, path: str, inode: int, modified: float, at: float) -> File:
        """After the walk. The old part of a log is taken out of what was written lately."""
        core = _is_core(self.host, path)
        file = File(
            path=path, device=self.device, inode=inode, bytes=count, modified=modified, core=core
        )
        file = with_growth(self.host, path, file, at)
        if modified < self.since or count < _NOTABLE * self.directories[0].recent_bytes:
            return file
        if (recent := log_growth.written_since(self.host, file, self.since)) is None:
            return file
        folder = os.path.dirname(path)
        directory = next((d for d in self.directories if d.path == folder), None)
        while directory:
            directory.recent_bytes -= max(0, count - recent)
            directory = directory.parent
        return file.model_copy(update={"recent_bytes": recent})


@linux.collector(
    "scan",
    extended=("memory", "disk_space", "inodes"),
    shared_by=lambda request: (request.window, request.focus.mount),
    seconds=lambda settings: settings.scan_seconds,
    doctor=False,
)
def collect(host: Host, request: Request) -> CollectorResult:
    mount, first = request.focus.mount, Frame(host.now())
    if not mount:
        return CollectorResult([], "no file system needed a scan")
    try:
        walk = _Walk(host, mount, request.window.start.timestamp(), request.settings.scan_seconds)
    except OSError as error:
        raise Unavailable(f"{mount} can't be read: {error.strerror}") from None
    walk.run()
    host.pause(_GROWTH_INTERVAL if walk.largest[True] else 0)
    info = host.statvfs(mount)
    used = (info.f_blocks - info.f_bfree) * info.f_frsize
    files = [walk.describe(*entry) for entry in sorted(chain(*walk.largest.values()), reverse=True)]
    root, *others = walk.directories
    measures = ("bytes", "inodes", "recent_bytes", "recent_inodes")
    notable = [
        d for d in others if any(getattr(d, m) > _NOTABLE * getattr(root, m) for m in measures)
    ]
    root_facts, *directories = (
        Directory.model_validate(d, from_attributes=True) for d in [root, *notable[:300]]
    )
    # Every process's maps are long to read, so only where space is missing.
    missing = not walk.timed_out and root.bytes < 0.9 * used
    maps = mapped.deleted_on(host, walk.device, host.now() + _MAPS_SECONDS) if missing else []
    scan = Scan(root=root_facts, files=files, directories=directories, mapped=maps)
    holders = proc.identify(host, [file.pid for file in maps[:10]])
    coverage = f"scanned {size(root.bytes)} of {size(used)} on {mount}"
    blind = [f"{walk.denied} directories can't be read (permission denied)"] * bool(walk.denied)
    blind += [
        f"it {coverage} before its {request.settings.scan_seconds:g} s ran out"
    ] * walk.timed_out
    last = Frame(host.now(), facts=scan.model_dump(), processes=holders)
    return CollectorResult([first, last], coverage, "; ".join(blind))


def with_growth(host: Host, path: str, file: F, measured: float) -> F:
    """`file` as it is now at `path`, with how fast it has grown since it was measured."""
    with suppress(OSError):
        info = host.stat(path)
        if info.st_ino == file.inode and (count := info.st_blocks * 512) > file.bytes:
            growth = (count - file.bytes) / max(host.now() - measured, 0.001)
            return file.model_copy(
                update={"bytes": count, "growth": growth, "modified": info.st_mtime}
            )
    return file


def _is_core(host: Host, path: str) -> bool:
    """By its ELF header, whatever it is called. systemd compresses the dumps that it keeps."""
    try:
        head = host.read(path, 18)
    except OSError:  # a dump is its owner's alone to read, which leaves only its name to go by
        return bool(re.fullmatch(r"core(?:\.\d+)?", os.path.basename(path))) or path.startswith(
            _DUMPS
        )
    elf = head.startswith(b"\x7fELF") and head[16:] in (b"\x04\x00", b"\x00\x04")
    return elf or path.startswith(_DUMPS)
