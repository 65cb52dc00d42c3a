"""Compares each operation, its calls and its service's variants with their baselines."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from statistics import median

from firsthand.integrations.telemetry.comparison import Call, Key, Operation, Shift, Variant
from firsthand.integrations.telemetry.reduce import shifts, steps
from firsthand.integrations.telemetry.reduce.shifts import Slice, of_means, of_shares
from firsthand.integrations.telemetry.reduce.slices import Calls, Share, Sums, Visits

_MOST_VARIANTS = 12  # of one label
_NO_CALLS = Calls(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, None)


def operations(sums: Sums, reference: int) -> Iterator[Operation]:
    """Slices with an index up to `reference` are known to have had no fault."""
    calls = defaultdict[Key, list[Call]](list)
    for (caller, callee), rows in sums.calls.items():
        calls[caller].append(_call(callee, rows, sums.operations[caller]))
    changed = steps.changed(sums, reference)
    for key, visits in sums.operations.items():
        now = [row for index, row in visits.items() if index >= 0]
        if not now:
            continue
        each = visits.items()
        yield Operation(
            key=key,
            requests=sum(row.requests for row in now),
            roots=sum(row.roots for row in now),
            total=of_means(Slice(i, v.requests, v.total, v.total_squares) for i, v in each),
            own=of_means(Slice(i, v.requests, v.own, v.own_squares) for i, v in each),
            failed=of_shares(Slice(i, v.requests, v.failed) for i, v in each),
            began=of_shares(Slice(i, v.requests, v.began) for i, v in each),
            error=_commonest([row.error for row in now]),
            calls=calls[key],
            steps=changed.get(key, []),
        )


def _call(to: Key, rows: Mapping[int, Calls], visits: Mapping[int, Visits]) -> Call:
    each = [(i, one.requests, rows.get(i, _NO_CALLS)) for i, one in visits.items()]
    return Call(
        to=to,
        # The squares are those of a caller that makes as many calls in each request that makes any.
        count=of_means(Slice(i, n, c.calls, c.calls**2 / max(1, c.callers)) for i, n, c in each),
        wait=of_means(Slice(i, n, c.wait, c.wait_squares) for i, n, c in each),
        inside=of_means(Slice(i, c.calls, c.inside, c.inside_squares) for i, _, c in each),
        gap=of_means(Slice(i, c.calls, c.gap, c.gap_squares) for i, _, c in each),
        passed=of_shares(Slice(i, n, min(n, c.passed)) for i, n, c in each),
        lost=of_shares(Slice(i, n, min(n, c.lost)) for i, n, c in each),
        error=_commonest([row.error for index, row in rows.items() if index >= 0]),
    )


def _commonest(errors: list[str | None]) -> str | None:
    return next((text[:300] for text, _ in Counter(filter(None, errors)).most_common(1)), None)


def rates(sums: Sums, step: float) -> dict[str, Shift]:
    """Requests a second. Medians, since the first and the last slice are only partly filled."""
    counts = defaultdict[str, Counter[int]](Counter)
    for key, visits in sums.operations.items():
        counts[key.service].update({index: row.requests for index, row in visits.items()})
    found = {}
    for service, by_slice in counts.items():
        past, now = ([n for i, n in by_slice.items() if (i >= 0) == late] for late in (False, True))
        if past and now:
            noise = max(shifts.spread(past), median(past) ** 0.5)
            found[service] = shifts.rounded(median(past) / step, median(now) / step, noise / step)
    return found


def variants(sums: Sums) -> dict[str, list[Variant]]:
    groups = defaultdict[tuple[str, str], dict[str, list[tuple[int, Share]]]](dict)
    for (service, instance, version), rows in sums.variants.items():
        for label, name in (("instance", instance), ("version", version)):
            groups[service, label].setdefault(name or "unnamed", []).extend(rows.items())
    found = defaultdict[str, list[Variant]](list)
    for (service, label), by_name in groups.items():
        first = min(index for rows in by_name.values() for index, _ in rows)
        each = [_variant(label, name, rows, first) for name, rows in by_name.items()]
        worst = sorted(filter(None, each), key=lambda one: (-one.failed, -one.ms))
        if len(by_name) > 1:
            found[service] += worst[:_MOST_VARIANTS]
    return found


def _variant(label: str, name: str, rows: list[tuple[int, Share]], first: int) -> Variant | None:
    now = [row for index, row in rows if index >= 0]
    if not (requests := sum(row.requests for row in now)):
        return None
    index, earliest = min(rows)
    return Variant(
        label=label,
        name=name,
        requests=requests,
        ms=round(sum(row.ms for row in now) / requests, 2),
        failed=sum(row.failed for row in now),
        first_seen=earliest.first if index > first + 1 else None,
    )
