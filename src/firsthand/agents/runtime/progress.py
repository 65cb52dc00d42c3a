"""Finds a run that gets nowhere: by its state, by its calls, and by what it has verified."""

from dataclasses import replace

from firsthand.agents.evidence import Call
from firsthand.agents.findings import blocking
from firsthand.agents.runtime.run import AgentRun, Spent
from firsthand.agents.runtime.state import Position
from firsthand.agents.tools import BaseTool, Tool
from firsthand.core.verdict import Verdict


def serves_the_stage(run: AgentRun, tool: BaseTool) -> bool:
    """While a critic holds a stage, all of that stage's conditions count as open."""
    if not tool.serves:
        return True
    if run.is_complete:
        return False
    state, stage = run.state, run.agent.plan[run.stage].name
    return any(
        standing.name in tool.serves
        and (standing.verdict is not Verdict.PASS or (state.objections and standing.stage == stage))
        for standing in state.conditions
    )


def repetition(run: AgentRun, tool: BaseTool, call: Call) -> str | None:
    """A call may be made twice for the same result, and for as long as it is honest polling."""
    signature = call.signature
    if refusal := run.state.refused.get(signature):
        return f"It would be turned down again. {refusal}"
    for last in run.state.evidence:
        if last.signature != signature or last.void or last.before_action:
            continue
        if isinstance(tool, Tool) and last.polls:
            over = last.polls > tool.max_polls
            return f"{tool.name} is still pending after {tool.max_polls} polls." if over else None
        if last.repeats and not last.has_expired(run.now):
            return f"{tool.name} has given the same result twice. It is {last.id}."
    return None


def is_used_up(run: AgentRun, tool: BaseTool) -> bool:
    """It takes no arguments, and its one call would be refused."""
    if tool.signature.schema["properties"]:
        return False
    return bool(repetition(run, tool, Call(tool=tool.name)))


def poll_delay(run: AgentRun, tool: Tool, call: Call) -> float:
    if tool.pending:
        for last in run.state.evidence:
            if last.polls and not last.void and last.call == call:
                return max(0, tool.poll_seconds - (run.now - last.at).total_seconds())
    return 0


def check(run: AgentRun) -> None:
    """Before the planner is asked again."""
    state, position = run.state, run.position()
    if len(position.verified) > state.best:
        state.best, state.idle = len(position.verified), 0
    if _is_waiting(run):
        return
    returns = state.visits.get(position.state, 0)
    last = "".join(f" Last: {finding.message}" for finding in blocking(state.feedback)[-1:])
    if returns > state.budget.max_same_state:
        raise Spent("max_same_state", f"The planner had {returns} turns in one state.{last}")
    if state.idle >= run.agent.patience:
        raise Spent("max_same_state", f"{state.idle} turns in a row verified nothing new.{last}")
    if state.idle and state.idle == run.agent.patience // 2:
        message = f"The last {state.idle} turns verified nothing. Work on an open condition."
        run.object("progress", "missing_information", message, severity="warning", grain="task")


def count_turn(run: AgentRun, position: Position) -> None:
    state = run.state
    if not _is_waiting(run):
        returns = state.visits.get(position.state, 0)
        state.visits[position.state] = returns + 1
        state.idle += 1
        state.spent = replace(state.spent, same_state=max(state.spent.same_state, returns))
    state.polled = False


def _is_waiting(run: AgentRun) -> bool:
    """For a pending result or for the model, each of which has limits of its own."""
    return run.state.polled or run.state.model_failures > 0
