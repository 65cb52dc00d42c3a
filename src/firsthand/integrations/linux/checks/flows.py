"""Who sends the traffic, and whose packets are lost."""

from collections import Counter

from firsthand.core.measurement import measurements
from firsthand.core.text import percent, size
from firsthand.diagnosis.case import Case
from firsthand.diagnosis.evidence import MOST
from firsthand.diagnosis.report import Subject
from firsthand.integrations.linux.checks.sockets import first_find, label_of, owner_of
from firsthand.integrations.linux.facts import Flow, Flows, Sockets
from firsthand.integrations.linux.traffic import Traffic

_HEAVY = 5 * 2**20  # bytes a second
_RETRANSMITTED = 0.02


def _flows(case: Case) -> list[Flow]:
    found = case.reduced("ss.flows", Flows)
    return [flow for flow in (found.flows if found else []) if not case.is_own(flow.pid)]


def throughput(case: Case, traffic: Traffic, asked: bool) -> None:
    # Loopback counts each byte twice, as sent and as received.
    rates = {n: x.bytes / traffic.seconds / (1 + (n == "lo")) for n, x in traffic.links.items()}
    if not rates:
        return
    named = case.alert.label("device", "interface")
    link = named if named and named in rates else max(rates, key=lambda name: rates[name])
    which = link if link == named else f"The busiest interface, {link},"
    values = measurements(link, {"traffic": rates[link]}, "B/s")
    fact = case.cite("network", f"{which} carries {size(rates[link])}/s.", values=values)
    if not asked or rates[link] < _HEAVY:
        case.context.append(fact)
        if asked:
            case.symptom(None, fact)
            case.gap("network", "the link's capacity is not measured")
        return
    case.symptom(True, fact)
    # Of two ends on this host, the caller chose to move the data.
    flows = [f for f in _flows(case) if not (f.local and f.inbound) and f.local == (link == "lo")]
    moved = Counter[int | None]()
    for flow in flows:
        moved[flow.pid] += flow.sent + flow.received
    frames = case.frames("ss.flows")
    seconds = frames[-1].at - frames[0].at if frames else 1
    ranked = [(pid, count / seconds) for pid, count in moved.most_common(2)]
    leaders = [(pid, rate) for pid, rate in ranked if rate >= 0.4 * ranked[0][1] > 0]
    for pid, rate in leaders:
        main = max((f for f in flows if f.pid == pid), key=lambda f: f.sent + f.received)
        sends = main.sent >= main.received
        peer = main.peer if main.inbound else f"{main.peer} port {main.port}"
        owner = owner_of(case, pid)
        text = (
            f"{owner} moves {size(rate)}/s, {percent(min(1, rate / rates[link]))} of the traffic "
            f"on {link}, mostly {'sent to' if sends else 'received from'} {peer}."
        )
        values = measurements(label_of(pid), {"traffic": rate}, "B/s")
        explains = pid is not None and sum(r for _, r in leaders) >= MOST * rates[link]
        suspect = case.propose(
            "traffic_hog",
            text,
            [case.cite("ss.flows", text, values=values), fact],
            explains=explains,
            subject=case.process(pid, port=main.port, device=link),
            next_step=first_find(pid, "Limit its rate, or stop it if the transfer is not wanted."),
        )
        if explains:
            case.cross_check(suspect, fact, agrees=True)


def retransmits(case: Case, traffic: Traffic, sockets: Sockets) -> None:
    again, sent = traffic.counts["Tcp.RetransSegs"], traffic.counts["Tcp.OutSegs"]
    text = f"TCP sent {sent} segments and retransmitted {again} in {traffic.seconds:.0f} s."
    values = measurements("TCP", {"segments sent": sent, "segments retransmitted": again})
    fact = case.cite("network", text, counter="tcp counters", values=values)
    if not case.judge(
        again >= max(10, _RETRANSMITTED * sent), fact, "retransmits", "TCP retransmits"
    ):
        return
    source, what = "ss.flows", "segments that were sent again a moment later were for"
    by_port = Counter[int]()
    for flow in _flows(case):
        by_port[flow.port] += flow.retransmitted
    if by_port.total() < 3:  # one that never connects has no flow
        source, what = "network", "sockets that are retransmitting talk to"
        by_port = Counter({int(port): count for port, count in sockets.retransmitting.items()})
    [(port, count)] = by_port.most_common(1) or [(0, 0)]
    located = count >= max(2, MOST * by_port.total())
    where = f"{count} of the {by_port.total()} {what} port {port}."
    case.propose(
        "retransmits",
        f"Packets are being lost {f'on connections to port {port}' if located else 'somewhere'}: "
        f"TCP sends {percent(again / (sent or again))} of its segments again.",
        [fact, case.cite(source, where) if located else None],
        explains=located and not case.suspects,
        subject=Subject(port=port if located else None),
        next_step="Find the peer (`ss -ti`), then the firewall rule or hop that loses its packets.",
    )
