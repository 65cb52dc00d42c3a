"""Activities' inputs and results. Histories hold these, so new fields need defaults."""

from datetime import datetime
from typing import Literal

from firsthand.core.alert import Alert, Kind
from firsthand.core.value import Keyed, Value
from firsthand.diagnosis.capture import Capture
from firsthand.diagnosis.evidence import Window
from firsthand.diagnosis.fixed import Fixed
from firsthand.diagnosis.fleet import Route
from firsthand.diagnosis.prompts import ModelQuestion
from firsthand.diagnosis.report import Claim, Findings, Focus


class PlanInput(Keyed):
    alert: Alert
    at: datetime
    kind: Kind | None = None  # the model's choice
    recording: str | None = None
    on_call: bool = False
    again: bool = False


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
    route: Route | None = None
    share_seconds: float | None = None  # how old a shared capture may be


class CollectInput(Keyed):
    collector: str
    alert: Alert
    window: Window
    focus: Focus = Focus()
    recording: str | None = None
    kind: Kind = "other"
    over_ssh: bool = False
    share_since: float | None = None  # another alert's capture will do, if it began after this


class AssessInput(Keyed):
    alert: Alert
    plan: Plan
    captures: tuple[Capture, ...]
    fixed: Fixed | None = None


class AskInput(Keyed):
    question: ModelQuestion
    seconds: float
    earlier: str | None = None  # an answer that failed, which goes back with its faults
    faults: tuple[str, ...] = ()
    capped: bool = False


class Reply(Value):
    text: str = ""
    tokens: int = 0
    problem: str | None = None  # it refused, or was cut off


class VerifyInput(Keyed):
    reply: Reply
    findings: Findings


class VerifyResult(Value):
    findings: Findings | None = None  # set if the answer passed
    claims: tuple[Claim, ...] = ()
    checks: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
