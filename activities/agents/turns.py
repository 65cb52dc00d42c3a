"""The activities that run an author's code. None of it runs in a workflow, so it may change."""

import asyncio
import inspect
from collections.abc import Iterable

from pydantic import ValidationError
from temporalio import activity
from temporalio.exceptions import ApplicationError

from firsthand.actions.interface import ActionError, Failure
from firsthand.activities.actions.registry import ActionRegistry, call, problem
from firsthand.activities.agents.messages import ADVANCE, AdvanceInput, ReadInput
from firsthand.agents.agent import Agent
from firsthand.agents.evidence import storable
from firsthand.agents.findings import Judgement
from firsthand.agents.runtime import loop
from firsthand.agents.runtime.needs import AgentTerms, End, Result
from firsthand.agents.tools import ActionTool
from firsthand.config.settings import Settings
from firsthand.core.errors import InputError, describe
from firsthand.core.stops import Stop
from firsthand.io.threads import with_heartbeats

TURN_SECONDS = 30


class AgentRegistry:
    def __init__(self, agents: Iterable[Agent]) -> None:
        self.agents: dict[str, Agent] = {}
        for agent in agents:
            if self.agents.setdefault(agent.name, agent) is not agent:
                raise InputError(f"There is an agent named {agent.name!r} already. Rename yours.")

    def check_against(self, action_registry: ActionRegistry) -> None:
        for agent in self.agents.values():
            for tool in agent.tools:
                if isinstance(tool, ActionTool) and tool.action not in action_registry.actions:
                    raise InputError(
                        f"The agent {agent.name} needs the action {tool.action!r}. Add its role "
                        "to `roles`, or pass it in `actions`."
                    )

    def named(self, name: str) -> Agent:
        if name not in self.agents:
            known = ", ".join(self.agents) or "none"
            raise InputError(f"There is no agent {name!r} here. Choose from: {known}.")
        return self.agents[name]


class TurnActivities:
    def __init__(self, settings: Settings, agent_registry: AgentRegistry) -> None:
        self._agent_registry = agent_registry
        self._terms = AgentTerms(
            settings=settings.agents,
            model_seconds=settings.model.timeout_seconds,
            model_tokens=settings.model.max_output_tokens,
            model_context=settings.model.context_tokens,
        )

    @activity.defn(name=ADVANCE)
    async def advance(self, given: AdvanceInput) -> loop.Turn:
        try:
            return await with_heartbeats(call(lambda: self._advance(given), TURN_SECONDS))
        except Exception as error:  # whose own text may hold a secret
            raise ApplicationError(problem(error).message, non_retryable=True) from None

    def _advance(self, given: AdvanceInput) -> loop.Turn:
        state = given.state
        if state.awaiting == "start":
            try:
                inputs = self._agent_registry.named(given.agent).read_inputs(state.task.inputs)
            except InputError as error:
                return loop.Turn(state=state, need=End(status=Stop.FAILED, reason=str(error)))
            state.task = state.task.model_copy(update={"inputs": inputs})
        agent = self._agent_registry.named(given.agent)
        return loop.advance(agent, self._terms, state, given.outcome, given.at)

    @activity.defn(name="firsthand.agent.read")
    async def read(self, given: ReadInput) -> Result:
        try:
            async with asyncio.timeout(given.read.seconds):
                return Result(data=await with_heartbeats(self._read(given)))
        except TimeoutError:
            return Result(
                failure=Failure.TIMEOUT, message=f"No answer came in {given.read.seconds:g} s."
            )
        except (ValueError, LookupError, FileNotFoundError, NotADirectoryError) as error:
            return Result(failure=Failure.BAD_PARAMETER, message=problem(error).message)
        except Exception as error:
            found = problem(error)
            return Result(failure=found.failure, message=found.message)

    async def _read(self, given: ReadInput) -> object:
        wanted = given.read
        agent = self._agent_registry.agents.get(given.agent)
        if not (tool := agent.reads.get(wanted.call.tool) if agent else None):
            raise ActionError(
                Failure.TRANSIENT, f"This worker's {given.agent} has no tool {wanted.call.tool}."
            )
        tool = tool.fallback if wanted.fallback and tool.fallback else tool
        try:
            tool.signature.read(wanted.call.args)
        except ValidationError as error:
            raise ActionError(Failure.BAD_PARAMETER, f"{describe(error)}.") from None
        data = await call(lambda: tool.signature.call(wanted.call.args, given.task), wanted.seconds)
        data = await data if inspect.isawaitable(data) else data
        if tool.signature.returns is Judgement and not isinstance(data, Judgement):
            raise ActionError(Failure.UNREADABLE, f"{tool.name} returned no Judgement.")
        try:
            return await call(lambda: storable(data), wanted.seconds)
        except ValueError as error:  # another try would give the same
            raise ActionError(Failure.REFUSED, f"Its result can't be kept: {error}.") from None
