"""What makes Redis refuse or lose writes: its memory limit, its disk, and replication."""

from collections.abc import Iterator

from firsthand.core.measurement import measurements
from firsthand.core.text import duration, size
from firsthand.integrations.redis.checks.state import State
from firsthand.servers import host_faults
from firsthand.servers.faults import Fault

_OUT_OF_MEMORY = r"not allowed when used memory|\bOOM\b|OutOfMemory"
_MISCONF = r"MISCONF|unable to persist|Errors writing to the AOF"


def faults(state: State) -> Iterator[Fault]:
    yield from _memory(state)
    yield from _persistence(state)
    yield from _replication(state)


def _memory(state: State) -> Iterator[Fault]:
    used, most, policy = state["used_memory"], state["maxmemory"], state["maxmemory_policy"]
    if not most or used < 0.75 * most:
        return
    evicted, refusing = state.rise("evicted_keys"), state.refusing("OOM")
    evicts = bool(evicted) or (str(policy).startswith("allkeys") and not refusing)
    text = f"Redis uses {size(used)} of its maxmemory of {size(most)}, with the policy {policy}"
    if evicts:
        text += (
            f", and has evicted {state['evicted_keys']} keys, {evicted:.0f} while it was watched."
        )
    else:
        text += ", so it refuses writes." if refusing or used >= most else "."
    buffers = max(state.last.facts["sessions"], key=lambda s: s["output_bytes"], default=None)
    step = (
        "Find what grew with `redis-cli --bigkeys`, or `redis-cli CONFIG SET maxmemory "
        f"{2 * used}`."
    )
    if buffers and buffers["output_bytes"] >= 0.5 * used:
        text += (
            f" {size(buffers['output_bytes'])} is output that client {buffers['id']} hasn't read."
        )
        step = f"End that client: `redis-cli CLIENT KILL ID {buffers['id']}`."
    values = measurements(str(state.case.target), {"used": used, "maxmemory": most}, "B")
    yield Fault(
        "evictions" if evicts else "maxmemory",
        state.cite(text, values=values),
        step,
        topics=("memory", *["errors"] * bool(refusing)),
        errors=_OUT_OF_MEMORY,
        refuses=bool(refusing),
        minor=evicts or used < 0.95 * most,
        agreeing=refusing,
    )


def _persistence(state: State) -> Iterator[Fault]:
    failed = [
        what
        for what, name in [
            ("RDB snapshot", "rdb_last_bgsave_status"),
            ("write to its append-only file", "aof_last_write_status"),
            ("rewrite of its append-only file", "aof_last_bgrewrite_status"),
        ]
        if state[name] == "err"
    ]
    if not failed:
        return
    case, refusing = state.case, state.refusing("MISCONF")
    said = host_faults.logged(case, r"(?:Failed|error|Can't).*: |No space")
    text = f"Persistence fails: its last {failed[0]} ended in an error"
    text += ", so it refuses writes (MISCONF)." if refusing else "."
    text += f" It logged {said[0].content.partition(': ')[2]}" if said else ""
    fact = state.cite(text, quoted=True)
    disk = next(host_faults.full_disk(case, "Redis"), None)
    yield Fault(
        "persistence_fails",
        fact,
        "Let it write to its folder, then: `redis-cli BGSAVE`. Keep it running, or its data is "
        "lost.",
        topics=("persistence", "errors"),
        errors=_MISCONF,
        refuses=bool(refusing),
        agreeing=refusing + said,
        more=[disk.fact] if disk else [],
        because=disk.because if disk else None,
    )


def _replication(state: State) -> Iterator[Fault]:
    topics = ("replication",)
    if state["role"] == "slave":
        master, refusing = (
            f"{state['master_host']}:{state['master_port']}",
            state.refusing("READONLY"),
        )
        is_cut_off = state["master_link_status"] != "up"
        yield Fault(
            "read_only",
            state.cite(f"Redis is a read-only replica of {master}, so it refuses writes."),
            "Point writers at the primary. If this was meant to be it, check with `redis-cli "
            "ROLE`.",
            errors=r"read only replica|READONLY|ReadOnlyError",
            refuses=bool(refusing),
            minor=True,
            agreeing=refusing,
        )
        if is_cut_off:
            down = state["master_link_down_since_seconds"]
            since = f"for {duration(down)}" if down >= 0 else "since it became a replica"
            yield Fault(
                "replication_broken",
                state.cite(f"Redis's link to its primary, {master}, has been down {since}."),
                f"Try the primary: `redis-cli -h {state['master_host']} -p "
                f"{state['master_port']} PING`.",
                topics,
                "MASTERDOWN|Link with MASTER is down",
                refuses=bool(state.refusing("MASTERDOWN")),
                serves_old_data=True,
                more=host_faults.logged(state.case, "master|sync"),
            )
    refusing = state.refusing("NOREPLICAS")
    if "min_slaves_good_slaves" in state.last.facts["info"] and (
        refusing or not state["min_slaves_good_slaves"]
    ):
        yield Fault(
            "too_few_replicas",
            state.cite(
                f"Redis has {state['min_slaves_good_slaves']} good replica(s), fewer than "
                "min-replicas-to-write, so it refuses writes."
            ),
            "Bring a replica back, and watch for it: `redis-cli INFO replication`.",
            (*topics, "errors"),
            "NOREPLICAS|good replicas",
            refuses=bool(refusing),
            agreeing=refusing,
        )
    for number in range(state["connected_slaves"]):
        if (one := state[f"slave{number}"]) and (one["state"] != "online" or one["lag"] >= 5):
            text = (
                f"Redis's replica {one['ip']}:{one['port']} is {one['state']}, {one['lag']} s "
                "behind."
            )
            step = f"Look at it: `redis-cli -h {one['ip']} -p {one['port']} INFO replication`."
            yield Fault("replication_lag", state.cite(text), step, topics)
    if (cluster := state.last.facts.get("cluster")) and cluster.get("cluster_state") != "ok":
        text = (
            f"Redis's cluster is down: {cluster.get('cluster_slots_ok')} of 16384 slots are served."
        )
        step = "Find the nodes that have failed: `redis-cli CLUSTER NODES`."
        yield Fault(
            "cluster_down", state.cite(text), step, (*topics, "down"), "CLUSTERDOWN", refuses=True
        )
