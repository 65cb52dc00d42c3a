"""One process, told apart from any other that has or had its pid."""

import os
from pathlib import Path

from firsthand.diagnosis.process import Identity
from firsthand.hosts.host import Host
from firsthand.integrations.linux.collectors import proc
from firsthand.parsers import procfs


def birth(pid: int) -> str | None:
    """The boot and the tick of its start, which no clock change moves. None if it has ended."""
    try:
        text = Path(f"/proc/{pid}/stat").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return None
    row = procfs.stats(procfs.trim_stat(text))[0]
    # A main thread that has ended shows as a zombie while the other threads run on.
    if row["state"] in "ZX" and row["threads"] <= 1:
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{row['start']}"


def identity(pid: int) -> Identity | None:
    found = proc.identify(Host(), [pid])
    return found[0] if found and found[0].pid == pid else None


def lineage() -> set[int]:
    """This process and its ancestors."""
    return {process.pid for process in proc.identify(Host(), [os.getpid()])}
