"""Faults that only metrics show: where a namespace became slow, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from firsthand.core.text import duration, percent
from firsthand.diagnosis.baselines import Departure
from firsthand.diagnosis.evidence import MOST
from firsthand.integrations.kubernetes.checks.slow_network import network_delay, packet_loss
from firsthand.integrations.kubernetes.checks.slow_workloads import (
    GREW,
    TIMES,
    Fact,
    SlowCause,
    SlowWorkloads,
    change,
    number,
)
from firsthand.integrations.kubernetes.workload_metrics import Metrics

_LEAST_THROTTLED = 0.2  # added share of the time


@dataclass(frozen=True)
class Slowness:
    symptom: str
    start: float
    end: float | None  # None if it lasts to the end of the metrics
    suspects: list[str]  # workloads, the likeliest first
    cause: SlowCause | None


def slow_spots(metrics: Metrics, nodes_of: Mapping[str, set[str]]) -> Slowness | None:
    """None if no workload became slower. `nodes_of` gives the nodes of each workload's pods."""
    slow = SlowWorkloads(metrics, nodes_of)
    if not slow.rises:
        return _throttling_alone(metrics)
    cause = _saturated_cpu(slow) or packet_loss(slow) or network_delay(slow)
    suspects = [*slow.deepest, *sorted(slow.rises, key=lambda name: len(slow.graph.below(name)))]
    if cause and not cause.kind.startswith("node"):
        suspects.insert(0, cause.name)
    top = slow.path_to(suspects[0])[0]
    found = _slowness(metrics, slow.latency(top), slow.rises[top], suspects, cause)
    others = f" In all, {len(slow.rises)} workloads slowed." if len(slow.rises) > 1 else ""
    return replace(found, symptom=found.symptom + others)


def _saturated_cpu(slow: SlowWorkloads) -> SlowCause | None:
    """In the slowest workload, an untimed one that it calls, or a caller that slowed far more."""
    deepest, graph = slow.deepest[0], slow.graph
    untimed = [name for name in graph.callees(deepest) if not slow.is_timed(name)]
    callers = graph.callers(deepest) & slow.rises.keys()
    slower = [name for name in callers if slow.rises[name].added * MOST >= slow.episode.added]
    for name in (deepest, *sorted(untimed), *sorted(slower)):
        throttled = _throttling(slow.metrics, name)
        if (
            throttled
            and slow.episode.share_within(throttled) >= MOST
            and slow.origins <= {name} | graph.callers(name) | graph.callees(name)
        ):
            cause = _at_its_limit(slow.metrics, name, throttled)
            latency = slow.latency(name if name in slow.rises else deepest)
            return replace(cause, evidence=[*cause.evidence, latency], path=slow.path_to(name))
    return None


def _throttling_alone(metrics: Metrics) -> Slowness | None:
    """Without a mesh no request is timed, so being held at the CPU limit is the symptom too."""
    held = {}
    for name in metrics.workloads:
        if throttled := _throttling(metrics, name):
            latency = metrics.of_workload(name, "latency").over(throttled)
            if not latency or latency.during >= latency.before * GREW:
                held[name] = throttled
    if not held:
        return None
    suspects = sorted(held, key=lambda name: -held[name].seconds * held[name].added)
    worst = _at_its_limit(metrics, suspects[0], held[suspects[0]])
    # Several at once are more likely to share a load than to be at fault each.
    cause = worst if len(suspects) == 1 else None
    return _slowness(metrics, worst.evidence[0], held[worst.name], suspects, cause)


def _throttling(metrics: Metrics, name: str) -> Departure | None:
    """When it was newly throttled, if it also used more CPU then."""
    throttled = metrics.of_workload(name, "throttled").rise(TIMES, _LEAST_THROTTLED)
    cpu = metrics.of_workload(name, "cpu").over(throttled) if throttled else None
    return throttled if cpu and cpu.added > 0 else None


def _at_its_limit(metrics: Metrics, name: str, throttled: Departure) -> SlowCause:
    cpu = metrics.of_workload(name, "cpu").over(throttled)
    assert cpu
    before, held = (percent(min(1, share)) for share in (throttled.before, throttled.during))
    evidence = [
        Fact("throttled", f"The time for which {name} is throttled went from {before} to {held}."),
        change(name, "cpu", cpu),
    ]
    if requests := metrics.of_workload(name, "request_rate").over(throttled):
        evidence.append(change(name, "request_rate", requests))
    summary = f"{name} is at its CPU limit: it went from {number(cpu.before)} to "
    summary += f"{number(cpu.during)} cores, and is throttled {held} of the time."
    return SlowCause("cpu_saturated", name, summary, evidence, [name])


def _slowness(
    metrics: Metrics, fact: Fact, seen: Departure, suspects: list[str], cause: SlowCause | None
) -> Slowness:
    # Its last point may not have been scraped yet.
    end = seen.end if seen.end + metrics.step < metrics.end else None
    when = (
        f"at {datetime.fromtimestamp(seen.start, UTC):%H:%M:%S} UTC, for {duration(seen.seconds)}"
    )
    symptom = f"{fact.sentence.removesuffix('.')} {when}{'' if end else ' so far'}."
    return Slowness(symptom, seen.start, end, list(dict.fromkeys(suspects)), cause)
