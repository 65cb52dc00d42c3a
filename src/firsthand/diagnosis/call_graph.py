"""Who calls whom, and which of several slow services only wait for another."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from firsthand.diagnosis.baselines import Departure
from firsthand.diagnosis.evidence import MOST

# A request may call the same service many times, so a callee can explain far more than it added.
MOST_CALLS = 10


class CallGraph:
    def __init__(self, calls: Mapping[str, Iterable[str]]) -> None:
        self._callees = {caller: set(callees) - {caller} for caller, callees in calls.items()}
        self._callers: dict[str, set[str]] = defaultdict(set)
        for caller, callees in self._callees.items():
            for callee in callees:
                self._callers[callee].add(caller)

    def callees(self, service: str) -> set[str]:
        return self._callees.get(service, set())

    def callers(self, service: str) -> set[str]:
        return self._callers.get(service, set())

    def below(self, service: str) -> set[str]:
        """All that it calls, directly or not. In a cycle, that includes itself."""
        found: set[str] = set()
        newest = self.callees(service)
        while newest:
            found |= newest
            newest = {callee for one in newest for callee in self.callees(one)} - found
        return found

    def deepest(self, slow: Mapping[str, Departure]) -> list[str]:
        """Those whose added latency nothing below them explains, the slowest first."""
        below = {service: self.below(service) for service in slow}
        found = [
            service
            for service in sorted(slow)
            if not any(
                _explains(slow[lower], slow[service]) and service not in below[lower]
                for lower in below[service] & slow.keys()
            )
        ]
        return sorted(found, key=lambda service: -slow[service].added)

    def path_to(self, service: str, through: Collection[str]) -> list[str]:
        """From the most upstream of `through` down to the service, by direct calls among them."""
        path = [service]
        while callers := sorted(self.callers(path[0]).intersection(through).difference(path)):
            # A caller with less below it is nearer, so the path skips no one in between.
            path.insert(0, min(callers, key=lambda caller: len(self.below(caller))))
        return path


def _explains(callee: Departure, caller: Departure) -> bool:
    return caller.share_within(callee) >= MOST and callee.added * MOST_CALLS >= caller.added
