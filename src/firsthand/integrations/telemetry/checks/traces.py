"""Follows added time and errors down the calls, to where they begin."""

import math
from collections.abc import Iterator
from dataclasses import replace

from firsthand.integrations.telemetry import EVERY
from firsthand.integrations.telemetry.checks.blame import (
    LIKELY,
    SURE,
    Blame,
    Breakdown,
    Symptom,
    calls,
    largest_first,
    operations,
)
from firsthand.integrations.telemetry.comparison import (
    UNANSWERED,
    Call,
    Comparison,
    Key,
    Operation,
    Shift,
)

SLOWER, LEAST_MS, LEAST_ERRORS = 1.25, 5, 0.01
_NEGLIGIBLE = 0.005  # of the symptom
_LEAST_FAILURES = 3


def breakdown(found: Comparison, target: str, symptom: Symptom) -> Breakdown | None:
    """Routes are compared one by one, so that a change in their mix is no slowness."""
    known = operations(found)
    weights = {
        key: one.roots if target == EVERY else one.requests
        for key, one in known.items()
        if target in (EVERY, key.service)
    }
    shifts = {key: _figure(known[key], symptom) for key, weight in weights.items() if weight}
    total = sum(weights.values())
    if not total or not any(_figure(known[key], "latency").noise for key in shifts):
        return None
    before, now = (sum(weights[k] * s[n] for k, s in shifts.items()) / total for n in (0, 1))
    whole = Shift(
        before, now, math.hypot(*(weights[k] * s.noise for k, s in shifts.items())) / total
    )
    risen = {key: shift for key, shift in shifts.items() if shift.surprise >= LIKELY}
    # One route may be all that an alert is about.
    judged = [(whole, total), *((shift, weights[key]) for key, shift in risen.items())]
    parts = {key: shift.added * weights[key] / total for key, shift in risen.items()}
    walk = _Walk(found, symptom, sum(parts.values()) * _NEGLIGIBLE)
    blames = [one for key, part in parts.items() for one in walk.down((key,), part)]
    is_present = whole.added > 0 and any(_is_symptom(symptom, *one) for one in judged)
    return Breakdown(symptom, "traces", whole, is_present, largest_first(blames))


def _figure(operation: Operation, symptom: Symptom) -> Shift:
    return operation.total if symptom == "latency" else operation.failed


def _is_symptom(symptom: Symptom, shift: Shift, requests: int) -> bool:
    if symptom == "latency":
        return shift.surprise >= SURE and shift.times >= SLOWER and shift.added >= LEAST_MS
    least = max(LEAST_ERRORS, _LEAST_FAILURES / requests)
    return shift.surprise >= SURE and shift.added >= least


class _Walk:
    def __init__(self, found: Comparison, symptom: Symptom, least: float) -> None:
        self._found, self._known = found, operations(found)
        self._symptom, self._least = symptom, least

    def down(self, keys: tuple[Key, ...], reaching: float) -> Iterator[Blame]:
        """Shares out what reaches the last operation, between that and its calls."""
        here = self._known.get(keys[-1])
        if not here or keys[-1] in keys[:-1] or reaching <= self._least:
            return
        path = tuple(key.service for key in keys)
        parts = list(self._times(here) if self._symptom == "latency" else self._errors(here))
        whole = max(_figure(here, self._symptom).added, sum(size for size, *_ in parts))
        for size, where, shift, call in parts:
            amount = reaching * size / whole
            if not call or where == "calls":
                yield Blame(path, amount, where, shift, here, call)  # type: ignore[arg-type]
            elif where == "below":
                yield from self.down((*keys, call.to), amount)
            elif self._symptom == "errors" and (slow := self._timed_out(keys, reaching, call)):
                yield replace(slow, amount=amount)
            elif self._symptom == "latency" and is_own_network(self._found, here.key.service):
                yield Blame(path, amount, "between", shift, here, call)
            else:
                way = (*path, call.to.service)
                yield Blame(way, amount, "between", shift, here, call)

    def _times(self, here: Operation) -> Iterator[tuple[float, str, Shift, Call | None]]:
        if here.own.surprise >= LIKELY:
            yield here.own.added, "inside", here.own, None
        for call in (call for call in here.calls if call.wait.added > 0):
            if call.to.name == UNANSWERED:
                yield call.wait.added, "between", call.wait, call
                continue
            sizes = (
                (call.count.added * (call.inside.before + call.gap.before), "calls", call.count),
                (call.gap.added * call.count.now, "between", call.gap),
                (call.inside.added * call.count.now, "below", call.inside),
            )
            # Less than all of it is waited for, if calls run side by side.
            waited = min(1, call.wait.added / (sum(max(0, size) for size, *_ in sizes) or 1))
            for size, where, shift in sizes:
                if size > 0 and shift.surprise >= LIKELY:
                    yield size * waited, where, shift, call

    def _errors(self, here: Operation) -> Iterator[tuple[float, str, Shift, Call | None]]:
        if here.began.added > 0:
            yield here.began.added, "inside", here.began, None
        for call in here.calls:
            if call.passed.added > 0:
                is_new = not call.count.before  # a call that never worked is the caller's doing
                yield call.passed.added, "calls" if is_new else "below", call.passed, call
            if call.lost.added > 0:
                yield call.lost.added, "between", call.lost, call

    def _timed_out(self, keys: tuple[Key, ...], reaching: float, call: Call) -> Blame | None:
        """A caller that gives up on a slow callee fails for whatever makes that slow."""
        if call.inside.surprise < SURE or call.inside.times < SLOWER:
            return None
        slow = _Walk(self._found, "latency", 0).down((*keys, call.to), reaching)
        worst = next(iter(largest_first(slow)), None)
        return worst and replace(worst, is_time=True)


def is_own_network(found: Comparison, service: str) -> bool:
    """Whether it is the common end of the slow ways: to most of its callees, and one more."""
    timed = [(op.key.service, c.to.service, c.gap) for op, c in calls(found) if c.gap.noise]
    callees = {callee for caller, callee, _ in timed if caller == service}
    slow = {(caller, callee) for caller, callee, gap in timed if _is_slow(gap)}
    outward = sum(caller == service for caller, _ in slow)
    inward = sum(callee == service for _, callee in slow)
    return outward >= max(1, len(callees) * 2 / 3) and outward + inward > 1


def _is_slow(shift: Shift) -> bool:
    return shift.surprise >= LIKELY and shift.times >= 2 and shift.added >= LEAST_MS
