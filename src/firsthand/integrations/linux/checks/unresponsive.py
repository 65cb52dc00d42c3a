"""A service that runs and doesn't answer: it is suspended, hangs, or listens elsewhere."""

from firsthand.core.measurement import measurements, relations
from firsthand.diagnosis.case import Case, Fact
from firsthand.diagnosis.report import Subject
from firsthand.integrations.linux.facts import MatchingProcesses, Sockets
from firsthand.integrations.linux.services import service_name


def check(case: Case, name: str, unit: str | None, port: int | None, facts: list[Fact]) -> None:
    """`facts` show that it runs."""
    if _frozen(case, name) or not port or not_accepting(case, port):
        return
    if closed := closed_port(case, port):
        sockets, own = case.reduced("network", Sockets), case.reduced("service", MatchingProcesses)
        ports = [x.port for x in sockets.listeners if x.pid in own.pids] if sockets and own else []
        instead = f" It listens on port {', '.join(map(str, ports[:3]))}." if ports else ""
        case.propose(
            "not_listening",
            f"{name} runs, but nothing listens on port {port}.{instead}",
            [closed, *facts],
            explains=service_name(case.alert) is not None,
            subject=Subject(unit=unit, port=port),
            next_step="Check its configured address, and whether it is still starting.",
        )


def _frozen(case: Case, name: str) -> bool:
    """Whether all its processes were stopped by a signal or a debugger, at every look."""
    looks = [frame.processes for frame in case.frames("service")]
    if not looks or not all(look and all(p.state in ("T", "t") for p in look) for look in looks):
        return False
    pid = looks[-1][0].pid
    text = f"{case.name(pid)} was in state T in all {len(looks)} looks."
    fact = case.cite("service", text, values=relations(f"pid {pid}", {"was in": "state T"}))
    case.symptom(True, fact)
    case.propose(
        "service_frozen",
        f"{name} is there, as {case.name(pid)}, but a signal or a debugger has suspended it.",
        [fact],
        explains=True,
        subject=case.process(pid),
        next_step=f"If nobody is debugging it, let it go on: `kill -CONT {pid}`.",
    )
    return True


def not_accepting(case: Case, port: int) -> bool:
    """Whether connections waited at both looks, and none of them was taken."""
    looks = [case.reduced("network", Sockets, frame) for frame in (0, -1)]
    found = [x for look in looks if look for x in look.listeners if x.port == port]
    if len(found) < 2 or not 0 < found[0].queue <= found[1].queue:
        return False
    pid = found[1].pid
    text = (
        f"{case.name(pid) if pid else 'A process'} listens on port {port} but doesn't accept: "
        f"{found[0].queue}, then {found[1].queue} connections waited."
    )
    values = measurements(f"port {port}", {"waiting connections": found[1].queue})
    case.symptom(True, fact := case.cite("network", text, values=values))
    case.propose(
        "not_accepting",
        text,
        [fact],
        explains=True,
        subject=case.process(pid, port=port),
        next_step="It hangs or is overloaded. Take a thread dump, then restart it.",
    )
    return True


def closed_port(case: Case, port: int) -> Fact | None:
    """The evidence that nothing listens there, if that is so."""
    sockets = case.reduced("network", Sockets)
    if not sockets:
        return None
    if any(listener.port == port for listener in sockets.listeners):
        case.context.append(case.cite("network", f"Something listens on port {port}."))
        return None
    values = measurements(f"port {port}", {"listeners": 0})
    fact = case.cite("network", f"Nothing listens on port {port}.", values=values)
    case.symptom(True, fact)
    case.rule_out("port_conflict", f"another process on port {port}", fact)
    return fact
