"""The faults, by name."""

from collections.abc import Callable
from typing import Any, NamedTuple

from chains.cases import Symptom, Truth

Inject = Callable[[Any], Truth]  # of its lab's scene


class Fault(NamedTuple):
    name: str
    inject: Inject
    symptom: Symptom
    trap: bool
    alone: bool  # it takes the machine's CPU, so nothing may run beside it


FAULTS: dict[str, Fault] = {}


def fault(
    symptom: Symptom = "errors",
    *,
    trap: bool = False,
    alone: bool = False,
    into: dict[str, Fault] = FAULTS,
) -> Callable[[Inject], Inject]:
    def register(inject: Inject) -> Inject:
        name = inject.__name__
        assert name not in into, name
        into[name] = Fault(name, inject, symptom, trap, alone)
        return inject

    return register
