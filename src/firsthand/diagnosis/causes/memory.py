"""Memory: who is growing and who holds it, on the host or inside a cgroup's limit."""

from collections import defaultdict
from dataclasses import dataclass

from firsthand.core.text import duration, percent, size
from firsthand.diagnosis.case import Case, Fact
from firsthand.diagnosis.causes import process_details
from firsthand.diagnosis.causes.blame import MOST
from firsthand.diagnosis.facts import Cgroups, Filesystems, Scan
from firsthand.diagnosis.report import Subject
from firsthand.diagnosis.samples import Process, Samples, mean
from firsthand.parsers import procfs

_LEAST_GROWTH = 200 * 1024  # bytes a second; less is lost in a few seconds' noise
_HORIZON = 12 * 3600
_SWAPPING = 256  # pages a second


@dataclass
class Pool:
    """Memory that can run out: the host's, or a cgroup's."""

    name: str
    cgroup: str | None
    limit: int
    used: int
    shmem: int
    processes: list[Process]
    fact: Fact
    short: bool


def investigate(case: Case) -> None:
    samples = case.view("processes", Samples)
    if not samples:
        return
    host = _host(case, samples)
    pools = [*_cgroups(case, samples), host]
    growing = [_leak(case, samples, pool) for pool in pools]
    for pool, grows in zip(pools, growing, strict=True):
        if pool.short or grows or pool is host:
            case.symptom(pool.short or grows, pool.fact)
        if pool.short:
            _holders(case, samples, pool)
            _tmpfs(case, pool)
    if not any(pool.short for pool in pools):
        case.context += [
            _cite_holder(case, samples, group, host) for group in _groups(samples, host)[:1]
        ]
    if not any(samples.growth(p) >= _LEAST_GROWTH for p in host.processes):
        finding = f"No process grows steadily by {size(_LEAST_GROWTH)}/s or more."
        case.rule_out_unseen("memory_leak", "processes", "a fast leak", finding)
    _swap(case, samples)
    _kernel(case, samples, host)


def _host(case: Case, samples: Samples) -> Pool:
    info = samples.memory
    total, shmem = info["MemTotal"], info.get("Shmem", 0)
    cache = max(0, info["Cached"] + info["Buffers"] - shmem)
    used = total - info.get("MemAvailable", info["MemFree"] + cache)
    fact = case.cite(
        "processes",
        f"{size(used)} of {size(total)} of memory is in use ({percent(used / total)}), beside "
        f"{size(cache)} of page cache; tmpfs and shared memory hold {size(shmem)}.",
        counter="meminfo",
    )
    case.rule_out(
        "page_cache", f"page cache ({size(cache)}), which the kernel gives back on need", fact
    )
    others = [process for process in samples.processes if process.pid not in samples.own]
    short = used / total >= case.thresholds.memory / 100
    return Pool("the host", None, total, used, shmem, others, fact, short)


def _cgroups(case: Case, samples: Samples) -> list[Pool]:
    groups = case.reduced("cgroups", Cgroups)
    pools = []
    for group in groups.limited if groups else []:
        if not group.memory_limit or group.memory_limit >= samples.memory["MemTotal"]:
            continue
        used = group.anon_bytes + group.shmem_bytes
        inside = [
            samples.by_pid[pid]
            for pid in group.pids
            if pid in samples.by_pid and pid not in samples.own
        ]
        short = used / group.memory_limit >= case.thresholds.memory / 100
        if short or any(samples.growth(process) >= _LEAST_GROWTH for process in inside):
            name = f"the cgroup {group.path}"
            text = (
                f"The cgroup {group.path} uses {size(used)} of its {size(group.memory_limit)} "
                f"limit ({percent(used / group.memory_limit)}), not counting page cache."
            )
            fact = case.cite("cgroups", text)
            pools.append(
                Pool(
                    name,
                    group.path,
                    group.memory_limit,
                    used,
                    group.shmem_bytes,
                    inside,
                    fact,
                    short,
                )
            )
    return sorted(pools, key=lambda pool: -pool.used / pool.limit)[:3]


def _leak(case: Case, samples: Samples, pool: Pool) -> bool:
    """Whether a process grows fast enough to exhaust the pool."""
    process = max(pool.processes, key=samples.growth, default=None)
    if not process or (rate := samples.growth(process)) < _LEAST_GROWTH:
        return False
    if any(suspect.subject.pid == process.pid for suspect in case.suspects):
        return False
    name = case.name(process.pid, process.command)
    sizes = ", ".join(size(pages * samples.page) for pages in process.values("rss"))
    fact = case.cite("processes", f"{name} grew by {size(rate)}/s: {sizes}.", counter="process rss")
    later = _size_later(case, process)
    if later and later[0] <= samples.rss(process):
        case.rule_out(
            "memory_leak", f"a leak in pid {process.pid}, which stopped growing", fact, later[1]
        )
        return False
    left = max(0, pool.limit - pool.used) / rate
    most = rate >= MOST * sum(map(samples.growth, pool.processes))
    suspect = case.propose(
        "memory_leak",
        f"{name} keeps growing, by {size(rate)}/s, and holds {size(samples.rss(process))}. At that "
        f"rate {pool.name} runs out of memory in {duration(left)}.",
        [fact, pool.fact],
        explains=most and (pool.short or left < _HORIZON),
        subject=case.process(process.pid, process.command, cgroup=pool.cgroup),
        next_step=f"Take a heap profile of pid {process.pid} if you can, then restart it.",
    )
    if later:
        case.cross_check(suspect, later[1], agrees=True)
    process_details.threads(case, process, suspect)
    process_details.runtime(case, suspect)
    return left < _HORIZON


def _size_later(case: Case, process: Process) -> tuple[int, Fact] | None:
    later = case.view("resample", Samples)
    if not later:
        return None
    same = later.by_pid.get(process.pid)
    held = later.rss(same) if same else 0
    text = f"held {size(held)}" if same else "had ended"
    return held, case.cite(
        "resample", f"A moment later pid {process.pid} {text}.", counter="process rss"
    )


def _groups(samples: Samples, pool: Pool) -> list[list[Process]]:
    """The largest first: single processes, or where none holds most, siblings of one name."""
    ranked = sorted(pool.processes, key=samples.rss, reverse=True)
    if not ranked or samples.rss(ranked[0]) >= MOST * pool.used:
        return [[process] for process in ranked[:2]]
    siblings = defaultdict(list)
    for process in ranked:
        siblings[process.ppid, process.command].append(process)
    # Forked workers share pages; a sum beyond all private memory has counted them many times.
    private = min(pool.used, samples.memory.get("AnonPages", pool.used))
    groups = [g if sum(map(samples.rss, g)) <= 1.2 * private else g[:1] for g in siblings.values()]
    return sorted(groups, key=lambda group: -sum(map(samples.rss, group)))[:2]


def _cite_holder(case: Case, samples: Samples, group: list[Process], pool: Pool) -> Fact:
    held = sum(map(samples.rss, group))
    more = f", with {len(group) - 1} more of its kind," if len(group) > 1 else ""
    return case.cite(
        "processes",
        f"{case.name(group[0].pid, group[0].command)}{more} holds {size(held)}, "
        f"{percent(min(1, held / (pool.used or 1)))} of what {pool.name} has in use.",
        counter="process rss",
    )


def _holders(case: Case, samples: Samples, pool: Pool) -> None:
    leaking = {s.subject.pid for s in case.suspects if s.kind == "memory_leak"}
    for group in _groups(samples, pool):
        process, share = group[0], sum(map(samples.rss, group)) / (pool.used or 1)
        if share < 0.2 or process.pid in leaking:
            continue
        fact = _cite_holder(case, samples, group, pool)
        suspect = case.propose(
            "memory_hog",
            fact.content,
            [fact, pool.fact],
            explains=share >= MOST and not leaking,
            subject=case.process(process.pid, process.command, cgroup=pool.cgroup),
            next_step=(
                f"If pid {process.pid} should be smaller, restart it; if not, give {pool.name} "
                "more memory."
            ),
        )
        if later := _size_later(case, process):
            case.cross_check(suspect, later[1], later[0] >= samples.rss(process) / 2)
        process_details.runtime(case, suspect)


def _tmpfs(case: Case, pool: Pool) -> None:
    if pool.shmem < 0.2 * pool.used:
        case.rule_out(
            "tmpfs_usage", f"files in tmpfs ({size(pool.shmem)} in {pool.name})", pool.fact
        )
        return
    found = case.reduced("filesystems", Filesystems)
    mounts = [m for m in (found.mounted if found else []) if m.type in ("tmpfs", "devtmpfs")]
    mount = max(mounts, key=lambda m: m.used_bytes, default=None)
    if not mount or mount.used_bytes < MOST * pool.shmem:
        case.gap(
            "filesystems", f"{size(pool.shmem)} of shared memory is in no tmpfs that is visible"
        )
        return
    case.mount = mount.mount
    fact = case.cite("filesystems", f"The tmpfs at {mount.mount} holds {size(mount.used_bytes)}.")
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


def _swap(case: Case, samples: Samples) -> None:
    total = samples.memory.get("SwapTotal", 0)
    used = total - samples.memory.get("SwapFree", 0)
    counts = samples.each("/proc/vmstat", procfs.counters)
    pages = mean(samples.rates([c.get("pswpin", 0) + c.get("pswpout", 0) for c in counts]))
    text = (
        f"Swap holds {size(used)} of {size(total)}, and {pages:.0f} pages a second move in or out."
    )
    fact = case.cite("processes", text if total else "The host has no swap.", counter="meminfo")
    if pages < _SWAPPING and used < case.thresholds.memory / 100 * (total or 1):
        case.rule_out("swap_usage", "swapping", fact)
        return
    case.symptom(True, fact)
    others = (known for known in samples.frames[-1].processes if not known.own)
    holder = max(others, key=lambda known: known.swap_bytes, default=None)
    if holder and holder.swap_bytes >= 0.2 * used > 0:
        text = (
            f"{case.name(holder.pid)} has {size(holder.swap_bytes)} in swap, "
            f"{percent(min(1, holder.swap_bytes / used))} of what is there."
        )
        case.propose(
            "swap_usage",
            text,
            [case.cite("processes", text), fact],
            explains=holder.swap_bytes >= MOST * used,
            subject=case.process(holder.pid),
            next_step=f"Restart pid {holder.pid} to free its swap, or give the host more memory.",
        )


def _kernel(case: Case, samples: Samples, host: Pool) -> None:
    info = samples.memory
    huge = info.get("HugePages_Total", 0) * info.get("Hugepagesize", 0)
    for held, what, step in (
        (
            info.get("SUnreclaim", 0),
            "kernel slabs that can't be reclaimed",
            "Find the cache with `slabtop -s c`.",
        ),
        (huge, "reserved huge pages", "Check vm.nr_hugepages against what is needed."),
    ):
        if host.short and held >= MOST * host.used:
            text = f"{size(held)} of memory is in {what}."
            facts = [case.cite("processes", text, counter="meminfo"), host.fact]
            case.propose("kernel_memory", text, facts, explains=True, next_step=step)
