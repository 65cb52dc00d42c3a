"""Disk space: which file system, then which file or directory, and who writes it."""

from shlex import quote

from firsthand.core.alert import OTHER
from firsthand.core.measurement import measurements, percentages
from firsthand.core.text import duration, percent, size
from firsthand.diagnosis.case import Case, Fact
from firsthand.diagnosis.evidence import MOST
from firsthand.diagnosis.report import Subject
from firsthand.integrations.linux import linux
from firsthand.integrations.linux.checks import inodes, mounts
from firsthand.integrations.linux.checks.disk_fillers import (
    Candidate,
    Disk,
    Rank,
    deleted_files,
    large_directory,
    large_files,
)
from firsthand.integrations.linux.facts import Filesystem, Filesystems, Scan

_HORIZON = 24 * 3600
_LEAST_GROWTH = 2**20  # bytes a second, for a disk that isn't full yet


@linux.check("disk_space", OTHER)
def check(case: Case) -> None:
    filesystem = mounts.choose(case, lambda m: m.space_share)
    if not filesystem:
        return
    disk = Disk(
        filesystem, filesystem.space_share >= case.thresholds.disk / 100, _filling(case, filesystem)
    )
    soon = disk.filling >= _LEAST_GROWTH and filesystem.available_bytes < disk.filling * _HORIZON
    trend = ""
    if disk.filling:
        trend = (
            f" It fills by {size(disk.filling)}/s, which leaves "
            f"{duration(filesystem.available_bytes / disk.filling)}."
        )
    usage = case.cite(
        "filesystems",
        f"{filesystem.mount} is {percent(filesystem.space_share)} full: "
        f"{size(filesystem.used_bytes)} used, {size(filesystem.available_bytes)} free.{trend}",
        values=[
            *percentages(filesystem.mount, {"full": filesystem.space_share}),
            *measurements(
                filesystem.mount,
                {"used": filesystem.used_bytes, "free": filesystem.available_bytes},
                "B",
            ),
        ],
    )
    case.symptom(disk.full or soon, usage)
    no_inodes = filesystem.inode_share >= case.thresholds.disk / 100
    if not (disk.full or soon):
        if no_inodes:  # "No space left on device" means either
            inodes.examine(case, filesystem)
        return
    held = mounts.held_files(case, filesystem)
    scan = mounts.scan_of(case, filesystem)
    deleted = [file for file in held if file.deleted]
    open_inodes = {file.inode for file in deleted}
    deleted += [file for file in (scan.mapped if scan else []) if file.inode not in open_inodes]
    candidates = deleted_files(case, disk, deleted) + large_files(case, disk, scan, held)
    candidates += large_directory(case, disk, scan) if scan and disk.full else []
    hidden = sum(file.bytes for file in deleted)
    total = _cite_total(case, disk, scan, hidden) if scan else None
    if scan and total and disk.full and disk.share(scan.root.bytes + hidden) < MOST:
        _unaccounted(case, disk, total[0])
    _propose(case, disk, candidates, usage, total)
    if disk.share(hidden) < 0.05:
        finding = f"Deleted files that are still open hold {size(hidden)} on {filesystem.mount}."
        case.rule_out_unseen("deleted_open_file", "open_files", "a deleted file held open", finding)
    if filesystem.inodes and not no_inodes:
        fact = case.cite(
            "filesystems",
            f"{percent(filesystem.inode_share)} of the inodes on {filesystem.mount} are used.",
        )
        case.rule_out("inode_exhaustion", "a lack of inodes", fact)


def _filling(case: Case, filesystem: Filesystem) -> float:
    frames, earlier = case.frames("filesystems"), case.reduced("filesystems", Filesystems, 0)
    before = next(
        (m for m in (earlier.mounted if earlier else []) if m.mount == filesystem.mount), filesystem
    )
    return max(0, filesystem.used_bytes - before.used_bytes) / (frames[-1].at - frames[0].at or 1)


def _cite_total(case: Case, disk: Disk, scan: Scan, hidden: int) -> tuple[Fact, bool]:
    """The files against the file system's own count, and whether the two agree."""
    used, counted = disk.filesystem.used_bytes, scan.root.bytes + hidden
    unaccounted = max(0, used - counted)
    held = f", and deleted open files hold {size(hidden)}" if hidden else ""
    fact = case.cite(
        "scan",
        f"The scan found {size(scan.root.bytes)}{held}; "
        f"{size(unaccounted)} of the {size(used)} used is unaccounted for.",
        counter="filesystems",
        values=measurements(disk.filesystem.mount, {"unaccounted for": unaccounted}, "B"),
    )
    if disk.share(unaccounted) > 0.1:
        case.gap("scan", f"{size(unaccounted)} of the {size(used)} used could not be accounted for")
    return fact, 0.9 * used <= counted <= 1.1 * used


def _unaccounted(case: Case, disk: Disk, total: Fact) -> None:
    """A lead that goes before any file, since deleting what little was seen won't help."""
    mount = quote(disk.filesystem.mount)
    step = f"Look under its mount points (`mount --bind {mount} DIR`), and for snapshots."
    if not case.saw_everything("open_files"):
        step = f"As root, look for deleted open files (`lsof +L1`), then run `du -x {mount}`."
    elif not case.saw_everything("scan"):
        step = f"Run `du -x {mount}` as root, or raise scan_seconds and diagnose again."
    case.propose(
        "unaccounted_space",
        f"Most of the used space on {disk.filesystem.mount} is in no file that was seen.",
        [total],
        explains=False,
        subject=Subject(mount=disk.filesystem.mount),
        next_step=step,
    )


def _propose(
    case: Case,
    disk: Disk,
    candidates: list[Candidate],
    usage: Fact,
    total: tuple[Fact, bool] | None,
) -> None:
    ranked = sorted(candidates, key=lambda candidate: (candidate.rank, -candidate.bytes))
    notable = [c for c in ranked if c.rank is not Rank.NOT_SHOWN or disk.share(c.bytes) >= 0.1]
    if ranked and not notable:
        text = f"The largest file seen, which explains little: {ranked[0].text}"
        case.context.append(case.cite(ranked[0].source, text))
    for candidate in notable[:3]:
        best = ranked[0]
        fact = case.cite(
            candidate.source, candidate.text, counter="file sizes", values=candidate.values
        )
        if candidate.old and best.rank < Rank.OLD_MAJORITY:
            case.rule_out("old_file", f"{candidate.subject.path}, which was there before", fact)
            continue
        # Two of a size that were both written lately filled it together.
        peer = max(candidate.rank, best.rank) <= Rank.ACTIVE and candidate.kind == best.kind
        peer &= 0.6 * best.bytes <= candidate.bytes and disk.share(candidate.bytes) >= 0.3
        suspect = case.propose(
            candidate.kind,
            candidate.text,
            [fact, usage],
            explains=peer or (candidate is best and candidate.rank is not Rank.NOT_SHOWN),
            subject=candidate.subject,
            next_step=candidate.next_step,
        )
        if total and total[1] and candidate is ranked[0]:
            case.cross_check(suspect, total[0], agrees=True)
        elif total:
            suspect.facts.append(total[0])
