"""The same from metrics alone: what a service adds, less what its callees add to it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from firsthand.integrations.telemetry import EVERY
from firsthand.integrations.telemetry.checks.blame import (
    LIKELY,
    SURE,
    Blame,
    Breakdown,
    Symptom,
    largest_first,
)
from firsthand.integrations.telemetry.checks.traces import LEAST_ERRORS, LEAST_MS, SLOWER
from firsthand.integrations.telemetry.comparison import STILL, Comparison, Service, Shift

_BEYOND_CALM = 1.25  # times the most that it rose in a time with no fault
_UNLINKED = 0.2  # what counts of a change that some caller on its way doesn't show


def entry(found: Comparison, target: str) -> str:
    """For all services, the one that nothing calls and that has the most below it."""
    called = {callee for one in found.services.values() for callee in one.calls}
    tops = sorted(found.services.keys() - called) if target == EVERY else []
    return max(tops, key=lambda name: len(paths(found, name)), default=target)


def paths(
    found: Comparison, start: str, among: set[str] | None = None
) -> dict[str, tuple[str, ...]]:
    """The shortest way to each service that can be reached."""
    ways: dict[str, tuple[str, ...]] = {start: (start,)}
    queue = deque([start])
    while queue:
        caller = queue.popleft()
        for callee in found.services.get(caller, Service()).calls:
            if callee not in ways and (among is None or callee in among):
                ways[callee] = (*ways[caller], callee)
                queue.append(callee)
    return ways


def breakdown(found: Comparison, target: str, symptom: Symptom) -> Breakdown | None:
    target = entry(found, target)
    shift = figure(found.services.get(target, Service()), symptom)
    if not shift.noise:
        return None
    if symptom == "latency":
        is_present = shift.times >= SLOWER and shift.added >= LEAST_MS
    else:
        is_present = shift.added >= LEAST_ERRORS
    blames = list(_blames(found, target, symptom))
    if symptom == "errors":
        blames = [_timed_out(found, blame) or blame for blame in blames]
    swing = found.services[target].swings.get(symptom, 0)
    is_present = is_present and shift.surprise >= SURE and shift.added >= _BEYOND_CALM * swing
    adds_up = symptom == "errors" or shift is not found.services[target].metrics.get("tail_latency")
    return Breakdown(symptom, "metrics", shift, is_present, largest_first(blames), adds_up)


def figure(service: Service, symptom: Symptom) -> Shift:
    known = service.metrics
    if symptom == "errors":
        return known.get("errors", STILL)
    return known.get("latency") or known.get("tail_latency") or known.get("caller_latency", STILL)


def _blames(found: Comparison, target: str, symptom: Symptom) -> Iterator[Blame]:
    ways = paths(found, target)
    services = {name: found.services[name] for name in ways if name in found.services}
    # Each is what it adds to one of the target's requests, if the target waits for all of its own.
    weights = {name: _requests(one) / _requests(services[target]) for name, one in services.items()}
    inner = {name: _added(figure(one, symptom)) * weights[name] for name, one in services.items()}
    gaps = {
        name: _added(_gap(one)) * weights[name] if symptom == "latency" else 0
        for name, one in services.items()
    }
    linked = paths(found, target, {name for name in services if inner[name] or gaps[name]})
    for name, service in services.items():
        # What was hardly called before has no fault of its own: its caller has changed.
        if service.is_new and name != target:
            continue
        old = [one for one in service.calls if one in services and not services[one].is_new]
        below = sum(inner[one] + gaps[one] for one in old if name not in paths(found, one))
        path, counts = linked.get(name, ways[name]), 1.0 if name in linked else _UNLINKED
        # A service that no call is known to reach may be the callee that this one waits for.
        counts *= _UNLINKED if _strays(found, name, symptom) else 1
        if (own := inner[name] - below) > 0:
            yield Blame(path, own * counts, "inside", figure(service, symptom))
        if gaps[name] and name != target:
            yield Blame(path, gaps[name] * counts, "between", _gap(service))


def _strays(found: Comparison, name: str, symptom: Symptom) -> bool:
    """Whether a service that is in no known call has risen by half as much as this one."""
    linked = {end for key, one in found.services.items() if one.calls for end in (key, *one.calls)}
    least = figure(found.services[name], symptom).added / 2
    others = (found.services[key] for key in found.services.keys() - linked - {name})
    return any(_added(figure(one, symptom)) > max(0, least) for one in others)


def _timed_out(found: Comparison, blame: Blame) -> Blame | None:
    """Errors that begin in a service whose callee has become very slow are that callee's."""
    shift = figure(found.services[blame.service], "latency")
    slow = next(iter(largest_first(_blames(found, blame.service, "latency"))), None)
    if not slow or slow.service == blame.service or min(shift.times, slow.shift.times) < 2:
        return None
    if slow.amount < shift.added / 2 or slow.shift.surprise < SURE:
        return None
    return replace(slow, path=(*blame.path, *slow.path[1:]), amount=blame.amount, is_time=True)


def _gap(service: Service) -> Shift:
    """What its callers time and it doesn't."""
    outside, inside = (service.metrics.get(name) for name in ("caller_latency", "latency"))
    if not outside or not inside:
        return STILL
    before, now = (max(0, outside[n] - inside[n]) for n in (0, 1))
    return Shift(before, now, max(outside.noise, inside.noise, inside.added / 4))


def _added(shift: Shift) -> float:
    return shift.added if shift.surprise >= LIKELY else 0


def _requests(service: Service) -> float:
    """Where they aren't counted, each request is taken to pass through it once."""
    return service.metrics.get("requests", STILL).now or 1
