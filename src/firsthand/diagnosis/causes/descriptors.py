"""File descriptors: who nears which limit."""

from firsthand.core.text import percent
from firsthand.diagnosis.case import Case
from firsthand.diagnosis.causes.blame import MOST
from firsthand.diagnosis.facts import Descriptors, OpenFiles


def investigate(case: Case) -> None:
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
                    [case.cite("open_files", _describe(case, user)), system],
                    explains=user.count >= MOST * found.allocated,
                    subject=case.process(user.pid),
                    next_step=f"Restart pid {user.pid}, or raise fs.file-max.",
                )
    ranked = sorted(users, key=_share, reverse=True)
    near = [user for user in ranked if _share(user) >= threshold]
    named = case.alert.label("pid", "process", "groupname", "service")
    near.sort(key=lambda user: not (named and named in case.name(user.pid)))
    for user in near[:3]:
        fact = case.cite("open_files", _describe(case, user))
        case.symptom(True, fact)
        case.propose(
            "fd_leak" if user.count > user.earlier else "fd_limit",
            fact.content,
            [fact],
            explains=True,
            subject=case.process(user.pid),
            next_step=(
                f"See what it holds (`ls -l /proc/{user.pid}/fd`). Restart it if it leaks; raise "
                "its limit if it needs them."
            ),
        )
    if ranked and not near:
        fact = case.cite("open_files", f"The nearest to its limit: {_describe(case, ranked[0])}")
        case.symptom(False if case.saw_everything("open_files") else None, fact)
        case.rule_out("fd_limit", "a process at its own limit", fact, absent_from="open_files")


def _share(user: Descriptors) -> float:
    return user.count / user.limit if user.limit else 0


def _describe(case: Case, user: Descriptors) -> str:
    limit = f", {percent(_share(user))} of its limit of {user.limit}" if user.limit else ""
    trend = f", up from {user.earlier} a moment before" if user.count > user.earlier else ""
    return (
        f"{case.name(user.pid)} has {user.count} descriptors open{limit}{trend}; "
        f"{user.commonest_count} are {user.commonest}."
    )
