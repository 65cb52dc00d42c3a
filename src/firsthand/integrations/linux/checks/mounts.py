"""What the space and inode investigators share: which file system, and who writes there."""

import posixpath
from collections.abc import Callable

from firsthand.core.text import percent
from firsthand.diagnosis.case import Case
from firsthand.integrations.linux.facts import (
    Directory,
    Filesystem,
    Filesystems,
    HeldFile,
    OpenFiles,
    Scan,
)


def choose(case: Case, fullness: Callable[[Filesystem], float]) -> Filesystem | None:
    """The one that the alert names, or that was fixed, or else the fullest writable one."""
    found = case.reduced("filesystems", Filesystems)
    if not found:
        return None
    mounted = found.mounted
    mount, path = case.alert.label("mountpoint", "mount"), case.alert.label("path")
    device = case.alert.label("device")
    if mount:
        choices = [m for m in mounted if m.mount == posixpath.normpath(mount)]
    elif path:
        above = [m for m in mounted if is_under(posixpath.normpath(path), m.mount)]
        choices = sorted(above, key=lambda m: len(m.mount))[-1:]
    elif device:
        choices = [m for m in mounted if m.source in (device, f"/dev/{device}")]
    else:
        choices = [m for m in mounted if not m.read_only]
        if case.fixed and (mount := case.fixed.subject.mount):
            _mention_full(case, [m for m in choices if m.mount != mount], fullness)
            choices = [m for m in choices if m.mount == mount]
    if not choices:
        case.gap("filesystems", f"no file system is mounted at {mount or path or device or 'all'}")
    return max(choices, key=lambda m: (fullness(m), -len(m.mount)), default=None)


def _mention_full(
    case: Case, others: list[Filesystem], fullness: Callable[[Filesystem], float]
) -> None:
    for other in sorted(others, key=fullness, reverse=True)[:3]:
        if (share := fullness(other)) >= case.thresholds.disk / 100:
            text = f"{other.mount} is {percent(share)} full."
            case.elsewhere.append(case.cite("filesystems", text))


def is_under(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def held_files(case: Case, filesystem: Filesystem) -> list[HeldFile]:
    """Open files there, one holder for each: a writer if there is one."""
    found = case.reduced("open_files", OpenFiles)
    here = [f for f in (found.files if found else []) if f.device == filesystem.device]
    ranked = sorted(here, key=lambda f: (not case.is_own(f.pid), f.writing, -f.pid))
    return list({file.inode: file for file in ranked}.values())


def scan_of(case: Case, filesystem: Filesystem) -> Scan | None:
    scan = case.reduced("scan", Scan)
    if scan and scan.root.path == filesystem.mount:
        return scan
    case.mount = filesystem.mount
    return None


def narrowest(scan: Scan, holds: Callable[[Directory], bool]) -> Directory | None:
    """The deepest directory for which `holds` is true."""
    choices = [directory for directory in (scan.root, *scan.directories) if holds(directory)]
    return max(choices, key=lambda d: (d is not scan.root, d.path.count("/")), default=None)
