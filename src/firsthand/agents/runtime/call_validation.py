"""From a proposal to its call: structure, invariants, stage, drift, repeat, rules."""

from pydantic import ValidationError

from firsthand.agents.checks import assessment, rules
from firsthand.agents.evidence import Call
from firsthand.agents.findings import Finding, blocking
from firsthand.agents.runtime import progress, repairs
from firsthand.agents.runtime.run import AgentRun
from firsthand.agents.runtime.state import Job
from firsthand.agents.tools import ActionTool, BaseTool
from firsthand.core.errors import describe


def offered(run: AgentRun) -> list[BaseTool]:
    return [
        tool
        for tool in run.agent.tools
        if tool.name not in run.state.withdrawn
        and run.agent.stage_of(tool) <= run.stage
        and progress.serves_the_stage(run, tool)
        and not progress.is_used_up(run, tool)
    ]


def admit(run: AgentRun, job: Job, by_planner: bool) -> tuple[BaseTool, list[str]] | None:
    """The tool, with any reasons why its action needs approval. None if the call is refused."""
    if not (tool := _structure(run, job)):
        return None
    call = job.call
    found = rules.apply(run, "invariant", run.agent.invariants, "step", call=call)
    if _refuses(run, tool, found):
        return None
    if isinstance(tool, ActionTool):
        _lift_old_seals(run, tool)
    if run.agent.stage_of(tool) > run.stage:
        reflect_on_stage(run, call)
        return None
    # A repair may read again for a condition that stands, but no more may it act for one.
    if (by_planner or isinstance(tool, ActionTool)) and not progress.serves_the_stage(run, tool):
        left = "Finish." if run.is_complete else f"Open: {assessment.unmet(run)}."
        run.object("drift", "policy_violation", f"{tool.name} serves no open condition. {left}")
        return None
    if not job.tries and (why := progress.repetition(run, tool, call)):
        run.object("repetition", "policy_violation", why)
        return None
    found += rules.apply(run, "precondition", tool.pre, "step", call=call)
    if _refuses(run, tool, found):
        return None
    return tool, [finding.message for finding in blocking(found)]


def _structure(run: AgentRun, job: Job) -> BaseTool | None:
    state, name = run.state, job.call.tool
    tool = run.agent.moves.get(name)
    if not tool or name in state.withdrawn:
        fault = f"{name} is down." if tool else f"There is no tool {name[:60]!r}."
        choice = ", ".join(one.name for one in offered(run)) or "finish"
        run.object("structure", "bad_parameter", f"{fault} Choose from: {choice}.")
        return None
    try:
        job.call = Call(tool=name, args=tool.signature.read(job.call.args))
    except ValidationError as error:
        takes = ", ".join(tool.signature.schema["properties"]) or "no arguments"
        run.object("structure", "bad_parameter", f"{name}: {describe(error)}. It takes {takes}.")
        return None
    run.checked("structure")
    return tool


def _refuses(run: AgentRun, tool: BaseTool, found: list[Finding]) -> bool:
    """Only an action can be approved, so for any other call a need of approval is a refusal."""
    acts = isinstance(tool, ActionTool)
    against = [
        finding for finding in blocking(found) if not (acts and finding.repair == "approval")
    ]
    repairs.carry_out(run, against)
    return bool(against)


def reflect_on_stage(run: AgentRun, call: Call) -> None:
    """The planner has run ahead of what is verified."""
    stage = run.agent.plan[run.stage]
    message = f"{call.tool} is too early. Not verified: {assessment.unmet(run)}."
    run.object(f"stage {stage.name}", "missing_information", message, grain="stage")
    repairs.carry_out(run, rules.apply(run, "critic", stage.critics, "stage", call=call))


def _lift_old_seals(run: AgentRun, tool: ActionTool) -> None:
    """What allowed a stage's first action doesn't allow its next one after it has expired."""
    state, stage = run.state, run.agent.plan[run.agent.stage_of(tool)].name
    sealed = [standing for standing in state.conditions if standing.sealed_by == stage]
    if any(standing.expires_at and standing.expires_at <= run.now for standing in sealed):
        state.conditions = [standing for standing in state.conditions if standing not in sealed]
        assessment.assess(run)
