"""What checks say. A judgement can satisfy a condition; a finding can only hold a run back."""

from typing import Any, Literal, Self

from pydantic import model_validator

from firsthand.agents.evidence import Call
from firsthand.core.value import Value
from firsthand.core.verdict import Verdict

Category = Literal[
    "missing_information", "bad_parameter", "tool_failure", "contradiction", "policy_violation",
    "no_budget",
]  # fmt: skip
Severity = Literal["info", "warning", "error", "critical"]
Repair = Literal[
    "query", "ask", "rebuild", "retry", "switch", "degrade", "confirm", "refuse", "approval", "stop"
]
Grain = Literal["step", "stage", "task"]

# The first is the default.
REPAIRS: dict[Category, tuple[Repair, ...]] = {
    "missing_information": ("query", "ask"),
    "bad_parameter": ("rebuild",),
    "tool_failure": ("retry", "switch", "degrade"),
    "contradiction": ("confirm",),
    "policy_violation": ("refuse", "approval"),
    "no_budget": ("stop",),
}


class Judgement(Value):
    verdict: Verdict
    reason: str
    final: bool = False  # no further step can mend it

    @classmethod
    def passed(cls, reason: str) -> Self:
        return cls(verdict=Verdict.PASS, reason=reason)

    @classmethod
    def failed(cls, reason: str, *, final: bool = False) -> Self:
        return cls(verdict=Verdict.FAIL, reason=reason, final=final)

    @classmethod
    def unknown(cls, reason: str) -> Self:
        return cls(verdict=Verdict.UNKNOWN, reason=reason)


class Finding(Value):
    category: Category
    message: str
    severity: Severity = "error"
    blocks_completion: bool = True  # by default, from error upwards
    repair: Repair = "query"  # by default, its category's first
    call: Call | None = None  # what the runtime calls to repair it
    evidence: tuple[str, ...] = ()
    # The runtime fills these in.
    by: str = ""
    grain: Grain = "step"

    @model_validator(mode="before")
    @classmethod
    def _defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("category") not in REPAIRS:
            return given
        blocks = given.get("severity") not in ("info", "warning")
        return {"repair": REPAIRS[given["category"]][0], "blocks_completion": blocks} | given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.repair not in (repairs := REPAIRS[self.category]):
            raise ValueError(f"the repair of {self.category} is {' or '.join(repairs)}")
        if self.severity != "error" and self.blocks_completion != (self.severity == "critical"):
            raise ValueError("a critical finding always blocks, and info or a warning never does")
        return self


def blocking(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.blocks_completion]
