"""File descriptors: who nears which limit."""

from firsthand.core.measurement import measurements
from firsthand.core.text import percent
from firsthand.diagnosis.case import Case, Fact
from firsthand.diagnosis.evidence import MOST
from firsthand.diagnosis.fixed import Fixed
from firsthand.integrations.linux import linux, scope
from firsthand.integrations.linux.facts import LISTED_USERS, Descriptors, OpenFiles

_HORIZON = 12 * 3600


@linux.check("fd")
def check(case: Case) -> None:
    found = case.reduced("open_files", OpenFiles)
    if not found:
        return
    threshold = case.thresholds.fd / 100
    users = [user for user in found.users if not case.is_own(user.pid)]
    if found.allocated is not None and found.maximum:
        share = found.allocated / found.maximum
        limit = f"a limit of {found.maximum}" if found.maximum < 2**62 else "no limit"
        system = case.cite(
            "open_files",
            f"The host has {found.allocated} files open, and {limit}.",
            counter="file-nr",
            values=measurements("the host", {"open files": found.allocated}),
        )
        if share < threshold:
            case.rule_out("fd_system_limit", "the host's limit, fs.file-max", system)
        else:
            case.symptom(True, system)
            for user in sorted(users, key=lambda user: -user.count)[:1]:
                text = f"{_describe(case, user)} The host is at {percent(share)} of fs.file-max."
                case.propose(
                    "fd_system_limit",
                    text,
                    [_cite(case, user), system],
                    explains=user.count >= MOST * found.allocated,
                    subject=case.process(user.pid),
                    next_step=f"Restart pid {user.pid}, or raise fs.file-max.",
                )
    ranked = sorted(users, key=_share, reverse=True)
    if case.fixed:
        _verify(case, case.fixed, ranked, threshold)
        return
    near = [user for user in ranked if _share(user) >= threshold]
    near.sort(key=lambda user: not scope.is_named(case.alert, case.name(user.pid)))
    rising = [] if near else [user for user in ranked if _runs_out(user)]
    for user in (near or rising)[:3]:
        _propose(case, user, is_near=bool(near))
    if ranked and not near:
        fact = _cite(case, ranked[0], "The nearest to its limit: ")
        case.symptom(False if case.saw_everything("open_files") else None, fact)
        case.rule_out("fd_limit", "a process at its own limit", fact, absent_from="open_files")


def _verify(case: Case, fixed: Fixed, ranked: list[Descriptors], threshold: float) -> None:
    """Each process has a limit of its own, so another's says nothing about the fix."""
    own = [user for user in ranked if (known := case.identity(user.pid)) and fixed.covers(known)]
    near = [user for user in ranked if _share(user) >= threshold]
    others = [user for user in near if user not in own]
    case.elsewhere += [_cite(case, user) for user in others[:3]]
    if failing := [user for user in own if user in near or _runs_out(user)]:
        _propose(case, failing[0], is_near=failing[0] in near)
    elif own:
        case.symptom(False, _cite(case, own[0]))
    else:
        name = f"pid {fixed.subject.pid} ({fixed.subject.command})"
        fact = case.cite("open_files", f"Neither {name} nor a successor is near its limit.")
        # Only the nearest are listed. A service has a successor, which must have been in sight.
        seen = case.saw_everything("open_files") or not fixed.subject.supervisor
        case.symptom(False if seen and len(near) < LISTED_USERS else None, fact)


def _runs_out(user: Descriptors) -> bool:
    """The two counts are a second apart."""
    rate = user.count - user.earlier
    return user.count >= 100 and rate >= 2 and 0 < (user.limit or 0) - user.count < rate * _HORIZON


def _propose(case: Case, user: Descriptors, is_near: bool) -> None:
    fact = _cite(case, user, counter="descriptors")
    again = case.reduced("open_files.later", OpenFiles)
    later = next((u for u in (again.users if again else []) if u.pid == user.pid), None)
    rose = user.count > user.earlier
    kept_rising = later and rose and user.count <= later.earlier < later.count
    # A busy server's count goes up and down, so far from the limit one rise shows no leak.
    case.symptom(True if is_near or kept_rising else False if again else None, fact)
    if again and not (is_near or kept_rising):
        return
    suspect = case.propose(
        "fd_leak" if rose or (later and later.count > user.count) else "fd_limit",
        fact.content,
        [fact],
        explains=is_near or bool(kept_rising),
        subject=case.process(user.pid),
        next_step=(
            f"See what it holds (`ls -l /proc/{user.pid}/fd`). Restart it if it leaks; raise "
            "its limit if it needs them."
        ),
    )
    if later:
        text = f"A moment later pid {user.pid} had {later.earlier}, then {later.count}."
        other = case.cite("open_files.later", text, counter="descriptors")
        case.cross_check(suspect, other, agrees=later.count >= user.count / 2)
    elif again and sum(_share(u) >= _share(user) / 2 for u in again.users) < LISTED_USERS:
        text = f"A moment later pid {user.pid} had ended, or closed most of them."
        case.cross_check(suspect, case.cite("open_files.later", text), agrees=False)


def _share(user: Descriptors) -> float:
    return user.count / user.limit if user.limit else 0


def _cite(case: Case, user: Descriptors, lead: str = "", counter: str | None = None) -> Fact:
    values = measurements(f"pid {user.pid}", {"open descriptors": user.count, "limit": user.limit})
    return case.cite("open_files", lead + _describe(case, user), counter=counter, values=values)


def _describe(case: Case, user: Descriptors) -> str:
    limit = f", {percent(_share(user))} of its limit of {user.limit}" if user.limit else ""
    trend = f", up from {user.earlier} a moment before" if user.count > user.earlier else ""
    most = f"; {user.commonest_count} are {user.commonest}" if user.commonest_count else ""
    return f"{case.name(user.pid)} has {user.count} descriptors open{limit}{trend}{most}."
