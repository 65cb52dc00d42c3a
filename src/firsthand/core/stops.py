"""How a run ends."""

from enum import StrEnum
from typing import Literal

from firsthand.core.value import Value
from firsthand.core.verdict import Verdict

Effect = Literal["none", "applied", "unknown"]


class Stop(StrEnum):
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    UNKNOWN = "UNKNOWN"
    NEEDS_APPROVAL = "NEEDS_APPROVAL"
    BUDGET_EXHAUSTED = "BUDGET_EXHAUSTED"
    CANCELLED = "CANCELLED"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self]


# 2 is bad input or set-up.
_EXIT_CODES = {
    Stop.SUCCEEDED: 0,
    Stop.FAILED: 1,
    Stop.UNKNOWN: 3,
    Stop.NEEDS_APPROVAL: 4,
    Stop.BUDGET_EXHAUSTED: 5,
    Stop.CANCELLED: 6,
}


class StopReport(Value):
    format: int = 1
    run: str
    status: Stop
    reason: str
    effect: Effect = "none"
    done: tuple[str, ...] = ()
    not_done: tuple[str, ...] = ()
    tried: tuple[str, ...] = ()
    retry_safe: bool = True
    needs: str | None = None  # from a person


def decide(
    *,
    goals: Verdict,
    rules: Verdict,
    evidence: Verdict,
    effect: Effect = "none",
    out_of_budget: bool = False,
    cancelled: bool = False,
) -> Stop:
    """The one place where a run may be called SUCCEEDED."""
    if effect == "unknown":
        return Stop.UNKNOWN
    complete = Verdict.all(goals, rules, evidence)
    # A budget or a cancel limits further work; neither undoes a verified result.
    if complete is Verdict.PASS:
        return Stop.SUCCEEDED
    if complete is Verdict.FAIL:
        return Stop.FAILED
    if cancelled and effect == "none":
        return Stop.CANCELLED
    return Stop.BUDGET_EXHAUSTED if out_of_budget else Stop.UNKNOWN
