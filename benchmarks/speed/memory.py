"""Peak memory, from the kernel's own count."""

import ctypes
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from firsthand.parsers import procfs
from speed.measure import Work

# A child's peak starts at its parent's size, so a small process stands between.
_BETWEEN = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def of_command(command: Sequence[str]) -> tuple[float, int]:
    """Its seconds and its bytes."""
    seconds, kib = subprocess.check_output([sys.executable, "-S", "-c", _BETWEEN, *command]).split()
    return float(seconds), int(kib) * 1024


def added_by(work: Work) -> int:
    """Bytes beyond what this process holds already, such as the input."""
    ctypes.CDLL(None).malloc_trim(0)  # or the work would use freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = _status()["VmRSS"]
    work()
    return _status()["VmHWM"] - before


def _status() -> dict[str, int]:
    return procfs.counters(Path("/proc/self/status").read_text())
