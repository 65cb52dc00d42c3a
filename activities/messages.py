"""Activities' inputs and results. Histories hold these, so new fields need defaults."""

from datetime import datetime
from typing import Literal

from firsthand.core.alert import Alert, Kind
from firsthand.core.value import Value
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.prompts import Question
from firsthand.diagnosis.report import Claim, Findings, Focus


class Keyed(Value):
    key: str  # from the alert and the step, never from the run or the attempt


class PlanInput(Keyed):
    alert: Alert
    at: datetime
    kind: Kind | None = None  # the model's choice
    recording: str | None = None


class Plan(Value):
    at: datetime
    kind: Kind
    classified_by: Literal["rule", "model", "none"]
    window: Window
    base: tuple[str, ...]
    extended: tuple[str, ...]
    model: str | None
    model_seconds: float
    model_tokens: int


class CollectInput(Keyed):
    collector: str
    alert: Alert
    window: Window
    focus: Focus = Focus()
    recording: str | None = None


class AssessInput(Keyed):
    alert: Alert
    plan: Plan
    captures: tuple[Capture, ...]


class AskInput(Keyed):
    question: Question
    seconds: float
    earlier: str | None = None  # an answer that failed, which goes back with its faults
    faults: tuple[str, ...] = ()


class Reply(Value):
    text: str = ""
    tokens: int = 0
    problem: str | None = None  # it refused, or was cut off


class VerifyInput(Keyed):
    reply: Reply
    findings: Findings


class Verification(Value):
    findings: Findings | None = None  # set if the answer passed
    claims: tuple[Claim, ...] = ()
    checks: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
