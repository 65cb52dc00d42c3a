"""What each process's TCP connections carry, from two runs of `ss`. /proc has no such count."""

from collections import defaultdict
from heapq import nlargest

from firsthand.diagnosis.capture import CollectorResult, Frame
from firsthand.diagnosis.request import Request
from firsthand.hosts.host import Host
from firsthand.integrations.linux import linux
from firsthand.integrations.linux.collectors import proc
from firsthand.integrations.linux.facts import Flow, Flows
from firsthand.parsers.sockets import Connection, connections

_INTERVAL, _FLOWS = 1.5, 12
_COMMAND = ["ss", "-t", "-i", "-n", "-p", "state", "established", "state", "listening"]


@linux.collector("ss.flows", extended=("network",), shared_by=lambda _: None)
def collect(host: Host, request: Request) -> CollectorResult:
    frames, looks, cut = [], [], False
    for pause in (0, _INTERVAL):
        host.pause(pause)
        frames.append(Frame(host.now()))
        output = host.run(_COMMAND)
        looks.append({(c.local, c.peer): c for c in connections(output.text)})
        cut |= output.cut
    flows = _flows(looks[0], looks[1], whole=not cut)
    kept = nlargest(_FLOWS, flows, key=lambda flow: flow.sent + flow.received)
    kept += [f for f in nlargest(_FLOWS, flows, key=lambda f: f.retransmitted) if f not in kept]
    frames[-1].facts = Flows(flows=kept).model_dump()
    frames[-1].processes = proc.identify(host, [flow.pid for flow in kept if flow.pid])
    return CollectorResult(
        frames, f"saw {len(looks[-1])} TCP sockets", "its output was cut at the cap" * cut
    )


def _port(address: str) -> int:
    return int(address.rpartition(":")[2])


def _flows(
    before: dict[tuple[str, str], Connection], after: dict[tuple[str, str], Connection], whole: bool
) -> list[Flow]:
    listening = {_port(c.local) for c in after.values() if c.listening}
    groups = defaultdict(list)
    for key, now in after.items():
        # A socket that is absent from a list that was cut need not be new.
        if now.listening or not (whole or key in before):
            continue
        then = before.get(key) or now._replace(sent=0, received=0, retransmitted=0)
        moved = [max(0, b - a) for a, b in zip(then[4:], now[4:], strict=True)]
        inbound = _port(now.local) in listening
        port = _port(now.local if inbound else now.peer)
        groups[now.pid, port, inbound, key[::-1] in after].append((moved, now.peer))
    return [
        Flow(
            pid=pid,
            port=port,
            peer=max(group, key=lambda entry: sum(entry[0][:2]))[1].rpartition(":")[0],
            inbound=inbound,
            local=local,
            sent=sum(moved[0] for moved, _ in group),
            received=sum(moved[1] for moved, _ in group),
            retransmitted=sum(moved[2] for moved, _ in group),
        )
        for (pid, port, inbound, local), group in groups.items()
    ]
