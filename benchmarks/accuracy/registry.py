"""The faults, by name."""

from collections.abc import Callable
from typing import NamedTuple

from accuracy.cases import Truth
from accuracy.lab import Lab

# The diagnosis of these reads what the whole machine does, so nothing may run beside them.
_MACHINE_WIDE = ("cpu", "load", "disk_io", "oom", "other")


class Fault(NamedTuple):
    name: str
    kind: str
    cause: Callable[[Lab], Truth]
    trap: bool
    alone: bool
    old: bool  # it needs a process that is over a minute old


FAULTS: dict[str, Fault] = {}


def fault(
    kind: str, *, trap: bool = False, alone: bool = False, old: bool = False
) -> Callable[[Callable[..., Truth]], Callable[..., Truth]]:
    def register(cause: Callable[..., Truth]) -> Callable[..., Truth]:
        name = cause.__name__
        assert name not in FAULTS, name
        FAULTS[name] = Fault(name, kind, cause, trap, alone or kind in _MACHINE_WIDE, old)
        return cause

    return register
