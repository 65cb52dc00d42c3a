"""Asks the planner for one step, and reads its reply."""

from firsthand.actions.interface import Failure
from firsthand.agents.checks import output_gate
from firsthand.agents.evidence import Call
from firsthand.agents.runtime import call_validation, ending, progress, prompts, repairs
from firsthand.agents.runtime.needs import Thought, ToolSchema, Work
from firsthand.agents.runtime.run import AgentRun, safe
from firsthand.core.budget import Spend
from firsthand.core.tokens import output_limit


def start(run: AgentRun) -> Work:
    state, complete = run.state, run.is_complete
    run.afford(Spend(steps=1, wall_time=state.delay))
    progress.check(run)
    run.close_step()
    offers = [
        ToolSchema(name=tool.name, description=tool.description, parameters=tool.signature.schema)
        for tool in call_validation.offered(run)
    ]
    if complete or state.idle > 2 or not ending.unread(run):
        offers.append(output_gate.finish_tool(run.agent.output) if complete else ending.GIVING_UP)
    prompt = prompts.for_planner(run, offers, output_gate.requirements(run) if complete else {})
    run.afford(Spend(tokens=prompt.cost))
    progress.count_turn(run, run.open_step("planner").before)
    delay, state.delay, state.awaiting = state.delay, 0, "plan"
    return Work(delay=delay, prompts=(prompt,))


def take(run: AgentRun, thought: Thought) -> Call | None:
    state = run.state
    assert state.step
    run.charge(tokens=thought.tokens)
    if thought.failure:
        _no_answer(run, thought)
        return None
    state.model_failures, state.down_since, state.feedback = 0, None, []
    state.tool_calls = thought.tool_calls
    state.step.call, state.step.said = thought.call, "" if thought.call else safe(thought.text)
    if not thought.call:
        state.rewrites += run.is_complete
        run.object("structure", "bad_parameter", f"{thought.message} Call one tool.")
    elif thought.message:
        run.object("structure", "bad_parameter", thought.message, severity="warning")
    return thought.call


def _no_answer(run: AgentRun, thought: Thought) -> None:
    state, message = run.state, f"The model gave no answer: {thought.message.rstrip('.')}."
    state.model_failures += 1
    if run.is_complete:  # nobody should wait for a reply that code can write
        run.object("model", "tool_failure", message, severity="warning", repair="degrade")
        state.draft = output_gate.write(run)
        return
    run.object("model", "tool_failure", message)
    if thought.tokens:  # it may have failed because the budget left it too few
        run.afford(Spend(tokens=output_limit(run.terms.model_tokens, left=0)))
    passing = thought.failure in (Failure.TRANSIENT, Failure.RATE_LIMIT)
    if not passing or state.model_failures > state.budget.max_retries:
        raise repairs.outage(run, message, "model")
    state.delay = max(thought.retry_after, repairs.retry_delay(run, state.model_failures))
