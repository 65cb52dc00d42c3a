"""plan → checks → tool → observation → verifier → critic → next step or stop

The loop is one pure function of a run's state and what has just happened. A workflow, or a test,
does what it asks and calls it again.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from pydantic import ValidationError

from firsthand.agents.agent import FINISH, GIVE_UP, Agent
from firsthand.agents.checks import assessment, critics, output_gate
from firsthand.agents.runtime import (
    acting,
    asking,
    call_validation,
    ending,
    evidence_store,
    panels,
    planning,
    reading,
    repairs,
)
from firsthand.agents.runtime.needs import AgentExtension, AgentTerms, End, Need, Outcome, Work
from firsthand.agents.runtime.run import AgentRun, Halt, Spent
from firsthand.agents.runtime.state import AgentState, Job, Step
from firsthand.agents.tools import ActionTool, Panel, Question, Tool
from firsthand.core.budget import Budget, Spend
from firsthand.core.stops import Stop
from firsthand.core.value import Value

_RESULTS = {
    "read": reading.take,
    "second look": reading.take_second_look,
    "snapshot": panels.take_snapshot,
    "checks": panels.take_checks,
    "snapshot again": panels.take_snapshot_again,
}


class Turn(Value):
    state: AgentState
    steps: tuple[Step, ...] = ()  # those that this turn closed
    need: Need


def advance(
    agent: Agent, terms: AgentTerms, state: AgentState, outcome: Outcome, now: datetime
) -> Turn:
    """It changes `state` in place."""
    run = AgentRun(agent, terms, state, now)
    state.waited += outcome.waited
    state.cancelled |= outcome.cancelled
    for extension in outcome.extensions:
        _extend(run, extension)
    need: Need
    try:
        try:
            need = _take(run, outcome) or _next(run)
        except Spent as spent:
            need = _verify(run) or ending.out_of_budget(run, spent)
        evidence_store.forget(run)
    except Halt as halt:
        need = halt.end
        # So that the report shows what holds now. After an action, it shows what allowed that.
        if need.status is Stop.UNKNOWN and state.awaiting != "action":
            with suppress(Halt):
                assessment.assess(run)
    if isinstance(need, End):
        run.close_step()
        state.awaiting, state.pause = "pause", need
    state.spent = replace(state.spent, wall_time=round(run.elapsed, 3))
    return Turn(state=state, steps=tuple(run.closed), need=need)


def _take(run: AgentRun, outcome: Outcome) -> Need | None:
    """What the world has answered. It may call for more of the same step."""
    state, job = run.state, run.state.job
    if state.awaiting == "action":
        assert job and outcome.action
        acting.take(run, job, outcome.action)
        return None
    if state.cancelled:
        run.charge(tokens=sum(thought.tokens for thought in outcome.thoughts))
        raise Spent(None)
    if state.awaiting == "plan":
        assessment.assess(run)  # evidence may have expired while the model thought
        call = planning.take(run, outcome.thoughts[0])
        return _propose(run, Job(call=call), by_planner=True) if call else None
    if state.awaiting == "review":
        critics.hear(run, outcome.thoughts)
    elif state.awaiting == "answer":
        assert job
        asking.take(run, job, outcome.answer)
    elif state.awaiting == "pause":
        assert state.pause
        if state.pause.status is Stop.BUDGET_EXHAUSTED and not outcome.extensions:
            raise Halt(ending.lapsed(state.pause))
    elif state.awaiting != "start":
        assert job
        return _RESULTS[state.awaiting](run, job, outcome)
    return None


def _verify(run: AgentRun) -> Work | None:
    """Gives the reviews that a stage waits for, if the budget allows any."""
    while due := assessment.assess(run):
        if asked := critics.request(run, due):
            run.state.awaiting = "review"
            return Work(prompts=asked)
    return None


def _next(run: AgentRun) -> Need:
    """Verifier, critics, repairs, and only then the planner."""
    state = run.state
    while True:
        if review := _verify(run):
            return review
        repairs.carry_out(run, state.objections)
        if not run.is_complete:
            state.draft = None
        elif state.draft or (state.rewrites > state.budget.max_retries and not state.queue):
            state.draft = state.draft or output_gate.write(run)
            if isinstance(said := ending.reflect(run, state.draft), Work):
                return said
            ending.send_back(run, state.draft, said)
            continue
        if not state.queue:
            return planning.start(run)
        run.afford(Spend(steps=1))
        job = state.queue.pop(0)
        run.open_step("runtime").call = job.call
        if need := _propose(run, job, by_planner=False):
            return need


def _propose(run: AgentRun, job: Job, by_planner: bool) -> Need | None:
    if by_planner and job.call.tool == FINISH:
        ending.finish(run, job.call)
        return None
    if by_planner and job.call.tool == GIVE_UP:
        ending.give_up(run, job.call.args)
        return None
    if not (admitted := call_validation.admit(run, job, by_planner)):
        return None
    (tool, asks), run.state.job = admitted, job
    if tool.name not in run.state.called:
        run.state.called.append(tool.name)
    try:
        if isinstance(tool, ActionTool):
            return acting.start(run, tool, job, asks)
        if isinstance(tool, Question):
            return asking.start(run, tool, job)
        if isinstance(tool, Panel):
            return panels.start(run, tool, job)
        assert isinstance(tool, Tool)
        return reading.start(run, tool, job)
    except Spent:
        run.state.queue.insert(0, job)  # it is made, and checked again, if the budget is extended
        raise


def _extend(run: AgentRun, extension: AgentExtension) -> None:
    state = run.state
    limits = dict(state.budget) | {"max_wall_time": max(state.budget.max_wall_time, run.elapsed)}
    added = extension.over(state.given)
    if not added["max_wall_time"]:
        del limits["max_wall_time"]
    with suppress(ValidationError):  # the wall time is at the most that a budget can have
        state.budget = Budget(**dict(state.budget) | {n: v + added[n] for n, v in limits.items()})
    state.idle = 0
    state.reviews = {
        name: review if review.heard else review.model_copy(update={"subject": ""})
        for name, review in state.reviews.items()
    }
