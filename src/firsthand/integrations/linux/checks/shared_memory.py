"""Memory that belongs to no process: files in memory, and System V segments."""

from collections import Counter

from firsthand.core.measurement import measurements
from firsthand.core.text import size
from firsthand.diagnosis.case import Case
from firsthand.diagnosis.evidence import MOST
from firsthand.diagnosis.report import Subject
from firsthand.integrations.linux.checks.pools import Pool
from firsthand.integrations.linux.facts import Filesystems, OpenFiles, Scan
from firsthand.integrations.linux.samples import SEGMENTS, Samples
from firsthand.parsers import procfs


def check(case: Case, samples: Samples, pool: Pool) -> None:
    if pool.shmem < 0.2 * pool.used:
        case.rule_out(
            "tmpfs_usage", f"files in tmpfs ({size(pool.shmem)} in {pool.name})", pool.fact
        )
    elif not (_segments(case, samples, pool) or _unlinked(case, pool)):
        _tmpfs(case, pool)


def _segments(case: Case, samples: Samples, pool: Pool) -> bool:
    """An attached one counts for the processes that use it. The others count for nobody."""
    listed = procfs.segments(samples.frames[-1].files.get(SEGMENTS, ""))
    # One that a process elsewhere made is charged there.
    elsewhere = samples.by_pid.keys() - {process.pid for process in pool.processes}
    left = [s for s in listed if not s["nattch"] and s["cpid"] not in elsewhere]
    held = sum(segment.get("rss", 0) for segment in left)
    if not MOST * pool.shmem <= held <= 1.2 * pool.shmem:
        return False
    largest = max(left, key=lambda segment: segment["rss"])
    maker = samples.by_pid.get(pid := largest["cpid"])
    text = (
        f"{len(left)} System V shared memory segment(s) that no process has attached hold "
        f"{size(held)}. The largest, id {largest['shmid']}, was made by "
        f"{case.name(pid, maker.command) if maker else f'pid {pid}, which has ended'}."
    )
    values = measurements("unattached segments", {"memory held": held}, "B")
    suspect = case.propose(
        "shared_memory",
        text,
        [case.cite("processes", text, counter="segments", values=values)],
        explains=held >= MOST * pool.used,
        subject=case.process(pid if maker else None, cgroup=pool.cgroup),
        next_step=f"List them (`ipcs -m`). If one is not needed: `ipcrm -m {largest['shmid']}`.",
    )
    case.cross_check(suspect, pool.fact, agrees=True)
    return True


def _unlinked(case: Case, pool: Pool) -> bool:
    """Files in memory that have no name: memfds, and what was deleted from a tmpfs."""
    found, mounts = case.reduced("open_files", OpenFiles), case.reduced("filesystems", Filesystems)
    devices = {m.device for m in (mounts.mounted if mounts else []) if m.type == "tmpfs"}
    inside, held = {process.pid for process in pool.processes}, Counter[int]()
    for file in found.files if found else []:
        if file.deleted and (file.device in devices or file.path.startswith("/memfd:")):
            held[file.pid] += file.bytes * (file.pid in inside)
    [(pid, count)] = held.most_common(1) or [(0, 0)]
    if count < MOST * pool.shmem:
        return False
    if any(suspect.subject.pid == pid for suspect in case.suspects):
        return True  # it maps them too, and is named for that
    text = f"{case.name(pid)} keeps {size(count)} in memory, in open files that have no name."
    values = measurements(f"pid {pid}", {"memory in open files": count}, "B")
    suspect = case.propose(
        "shared_memory",
        text,
        [case.cite("open_files", text, values=values)],
        explains=count >= MOST * pool.used,
        subject=case.process(pid, cgroup=pool.cgroup),
        next_step=f"See them (`ls -l /proc/{pid}/fd`). The memory returns when it closes them.",
    )
    case.cross_check(suspect, pool.fact, agrees=True)
    return True


def _tmpfs(case: Case, pool: Pool) -> None:
    found = case.reduced("filesystems", Filesystems)
    mounts = [m for m in (found.mounted if found else []) if m.type in ("tmpfs", "devtmpfs")]
    # The kernel doesn't say whom a file is charged to, so take the one that fits the amount.
    mount = min(mounts, key=lambda m: abs(m.used_bytes - pool.shmem), default=None)
    if not mount or mount.used_bytes < MOST * pool.shmem:
        case.gap(
            "filesystems", f"{size(pool.shmem)} of shared memory is in no tmpfs that is visible"
        )
        return
    case.mount = mount.mount
    text = f"The tmpfs at {mount.mount} holds {size(mount.used_bytes)}."
    fact = case.cite(
        "filesystems", text, values=measurements(mount.mount, {"used": mount.used_bytes}, "B")
    )
    suspect = case.propose(
        "tmpfs_usage",
        f"Files in the tmpfs at {mount.mount} take {size(mount.used_bytes)} of memory, which the "
        "kernel can't give back.",
        [fact],
        explains=min(mount.used_bytes, pool.shmem) >= MOST * pool.used,
        subject=Subject(mount=mount.mount, cgroup=pool.cgroup),
        next_step=f"Move or delete what is not needed in {mount.mount}.",
    )
    case.cross_check(suspect, pool.fact, agrees=True)
    scan = case.reduced("scan", Scan)
    if scan and scan.files and (file := scan.files[0]).bytes >= MOST * mount.used_bytes:
        suspect.facts.append(case.cite("scan", f"{file.path} takes {size(file.bytes)}."))
        suspect.summary += f" Most of it is {file.path}."
        suspect.subject = suspect.subject.model_copy(update={"path": file.path})
