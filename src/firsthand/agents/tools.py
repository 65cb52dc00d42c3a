"""What a planner may call: a read, a panel of checks, an action, or a question to the user."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from firsthand.actions.interface import Params
from firsthand.agents.context import Context, Task
from firsthand.agents.evidence import Kind
from firsthand.agents.findings import Finding, Judgement, Severity
from firsthand.agents.runtime.signatures import Signature
from firsthand.core.errors import InputError
from firsthand.core.verdict import Verdict

# A precondition, a postcondition, an invariant, or a critic in code.
Rule = Callable[[Context], Finding | Iterable[Finding] | None]


def check_name(name: str, of: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise InputError(f"The name of {of} is up to 40 letters, digits, _ and -, unlike {name!r}.")
    return name


@dataclass(frozen=True)
class ModelCritic:
    """A model that reads the raw observations. Its findings are capped at `severity`."""

    name: str
    instructions: str
    severity: Severity = "error"


Critic = Rule | ModelCritic


@dataclass(eq=False)
class BaseTool:
    """The function's name, docstring and typed parameters are what the planner is shown."""

    _given: ClassVar[type[Task | Context]] = Context

    function: Callable[..., Any]
    _: KW_ONLY
    name: str = ""
    serves: Sequence[str] = ()  # the conditions that it helps to verify; if none, any
    cost: float = 1
    pre: Sequence[Rule] = ()

    def __post_init__(self) -> None:
        self.name = check_name(self.name or self.function.__name__, "a tool")
        self.serves = [self.serves] if isinstance(self.serves, str) else self.serves
        self.description = " ".join((inspect.getdoc(self.function) or "").split())
        self.signature = Signature(self.function, self._given)
        if not self.cost >= 0:
            raise InputError(f"The cost of {self.name} is below zero.")
        if self._given is Context and inspect.iscoroutinefunction(self.function):
            raise InputError(f"{self.name} only builds a value from evidence. Make it a plain def.")


@dataclass(eq=False, kw_only=True)
class Tool(BaseTool):
    """It only reads. It runs as an activity, and may block or be async."""

    _given = Task

    post: Sequence[Critic] = ()
    kind: Kind = "environment"
    seconds: float = 60  # the limit on one call
    expires: float | None = 900  # seconds for which a result counts
    pending: Callable[[Any], bool] | None = None  # whether a result says "not yet"
    poll_seconds: float = 5
    max_polls: int = 20
    fallback: "Tool | None" = None  # called with the same arguments when this one is down
    optional: bool = False  # when it is down, the run goes on without it


def _all_pass(verdicts: Mapping[str, Verdict]) -> Verdict:
    return Verdict.all(*verdicts.values())


@dataclass(eq=False, kw_only=True)
class Panel(Tool):
    """The function takes a snapshot. The checks and critics then run on it, all at once."""

    checks: Sequence[Tool]
    critics: Sequence[ModelCritic] = ()
    rule: Callable[[Mapping[str, Verdict]], Verdict] = _all_pass

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.checks) <= 16:
            raise InputError(f"Give the panel {self.name} 1 to 16 checks.")
        if self.post or self.pending or self.fallback:
            raise InputError(f"The panel {self.name} takes no post, pending or fallback.")
        for check in self.checks:
            if check.signature.returns is not Judgement or check.kind == "model":
                raise InputError(f"The check {check.name} must return a Judgement made by code.")


@dataclass(eq=False, kw_only=True)
class ActionTool(BaseTool):
    """The function builds an action's parameters. The runtime makes the key."""

    post: Sequence[Rule] = ()
    once_per: Sequence[str] = ()  # arguments; with none, it happens once for a task

    def __post_init__(self) -> None:
        super().__post_init__()
        returns = self.signature.returns
        if not (isinstance(returns, type) and issubclass(returns, Params)):
            raise InputError(f"Annotate {self.name} as returning an action's Params class.")
        self.action = returns.action
        if not self.serves:
            raise InputError(f"Say with `serves` which conditions the action {self.name} is for.")
        if unknown := set(self.once_per) - set(self.signature.schema["properties"]):
            raise InputError(f"once_per: {self.name} has no parameter {min(unknown)!r}.")


@dataclass(eq=False, kw_only=True)
class Question(BaseTool):
    """The function words a question. The answer holds for its arguments and what it read."""

    cost: float = 0
    expires: float | None = 86400
