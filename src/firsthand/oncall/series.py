"""Which incident a notification belongs to, given the last state of the same alert.

A start time alone can't tell. Alertmanager merges overlapping alerts that have the same labels and
keeps the earlier start, so a start can move while an alert fires, differ in its resolve, and come
back unchanged after the resolve.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from firsthand.core.value import Value
from firsthand.oncall.occurrences import run_of

_OVERTAKEN = timedelta(minutes=5)  # how long a firing notification may trail its own resolve
_CLOCK_SKEW = timedelta(minutes=5)
_MOST_OPEN = 20


class Occurrence(Value):
    run: str
    start: datetime  # as the sender gave it
    follows: datetime | None = None  # when the resolve arrived, if it has fired again since


class Resolve(Value):
    at: datetime  # when it arrived
    starts: tuple[datetime, datetime]  # the earliest and latest start that it stands for
    came_first: bool = False


class Series(Value):
    """The occurrences that have not resolved, or else the last that did, with its resolve."""

    format: int = 1
    occurrences: tuple[Occurrence, ...]
    resolve: Resolve | None = None


class SeriesPlan(NamedTuple):
    run: str
    start: bool = False
    fired_again: bool = False
    resolves: tuple[str, ...] = ()
    series: Series | None = None  # to keep, if it has changed


def on_firing(name: str, known: Series | None, start: datetime, at: datetime) -> SeriesPlan:
    start = _to_milliseconds(start)
    own = Occurrence(run=run_of(name, start), start=start)
    if not known:
        return SeriesPlan(own.run, start=True, series=Series(occurrences=(own,)))
    last, resolve = known.occurrences[-1], known.resolve
    if not resolve:
        if same := [o for o in known.occurrences if o.start == start]:
            return SeriesPlan(same[-1].run)
        # Its start has moved back, unless the last one came from a clock that ran ahead.
        if start < last.start <= at + _CLOCK_SKEW:
            return SeriesPlan(last.run)
        still_open = (*known.occurrences, own)[-_MOST_OPEN:]
        return SeriesPlan(own.run, start=True, series=Series(occurrences=still_open))
    if start > resolve.starts[1]:
        return SeriesPlan(own.run, start=True, series=Series(occurrences=(own,)))
    if start < resolve.starts[0]:  # perhaps a late copy of an older one, which its id will show
        return SeriesPlan(own.run, start=True)
    if at <= resolve.at + _OVERTAKEN * resolve.came_first:
        return SeriesPlan(last.run)
    # Its own id is taken. Every gateway reads the same time of the resolve, and so makes one run.
    again = Occurrence(run=run_of(name, resolve.at), start=start, follows=resolve.at)
    return SeriesPlan(again.run, start=True, fired_again=True, series=Series(occurrences=(again,)))


def on_resolved(
    name: str, known: Series | None, start: datetime, end: datetime | None, at: datetime
) -> SeriesPlan:
    start = _to_milliseconds(start)
    own = Occurrence(run=run_of(name, start), start=start)
    if known and any(o.follows and at <= o.follows for o in known.occurrences):
        return SeriesPlan(own.run)  # a stored resolve, entered once more after a crash
    if known and not known.resolve:
        ended = [o for o in known.occurrences if o.start <= start or (end and o.start < end)]
        if ended:
            runs = tuple(dict.fromkeys([*(o.run for o in ended), own.run]))
            return SeriesPlan(
                ended[-1].run, resolves=runs, series=_without(known, ended, start, at)
            )
    elif known and known.resolve and known.resolve.starts[0] <= start <= known.resolve.starts[1]:
        return SeriesPlan(known.occurrences[-1].run)
    # It takes its id too, so that a firing one that it overtook starts nothing.
    newest = not known or (known.resolve and start > known.resolve.starts[1])
    first = Series(
        occurrences=(own,), resolve=Resolve(at=at, starts=(start, start), came_first=True)
    )
    return SeriesPlan(own.run, start=True, resolves=(own.run,), series=first if newest else None)


def all_resolved(known: Series, at: datetime) -> Series:
    return _without(known, list(known.occurrences), known.occurrences[-1].start, at)


def _without(known: Series, ended: list[Occurrence], start: datetime, at: datetime) -> Series:
    if still_open := tuple(o for o in known.occurrences if o not in ended):
        return Series(occurrences=still_open)
    starts = min(start, ended[-1].start), max(start, ended[-1].start)
    return Series(occurrences=(ended[-1],), resolve=Resolve(at=at, starts=starts))


def _to_milliseconds(time: datetime) -> datetime:
    return time.replace(microsecond=time.microsecond // 1000 * 1000)
