"""Disk space: which file system, then which file or directory, and who writes it."""

from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum
from heapq import nlargest
from shlex import quote

from firsthand.core.text import duration, percent, size
from firsthand.diagnosis.case import Case, Fact
from firsthand.diagnosis.causes import inodes, mounts
from firsthand.diagnosis.causes.blame import MOST
from firsthand.diagnosis.facts import Directory, File, Filesystem, Filesystems, HeldFile, Scan
from firsthand.diagnosis.report import Subject

_HORIZON, _LATELY = 24 * 3600, 1800
_LEAST_GROWTH = 2**20  # bytes a second, for a disk that isn't full yet


class Rank(IntEnum):
    """What filled a disk was written lately. The biggest file may have been there for years."""

    SURELY_NEW = 0  # a dump, or a runaway; another file may be far older than its last write
    RECENT_MAJORITY = 1
    ACTIVE = 2
    RECENT_DIRECTORY = 3
    OLD_MAJORITY = 4
    NOT_SHOWN = 5


@dataclass
class Candidate:
    rank: Rank
    bytes: int
    kind: str
    subject: Subject
    source: str
    text: str
    next_step: str
    old: bool = False  # it was there before the window


@dataclass
class Disk:
    filesystem: Filesystem
    full: bool
    filling: float  # bytes a second

    def share(self, count: float) -> float:
        return min(1, count / (self.filesystem.used_bytes or 1))

    def part(self, count: int) -> str:
        return (
            f"{size(count)}, {percent(self.share(count))} of the used space on "
            f"{self.filesystem.mount}"
        )

    def grows_through(self, rate: float) -> bool:
        return rate >= MOST * self.filling > 0


def investigate(case: Case) -> None:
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
    candidates = _deleted(case, disk, deleted) + _files(case, disk, scan, held)
    candidates += _directory(case, disk, scan) if scan and disk.full else []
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


def _deleted(case: Case, disk: Disk, files: list[HeldFile]) -> list[Candidate]:
    by_process = defaultdict(list)
    for file in sorted(files, key=lambda file: -file.bytes):
        if not case.is_own(file.pid):
            by_process[file.pid].append(file)
    found = []
    for pid, held in by_process.items():
        total, growth = sum(f.bytes for f in held), sum(f.growth for f in held)
        rank = Rank.NOT_SHOWN
        if disk.full and disk.share(total) >= MOST:
            rank = Rank.RECENT_MAJORITY
        elif (disk.grows_through(growth) and not disk.full) or _tips_over(case, disk, total):
            rank = Rank.ACTIVE
        more = f" and {len(held) - 1} more" if len(held) > 1 else ""
        text = (
            f"{case.name(pid)} holds the deleted file {held[0].path}{more} open: "
            f"{disk.part(total)}."
        )
        text += f" It grows by {size(growth)}/s." if growth else ""
        subject = case.process(pid, path=held[0].path, mount=disk.filesystem.mount)
        step = f"Make pid {pid} reopen its files, or restart it; the space returns when it lets go."
        found.append(Candidate(rank, total, "deleted_open_file", subject, "open_files", text, step))
    return found


def _tips_over(case: Case, disk: Disk, count: int) -> bool:
    """Whether it is a good part of a full disk, or the part without which there'd be no alert."""
    without = disk.filesystem.space_share * (1 - disk.share(count))
    clears = without < case.thresholds.disk / 100 and disk.share(count) >= 0.05
    return disk.full and (disk.share(count) >= 0.2 or clears)


def _files(case: Case, disk: Disk, scan: Scan | None, held: list[HeldFile]) -> list[Candidate]:
    writers = {file.inode: file for file in held if file.writing and not file.deleted}
    files: dict[int, File] = {
        **writers,
        **{file.inode: file for file in (scan.files if scan else [])},
    }
    found = []
    for inode, file in files.items():
        writer = writers.get(inode)
        if writer and case.is_own(writer.pid):
            continue
        growth = max(file.growth, writer.growth if writer else 0)
        rank = _rank(case, disk, scan, file, growth)
        found.append(_file_candidate(case, disk, file, writer, growth, rank))
    return found


def _new_bytes(case: Case, file: File) -> int:
    if file.recent_bytes is not None:
        return file.recent_bytes
    return file.bytes * case.window.holds(file.modified, file.modified)


def _leads(case: Case, scan: Scan, new: int) -> bool:
    """Whether it is most of what was written lately, or one of two that are nearly all of it."""
    pair = nlargest(2, (_new_bytes(case, file) for file in scan.files))
    both = new in pair and new >= 0.6 * pair[0] and sum(pair) >= 0.8 * scan.root.recent_bytes
    return both or new >= MOST * scan.root.recent_bytes


def _rank(case: Case, disk: Disk, scan: Scan | None, file: File, growth: float) -> Rank:
    if not disk.full:
        return Rank.ACTIVE if disk.grows_through(growth) else Rank.NOT_SHOWN
    new = _new_bytes(case, file)
    runaway = disk.grows_through(growth) and growth * _LATELY >= new
    if (file.core or runaway) and disk.share(new) >= 0.25:
        return Rank.SURELY_NEW
    if disk.share(new) >= MOST:
        return Rank.RECENT_MAJORITY
    # Only a scan that found most of the space can know what most of the new bytes are.
    whole = scan and case.saw_everything("scan") and disk.share(scan.root.bytes) >= MOST
    dominant = scan and whole and _leads(case, scan, new)
    if (file.core or dominant or disk.grows_through(growth)) and _tips_over(case, disk, new):
        return Rank.ACTIVE
    return Rank.OLD_MAJORITY if disk.share(file.bytes) >= MOST else Rank.NOT_SHOWN


def _file_candidate(
    case: Case, disk: Disk, file: File, writer: HeldFile | None, growth: float, rank: Rank
) -> Candidate:
    age = duration(max(0, case.frames("filesystems")[-1].at - file.modified))
    text = f"{'The core dump ' if file.core else ''}{file.path} takes {disk.part(file.bytes)}. "
    text += f"It grows by {size(growth)}/s" if growth else f"It was last written {age} ago"
    text += f"; {case.name(writer.pid)} has it open for writing." if writer else "."
    if file.recent_bytes is not None:
        part = percent(file.recent_bytes / (file.bytes or 1))
        text += f" By its own stamps, {part} of it is from the window."
    kind, step = "large_file", f"Move or delete {quote(file.path)} if it is not needed."
    if file.core:
        kind, step = (
            "core_dump",
            f"See what crashed (`file {quote(file.path)}`), then move or delete the dump.",
        )
    elif writer:
        step = (
            f"Find why pid {writer.pid} writes so much. Truncate or rotate the file: deleting it "
            "frees nothing while it is open."
        )
    subject = case.process(
        writer.pid if writer else None, path=file.path, mount=disk.filesystem.mount
    )
    source = "open_files" if file is writer else "scan"
    return Candidate(
        rank,
        file.bytes,
        "growing_file" if growth and not file.core else kind,
        subject,
        source,
        text,
        step,
        old=not growth and _new_bytes(case, file) < 0.1 * file.bytes,
    )


def _directory(case: Case, disk: Disk, scan: Scan) -> list[Candidate]:
    def filled_it(d: Directory) -> bool:
        most = d.recent_bytes > MOST * scan.root.recent_bytes
        return most and _tips_over(case, disk, d.recent_bytes)

    choices = [
        (Rank.RECENT_DIRECTORY, mounts.narrowest(scan, filled_it)),
        (Rank.OLD_MAJORITY, mounts.narrowest(scan, lambda d: disk.share(d.bytes) >= 0.75)),
        (Rank.NOT_SHOWN, mounts.narrowest(scan, lambda d: disk.share(d.bytes) >= 0.3)),
    ]
    for rank, directory in choices:
        if not directory:
            continue
        inside = (file for file in scan.files if mounts.is_under(file.path, directory.path))
        if any(file.bytes >= 0.8 * directory.bytes for file in inside):
            continue  # the file says it better
        if directory is scan.root and (scan.directories or rank is not Rank.RECENT_DIRECTORY):
            continue  # "the files on the disk fill the disk" explains nothing
        text = (
            f"The {directory.inodes} files under {directory.path} take "
            f"{disk.part(directory.bytes)}; "
            f"{size(directory.recent_bytes)} of it was written in the window."
        )
        subject = Subject(path=directory.path, mount=disk.filesystem.mount)
        step = f"Find what writes to {quote(directory.path)}, and prune or rotate it."
        return [Candidate(rank, directory.bytes, "large_directory", subject, "scan", text, step)]
    return []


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
        fact = case.cite(candidate.source, candidate.text, counter="file sizes")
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
