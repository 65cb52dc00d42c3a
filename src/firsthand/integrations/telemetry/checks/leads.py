"""Ranks the services by what has changed in each, whether or not that explains the symptom."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from firsthand.core.measurement import Measurement, measurements, percentages
from firsthand.core.times import from_seconds, short
from firsthand.integrations.telemetry import EVERY
from firsthand.integrations.telemetry.checks import series, traces
from firsthand.integrations.telemetry.checks.blame import LIKELY, SURE, calls, ms, operations, rate
from firsthand.integrations.telemetry.comparison import STILL, Comparison, Key, Service, Shift, Step

_SATURATED, _BUSIER = 0.75, 0.25  # of a limit
_EFFECT = 0.3  # what counts of a change that one further down would explain
_STEPS = {
    "span": ("", "have the span {}"),
    "call": ("", "call {}"),
    "log": ("", 'log lines like "{:.200}"'),
    "ending": (" that call {}", "call nothing after it"),
}
_WEAKEST = 0.1
_LONG_MS = 200
_SATURATION = 12  # the strength of a limit that is reached


class Lead(NamedTuple):
    """`strength` grows with how far beyond its noise the change is."""

    service: str
    kind: str
    source: str
    text: str
    strength: float
    values: list[Measurement]
    operation: Key | None = None
    has_stopped: bool = False  # it is about what no longer happens


def ranked(found: Comparison, target: str) -> list[Lead]:
    """The strongest first."""
    reached = found.services.keys() if target == EVERY else series.paths(found, target).keys()
    leads = [*_of_times(found), *_of_steps(found)]
    for name, service in found.services.items():
        leads += [
            *_of_limits(name, service),
            *_of_patterns(name, service),
            *_of_latency(name, service),
        ]
    leads = [lead for lead in leads if lead.service in reached]
    below = _below(found)
    # What is called much less than before gets another mix of requests.
    steps = (step for one in operations(found).values() for step in one.steps)
    starved = {step.to for step in steps if step.kind == "call" and step.share.times <= 0.5}
    leads = [
        lead._replace(strength=lead.strength * _EFFECT)
        if lead.operation in starved and (lead.has_stopped or lead.source != "logs")
        else lead
        for lead in leads
    ]
    strongest = defaultdict[Key | None, float](float)
    for lead in leads:
        strongest[lead.operation] = max(strongest[lead.operation], lead.strength)

    def weighed(lead: Lead) -> Lead:
        # A caller stops early or logs an error when its callee lets it down.
        lower = below.get(lead.operation, ()) if lead.kind == "changed_behaviour" else ()
        is_effect = any(strongest[key] >= lead.strength / 2 for key in lower)
        return lead._replace(strength=lead.strength * _EFFECT) if is_effect else lead

    return sorted(map(weighed, leads), key=lambda lead: -lead.strength)


def _of_limits(name: str, service: Service) -> Iterator[Lead]:
    for metric in ("cpu", "memory"):
        shift = service.metrics.get(metric, STILL)
        if shift.now >= _SATURATED and shift.added >= _BUSIER and shift.surprise > 1:
            what = "CPU" if metric == "cpu" else metric
            text = f"The {what} use of {name} went from {rate(shift.before)} to {rate(shift.now)}."
            values = percentages(name, {f"{what} use": shift.now})
            strength = _SATURATION * min(1, shift.added / 0.5)
            yield Lead(name, f"{metric}_saturated", "metrics", text, strength, values)


def _of_latency(name: str, service: Service) -> Iterator[Lead]:
    """The weakest, since a callee may explain it."""
    shift = series.figure(service, "latency")
    if shift.surprise >= LIKELY and shift.times >= 2 and shift.added >= traces.LEAST_MS:
        when = f" at {short(from_seconds(time))}" if (time := service.since.get("latency")) else ""
        text = f"The latency of {name} went {_from_to(shift)}{when}."
        values = measurements(name, {"latency": shift.now}, "ms")
        yield Lead(
            name,
            "slow_service",
            "metrics",
            text,
            _WEAKEST * shift.surprise / (1 + shift.surprise),
            values,
        )


def _of_patterns(name: str, service: Service) -> Iterator[Lead]:
    for one in service.patterns:
        change = f"has logged {one.now} times, and never before" if one.now else "no longer logs"
        values = measurements(name, {"such lines": one.now})
        strength = min(3, 1 + math.log10(one.now)) if one.now else 1
        text = f"{name} {change}: {one.example}"
        yield Lead(name, "changed_log", "logs", text, strength, values)


def _of_steps(found: Comparison) -> Iterator[Lead]:
    for key, operation in operations(found).items():
        for step in operation.steps:
            among, have = _STEPS[step.kind]
            before, now = map(rate, step.share[:2])
            text = f"Of {step.requests} requests to {key.name} in {key.service}"
            text += (
                f"{among.format(step.what)}, {now} {have.format(step.what)}; before, {before} did."
            )
            values = percentages(key.service, {"such requests": step.share.now})
            source = "logs" if step.kind == "log" else "traces"
            lead = Lead(key.service, "changed_behaviour", source, text, _of_step(step), values, key)
            yield lead._replace(has_stopped=step.share.added < 0)


def _of_step(step: Step) -> float:
    """A change that is complete counts most, since a mix of requests seldom makes one."""
    share = step.share
    completeness = abs(share.added) / max(share.before, share.now)
    affected = abs(share.added) * step.requests
    surprise = min(abs(share.surprise), 2 * math.sqrt(affected))
    return _damped(surprise) * math.sqrt(completeness * abs(share.added))


def _of_times(found: Comparison) -> Iterator[Lead]:
    for key, one in operations(found).items():
        if strength := _of_time(one.own):
            text = f"The own time of {key.name} in {key.service} went {_from_to(one.own)}."
            values = measurements(key.service, {"own time": one.own.now}, "ms")
            yield Lead(key.service, "slow_service", "traces", text, strength, values, key)
        if one.began.surprise >= SURE:
            text = (
                f"{rate(one.began.now)} of {key.name} in {key.service} fail, with no failed call."
            )
            values = percentages(key.service, {"failed requests": one.began.now})
            strength = _damped(one.began.surprise)
            yield Lead(key.service, "service_errors", "traces", text, strength, values, key)
    for one, call in calls(found):
        if strength := _of_time(call.gap):
            caller, callee = one.key.service, call.to.service
            text = f"The time between {caller} and {callee} went {_from_to(call.gap)}."
            key = one.key if traces.is_own_network(found, caller) else call.to
            values = measurements(callee, {"time on the way": call.gap.now}, "ms")
            yield Lead(key.service, "slow_network", "traces", text, strength, values, key)


def _of_time(shift: Shift) -> float:
    """Twice as slow is half of the way to a full strength, which four times as slow has."""
    if shift.surprise < SURE or shift.added < traces.LEAST_MS:
        return 0
    return _damped(shift.surprise) * min(1, math.log2(shift.times) / 2, shift.added / _LONG_MS)


def _damped(surprise: float) -> float:
    """A busy service's changes are surer than a quiet one's, but no likelier to be the cause."""
    return 2 * math.log2(1 + surprise)


def _from_to(shift: Shift) -> str:
    return f"from {ms(shift.before)} to {ms(shift.now)}"


def _below(found: Comparison) -> Mapping[Key | None, set[Key]]:
    """The operations of other services that each leads to."""
    known, below = operations(found), dict[Key | None, set[Key]]()
    for key in known:
        reached, newest = set[Key](), {key}
        while newest := {c.to for k in newest if k in known for c in known[k].calls} - reached:
            reached |= newest
        below[key] = {one for one in reached if one.service != key.service}
    return below
