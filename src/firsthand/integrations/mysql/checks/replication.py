"""Replication that has stopped or lags, and commits that wait for it."""

from collections.abc import Iterator
from typing import Any

from firsthand.core.measurement import measurements
from firsthand.core.text import duration, one_line
from firsthand.diagnosis.case import Case
from firsthand.servers.facts import Session
from firsthand.servers.faults import TIMED_OUT, Fault

_BEHIND = 2  # seconds
_THREADS = {"sql": "applier", "io": "receiver"}


def faults(case: Case, state: dict[str, Any], sessions: list[Session]) -> Iterator[Fault]:
    if state["replication"] is None and case.kind == "mysql_replication":
        case.gap("mysql", "its replication state may not be read; see `firsthand doctor`")
    for channel in state["replication"] or ():
        source, topics = f"Replication from {channel['source_host']}", ("replication",)
        lag = (channel["seconds_behind_source"] or 0) - (channel.get("sql_delay") or 0)
        if stopped := [name for name in _THREADS if channel[f"{name}_running"] != "Yes"]:
            error = one_line(channel[f"last_{stopped[0]}_error"], 250)
            which = " and ".join(f"{_THREADS[name]} ({name.upper()} thread)" for name in stopped)
            why = (
                f'Its last error: "{error}"'
                if error
                else "It has no error, so it was told to stop."
            )
            fact = case.cite("mysql", f"{source} has stopped at its {which}. {why}", quoted=True)
            step = "Mend what it reports, and skip no event" if error else "If that isn't meant"
            yield Fault(
                "replication_stopped",
                fact,
                f"{step}: `START REPLICA;`",
                topics,
                serves_old_data=True,
            )
        elif lag >= _BEHIND:
            values = measurements(str(case.target), {"behind": lag}, "s")
            fact = case.cite("mysql", f"{source} is {duration(lag)} behind.", values=values)
            step = "See what its applier runs or waits for: `SHOW PROCESSLIST;`"
            yield Fault("replication_lag", fact, step, topics, serves_old_data=True, minor=lag < 30)
    if waiters := [s for s in sessions if "semi-sync" in s.wait and s.query_seconds >= 0.2]:
        fact = case.cite("mysql", f"{len(waiters)} commit(s) wait for a semi-synchronous replica.")
        step = "Bring the replica back, and watch for it: `SHOW STATUS LIKE 'Rpl_semi_sync%';`"
        held_up = [s for s in sessions if s.active]
        yield Fault("synchronous_replica", fact, step, ("replication", "slow"), TIMED_OUT, held_up)
    status = state["status"][-1]
    if state["variables"].get("wsrep_on") == "ON" and status.get("wsrep_ready") != "ON":
        fact = case.cite(
            "mysql",
            f"Galera is not ready: its component is {status.get('wsrep_cluster_status')}, with "
            f"{status.get('wsrep_cluster_size')} node(s).",
        )
        step = "Bring the other nodes back. Compare them with `SHOW STATUS LIKE 'wsrep%';`"
        yield Fault("cluster_not_ready", fact, step, ("replication", "down"), "WSREP", refuses=True)
