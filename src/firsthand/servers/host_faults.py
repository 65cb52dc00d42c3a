"""The faults that any server can have: it is gone, hung or full, or its host starves it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from shlex import quote

from firsthand.core.measurement import measurements, percentages, relations
from firsthand.core.text import percent, size
from firsthand.diagnosis.case import Case, Fact
from firsthand.diagnosis.targets import HOST, Neighbour, Target
from firsthand.parsers.connections import split
from firsthand.servers.facts import LoggedError, NoAnswer, ServerProcess
from firsthand.servers.faults import TIMED_OUT, Fault

NO_SPACE = r"no space left|disk.?full|could not extend file|is full|errno: 28|disk quota"
UNREACHED = r"refused|connect|closed|reset|gone away|terminat|shut|no such file|broken pipe|EOF"
_LAST_WORDS = re.compile(r"(?i)fatal|panic|signal|shut ?down|sigterm|no space|out of memory|error")
_LEAST_ROOM = 32 * 2**20  # a WAL segment or a tablespace's extension needs about this much


def process_of(case: Case) -> ServerProcess | None:
    return case.reduced(f"{case.target and case.target.type}.host", ServerProcess)


def cite_error(case: Case, collector: str, error: LoggedError) -> Fact:
    times = "once" if error.count == 1 else f"{error.count} times"
    return case.cite(
        collector,
        f'{error.source}, {times}: "{error.text}"',
        counter=f"log {error.source}",
        at=error.last,
        quoted=True,
        values=measurements(error.source, {"such errors": error.count}),
    )


def logged(case: Case, pattern: str) -> list[Fact]:
    """The server's own latest word on it."""
    process = process_of(case)
    found = [e for e in process.errors if re.search(pattern, e.text, re.I)] if process else []
    latest = sorted(found, key=lambda error: error.last)[-1:]
    return [cite_error(case, f"{case.target and case.target.type}.host", e) for e in latest]


def has_no_room(process: ServerProcess) -> bool:
    disk = process.disk
    little = disk and disk.free_bytes < min(_LEAST_ROOM, 0.25 * disk.used_bytes)
    return bool(disk and (little or disk.free_inodes == 0))


def to_disk(case: Case, collector: str, process: ServerProcess, who: str) -> tuple[Fact, Neighbour]:
    disk = process.disk
    assert disk
    no_inodes = disk.free_inodes == 0
    left = "no inodes" if no_inodes else f"only {size(disk.free_bytes)}"
    fact = case.cite(
        collector,
        f"{who} writes to {disk.path}, whose file system has {left} left.",
        values=measurements(disk.path, {"free": disk.free_bytes}, "B"),
    )
    host, kind = Target(type=HOST, id=case.alert.host), "inodes" if no_inodes else "disk_space"
    return fact, case.neighbour(host, kind, fact, labels={"path": disk.path})


def is_starved(process: ServerProcess, requests: float) -> bool:
    """Whether its requests spend much of their time waiting for a CPU."""
    return process.cores_wanted >= max(0.3 * max(1, requests), process.cores * 0.9)


def is_crowded_out(process: ServerProcess, requests: float) -> bool:
    return is_starved(process, requests) and process.cores < 0.4 * process.host_cores


def to_cpu(case: Case, collector: str, process: ServerProcess, who: str) -> tuple[Fact, Neighbour]:
    share = process.cores_wanted / (process.cores_wanted + process.cores)
    fact = case.cite(
        collector,
        f"{who} spends {percent(share)} of the time that it could run in waiting for a CPU: it "
        "gets "
        f"{process.cores:.1f} of the {process.host_cores:.1f} cores in use on its host.",
        values=percentages(who, {"waiting for a CPU": share}),
    )
    return fact, case.neighbour(Target(type=HOST, id=case.alert.host), "cpu", fact)


def full_disk(case: Case, product: str, errors: str = "") -> Iterator[Fault]:
    """`errors` are what its clients log then, beyond the usual."""
    process, collector = process_of(case), f"{case.target and case.target.type}.host"
    if not process or not process.disk or not has_no_room(process):
        return
    fact, disk = to_disk(case, collector, process, product)
    said = logged(case, NO_SPACE)
    yield Fault(
        "disk_full",
        fact,
        f"Free some space, but none of its own files: `df -h {quote(process.disk.path)}`.",
        topics=("disk", "errors", "persistence", *["down", "wal"] * bool(said)),
        errors="|".join(filter(None, [NO_SPACE, errors, UNREACHED * bool(said)])),
        refuses=bool(said),
        agreeing=said,
        subject={"path": process.disk.path},
        because=disk,
    )


def unanswered(case: Case, product: str, answer: NoAnswer, full: str, command: str) -> list[Fault]:
    """`full` is what clients log when it has no connection left, and `command` opens a session."""
    source, process = case.target.type if case.target else "", process_of(case)
    name, seen = f"{product} ({case.target and case.target.id})", list[Fact]()

    def cite(text: str, state: str) -> Fact:
        return case.cite(source, text, quoted=True, values=relations(name, {"is": state}))

    if answer.kind in ("denied", "other"):
        case.gap(source, f"it would not be asked ({answer.message}); see `firsthand doctor`")
        return list(full_disk(case, product))
    if answer.kind == "full":
        whose = ""
        if process and process.clients:
            top, total = process.clients[0], sum(c.connections for c in process.clients)
            who = f"pid {top.pid} ({top.name})" if top.pid else top.name
            whose = f" {who} holds {top.connections} of the {total} that were counted on its host."
        fact = cite(f'{name} has no connection left: "{answer.message}".{whose}', "full")
        pid = process.clients[0].pid if process and process.clients else None
        port = split(process.address)[1] if process else 0
        look = f"ss -tnp 'dport = :{port}'" if port else command
        return [
            Fault(
                "connections_exhausted",
                fact,
                f"Stop or restart the client that holds them, and cap its pool: `{look}`.",
                topics=("connections", "down"),
                errors=full,
                refuses=True,
                agreeing=logged(case, full),
                subject={"pid": pid, "command": process.clients[0].name} if process and pid else {},
            )
        ]
    if disk := [fault for fault in full_disk(case, product) if fault.agreeing]:
        disk[0].stalls = True
        disk[0].more = [cite(f'{name} does not answer: "{answer.message}".', "down")]
        return disk
    kind, step = "server_hung", f"Check the way to it, and what it is doing: `{command}`."
    text = f'{name} does not answer: "{answer.message}".'
    if answer.kind == "unresolved":
        kind, step = "name_unresolved", "Mend the name's DNS record, or the config."
    elif answer.kind == "starting":
        kind, text = "server_starting", f'{name} is not ready: "{answer.message}".'
        step = f"Read its log, and wait for it to finish. Try it with `{command}`."
    elif answer.kind == "refused":
        kind, text = "server_down", f'{name} is down: "{answer.message}".'
        step = f"Read the end of its log, start it, and try it: `{command}`."
        if process and not process.listening:
            seen.append(case.cite(f"{source}.host", f"Nothing listens at {process.address}."))
    elif process and process.suspended:
        kind, step = "server_suspended", f"Let it go on: `kill -CONT {process.pid}`."
        text += f" Its process, pid {process.pid}, has been suspended by a signal or a debugger."
        seen.append(case.cite(f"{source}.host", f"pid {process.pid} was in state T at both looks."))
    elif process and process.cores >= 0.5:
        text += f" It is busy, and uses {percent(process.cores)} of a core."
    elif process and process.listening:
        text += " It runs, so a slow command or its disk may be blocking it."
    words = logged(case, _LAST_WORDS.pattern) if answer.kind in ("refused", "starting") else []
    text += f" Its log ends with {words[0].content.partition(': ')[2]}" if words else ""
    return [
        Fault(
            kind,
            cite(text, "down" if answer.kind == "refused" else "not answering"),
            step,
            topics=("down", "slow", "errors", "connections"),
            errors=f"{UNREACHED}|{TIMED_OUT}",
            stalls=True,
            agreeing=seen,
            more=words,
            subject={"pid": process.pid} if process and process.suspended else {},
        )
    ]


def refusals(case: Case, product: str, kinds: Mapping[str, Sequence[str]]) -> Iterator[Fault]:
    """Errors by which the server itself names its fault: each kind's pattern, topic and step."""
    source = case.target.type if case.target else ""
    for kind, (pattern, topic, step) in kinds.items():
        said = logged(case, pattern)
        own = case.caller.errors if case.caller and case.caller.suspected else ()
        told = [error for error in own if re.search(pattern, error, re.I)]
        if told or said:
            quoted = said[0].content.partition(": ")[2] if said else f'"{told[0]}"'
            fact = case.cite(source, f"{product} turns requests away: {quoted}", quoted=True)
            yield Fault(
                kind,
                fact,
                step,
                (topic, "errors"),
                pattern,
                effects=("lock_contention",) if kind == "deadlock" else (),
                minor=True,
                last_resort=True,
                more=said,
            )


def addressed(case: Case, program: str, port_flag: str = "-p", socket_flag: str = "-h") -> str:
    """A client program, with the options that reach this server."""
    facts = case.frames(case.target.type if case.target else "")[-1].facts
    host, port = facts.get("place") or ("localhost", 0)
    if host.startswith("/") and socket_flag != "-h":
        return f"{program} {socket_flag} {quote(host)}"
    return f"{program} -h {quote(host)} {port_flag} {port}"
