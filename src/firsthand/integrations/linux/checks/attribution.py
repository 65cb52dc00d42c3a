"""Divides a host's total (CPU or I/O) among processes, groups of them, and their children."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from firsthand.diagnosis.case import Case
from firsthand.diagnosis.report import Subject
from firsthand.integrations.linux.samples import Process, Samples, Usage, mean

_NOTABLE = 0.15


@dataclass(eq=False, slots=True)
class Share:
    form: Literal["process", "group", "children"]
    process: Process  # the one to name: itself, a group's parent or busiest member, the parent
    members: list[Process]
    rates: list[float]
    origin: Process | None = None  # what a group descends from, if it has no one parent
    rate: float = field(init=False)

    def __post_init__(self) -> None:
        self.rate = mean(self.rates)

    @property
    def sustained(self) -> bool:
        return min(self.rates) >= 0.35 * self.rate

    @property
    def pids(self) -> set[int]:
        return {self.process.pid} | {member.pid for member in self.members}

    @property
    def label(self) -> str:
        """The subject of its measurements."""
        whose = {"process": "", "group": "the group of ", "children": "the children of "}
        return f"{whose[self.form]}pid {self.process.pid}"

    def subject(self, case: Case, **more: str | None) -> Subject:
        return case.process(self.process.pid, self.process.command, **more)

    def name(self, case: Case) -> str:
        head = case.name(self.process.pid, self.process.command)
        if self.form == "process":
            return head
        commands = ", ".join(list(dict.fromkeys(p.command for p in self.members))[:3])
        if self.form == "children":
            return f"{head}, through short-lived children{f' ({commands})' if commands else ''},"
        if self.process in self.members:
            origin = self.origin and case.name(self.origin.pid, self.origin.command)
            more = len(self.members) - 1
            return f"{head}, with {more} more of its kind from {origin or 'one parent'},"
        return f"{head}, through its {len(self.members)} workers,"


def shares(own: list[Usage], inherited: list[Usage], ours: set[int]) -> list[Share]:
    """The largest first. Firsthand's processes are left out."""
    found = []
    siblings = defaultdict(list)
    for usage in inherited:
        children = [child for child in usage.children if child.process.pid not in ours]
        if usage.process.pid in ours:
            continue
        rates = usage.rates
        for child in usage.children:
            if child.process.pid in ours:
                rates = [max(0, a - b) for a, b in zip(rates, child.rates, strict=True)]
        main = max(children, key=lambda child: sum(child.rates), default=None)
        alone = main and [child.process.command for child in children].count(main.process.command)
        if main and alone == 1 and sum(main.rates) >= 0.7 * sum(rates):
            # One child that started or ended during the samples is no stream of them.
            found.append(Share("process", main.process, [main.process], main.rates))
        else:
            found.append(Share("children", usage.process, [c.process for c in children], rates))
    for usage in own:
        if usage.process.pid not in ours:
            siblings[usage.process.ppid, usage.process.command].append(usage)
    for group in siblings.values():
        found += _together_or_apart(group)
    return sorted((share for share in found if share.rate > 0), key=lambda share: -share.rate)


def _together_or_apart(group: list[Usage]) -> list[Share]:
    if len(group) >= 3:
        group.sort(key=lambda usage: -sum(usage.rates))
        total = sum(sum(usage.rates) for usage in group)
        if sum(sum(usage.rates) for usage in group[:2]) < 0.8 * total:
            members = [usage.process for usage in group]
            busiest = members[0]
            pool = busiest.forked and busiest.ppid > 2 and busiest.parent
            rates = [sum(column) for column in zip(*(u.rates for u in group), strict=True)]
            return [Share("group", pool or busiest, members, rates)]
    return [Share("process", usage.process, [usage.process], usage.rates) for usage in group]


def with_cousins(found: list[Share], samples: Samples) -> list[Share]:
    """Runs of one job that pile up each have a parent of their own, and one ancestor."""
    matching_processes = defaultdict(list)
    for share in found:
        if share.form == "process" and (above := samples.ancestors(share.process)):
            matching_processes[share.process.command, above[-1]].append(share)
    for same in matching_processes.values():
        usages = [Usage(share.process, share.rates) for share in same]
        if (group := _together_or_apart(usages)[0]).form == "group":
            lines = [samples.ancestors(member) for member in group.members]
            nearest = next(pid for pid in lines[0] if all(pid in line for line in lines))
            group.process, group.origin = group.members[0], samples.by_pid[nearest]
            found = [share for share in found if share not in same] + [group]
    return sorted(found, key=lambda share: -share.rate)


def leading(found: list[Share], total: float) -> list[Share]:
    """Those that count: each a notable part of the total, and none dwarfed by the first."""
    floor = max(_NOTABLE * total, 0.4 * found[0].rate) if found else 0
    return [share for share in found[:4] if share.rate >= floor]


def rate_later(share: Share, later: Samples) -> float:
    """The CPU that the same processes used in later samples."""
    if share.form == "children":
        pid = share.process.pid
        dead = [u for u in later.child_cpu if pid in (u.process.pid, *later.ancestors(u.process))]
        alive = [u for u in later.cpu if pid in later.ancestors(u.process)]
        return sum(mean(usage.rates) for usage in dead + alive)
    pids = share.pids
    return sum(mean(usage.rates) for usage in _working(later) if usage.process.pid in pids)


def _working(samples: Samples) -> list[Usage]:
    """Each process that used the CPU, whether it lasted or not."""
    return samples.cpu + [child for usage in samples.child_cpu for child in usage.children]


def with_successors(found: list[Share], samples: Samples, later: Samples) -> list[Share]:
    """A process that ended, and was followed by another of its name, is one of a stream."""
    newcomers = [u.process for u in _working(later) if u.process.pid not in samples.by_pid]
    merged: dict[tuple[str, int], Share] = {}
    for share in found:
        if share.form != "children" and (starter := _starter(share, newcomers, samples, later)):
            share = Share("children", starter, share.members, share.rates)
        if same := merged.get(key := (share.form, share.process.pid)):
            rates = [a + b for a, b in zip(same.rates, share.rates, strict=True)]
            share = Share(share.form, share.process, same.members + share.members, rates)
        merged[key] = share
    return sorted(merged.values(), key=lambda share: -share.rate)


def _starter(
    share: Share, newcomers: list[Process], samples: Samples, later: Samples
) -> Process | None:
    first = share.members[0]
    if (same := later.by_pid.get(first.pid)) and same.rows[-1]:
        return None
    above = {pid for p in newcomers if p.command == first.command for pid in later.ancestors(p)}
    return next((samples.by_pid[pid] for pid in samples.ancestors(first) if pid in above), None)


def similar(one: float, other: float) -> bool:
    """Whether two measurements of a live system tell the same story."""
    return one > 0 and 1 / 3 <= other / one <= 3
