"""Gathers a server's faults, and weighs them against what was asked."""

import re

from firsthand.core.measurement import measurements
from firsthand.core.text import size
from firsthand.diagnosis.case import Case
from firsthand.integrations.redis import redis
from firsthand.integrations.redis.checks import commands, storage
from firsthand.integrations.redis.checks.state import State
from firsthand.servers import host_faults
from firsthand.servers.facts import NoAnswer
from firsthand.servers.faults import TIMED_OUT, Fault, weigh
from firsthand.servers.session_faults import samples_of

_BUSY = "busy running a (?:script|function)"
_REFUSALS = {
    "login_refused": (
        r"NOAUTH|WRONGPASS|Authentication required|invalid username-password|AuthenticationError",
        "connections",
        "Compare the client's password with the server's: `redis-cli ACL LOG`.",
    ),
    "permission_denied": (r"NOPERM|no permissions to", "errors", "See `redis-cli ACL LOG`."),
}


@redis.check()
def check(case: Case) -> None:
    if not (frames := case.frames("redis")):
        return
    refusals = list(host_faults.refusals(case, "Redis", _REFUSALS))
    if failure := frames[-1].facts.get("no_answer"):
        answer = NoAnswer(**failure)
        if "busy running" in answer.message:
            fact = case.cite("redis", f'A script blocks all other commands: "{answer.message}".')
            step = "Stop it, which works unless it has written: `redis-cli SCRIPT KILL`."
            errors, topics = f"{_BUSY}|{TIMED_OUT}", ("slow", "down", "errors")
            faults = [Fault("busy_script", fact, step, topics, errors, stalls=True)]
        else:
            command = "redis-cli SLOWLOG GET" if answer.kind == "silent" else "redis-cli PING"
            faults = host_faults.unanswered(case, "Redis", answer, commands.FULL, command)
        weigh(
            case,
            _addressed(case, faults + refusals),
            case.cite("redis", f"It gave no answer: {answer.message}."),
        )
        return
    state, samples = State(case, frames[0], frames[-1]), samples_of(case)
    faults = [*storage.faults(state), *commands.faults(state, samples), *refusals]
    summary = state.cite(
        f"Redis answers. It has {state['connected_clients']} clients, and uses "
        f"{size(state['used_memory'])}.",
        values=measurements(str(case.target), {"clients": state["connected_clients"]}),
    )
    seen = {
        "down": False,
        "connections": state["connected_clients"] >= 0.25 * state["maxclients"]
        or state["rejected_connections"],
    }
    absent = [topic for topic, some in seen.items() if not some]
    weigh(case, _addressed(case, faults), summary, samples[-1][1], absent)


def _addressed(case: Case, faults: list[Fault]) -> list[Fault]:
    command = host_faults.addressed(case, "redis-cli", socket_flag="-s")
    for fault in faults:
        fault.next_step = re.sub("redis-cli(?! -h)", lambda _: command, fault.next_step)
    return faults
