"""Deleted files that a memory map keeps, which no descriptor shows."""

import os
from contextlib import suppress

from firsthand.hosts.host import Host
from firsthand.integrations.linux.collectors import proc
from firsthand.integrations.linux.facts import HeldFile
from firsthand.parsers import procfs

_MAX_FILES = 100


def deleted_on(host: Host, device: int, deadline: float) -> list[HeldFile]:
    """The largest first, each with its oldest holder."""
    found: dict[int, HeldFile] = {}
    for pid in proc.pids(host):
        host.pause()
        if host.now() > deadline:
            break
        maps = procfs.deleted_maps(host.text(f"/proc/{pid}/maps", 8 * 2**20) or "")
        for (major, minor, inode), (addresses, path) in maps.items():
            if os.makedev(major, minor) == device and inode not in found:
                with suppress(OSError):
                    info = host.stat(f"/proc/{pid}/map_files/{addresses}")
                    found[inode] = HeldFile.of(info, pid, path, writing=False)
    return sorted(found.values(), key=lambda file: -file.bytes)[:_MAX_FILES]
