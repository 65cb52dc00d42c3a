"""Inodes: which file system, then which directory holds the many files."""

from shlex import quote

from firsthand.core.measurement import measurements
from firsthand.core.text import percent, size
from firsthand.diagnosis.case import Case
from firsthand.diagnosis.evidence import MOST
from firsthand.integrations.linux import linux
from firsthand.integrations.linux.checks import mounts
from firsthand.integrations.linux.facts import Filesystem


@linux.check("inodes")
def check(case: Case) -> None:
    if filesystem := mounts.choose(case, lambda m: m.inode_share):
        examine(case, filesystem)


def examine(case: Case, filesystem: Filesystem) -> None:
    mount, used = filesystem.mount, filesystem.inodes_used
    if not filesystem.inodes:
        case.gap("filesystems", f"{mount} ({filesystem.type}) keeps no inode count")
        return
    usage = case.cite(
        "filesystems",
        f"{mount} uses {used} of its {filesystem.inodes} inodes "
        f"({percent(filesystem.inode_share)}), "
        f"with {size(filesystem.available_bytes)} of space free.",
        values=measurements(mount, {"inodes used": used, "total inodes": filesystem.inodes}),
    )
    present = filesystem.inode_share >= case.thresholds.disk / 100
    case.symptom(present, usage)
    if not present:
        return
    if filesystem.space_share < case.thresholds.disk / 100:
        case.rule_out(
            "disk_space", f"a lack of space ({percent(filesystem.space_share)} used)", usage
        )
    scan = mounts.scan_of(case, filesystem)
    if not scan:
        return
    if (unaccounted := used - scan.root.inodes) > 0.1 * used:
        case.gap("scan", f"{unaccounted} of the {used} used inodes could not be accounted for")
    directory = mounts.narrowest(scan, lambda d: d.inodes > MOST * used)
    below = sum(
        d.inodes for d in scan.directories if d.path.rpartition("/")[0] == mount.rstrip("/")
    )
    if directory is scan.root and below > MOST * scan.root.inodes:
        directory = None  # spread over several, and "it is on the disk" explains nothing
    lately = mounts.narrowest(
        scan,
        lambda d: (
            d is not scan.root and d.recent_inodes > max(MOST * scan.root.recent_inodes, 0.2 * used)
        ),
    )
    best = lately or directory
    shown = best or max(scan.directories, key=lambda d: d.inodes, default=None)
    if not shown:
        return
    text = (
        f"{shown.path} holds {shown.inodes} files and directories, "
        f"{percent(min(1, shown.inodes / used))} "
        f"of the inodes used on {mount}; {shown.recent_inodes} of them were written in the window."
    )
    writers = (
        f.pid
        for f in mounts.held_files(case, filesystem)
        if f.writing and mounts.is_under(f.path, shown.path)
    )
    pid = next((pid for pid in writers if not case.is_own(pid)), None)
    text += f" {case.name(pid)} is writing there." if pid else ""
    values = measurements(shown.path, {"files and directories": shown.inodes})
    suspect = case.propose(
        "many_files",
        text,
        [case.cite("scan", text, values=values), usage],
        explains=best is not None,
        subject=case.process(pid, path=shown.path, mount=mount),
        next_step=f"Find what creates the files in {quote(shown.path)}, and prune the old ones.",
    )
    if abs(unaccounted) <= 0.1 * used:
        case.cross_check(suspect, usage, agrees=True)
