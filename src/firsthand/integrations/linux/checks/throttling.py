"""CPU that a cgroup's quota withholds, however idle the host is."""

from firsthand.core.measurement import measurements, percentages
from firsthand.core.text import percent
from firsthand.core.verdict import Verdict
from firsthand.diagnosis.case import Case
from firsthand.diagnosis.report import Subject
from firsthand.integrations.linux import linux, scope
from firsthand.integrations.linux.facts import Cgroup, Cgroups
from firsthand.integrations.linux.samples import Samples, mean
from firsthand.parsers.procfs import cgroup_owner

_THROTTLED = 0.25


@linux.check("cpu", "load", order=20)
def check(case: Case) -> None:
    asked = "throttl" in case.alert.name.lower()
    if asked:  # a busy process with no quota is not what such an alert measures
        case.set_aside()
    before, after = case.reduced("cgroups", Cgroups, 0), case.reduced("cgroups", Cgroups)
    if not before or not after:
        return
    earlier = {group.path: group for group in before.limited if group.cpu_limit}
    samples = case.view("processes", Samples)
    usages = samples.cpu + samples.child_cpu if samples else []
    # With the host itself short of CPU, a quota is the cause only of an alert about throttling.
    host_is_busy = any(verdict is Verdict.PASS for verdict, _ in case.symptoms)
    throttled = False
    named = [group for group in after.limited if scope.is_named(case.alert, group.path)]
    for group in [group for group in named if group.cpu_limit] or after.limited:
        old = earlier.get(group.path)
        if not old or not group.cpu_limit or (periods := group.periods - old.periods) < 5:
            continue
        if (share := (group.throttled - old.throttled) / periods) < _THROTTLED:
            continue
        throttled = True
        fact = case.cite(
            "cgroups",
            f"The cgroup {group.path} is limited to {group.cpu_limit:g} cores and was throttled "
            f"in {percent(share)} of {periods} periods.",
            values=[
                *measurements(group.path, {"limit": group.cpu_limit}, "cores"),
                *percentages(group.path, {"throttled periods": share}),
            ],
        )
        inside = [u for u in usages if u.process.pid in group.pids]
        busiest = max(inside, key=lambda usage: mean(usage.rates), default=None)
        if busiest and case.is_own(busiest.process.pid):
            case.context.append(fact)
            continue
        if case.fixed and not asked and group not in named and not _holds_fixed(case, group):
            case.elsewhere.append(fact)
            continue
        case.symptom(True, fact)
        summary = (
            f"The cgroup {group.path} is throttled in {percent(share)} of its periods by its limit "
            f"of {group.cpu_limit:g} cores."
        )
        subject = Subject.model_validate({"cgroup": group.path} | cgroup_owner(group.path))
        if busiest:
            pid, command = busiest.process.pid, busiest.process.command
            subject = case.process(pid, command, cgroup=group.path)
            summary += f" Its busiest process is {case.name(pid, command)}."
        suspect = case.propose(
            "cpu_throttled",
            summary,
            [fact],
            explains=asked or not host_is_busy,
            subject=subject,
            next_step="Raise the CPU limit, or reduce the work inside it.",
        )
        if busiest:
            used = sum(mean(usage.rates) for usage in inside)
            usage = case.cite(
                "processes",
                f"The processes in {group.path} used {percent(used)} of a core, led by pid "
                f"{busiest.process.pid}.",
                counter="process cpu",
            )
            if used >= 0.7 * group.cpu_limit:
                case.cross_check(suspect, usage, agrees=True)
            else:  # bursts are throttled even where the average is low
                suspect.facts.append(usage)
    if not throttled:
        finding = "No cgroup is held back by a CPU limit."
        if asked:
            fact = case.cite("cgroups", finding)
            case.symptom(False if case.saw_everything("cgroups") else None, fact)
        case.rule_out_unseen("cpu_throttled", "cgroups", "cgroup throttling", finding)


def _holds_fixed(case: Case, group: Cgroup) -> bool:
    inside = filter(None, map(case.identity, group.pids))
    return case.fixed is not None and any(map(case.fixed.covers, inside))
