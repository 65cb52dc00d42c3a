"""The faults, by name."""

from collections.abc import Callable
from typing import NamedTuple

from chains.cases import Symptom, Truth
from chains.scene import Scene

Inject = Callable[[Scene], Truth]


class Fault(NamedTuple):
    name: str
    inject: Inject
    symptom: Symptom
    trap: bool
    alone: bool  # it takes the machine's CPU, so nothing may run beside it


FAULTS: dict[str, Fault] = {}


def fault(
    symptom: Symptom = "errors", *, trap: bool = False, alone: bool = False
) -> Callable[[Inject], Inject]:
    def register(inject: Inject) -> Inject:
        name = inject.__name__
        assert name not in FAULTS, name
        FAULTS[name] = Fault(name, inject, symptom, trap, alone)
        return inject

    return register
