"""The process that holds the node's cgroups, and removes the node when its owner has gone.

The owner keeps this process's standard input open, so even a SIGKILL there is noticed here.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")


def _make_cgroups(name):
    """One in each hierarchy, by its controllers. They are below ours, whose limits still apply."""
    cgroups = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, ours = line.split(":", 2)
        parent = _ROOT / controllers.removeprefix("name=") / ours.lstrip("/")
        if controllers and parent.is_dir():
            cgroups[controllers] = parent / name
            cgroups[controllers].mkdir()
    for file in ("cpuset.cpus", "cpuset.mems"):  # a new cpuset is empty, and admits no process
        (cgroups["cpuset"] / file).write_text((cgroups["cpuset"].parent / file).read_text())
    return cgroups


def _remove(cgroup):
    """A cgroup is busy until its last process has ended."""
    deadline = time.monotonic() + 60
    while cgroup.exists() and time.monotonic() < deadline:
        with suppress(OSError):
            for folder, _, _ in os.walk(cgroup, topdown=False):
                os.rmdir(folder)
        time.sleep(0.02)


def main(folder, command):
    cgroups = _make_cgroups(folder.name)

    def join():
        for cgroup in cgroups.values():
            (cgroup / "cgroup.procs").write_text("0")

    try:
        node = subprocess.Popen([*command, *cgroups], stdin=subprocess.DEVNULL, preexec_fn=join)
        os.close(1)  # if the node fails to boot, the owner then reads the end of its output
        sys.stdin.read()
        # With its first process, the kernel ends the rest, and then their mounts and networks.
        node.kill()
        node.wait()
    finally:
        for cgroup in cgroups.values():
            _remove(cgroup)
        shutil.rmtree(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
