"""Network: listen overflows, CLOSE_WAIT pile-ups, a full conntrack table, errors, retransmits."""

import re
from collections.abc import Callable

from firsthand.core.text import percent, size
from firsthand.diagnosis.capture import Frame
from firsthand.diagnosis.case import Case, Fact
from firsthand.diagnosis.facts import Sockets
from firsthand.diagnosis.report import Subject
from firsthand.parsers import procfs

_PILE = 30
_RETRANSMITTED = 0.02
CONNTRACK = "/proc/sys/net/netfilter/nf_conntrack_"


class Traffic:
    """How far the counters moved."""

    def __init__(self, frames: list[Frame]) -> None:
        ends = frames[0].files, frames[-1].files
        self.seconds = frames[-1].at - frames[0].at
        first, last = (
            procfs.snmp(f["/proc/net/snmp"] + f.get("/proc/net/netstat", "")) for f in ends
        )
        self.counts = {name: last[name] - first[name] for name in first.keys() & last.keys()}
        before, after = (procfs.interfaces(f["/proc/net/dev"]) for f in ends)
        self.links = {
            name: procfs.InterfaceCounters(
                *(b - a for a, b in zip(before[name], after[name], strict=True))
            )
            for name in sorted(before.keys() & after.keys())
        }
        self.tracked = [int(ends[1].get(CONNTRACK + name, 0)) for name in ("count", "max")]


def investigate(case: Case) -> None:
    traffic = case.view("network", Traffic)
    before, after = case.reduced("network", Sockets, 0), case.reduced("network", Sockets)
    if not (traffic and before and after):
        return
    # Retransmits come last: each of the others would cause them.
    checks: list[tuple[str, Callable[[], None]]] = [
        (
            "overflow|listen|backlog|accept|refused",
            lambda: _listeners(case, traffic, before, after),
        ),
        ("close.?wait", lambda: _close_wait(case, before, after)),
        ("conntrack", lambda: _conntrack(case, traffic)),
        ("err|drop", lambda: _interfaces(case, traffic)),
        ("retrans", lambda: _retransmits(case, traffic, after)),
    ]
    asked = [words for words, _ in checks[:-1] if re.search(words, case.alert.name, re.IGNORECASE)]
    for _, check in sorted(checks, key=lambda entry: entry[0] not in asked):
        check()
    if busiest := max(traffic.links.items(), key=lambda link: link[1].bytes, default=None):
        text = (
            f"The busiest interface is {busiest[0]}, at "
            f"{size(busiest[1].bytes / traffic.seconds)}/s."
        )
        case.context.append(fact := case.cite("network", text))
        if re.search(
            "throughput|bandwidth|traffic|saturat|bond|ping|icmp", case.alert.name, re.IGNORECASE
        ):
            case.symptom(None, fact)
            case.gap(
                "network", "link capacity, bonding and reachability from outside are not measured"
            )


def _judge(case: Case, present: bool, fact: Fact, kind: str, what: str) -> bool:
    case.symptom(present, fact)
    if not present:
        case.rule_out(kind, what, fact)
    return present


def _listeners(case: Case, traffic: Traffic, before: Sockets, after: Sockets) -> None:
    overflows = traffic.counts.get("TcpExt.ListenOverflows", 0)
    parsed = case.table("ss", "ss")
    # For a listener, ss gives the backlog as the send queue.
    backlogs = {row["local_port"]: row["send_queue"] for row in parsed.rows} if parsed else {}
    waited = {listener.port for listener in before.listeners if listener.queue}
    stuck = sorted(
        (x for x in after.listeners if x.queue and x.port in waited), key=lambda x: -x.queue
    )
    full = [x for x in stuck if (backlog := backlogs.get(x.port)) is not None and x.queue > backlog]
    counter = case.cite(
        "network",
        f"Accept queues overflowed {overflows} times in {traffic.seconds:.0f} s, and connections "
        f"kept waiting on {len(stuck)} port(s).",
        counter="tcp counters",
    )
    if stuck and not overflows and not full:
        case.symptom(None, counter)
    elif not _judge(case, bool(overflows or full), counter, "listen_overflow", "listen overflows"):
        return
    for listener in (full or stuck)[:2]:
        if case.is_own(listener.pid):
            continue
        owner = case.name(listener.pid) if listener.pid else "a process that can't be seen"
        backlog = (
            f" (its backlog is {backlogs[listener.port]})" if listener.port in backlogs else ""
        )
        text = (
            f"{listener.queue} connections wait on port {listener.port}{backlog} for {owner} to "
            "accept them."
        )
        suspect = case.propose(
            "listen_overflow",
            text,
            [case.cite("network", text, counter="socket table"), counter],
            explains=bool(full) or (overflows > 0 and len(stuck) == 1),
            subject=case.process(listener.pid, port=listener.port),
            next_step=(
                "Find why it accepts too slowly; raise its backlog only if it is merely bursty."
            ),
        )
        if overflows:
            case.cross_check(suspect, counter, agrees=True)


def _close_wait(case: Case, before: Sockets, after: Sockets) -> None:
    earlier, total = (sockets.states.get("CLOSE_WAIT", 0) for sockets in (before, after))
    count = case.cite(
        "network", f"Sockets in CLOSE_WAIT: {earlier}, then {total}.", counter="socket table"
    )
    if not _judge(case, min(earlier, total) >= _PILE, count, "close_wait", "a CLOSE_WAIT pile-up"):
        return
    for pile in after.close_wait[:2]:
        if pile.count < 0.2 * total or case.is_own(pile.pid):
            continue
        owner = case.name(pile.pid) if pile.pid else "A process that can't be seen"
        text = (
            f"{owner} has not closed {pile.count} sockets that their peers closed (CLOSE_WAIT), "
            f"mostly {'on its' if pile.inbound else 'to'} port {pile.port}."
        )
        case.propose(
            "close_wait",
            text,
            [case.cite("network", text, counter="socket table"), count],
            explains=pile.count >= 0.5 * total,
            subject=case.process(pile.pid, port=pile.port),
            next_step="Restart it to free them, and look for the code path that doesn't close.",
        )


def _conntrack(case: Case, traffic: Traffic) -> None:
    count, limit = traffic.tracked
    if not limit:
        return
    fact = case.cite(
        "network",
        f"The conntrack table holds {count} of {limit} entries ({percent(count / limit)}).",
    )
    if _judge(case, count >= 0.8 * limit, fact, "conntrack_full", "a full conntrack table"):
        step = "Raise net.netfilter.nf_conntrack_max, and find the source with `conntrack -L`."
        case.propose("conntrack_full", fact.content, [fact], explains=True, next_step=step)


def _interfaces(case: Case, traffic: Traffic) -> None:
    asked = case.alert.label("device", "interface")
    links = {name: link for name, link in traffic.links.items() if not asked or name == asked}
    if not links:
        case.gap("network", f"there is no interface {asked}")
        return
    name, link = max(
        links.items(), key=lambda entry: (entry[1].errors, entry[1].drops, entry[1].packets)
    )
    text = f"{name} had {link.errors} errors and {link.drops} drops in {link.packets} packets."
    fact = case.cite("network", text, counter="interface counters")
    # A few drops are normal: frames of protocols that the host doesn't speak.
    faulty = link.errors >= 3 or link.drops >= max(20, 0.01 * link.packets)
    if _judge(case, faulty, fact, "interface_errors", "interface errors"):
        step = f"Check the link, its MTU and the driver's counters (`ethtool -S {name}`)."
        case.propose(
            "interface_errors",
            text,
            [fact],
            explains=True,
            subject=Subject(device=name),
            next_step=step,
        )


def _retransmits(case: Case, traffic: Traffic, sockets: Sockets) -> None:
    again, sent = traffic.counts["Tcp.RetransSegs"], traffic.counts["Tcp.OutSegs"]
    text = f"TCP sent {sent} segments and retransmitted {again} in {traffic.seconds:.0f} s."
    fact = case.cite("network", text, counter="tcp counters")
    if not _judge(
        case, again >= max(10, _RETRANSMITTED * sent), fact, "retransmits", "TCP retransmits"
    ):
        return
    port, count = max(sockets.retransmitting.items(), key=lambda item: item[1], default=("", 0))
    located = count >= max(2, 0.5 * sum(sockets.retransmitting.values()))
    where = f"{count} of the sockets that are retransmitting talk to port {port}."
    case.propose(
        "retransmits",
        f"Packets are being lost: {text} " + (where if located else "Where is not known."),
        [fact, case.cite("network", where, counter="socket table") if located else None],
        explains=located and not case.suspects,
        subject=Subject(port=int(port) if located else None),
        next_step="Find the peer (`ss -ti`), then the hop that loses packets (`mtr`).",
    )
