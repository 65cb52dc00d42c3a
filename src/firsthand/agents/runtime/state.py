"""All that a run knows between two turns. Histories hold it, so new fields need defaults."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from firsthand.agents.context import Task
from firsthand.agents.evidence import AgentClaim, AgentEvidence, Call
from firsthand.agents.findings import Finding, Grain
from firsthand.agents.runtime.needs import End
from firsthand.agents.tools import ModelCritic
from firsthand.core.budget import Budget, Spend
from firsthand.core.stops import Effect
from firsthand.core.value import Value
from firsthand.core.verdict import Verdict


class Mutable(Value):
    model_config = ConfigDict(frozen=False)


class ConditionStatus(Value):
    """Where one condition stands."""

    name: str
    description: str
    stage: str
    verdict: Verdict
    reason: str
    cites: tuple[str, ...] = ()
    expires_at: datetime | None = None  # when the first of its evidence does
    sealed_by: str | None = None  # the stage whose action relied on it; it stays as it stood then


class Checked(Value):
    verdict: Verdict
    reason: str = ""


class Position(Value):
    state: str = ""  # a digest of the verdicts and the evidence
    verified: tuple[str, ...] = ()


class Step(Mutable):
    number: int
    at: datetime
    by: Literal["planner", "runtime"]
    before: Position
    call: Call | None = None
    said: str = ""  # a reply that held no usable call
    checks: dict[str, Checked] = Field(default_factory=dict)
    results: list[AgentEvidence] = Field(default_factory=list)
    findings: list[Finding] = Field(default_factory=list)
    after: Position | None = None
    tokens: int = 0
    cost: float = 0


class Job(Mutable):
    """A call, from its proposal to its result."""

    call: Call
    tries: int = 0
    delay: float = 0
    fallback: bool = False
    basis: dict[str, str] = Field(default_factory=dict)
    asked: str = ""
    held: list[AgentEvidence] = Field(default_factory=list)  # results that don't count yet


class Review(Value):
    """A model critic's last word on one thing. It stands until the critic looks again."""

    subject: str  # a digest of what it judged
    seen: str  # a digest of all that it could see
    findings: tuple[Finding, ...] = ()
    heard: bool = True
    stage: str | None = None  # for a panel's critic: the stage that it holds


class Due(Value):
    """A review that is being asked for."""

    name: str
    critic: ModelCritic
    grain: Grain
    subject: str
    stage: str | None = None


Writer = Literal["model", "code"]


class Draft(Value):
    text: str
    claims: tuple[AgentClaim, ...]
    unanswered: tuple[str, ...] = ()
    by: Writer


Awaiting = Literal[
    "start", "plan", "read", "second look", "snapshot", "checks", "snapshot again", "action",
    "answer", "review", "pause",
]  # fmt: skip


class AgentState(Mutable):
    format: int = 1
    task: Task
    started: datetime
    given: Budget
    budget: Budget  # with its extensions
    spent: Spend = Spend()
    waited: float = 0
    cancelled: bool = False
    effect: Effect = "none"

    awaiting: Awaiting = "start"
    step: Step | None = None
    job: Job | None = None
    queue: list[Job] = []  # repairs
    due: list[Due] = []
    pause: End | None = None

    evidence: list[AgentEvidence] = []
    entered: int = 0
    measured: int = 0  # how many had been entered when their size was last taken
    conditions: list[ConditionStatus] = []
    reviews: dict[str, Review] = {}
    objections: list[Finding] = []  # those that hold a stage now
    escalations: list[Finding] = []  # why the next action needs approval
    acted: dict[str, str] = {}  # an action's key to the call that used it
    draft: Draft | None = None
    remarks: list[Finding] = []  # on the last draft
    rewrites: int = 0

    feedback: list[Finding] = []  # since the planner last answered
    recent: list[str] = []
    tried: list[str] = []
    called: list[str] = []  # the tools that have been
    repaired: list[str] = []
    refused: dict[str, str] = {}  # calls that their tool turned down
    withdrawn: list[str] = []  # optional tools that are down
    tool_calls: bool = True
    model_failures: int = 0
    delay: float = 0  # before the planner is next asked
    down_since: datetime | None = None

    visits: dict[str, int] = {}
    best: int = 0  # the most conditions that were verified at once
    idle: int = 0
    polled: bool = False
