"""An agent as its author declares it. Nothing that a model says changes any of this."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

from pydantic import BaseModel, ValidationError

from firsthand.actions.interface import Facts
from firsthand.agents.context import Context
from firsthand.agents.findings import Judgement
from firsthand.agents.tools import BaseTool, Critic, Panel, Rule, Tool, check_name
from firsthand.core.errors import InputError, describe

FINISH, GIVE_UP = "finish", "give_up"

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n|(?<=[!?])(?=[^\x00-\x7f])")


@dataclass(frozen=True)
class Condition:
    name: str
    description: str
    check: Callable[[Context], Judgement]


@dataclass(frozen=True)
class Stage:
    name: str
    conditions: Sequence[Condition]
    critics: Sequence[Critic] = ()


def questions(context: Context) -> list[str]:
    sentences = (sentence.strip() for sentence in _SENTENCE_END.split(context.task.text))
    return [text for text in sentences if re.search(r"\w.*[?\uff1f][?!]*$", text[-300:])]


def _not_answered(context: Context, requirement: str) -> str:
    return f"Not answered here: {requirement}"


@dataclass(frozen=True, kw_only=True)
class Output:
    """What the last gate holds a reply to."""

    write: Callable[[Context], str] | None = None  # for when the model's reply doesn't pass
    requirements: Callable[[Context], Sequence[str]] = questions
    gap: Callable[[Context, str], str] = _not_answered
    vocabulary: str | None = None  # the only words allowed besides the evidence's
    max_characters: int = 2000


@dataclass(eq=False)
class Agent:
    name: str
    goal: str
    _: KW_ONLY
    tools: Sequence[BaseTool]
    conditions: Sequence[Condition] = ()  # a last stage, or the only one
    stages: Sequence[Stage] = ()
    invariants: Sequence[Rule] = ()
    critics: Sequence[Critic] = ()  # of the whole task
    inputs: type[BaseModel] | None = None
    output: Output = Output()
    patience: int = 8  # turns of the planner that may pass with no newly verified condition

    def __post_init__(self) -> None:
        check_name(self.name, "an agent")
        self.plan = [*self.stages, *([Stage("task", self.conditions)] if self.conditions else [])]
        if not self.plan or not all(stage.conditions for stage in self.plan):
            raise InputError(f"The agent {self.name}, and each of its stages, needs a condition.")
        named = [(c.name, at) for at, stage in enumerate(self.plan) for c in stage.conditions]
        checks = [check for tool in self.tools if isinstance(tool, Panel) for check in tool.checks]
        self._once("stage", [stage.name for stage in self.plan])
        self._once("condition", [name for name, _ in named])
        self._once("tool", [FINISH, GIVE_UP, *(tool.name for tool in [*self.tools, *checks])])
        self._stages = dict(named)
        self.moves = {tool.name: tool for tool in self.tools}
        self.reads = {tool.name: tool for tool in [*self.tools, *checks] if isinstance(tool, Tool)}
        for tool in self.tools:
            if unknown := set(tool.serves) - set(self._stages):
                raise InputError(
                    f"{tool.name} serves {min(unknown)!r}, which is not one of the conditions: "
                    f"{', '.join(self._stages)}."
                )

    def _once(self, of: str, names: list[str]) -> None:
        for name, count in Counter(names).items():
            if count > 1:
                raise InputError(f"{self.name} has a {of} named {name!r} already. Rename one.")

    def stage_of(self, tool: BaseTool) -> int:
        """The first stage in which it may be called."""
        return min((self._stages[name] for name in tool.serves), default=0)

    def read_inputs(self, given: Facts) -> Facts:
        takes = list(self.inputs.model_fields) if self.inputs else []
        usage = f"It takes: {', '.join(takes) or 'no inputs'}."
        if unknown := set(given) - set(takes):
            raise InputError(f"The agent {self.name} has no input {min(unknown)!r}. {usage}")
        try:
            return self.inputs.model_validate(given).model_dump(mode="json") if self.inputs else {}
        except ValidationError as error:
            raise InputError(f"The agent {self.name}: {describe(error)}. {usage}") from None
