"""The verifier: where each condition stands, from the evidence that counts now."""

from firsthand.actions.request import digest
from firsthand.agents.agent import Condition, Stage
from firsthand.agents.checks import critics, rules
from firsthand.agents.findings import Judgement, blocking
from firsthand.agents.runtime import repairs
from firsthand.agents.runtime.run import AgentRun, explain, safe
from firsthand.agents.runtime.state import ConditionStatus, Due
from firsthand.agents.tools import Tool
from firsthand.core.verdict import Verdict


def assess(run: AgentRun) -> list[Due]:
    """Sets the conditions and the stage. Gives the reviews that the stage still waits for."""
    state, plan = run.state, run.agent.plan
    known = {standing.name: standing for standing in state.conditions}
    state.conditions, state.objections = [], []
    run.stage, due, lost = len(plan), [], None
    for at, stage in enumerate(plan):
        own = []
        for condition in stage.conditions:
            standing, final = known.get(condition.name), False
            if at > run.stage:
                standing = _unreached(stage, condition, standing)
            elif not (standing and standing.sealed_by):
                standing, final = _judge(run, stage, condition)
            own.append(standing)
            lost = lost or (standing if final else None)
        state.conditions += own
        if at > run.stage or all(standing.sealed_by for standing in own):
            continue
        if all(standing.verdict is Verdict.PASS for standing in own):
            due = _reflect(run, at, own)
            if not due and not state.objections:
                continue
        run.stage = at
    if run.is_complete and state.escalations:  # no action has come to get them approved
        run.stage, state.objections = len(plan) - 1, list(state.escalations)
    for finding in blocking(rules.apply(run, "invariant", run.agent.invariants, "task")):
        verdict = Verdict.UNKNOWN if finding.category == "tool_failure" else Verdict.FAIL
        raise run.fail(finding.message, finding.by, finding.evidence, verdict)
    if lost:
        raise run.fail(lost.reason, f"condition {lost.name}", lost.cites)
    return due


def _unreached(stage: Stage, condition: Condition, last: ConditionStatus | None) -> ConditionStatus:
    reason = "Its stage has not been reached."
    if last and (last.sealed_by or last.reason == reason):
        return last
    return _standing(stage, condition, Judgement.unknown(reason))


def _standing(
    stage: Stage, condition: Condition, said: Judgement, **more: object
) -> ConditionStatus:
    names = {"name": condition.name, "description": condition.description, "stage": stage.name}
    return ConditionStatus.model_validate(
        names | {"verdict": said.verdict, "reason": safe(said.reason)} | more
    )


def _judge(run: AgentRun, stage: Stage, condition: Condition) -> tuple[ConditionStatus, bool]:
    """Also whether it has failed for good."""
    context = run.context()
    try:
        said = condition.check(context)
        if not isinstance(said, Judgement):
            raise TypeError(f"it gave a {type(said).__name__}, and not a Judgement")
    except Exception as error:
        said = Judgement.unknown(f"It could not be checked: {explain(error)}")
    current = [evidence for evidence in context.read.values() if not evidence.before_action]
    if said.verdict is Verdict.PASS and not current:
        said = Judgement.unknown("Its check read no evidence that counts, so it proves nothing.")
    if said.verdict is not Verdict.PASS and context.expired:
        said = Judgement.unknown(f"{', '.join(context.expired)} expired. {said.reason}")
        for evidence in context.expired.values():
            tool = evidence.call.tool
            # Whether a person is to be asked again is for the planner to say.
            is_read = isinstance(run.agent.moves.get(tool), Tool)
            if is_read and repairs.queue_once(run, evidence.call, evidence.id):
                message = f"{evidence.id} has expired, so {tool} is called again."
                run.object("expiry", "missing_information", message, call=evidence.call)
    expiry = min((evidence.expires_at for evidence in current if evidence.expires_at), default=None)
    standing = _standing(stage, condition, said, cites=tuple(context.read), expires_at=expiry)
    return standing, said.final and said.verdict is Verdict.FAIL


def _reflect(run: AgentRun, at: int, own: list[ConditionStatus]) -> list[Due]:
    """On a stage whose conditions all pass."""
    state, stage = run.state, run.agent.plan[at]
    found = rules.apply(run, "critic", stage.critics, "stage")
    found += [f for r in state.reviews.values() if r.stage == stage.name for f in r.findings]
    due: list[Due] = []
    if stage.critics:
        cited = {name for standing in own for name in standing.cites}
        subject = digest([e.signature + e.content for e in state.evidence if e.id in cited])
        standing, due = critics.consult(run, stage.critics, "stage", stage.name, subject)
        found += standing
    state.objections = rules.escalate(run, found, at + 1)
    return due


def unmet(run: AgentRun) -> str:
    """What keeps the current stage open, in words."""
    stage = run.agent.plan[run.stage].name
    open_ones = [
        f"{standing.description} ({standing.reason.rstrip('.')})"
        for standing in run.state.conditions
        if standing.stage == stage and standing.verdict is not Verdict.PASS
    ]
    held = [f"{finding.by} objects ({finding.message})" for finding in run.state.objections]
    return "; ".join(open_ones + held) or "a critic's review"
