"""What a caller asks of an agent, and what it is told."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator

from firsthand.actions.approvals import Attempt
from firsthand.actions.interface import Facts
from firsthand.actions.report import ActionReport
from firsthand.actions.request import Name, digest, slug
from firsthand.agents.answers import users_text
from firsthand.agents.context import Task
from firsthand.agents.evidence import AgentClaim, AgentEvidence, storable
from firsthand.agents.findings import Finding
from firsthand.agents.runtime.needs import Ask, Decider, Outcome
from firsthand.agents.runtime.state import AgentState, ConditionStatus, Step
from firsthand.core.budget import Budget, Spend
from firsthand.core.stops import Stop, StopReport
from firsthand.core.text import one_line
from firsthand.core.value import Value
from firsthand.core.verdict import Verdict

MAX_TASK = 8000  # characters


class Carried(Value):
    """What a long run takes into its next history."""

    state: AgentState
    outcome: Outcome = Outcome()
    trace: tuple[Step, ...] = ()
    action: ActionReport | None = None
    attempts: tuple[Attempt, ...] = ()


class AgentRequest(Value):
    format: int = 1
    agent: Name
    task: Annotated[str, users_text(MAX_TASK)]
    inputs: Annotated[Facts, AfterValidator(lambda given: storable(given, by_name=False))] = {}
    key: Name | None = None  # by default, the same words and inputs are the same task
    requester: Name
    budget: Budget = Budget()
    carried: Carried | None = None  # the runtime's own

    @property
    def id(self) -> str:
        return digest(self.agent, self.task, self.inputs)

    @property
    def what(self) -> str:
        return one_line(f"{self.agent}: {self.task}", 200)

    @property
    def run(self) -> str:
        parts = ("agent", slug(self.agent), slug(self.key or ""))
        return "-".join([*filter(None, parts), digest(self.agent, self.given.key, length=12)])

    @property
    def given(self) -> Task:
        key = self.key or self.id
        return Task(text=self.task, inputs=self.inputs, requester=self.requester, key=key)


class AgentReport(StopReport):
    open: bool = False
    wakes_at: datetime | None = None  # set while it is paused: when its next timer fires
    expires_at: datetime | None = None  # when a pause becomes the result
    agent: str
    task: Task
    repeat: bool = False  # this is the report of an earlier run with the key
    question: Ask | None = None
    reply: str | None = None
    reply_by: str | None = None
    claims: tuple[AgentClaim, ...] = ()
    conditions: tuple[ConditionStatus, ...] = ()
    findings: tuple[Finding, ...] = ()  # the critics' last word
    evidence: tuple[AgentEvidence, ...] = ()
    why: Decider = Decider()
    budget: Budget = Budget()
    spent: Spend = Spend()
    action: ActionReport | None = None  # the latest
    provider_ref: str | None = None
    amount: int | None = None
    currency: str | None = None
    attempts: tuple[Attempt, ...] = ()
    trace: tuple[Step, ...] = ()  # of a very long run, the latest steps

    @classmethod
    def of(cls, request: AgentRequest, state: AgentState | None, **fields: object) -> Self:
        known: dict[str, object] = {"agent": request.agent, "task": request.given}
        if state:
            draft = state.draft if fields["status"] is Stop.SUCCEEDED else None
            reviews = [finding for review in state.reviews.values() for finding in review.findings]
            found = [*state.objections, *state.remarks, *reviews]
            left = [c.description for c in state.conditions if c.verdict is not Verdict.PASS]
            known |= {
                "effect": state.effect,
                "retry_safe": state.effect != "unknown",
                "done": [c.description for c in state.conditions if c.verdict is Verdict.PASS],
                "not_done": [*left, *(draft.unanswered if draft else ())],
                "tried": state.tried,
                "conditions": state.conditions,
                "findings": [one for at, one in enumerate(found) if one not in found[:at]],
                "evidence": state.evidence,
                "budget": state.budget,
                "spent": state.spent,
            }
            if draft:
                known |= {"reply": draft.text, "reply_by": draft.by, "claims": draft.claims}
        return cls.model_validate(known | fields)

    def with_action(self, action: ActionReport) -> Self:
        """While an action is open, its stop is the agent's. Its end is for the loop to judge."""
        fields = action.model_dump(include={"provider_ref", "amount", "currency"})
        if action.effect != "none":
            fields |= {"effect": action.effect, "retry_safe": action.effect != "unknown"}
        if action.open:
            fields |= action.model_dump(
                include={"status", "reason", "needs", "wakes_at", "expires_at"}
            )
            if action.status is Stop.SUCCEEDED:  # which is not yet the agent's success
                fields["status"] = Stop.UNKNOWN
            fields["why"] = Decider(by=f"action {action.run}", step=self.spent.steps)
        elif self.action and self.action.open:
            fields |= {"status": Stop.UNKNOWN, "reason": "It is still running.", "needs": None}
            fields |= {"wakes_at": None, "expires_at": None}
        return self.model_copy(update=fields | {"action": action})
