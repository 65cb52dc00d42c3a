"""What the pure loop asks of the world, and what it is told. Histories hold these."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from firsthand.actions.interface import Facts, Failure
from firsthand.actions.report import ActionReport
from firsthand.actions.request import ActionRequest, Extension
from firsthand.agents.answers import Answer
from firsthand.agents.evidence import Call, compact
from firsthand.core.stops import Stop
from firsthand.core.value import Setting, Value


class AgentSettings(Setting):
    answer_minutes: float = Field(default=1440, gt=0, le=525_600)
    grace_minutes: float = Field(default=60, ge=0, le=525_600)
    context_characters: int = Field(default=12_000, ge=1000, le=50_000)
    tool_calls: bool = True
    refund_days: float = Field(default=90, ge=0)


class AgentTerms(Value):
    """The worker's config, as far as the loop needs it."""

    settings: AgentSettings = AgentSettings()
    model_seconds: float = 60
    model_tokens: int = 1500
    model_context: int | None = None


class ToolSchema(Value):
    name: str
    description: str
    parameters: Facts


class Prompt(Value):
    """For the planner if it has `tools`, and otherwise for a critic."""

    system: str
    user: str
    tools: tuple[ToolSchema, ...] = ()
    form: Facts = {}
    tool_calls: bool = True
    max_tokens: int
    seconds: float

    @property
    def cost(self) -> int:
        """An upper estimate in tokens, for the budget."""
        tools = sum(len(t.description) + len(compact(t.parameters)) + 60 for t in self.tools)
        return (len(self.system.encode()) + len(self.user.encode()) + tools) // 2 + self.max_tokens


class Read(Value):
    call: Call
    fallback: bool = False
    seconds: float


class Work(Value):
    """After `delay` seconds, all of it at once."""

    kind: Literal["work"] = "work"
    delay: float = 0
    reads: tuple[Read, ...] = ()
    prompts: tuple[Prompt, ...] = ()


class Act(Value):
    kind: Literal["act"] = "act"
    request: ActionRequest


class Ask(Value):
    kind: Literal["ask"] = "ask"
    id: str  # what an answer is bound to
    text: str
    expires_at: datetime


class Decider(Value):
    """What a stop goes back to."""

    by: str = ""
    step: int = 0
    cites: tuple[str, ...] = ()


class End(Value):
    """A pause if it has `wakes_at`."""

    kind: Literal["end"] = "end"
    status: Stop
    reason: str
    needs: str | None = None
    why: Decider = Decider()
    wakes_at: datetime | None = None
    expires_at: datetime | None = None


Need = Annotated[Work | Act | Ask | End, Field(discriminator="kind")]


class Result(Value):
    data: Any = None
    failure: Failure | None = None
    message: str = ""


class Thought(Value):
    call: Call | None = None
    text: str = ""
    tokens: int = 0
    tool_calls: bool = True  # false once the server has shown that it has none
    failure: Failure | None = None
    message: str = ""  # the failure, or what was wrong with the reply
    retry_after: float = 0


class AgentExtension(Extension):
    max_tokens: int | None = Field(default=None, ge=0, le=10**8)
    max_tool_cost: float | None = Field(default=None, ge=0, le=10**9)
    max_same_state: int | None = Field(default=None, ge=0, le=1000)


class Outcome(Value):
    results: tuple[Result, ...] = ()
    thoughts: tuple[Thought, ...] = ()
    action: ActionReport | None = None
    answer: Answer | None = None
    extensions: tuple[AgentExtension, ...] = ()
    waited: float = 0  # seconds spent paused, which are not the run's
    cancelled: bool = False
