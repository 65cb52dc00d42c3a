"""Slowness that comes from the network of a pod or a node."""

from firsthand.diagnosis.call_graph import MOST_CALLS
from firsthand.diagnosis.evidence import MOST
from firsthand.integrations.kubernetes.checks.slow_workloads import (
    GREW,
    TIMES,
    Fact,
    SlowCause,
    SlowWorkloads,
    milliseconds,
    number,
)
from firsthand.integrations.kubernetes.workload_metrics import WorkloadMetric

_LEAST_RETRANSMITS = 2  # added a second
_LEAST_WORK: dict[WorkloadMetric, float] = {"cpu": 0.1, "request_rate": 1}  # added, to slow it


def packet_loss(slow: SlowWorkloads) -> SlowCause | None:
    """One node resends far more than its peers, and hosts an end of the slow calls."""
    rises = {
        node: rise
        for node in slow.nodes
        if (rise := slow.metrics.of_node(node, "retransmits").rise(TIMES, _LEAST_RETRANSMITS))
        and slow.episode.share_within(rise) >= MOST
    }
    if not rises:
        return None
    node, *others = sorted(rises, key=lambda node: -rises[node].added)
    if others and rises[others[0]].added * TIMES > rises[node].added:
        return None
    graph = slow.graph
    near = slow.origins.union(*(graph.callers(one) | graph.callees(one) for one in slow.origins))
    hosted = ", ".join(sorted(name for name in near if node in slow.nodes_of.get(name, ())))
    if not hosted:
        return None
    change = f"went from {number(rises[node].before)} to {number(rises[node].during)} a second"
    evidence = [
        Fact("retransmits", f"TCP retransmissions on {node} {change}, far more than elsewhere."),
        Fact("calls", f"{node} runs what slowed, or a caller or callee of it: {hosted}."),
        *map(slow.latency, sorted(slow.origins)),
    ]
    summary = f"Node {node} loses packets: its TCP retransmissions {change}."
    return SlowCause("node_packet_loss", node, summary, evidence, slow.path_to(slow.deepest[0]))


def network_delay(slow: SlowWorkloads) -> SlowCause | None:
    """A delay slows each call that crosses it, so see whose boundary the slow calls cross."""
    nodes = {node: _fit_of_node(slow, node) for node in slow.nodes}
    if len(slow.origins) == 1:
        workloads = {_delayed_end_of_calls_to(slow, slow.deepest[0]): 1.0}
    else:
        workloads = {name: _fit_of_caller(slow, name) for name in slow.rises}
    # A node is the larger claim, so it must fit better than any one workload.
    if max(nodes.values(), default=0) > max(MOST, *workloads.values()):
        node = _only_best(nodes)
        return _delayed_node(slow, node) if node else None
    name = _only_best(workloads)
    return _delayed_workload(slow, name) if name else None


def _delayed_workload(slow: SlowWorkloads, name: str) -> SlowCause | None:
    silent = _is_silent(slow, name)
    measured = silent or _added_on_the_wire(slow, name)
    if not measured and not _nothing_else_explains(slow, name):
        return None
    evidence = [slow.latency(name), *slow.changes(name, "server_latency")]
    if silent:
        sentence = f"Callers timed requests to {name}, but no count came from its own proxy."
        evidence.append(Fact("request_rate", sentence))
    else:
        evidence += slow.changes(name, "request_rate")
    evidence += slow.changes(name, "cpu", "packets")
    if callees := ", ".join(sorted(slow.graph.callees(name) & slow.origins)):
        sentence = f"The calls that {name} makes slowed too: {callees}."
    else:
        sentence = f"Nothing that {name} calls is known to have slowed enough to explain it."
    evidence.append(Fact("calls", sentence))
    added = milliseconds(slow.rises[name].added)
    summary = f"The network of {name} is slow: calls to it take {added} longer."
    return SlowCause("network_delay", name, summary, evidence, slow.path_to(name), not measured)


def _delayed_node(slow: SlowWorkloads, node: str) -> SlowCause | None:
    if any(_slowed_inside(slow, name) for name in slow.origins):
        return None
    hosted = sorted(_crossings(slow, node)[0] & slow.rises.keys())
    sentence = f"{', '.join(hosted)} run on {node}, are called from outside it, and slowed."
    evidence = [*map(slow.latency, hosted), Fact("calls", sentence)]
    # If all the slow calls run between two nodes, latency alone can't tell the ends apart.
    rivals = [
        other
        for other in slow.nodes
        if other != node and slow.origins.union(hosted) <= set().union(*_crossings(slow, other))
    ]
    for other in rivals:
        sentence = f"The slow calls also cross {other}, but less of what that node runs slowed."
        evidence.append(Fact("calls", sentence))
    least = milliseconds(min(slow.rises[name].added for name in hosted))
    summary = f"The network of node {node} is slow: calls to {len(hosted)} workloads on it "
    summary += f"take at least {least} longer."
    measured = not rivals and all(_added_on_the_wire(slow, name) for name in slow.origins)
    path = slow.path_to(slow.deepest[0])
    return SlowCause("node_network_delay", node, summary, evidence, path, not measured)


def _delayed_end_of_calls_to(slow: SlowWorkloads, name: str) -> str:
    """A delayed caller makes its callee look slow too, but is itself hard to reach."""
    wire = _added_on_the_wire(slow, name)
    for caller in sorted(slow.graph.callers(name) & slow.rises.keys()):
        if _is_silent(slow, caller) and not _is_silent(slow, name):
            return caller
        if wire and _added_on_the_wire(slow, caller) >= wire * MOST:
            return caller
    return name


def _added_on_the_wire(slow: SlowWorkloads, name: str) -> float:
    """The added latency that its callers time and its own proxy doesn't, unless that is little."""
    outside, inside = slow.during(name, "latency"), slow.during(name, "server_latency")
    if not (outside and inside):
        return 0
    # Each call that it makes crosses the delay too, and counts as time spent inside it.
    added = outside.added - inside.added
    return added if added * MOST_CALLS >= outside.added > 0 else 0


def _is_silent(slow: SlowWorkloads, name: str) -> bool:
    """Its callers time requests that it doesn't report: scrapes don't get through to it."""
    requests, rise = slow.metrics.of_workload(name, "request_rate"), slow.rises[name]
    return bool(requests.baseline) and not requests.level(rise.start, rise.end)


def _slowed_inside(slow: SlowWorkloads, name: str) -> bool:
    """Its own proxy times the added latency too. Or that isn't known, and it has more work."""
    if slow.during(name, "server_latency"):
        return not _added_on_the_wire(slow, name)
    return any(
        seen.during >= max(seen.before * GREW, seen.before + least)
        for metric, least in _LEAST_WORK.items()
        if (seen := slow.during(name, metric))
    )


def _nothing_else_explains(slow: SlowWorkloads, name: str) -> bool:
    rise, callees = slow.rises[name], slow.graph.callees(name)
    if not slow.during(name, "cpu") or _slowed_inside(slow, name):
        return False
    # It may wait for a callee that takes as long, even if that one has no baseline to leave.
    for callee in callees - slow.origins:
        wait = slow.metrics.of_workload(callee, "latency").level(rise.start, rise.end)
        if wait and wait >= rise.added * MOST:
            return False
    # If neither its slowest requests nor its own calls take longer, only the mix has changed.
    slowest = slow.during(name, "latency")
    return not slowest or slowest.added >= rise.added * MOST or bool(callees & slow.origins)


def _fit_of_caller(slow: SlowWorkloads, name: str) -> float:
    """The share of it and its callees that slowed. It is 0 if an origin is not among them."""
    touched = {name} | slow.graph.callees(name)
    return _share_slow(slow, touched) if slow.origins <= touched else 0


def _fit_of_node(slow: SlowWorkloads, node: str) -> float:
    """The share that slowed of the workloads on it that are called from outside it."""
    inward, outward = _crossings(slow, node)
    several = len(inward & slow.rises.keys()) > 1
    return _share_slow(slow, inward) if several and slow.origins <= inward | outward else 0


def _crossings(slow: SlowWorkloads, node: str) -> tuple[set[str], set[str]]:
    """The callees of the calls that enter the node, and of those that leave it."""
    inward, outward = set(), set()
    for name in slow.metrics.workloads:
        own = slow.nodes_of.get(name, set())
        # With no known caller, its requests come from somewhere else.
        callers = [slow.nodes_of.get(one, set()) for one in slow.graph.callers(name)] or [set()]
        if node in own and any(nodes != {node} for nodes in callers):
            inward.add(name)
        if own != {node} and any(node in nodes for nodes in callers):
            outward.add(name)
    return inward, outward


def _share_slow(slow: SlowWorkloads, names: set[str]) -> float:
    timed = set(filter(slow.is_timed, names))
    return len(timed & slow.rises.keys()) / len(timed)


def _only_best(fits: dict[str, float]) -> str | None:
    most = max(fits.values())
    best = [name for name, fit in fits.items() if fit == most > 0]
    return best[0] if len(best) == 1 else None
