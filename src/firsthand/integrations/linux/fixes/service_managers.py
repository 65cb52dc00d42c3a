"""A service as systemd or supervisor shows it."""

import re
from collections.abc import Sequence

from firsthand.actions.interface import ActionError, Failure
from firsthand.core.value import Value
from firsthand.integrations.linux.fixes import programs
from firsthand.parsers.changes import systemd_units, unit_names

_ASK_SECONDS = 15
_PROPERTIES = "Id,Names,LoadState,ActiveState,SubState,MainPID,InvocationID"


class Service(Value):
    name: str  # the one that all its aliases lead to
    names: tuple[str, ...] = ()
    state: str
    up: bool
    changing: bool
    pid: int | None
    instance: str  # differs after each start


class Systemd:
    def __init__(self, program: Sequence[str]) -> None:
        self.program = program

    def service(self, name: str) -> Service | None:
        result = _ask([*self.program, "show", f"--property={_PROPERTIES}", "--", name])
        units = systemd_units(result.output)
        if result.status or not units:
            raise _no_answer("systemd", result)
        unit, state = units[0], units[0].get("ActiveState")
        if unit.get("LoadState") != "loaded" or not unit["Id"].endswith(".service"):
            return None
        return Service(
            name=unit["Id"],
            names=unit_names(unit.get("Names", "")),
            state=f"{state} ({unit.get('SubState')})",
            up=state in ("active", "reloading"),
            changing=state in ("activating", "deactivating"),
            pid=int(unit.get("MainPID") or 0) or None,
            instance=unit.get("InvocationID") or unit.get("MainPID", ""),
        )

    def restart(self, name: str, timeout: float) -> programs.ProgramResult:
        return programs.run([*self.program, "--no-ask-password", "restart", "--", name], timeout)


class Supervisor:
    def __init__(self, program: Sequence[str]) -> None:
        self.program = program

    def service(self, name: str) -> Service | None:
        # All of them, so that a name is only ever compared: to supervisorctl, "all" is a command.
        result = _ask([*self.program, "status"])
        rows = re.findall(r"(?m)^(\S+) +([A-Z]{5,8})\b *(?:pid (\d+))?", result.output)
        if not rows and result.status != 0:
            raise _no_answer("supervisor", result)
        for full, state, pid in rows:
            if name in (full, f"{full}:{full}") and full != "all":
                return Service(
                    name=full,
                    names=tuple(full.split(":")),
                    state=state,
                    up=state == "RUNNING",
                    changing=state in ("STARTING", "STOPPING", "BACKOFF"),
                    pid=int(pid) if pid else None,
                    instance=pid,
                )
        return None

    def restart(self, name: str, timeout: float) -> programs.ProgramResult:
        return programs.run([*self.program, "restart", name], timeout)


def _ask(argv: list[str]) -> programs.ProgramResult:
    if not programs.locate(argv[0]):
        raise ActionError(Failure.REFUSED, f"{argv[0]} is not installed.")
    return programs.run(argv, _ASK_SECONDS)


def _no_answer(manager: str, result: programs.ProgramResult) -> ActionError:
    failure = Failure.TRANSIENT if result.status is None else Failure.REFUSED
    return ActionError(failure, f"{manager} can't be asked: its program {result.ending}.")
