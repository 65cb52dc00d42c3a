"""The faults, by name."""

from collections.abc import Callable
from typing import NamedTuple

from chains.cases import Culprit
from clusters.scene import Scene

Inject = Callable[[Scene], Culprit | list[Culprit]]


class Fault(NamedTuple):
    inject: Inject
    trap: bool
    alone: bool  # it breaks what all namespaces share


FAULTS: dict[str, Fault] = {}


def fault(*, trap: bool = False, alone: bool = False) -> Callable[[Inject], Inject]:
    def register(inject: Inject) -> Inject:
        assert inject.__name__ not in FAULTS, inject.__name__
        FAULTS[inject.__name__] = Fault(inject, trap, alone)
        return inject

    return register
