"""Slow and blocking commands, and the limit on clients."""

import re
from collections import Counter
from collections.abc import Iterator

from firsthand.core.measurement import measurements, percentages
from firsthand.core.text import percent
from firsthand.integrations.redis.checks.state import State
from firsthand.servers import host_faults
from firsthand.servers.faults import TIMED_OUT, Fault
from firsthand.servers.session_faults import Sample, brief, holders_of

FULL = r"max number of clients"
_BLOCKS_BY_DESIGN = re.compile(r"B[LRZ]|XREAD|WAIT")
_RECENT = 60  # seconds of the slow log, where no caller says since when


def faults(state: State, samples: list[Sample]) -> Iterator[Fault]:
    yield from _slow(state)
    blocked = [session for _, sessions in samples for session in sessions if session.active]
    if paused := [session for session in blocked if not _BLOCKS_BY_DESIGN.match(session.query)]:
        count, command = len({s.id for s in paused}), paused[0].query
        fact = state.cite(f"{count} client(s) are held in {command}, as when writes are paused.")
        step = "If no failover is under way: `redis-cli CLIENT UNPAUSE`."
        yield Fault("clients_paused", fact, step, ("slow",), TIMED_OUT, paused)
    elif blocked and (not state.case.caller or state.case.caller.suspected):
        count, command = len({s.id for s in blocked}), blocked[0].query
        fact = state.cite(
            f"{count} client(s) are blocked in {command}, and wait for another to act."
        )
        step = "Check whatever should feed them. List them with `redis-cli CLIENT LIST`."
        yield Fault(
            "blocking_command", fact, step, (), TIMED_OUT, blocked, minor=True, last_resort=True
        )
    used, most, sessions = state["connected_clients"], state["maxclients"], samples[-1][1]
    if most and used >= 0.5 * most:
        who = holders_of(sessions)[0] if sessions else ""
        values = measurements(str(state.case.target), {"clients": used, "maxclients": most})
        yield Fault(
            "connections_exhausted",
            state.cite(
                f"{used} of Redis's maxclients of {most} are connected. {who}",
                quoted=True,
                values=values,
            ),
            f"Cap that client's pool. For now: `redis-cli CONFIG SET maxclients {2 * most}`.",
            topics=("connections",),
            errors=FULL,
            refuses=used >= most or state.rise("rejected_connections") > 0,
            minor=used < 0.9 * most,
        )


def _slow(state: State) -> Iterator[Fault]:
    """It runs one command at a time, so one that takes its time holds all others up."""
    case, seconds = state.case, state.last.at - state.first.at
    now = state["server_time_usec"] / 1e6 or state.last.at
    seconds = state.rise("server_time_usec") / 1e6 or seconds or 1
    age = state.last.at - case.caller.since + 1 if case.caller else _RECENT
    entries = [entry for entry in state.last.facts["slow"] if entry["at"] >= now - age]
    spent = Counter[str]()
    for entry in entries:
        spent[entry["command"]] += entry["seconds"]
    names = [name for name in state.last.facts["info"] if name.startswith("cmdstat_")]
    live = {name[8:].upper(): state.rise(name, "usec") / 1e6 / seconds for name in names}
    command = max(live, key=lambda name: live[name], default="")
    if live.get(command, 0) < 0.25:
        command = spent.most_common(1)[0][0] if spent else ""
    own = [entry for entry in entries if entry["command"] == command.partition("|")[0]]
    share, longest = min(1, live.get(command, 0)), max((e["seconds"] for e in own), default=0)
    process = host_faults.process_of(case)
    if process and host_faults.is_crowded_out(process, 1):
        fact, cpu = host_faults.to_cpu(case, "redis.host", process, "Redis")
        step = "See what else runs there: `top`."
        yield Fault("cpu_starved", fact, step, ("slow",), TIMED_OUT, because=cpu, last_resort=True)
    if share < 0.25 and not own:
        return
    logged = (
        f"The slow log has {command} {len(own)} time(s) lately, for up to {brief(longest)}, from "
        f"{own[0]['client'] or 'a client'}."
        if own
        else ""
    )
    text = f"The slow command {command} takes {percent(share)} of its time, and all others wait."
    fact = state.cite(
        f"{text} {logged}" if share >= 0.25 else logged,
        quoted=True,
        values=percentages(command, {"of the server's time": share}),
    )
    yield Fault(
        "slow_command",
        fact,
        "Stop that client, or have it work in small parts, as SCAN does. See `redis-cli SLOWLOG "
        "GET`.",
        topics=("slow",),
        errors=TIMED_OUT,
        stalls=share >= 0.25
        or spent[command] >= 0.25 * age
        or longest >= 0.5
        or state.last.facts.get("waited", 0) >= 0.25,
        minor=share < 0.25 and longest < 0.5,
        agreeing=[state.cite(logged, counter="redis slow log", quoted=True)]
        * bool(own and share >= 0.25),
        subject={"command": command},
    )
