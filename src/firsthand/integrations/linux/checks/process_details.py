"""Questions that are asked of any suspect process."""

from firsthand.diagnosis.case import Case, Suspect
from firsthand.integrations.linux.samples import Process

_MANY_THREADS = 100


def threads(case: Case, process: Process, suspect: Suspect) -> None:
    counts = process.values("threads")
    rising = counts == sorted(counts) and len(set(counts)) >= 3
    text = (
        f"went from {counts[0]} to {counts[-1]}"
        if counts[0] != counts[-1]
        else f"stayed at {counts[0]}"
    )
    fact = case.cite("processes", f"The thread count of pid {process.pid} {text}.")
    if rising and counts[-1] >= _MANY_THREADS:
        suspect.kind = "thread_leak"
        suspect.summary += f" Its thread count keeps rising and is at {counts[-1]}."
        suspect.next_step = f"Take a thread dump of pid {process.pid}, then restart it."
        suspect.facts.append(fact)
    elif counts[-1] < _MANY_THREADS and not rising:
        case.rule_out("thread_leak", f"a thread leak (pid {process.pid} has {counts[-1]})", fact)
    else:
        suspect.facts.append(fact)


def runtime(case: Case, suspect: Suspect) -> None:
    """A JVM is known by the library that it maps, never by its name."""
    known = case.identity(suspect.subject.pid or 0)
    if not known:
        return
    source = "processes"
    if known.jvm is None:
        case.gap(
            source, f"whether pid {known.pid} is a JVM is unknown: its memory map can't be read"
        )
    elif known.jvm:
        suspect.facts.append(case.cite(source, f"pid {known.pid} is a JVM: it maps libjvm."))
        suspect.next_step += (
            f" It is a JVM: `jstat -gcutil {known.pid} 1000` shows its garbage collection."
        )
    else:
        fact = case.cite(source, f"pid {known.pid} is no JVM: it maps no libjvm.")
        case.rule_out("jvm", f"JVM garbage collection (pid {known.pid} is no JVM)", fact)
