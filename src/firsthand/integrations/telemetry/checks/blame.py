"""What the checks find: a part of a symptom, and the service where it begins."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from firsthand.integrations.telemetry.comparison import Call, Comparison, Key, Operation, Shift

Symptom = Literal["latency", "errors"]
# Within the service; between it and its caller; or in calls that it didn't make as often before.
Where = Literal["inside", "between", "calls"]

LIKELY, SURE = 2, 3.5  # multiples of a figure's noise


@dataclass(frozen=True)
class Blame:
    """Attributes:
    path: The services from the target to this one.
    amount: How much of the symptom begins there: ms, or a share of the target's requests.
    shift: The figure that changed there.
    operation: The operation that has that figure.
    call: The call that has it, unless it is the operation's own.
    is_time: The symptom is errors, but the figure is a time, for which a caller gives up.
    """

    path: tuple[str, ...]
    amount: float
    where: Where
    shift: Shift
    operation: Operation | None = None
    call: Call | None = None
    is_time: bool = False

    @property
    def service(self) -> str:
        return self.path[-1]


@dataclass(frozen=True)
class Breakdown:
    """One symptom at the target, by one source, and where its parts begin. The largest is first."""

    symptom: Symptom
    source: Literal["traces", "metrics"]
    shift: Shift
    is_present: bool
    blames: list[Blame]
    adds_up: bool = True  # percentiles don't, so they can only rank

    def share(self, service: str) -> float:
        return self._share(one for one in self.blames if one.service == service)

    def ranked(self) -> list[Blame]:
        """The largest part of each service, by the service's share."""
        largest = {blame.service: blame for blame in reversed(self.blames)}
        return sorted(largest.values(), key=lambda blame: -self.share(blame.service))

    def through(self, path: tuple[str, ...]) -> float:
        """The share that begins at the end of that path, or beyond it."""
        return self._share(one for one in self.blames if one.path[: len(path)] == path)

    def _share(self, some: Iterable[Blame]) -> float:
        whole = max(self.shift.added, sum(blame.amount for blame in self.blames))
        return sum(blame.amount for blame in some) / (whole or 1)


def largest_first(blames: Iterable[Blame]) -> list[Blame]:
    return sorted(blames, key=lambda blame: -blame.amount)


def operations(found: Comparison) -> dict[Key, Operation]:
    return {one.key: one for service in found.services.values() for one in service.operations}


def calls(found: Comparison) -> Iterator[tuple[Operation, Call]]:
    return ((one, call) for one in operations(found).values() for call in one.calls)


def ms(value: float) -> str:
    return f"{value / 1000:.1f} s" if value >= 10_000 else f"{value:.{int(value < 10)}f} ms"


def rate(share: float) -> str:
    return f"{share * 100:.{int(0 < share < 0.1)}f}%"
