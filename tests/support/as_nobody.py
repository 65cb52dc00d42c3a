"""Runs Firsthand as the user nobody: `python as_nobody.py ARGUMENTS`, as root.

Python or the checkout may lie under a folder that only root can enter. In a private mount
namespace such a folder is covered by an open one that holds just what is needed.
"""

import ctypes
import os
import sys
from pathlib import Path

NOBODY = 65534
_NEW_MOUNT_NAMESPACE, _BIND, _RECURSIVE, _PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000
libc = ctypes.CDLL(None, use_errno=True)


def mount(source, target, kind, flags, options=None):
    if libc.mount(os.fsencode(source), os.fsencode(target), kind, flags, options):
        raise OSError(ctypes.get_errno(), f"can't mount {target}")


def open_up(*more):
    """Only for a process that has a mount namespace of its own."""
    places = [sys.base_prefix, Path(__file__).parents[2], sys.prefix, *more]
    needed = {Path(place).resolve(): os.open(place, os.O_PATH) for place in places}
    for place, fd in needed.items():
        closed = (p for p in reversed(place.parents) if p.exists() and not p.stat().st_mode & 1)
        if folder := next(closed, None):
            mount("tmpfs", folder, b"tmpfs", 0, b"mode=755")
        if not place.exists():
            place.mkdir(parents=True)
            mount(f"/proc/self/fd/{fd}", place, None, _BIND)
        os.close(fd)


def become_nobody(*more):
    """`more` are further folders that it must be able to reach."""
    if libc.unshare(_NEW_MOUNT_NAMESPACE):
        raise OSError(ctypes.get_errno(), "can't make a mount namespace")
    mount("none", "/", None, _RECURSIVE | _PRIVATE)
    open_up(*more)
    os.chdir("/")
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


def main():
    become_nobody()
    os.execv(sys.executable, [sys.executable, "-m", "firsthand", *sys.argv[1:]])


if __name__ == "__main__":
    main()
