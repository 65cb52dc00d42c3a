"""Calls, inner spans and log patterns that are new, or have stopped."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from firsthand.integrations.telemetry.comparison import UNANSWERED, Key, Pattern, Shift, Step
from firsthand.integrations.telemetry.reduce import shifts
from firsthand.integrations.telemetry.reduce.shifts import Slice, pooled
from firsthand.integrations.telemetry.reduce.slices import Sums

_LEAST_SURPRISE, _LEAST_LINES = 2.5, 3
_ALWAYS = 0.95
_MOST = 6  # for one operation or service
_TROUBLE = re.compile(r"\bWARN(?:ING)?\b|(?i:level\W{1,3}warn)")
_HANDLES_TROUBLE = re.compile(r"(?i)error|exception|fallback|retry")


def changed(sums: Sums, reference: int) -> dict[Key, list[Step]]:
    found = defaultdict[Key, list[Step]](list)
    for key, slices, is_trouble, fields in _candidates(sums):
        # Less trouble is a recovery, and so is more of anything else.
        share = (_new if is_trouble else _stopped)(slices, reference)
        if not share and fields["kind"] in ("span", "call"):
            share = _never_before(slices)
        if share and abs(share.surprise) >= _LEAST_SURPRISE:
            requests = int(shifts.split(slices)[1].size)
            found[key].append(Step(**fields, share=share, requests=requests))
    return {
        key: sorted(steps, key=lambda step: -abs(step.share.surprise))[:_MOST]
        for key, steps in found.items()
    }


def _candidates(sums: Sums) -> Iterator[tuple[Key, list[Slice], bool, dict[str, Any]]]:
    """Each with the requests that have it, and whether it is a sign of trouble."""
    for (key, _, is_log), rows in sums.steps.items():
        last = rows[max(rows)]
        slices = [
            Slice(i, row.logged if is_log else row.requests, rows[i].times if i in rows else 0)
            for i, row in sums.operations[key].items()
        ]
        is_trouble = last.severe or (_TROUBLE if is_log else _HANDLES_TROUBLE).search(last.example)
        fields = {"kind": "log" if is_log else "span", "what": last.example}
        yield key, slices, bool(is_trouble), fields
    for (key, to), calls in sums.calls.items():
        if to.name == UNANSWERED:
            continue
        named = {"what": f"{to.name} on {to.service}", "to": to}
        slices = [
            Slice(i, row.requests, calls[i].callers if i in calls else 0)
            for i, row in sums.operations[key].items()
        ]
        yield key, slices, False, named | {"kind": "call"}
        endings = [Slice(i, row.callers, row.last) for i, row in calls.items()]
        yield key, endings, True, named | {"kind": "ending"}


def _stopped(slices: list[Slice], reference: int) -> Shift | None:
    """What requests had is gone from half of them, or what all had, from a sixth."""
    share = _against_the_calm(slices, reference, -1)
    if not share:
        return None
    return (
        share if share.now <= share.before * (5 / 6 if share.before >= _ALWAYS else 0.5) else None
    )


def _new(slices: list[Slice], reference: int) -> Shift | None:
    share = _against_the_calm(slices, reference, 1)
    return share if share and share.before <= share.now / 4 else None


def _never_before(slices: list[Slice]) -> Shift | None:
    past, now = shifts.split(slices)
    if not past or not now.total or any(one.total for one in past):
        return None
    return shifts.rounded(0, now.mean, shifts.chance(pooled(past), now))


def _against_the_calm(slices: list[Slice], reference: int, sign: int) -> Shift | None:
    """The same fault may have come before, so slices that are far nearer to now are left out.

    What is calm is told by the reference, or else by the calmer part of the baseline.
    """
    past, now = shifts.split(slices)
    if not past or not now.size:
        return None
    usual = pooled(one for one in past if one.number <= reference)
    if usual.size < _LEAST_LINES:
        usual = pooled(sorted(past, key=lambda one: sign * one.mean)[: math.ceil(len(past) * 0.6)])
    far = usual.mean + (now.mean - usual.mean) * 0.75
    calm = pooled(one for one in past if one.number <= reference or sign * one.mean < sign * far)
    if not calm.size or sign * (now.mean - usual.mean) <= 0:
        return None
    # The one that is nearer to now, so that the choice of slices doesn't make the difference.
    before = max(usual.mean, calm.mean, key=lambda mean: sign * mean)
    return shifts.rounded(before, now.mean, shifts.chance(calm, now))


def patterns(sums: Sums) -> dict[str, list[Pattern]]:
    """Of each service's whole log, so that lines need no span."""
    logged = defaultdict[str, set[int]](set)
    for (service, _), rows in sums.patterns.items():
        logged[service].update(rows)
    found = defaultdict[str, list[Pattern]](list)
    for (service, _), rows in sums.patterns.items():
        past, now = ({i for i in logged[service] if (i >= 0) == late} for late in (False, True))
        before, since = (sum(rows[i].times for i in some & rows.keys()) for some in (past, now))
        last = rows[max(rows)]
        is_new = not before and since >= _LEAST_LINES and last.severe
        was_steady = len(past) >= _LEAST_LINES and past <= rows.keys()
        if is_new or (was_steady and not since and len(now) > 1 and not last.severe):
            pattern = Pattern(example=last.example, before=before, now=since, severe=last.severe)
            found[service].append(pattern)
    return {
        service: sorted(some, key=lambda one: (-one.now, -one.before))[:_MOST]
        for service, some in found.items()
    }
