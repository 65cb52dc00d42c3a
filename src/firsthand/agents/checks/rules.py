"""Runs an author's preconditions, postconditions, invariants and critics in code."""

from collections.abc import Iterable
from typing import Any

from firsthand.agents.context import Context
from firsthand.agents.findings import Category, Finding, Grain, blocking
from firsthand.agents.runtime.run import AgentRun, explain, safe
from firsthand.agents.tools import ActionTool, Critic, ModelCritic
from firsthand.core.verdict import Verdict

_MAX_FINDINGS = 8  # from one rule


def apply(
    run: AgentRun, role: str, given: Iterable[Critic], grain: Grain, **shown: Any
) -> list[Finding]:
    """One that raises has not passed."""
    found: list[Finding] = []
    for rule in given:
        if isinstance(rule, ModelCritic):
            continue
        name, context = f"{role} {getattr(rule, '__name__', 'rule')}", run.context(**shown)
        try:
            said = rule(context)
            own = [said] if isinstance(said, Finding) else [] if said is None else list(said)
            own = [_stamped(finding, name, grain, context) for finding in own]
            verdict = Verdict.FAIL if blocking(own) else Verdict.PASS
        except Exception as error:
            proposed = context.call and not context.result
            category: Category = "bad_parameter" if proposed else "tool_failure"
            message = f"It could not be checked: {explain(error)}"
            own = [Finding(category=category, message=message, by=name, grain=grain)]
            verdict = Verdict.UNKNOWN
        run.checked(name, verdict)
        found += sorted(own, key=lambda finding: not finding.blocks_completion)[:_MAX_FINDINGS]
    run.note(*found)
    return found


def escalate(run: AgentRun, findings: list[Finding], from_stage: int) -> list[Finding]:
    """Gives those that block. A need of approval passes to an action, if one is to come."""
    agent, found = run.agent, blocking(findings)
    if not any(
        isinstance(tool, ActionTool) and agent.stage_of(tool) >= from_stage for tool in agent.tools
    ):
        return found
    wanted = [*run.state.escalations, *(f for f in found if f.repair == "approval")]
    run.state.escalations = list({finding.message: finding for finding in wanted}.values())[:8]
    return [finding for finding in found if finding.repair != "approval"]


def _stamped(finding: Finding, by: str, grain: Grain, context: Context) -> Finding:
    read = [*([context.result.id] if context.result else []), *context.read]
    stamp = {"by": by, "grain": grain, "evidence": finding.evidence or tuple(read)}
    return finding.model_copy(update=stamp | {"message": safe(finding.message)})
