"""A service that is down: its unit's state, a crash loop, a taken port, its last errors."""

import re
from dataclasses import dataclass

from firsthand.diagnosis.case import Case, Fact
from firsthand.diagnosis.facts import LogLine, Logs, Namesakes, Sockets
from firsthand.diagnosis.report import Subject
from firsthand.diagnosis.services import service_name, service_port
from firsthand.parsers.changes import systemd_time, systemd_units

_PORT_TAKEN = re.compile(r"(?i)already in use|EADDRINUSE|address in use|port is already allocated")
_PORT = re.compile(r"(?i)(?:port |(?:\.\d+|\]|localhost|\*| |::):|', )(\d{2,5})\b")


@dataclass
class State:
    """What is known of the service. `down` is None where that can't be told."""

    name: str
    down: bool | None
    fact: Fact
    unit: dict[str, str] | None = None
    looping: bool = False


def investigate(case: Case) -> None:
    name = service_name(case.alert)
    units = [
        u for u in systemd_units(case.output("systemd") or "") if u.get("LoadState") == "loaded"
    ]
    states = [_unit_state(case, unit) for unit in units[:3]]
    if not states and name and (state := _process_state(case, name)):
        states = [state]
    if not name:
        case.gap("service", "the alert names no service; give it a `unit` or `service` label")
    for state in states:
        # With no name, a failed unit is only a guess at what the alert means.
        _explain(case, state, named=name is not None)
    if not states and (port := service_port(case.alert)):
        _port_symptom(case, port)


def _unit_state(case: Case, unit: dict[str, str]) -> State:
    active, sub, restarts = (
        unit.get("ActiveState"),
        unit.get("SubState"),
        int(unit.get("NRestarts") or 0),
    )
    started = systemd_time(unit.get("ExecMainStartTimestamp"))
    fresh = started is not None and case.frames("systemd")[-1].at - started.timestamp() < 60
    looping = (
        sub == "auto-restart"
        or unit.get("Result") == "start-limit-hit"
        or (restarts >= 3 and fresh)
    )
    # ExecMainCode is how it ended, as in waitid(): 1 by exit, 2 and 3 by a signal.
    ending = {"1": "exit status", "2": "signal", "3": "signal"}.get(unit.get("ExecMainCode", ""))
    text = f"The unit {unit['Id']} is {active} ({sub}), with result {unit.get('Result')}"
    text += f", {ending} {unit.get('ExecMainStatus')}" if ending else ""
    fact = case.cite("systemd", f"{text} and {restarts} restart(s).")
    return State(unit["Id"], looping or active not in ("active", "reloading"), fact, unit, looping)


def _process_state(case: Case, name: str) -> State | None:
    looks = [case.reduced("service", Namesakes, i) for i in range(len(case.frames("service")))]
    seen = [frozenset(look.pids) for look in looks if look]
    if not seen:
        return None
    if lasting := frozenset.intersection(*seen):
        return State(
            name, False, case.cite("service", f"{name} runs as {case.name(min(lasting))}.")
        )
    if pids := sorted(frozenset.union(*seen)):
        text = (
            f"{name} keeps changing its process: pid {', '.join(map(str, pids[:5]))} in a few "
            "seconds."
        )
        looping = len(pids) > 1
        return State(name, looping or None, case.cite("service", text), looping=looping)
    fact = case.cite("service", f"No process that could be seen bears the name {name}.")
    return State(name, case.saw_everything("service") or None, fact)


def _explain(case: Case, state: State, named: bool) -> None:
    errors = _last_errors(case, state.name)
    quoted = [
        case.cite("logs", f"{source}: {line.text}", at=line.time, quoted=True)
        for source, line in errors[-2:]
    ]
    taken = next((line for _, line in reversed(errors) if _PORT_TAKEN.search(line.text)), None)
    logged = _PORT.findall(taken.text) if taken else []
    port = int(logged[-1]) if logged else service_port(case.alert)
    if state.down is False:
        case.symptom(False, state.fact)
        case.rule_out("service_stopped", f"{state.name} being stopped or crashed", state.fact)
        if port and (closed := _port_symptom(case, port)):
            summary = f"{state.name} runs, but nothing listens on port {port}."
            step = "Check its configured address, and whether it is still starting."
            subject = Subject(unit=(state.unit and state.name) or None, port=port)
            case.propose(
                "not_listening",
                summary,
                [closed, state.fact, *quoted],
                explains=named,
                subject=subject,
                next_step=step,
            )
        return
    # A service's processes need not bear its name, so their absence alone shows little.
    shown = bool(state.unit or state.looping or errors)
    if port and _port_conflict(
        case, state, port, quoted, named and (taken is not None or bool(state.unit))
    ):
        case.symptom(state.down if shown else None, state.fact)
        return
    case.symptom(state.down if shown else None, state.fact)
    if port:
        _port_symptom(case, port)
    kind, what = "service_failed", "has failed"
    if state.looping:
        kind, what = "crash_loop", "is in a crash loop"
    elif not state.unit:
        kind, what = "service_stopped", "is not running"
    elif state.unit.get("Result") == "success":
        kind, what = "service_stopped", "was stopped, or never started; it did not crash"
    elif state.unit.get("Result") == "oom-kill":
        what = "was killed for lack of memory"
    log = f"`journalctl -u {state.name} -n 50`" if state.unit else "its log"
    case.propose(
        kind,
        f"{state.name} {what}."
        + (f" Its last error: {errors[-1][1].text[:200]}" if errors else ""),
        [state.fact, *quoted],
        explains=named and shown and bool(state.down),
        subject=Subject(unit=state.name) if state.unit else Subject(command=state.name),
        next_step=f"Read {log}, mend what it reports, then start it.",
    )


def _last_errors(case: Case, name: str) -> list[tuple[str, LogLine]]:
    logs = case.reduced("logs", Logs)
    mention = re.compile(
        rf"(?<![a-z0-9]){re.escape(name.removesuffix('.service'))}(?![a-z0-9])", re.IGNORECASE
    )
    found = [
        (digest.source, line)
        for digest in (logs.digests if logs else [])
        for line in digest.errors
        if mention.search(digest.source) or mention.search(line.text)
    ]
    return sorted(found, key=lambda entry: entry[1].time)


def _port_symptom(case: Case, port: int) -> Fact | None:
    """The evidence that nothing listens there, if that is so."""
    sockets = case.reduced("network", Sockets)
    if not sockets:
        return None
    if any(listener.port == port for listener in sockets.listeners):
        case.context.append(case.cite("network", f"Something listens on port {port}."))
        return None
    fact = case.cite("network", f"Nothing listens on port {port}.")
    case.symptom(True, fact)
    case.rule_out("port_conflict", f"another process on port {port}", fact)
    return fact


def _port_conflict(case: Case, state: State, port: int, quoted: list[Fact], explains: bool) -> bool:
    sockets = case.reduced("network", Sockets)
    holder = next((x for x in (sockets.listeners if sockets else []) if x.port == port), None)
    # For a socket-activated unit it is right that systemd, pid 1, holds the port.
    if not holder or holder.pid == 1 or case.process(holder.pid).unit == state.name:
        return False
    owner = case.name(holder.pid) if holder.pid else "a process that can't be seen"
    fact = case.cite("network", f"Port {port} is held by {owner}.")
    suspect = case.propose(
        "port_conflict",
        f"{state.name} can't have port {port}: {owner} holds it."
        if explains
        else f"Port {port} is held by {owner}, which may or may not be {state.name}.",
        [fact, state.fact, *quoted],
        explains=explains and bool(state.down),
        subject=case.process(holder.pid, port=port),
        next_step=f"Stop or move what holds port {port}, then start {state.name}.",
    )
    for line in quoted:
        if _PORT_TAKEN.search(line.content):
            case.cross_check(suspect, line, agrees=True)
    return explains
