"""How a run ends. The planner's "done" only asks the verifier to look."""

from datetime import timedelta

from firsthand.actions.interface import Facts
from firsthand.actions.request import digest
from firsthand.agents.agent import FINISH, GIVE_UP
from firsthand.agents.checks import assessment, critics, output_gate, rules
from firsthand.agents.evidence import Call
from firsthand.agents.findings import Finding, blocking
from firsthand.agents.runtime import call_validation, evidence_store, repairs
from firsthand.agents.runtime.needs import End, ToolSchema, Work
from firsthand.agents.runtime.run import AgentRun, Halt, Spent, safe
from firsthand.agents.runtime.state import Draft
from firsthand.agents.tools import Tool
from firsthand.core.budget import Budget
from firsthand.core.stops import Stop, decide
from firsthand.core.times import short
from firsthand.core.verdict import Verdict

GIVING_UP = ToolSchema(
    name=GIVE_UP,
    description="Only if no tool can meet the goal: say why, and leave the task to a person.",
    parameters={
        "type": "object",
        "properties": {"reason": {"type": "string"}},
        "required": ["reason"],
        "additionalProperties": False,
    },
)


def finish(run: AgentRun, call: Call) -> None:
    evidence_store.statement(run, FINISH, call.args)
    if not run.is_complete:
        return call_validation.reflect_on_stage(run, call)
    run.state.draft = output_gate.check(run, call.args)
    run.state.rewrites += not run.state.draft
    return None


def unread(run: AgentRun) -> list[str]:
    """Reads that could still verify an open condition, and so come before giving up."""
    return [
        tool.name
        for tool in call_validation.offered(run)
        if isinstance(tool, Tool) and tool.serves and tool.name not in run.state.called
    ]


def give_up(run: AgentRun, args: Facts) -> None:
    said_before = any(evidence.call.tool == GIVE_UP for evidence in run.state.evidence)
    said = evidence_store.statement(run, GIVE_UP, args)
    if run.is_complete:  # a model's word undoes no verified result
        run.state.draft = output_gate.write(run)
        return
    if (left := unread(run)) and not said_before:
        message = f"It is too early to give up: {', '.join(left)} has not been tried."
        run.object("planner", "missing_information", message, grain="stage")
        return
    # With something done and the rest unverified, nobody knows that the goal was missed.
    failed = any(standing.verdict is Verdict.FAIL for standing in run.state.conditions)
    known = failed or run.state.effect == "none"
    raise run.fail(
        f"The planner gave up. Not verified: {assessment.unmet(run)}. "
        f"Its own words, unchecked: {safe(args.get('reason', 'none'), 200)}",
        "planner",
        [said.id, *_open_cites(run)],
        Verdict.FAIL if known else Verdict.UNKNOWN,
    )


def reflect(run: AgentRun, draft: Draft) -> Work | list[Finding]:
    """The task's critics on a draft. It ends the run if none objects."""
    found = rules.apply(
        run, "critic", run.agent.critics, "task", reply=draft.text, claims=draft.claims
    )
    if not blocking(found):
        standing, due = critics.consult(run, run.agent.critics, "task", "", digest(draft.text))
        if asked := critics.request(run, due, reply=draft.text):
            run.state.awaiting = "review"
            return Work(prompts=asked)
        if due:
            standing, _ = critics.consult(run, run.agent.critics, "task", "", digest(draft.text))
        found += standing
    run.state.remarks = found
    if not blocking(found):
        raise Halt(_success(run))
    return blocking(found)


def send_back(run: AgentRun, draft: Draft, objections: list[Finding]) -> None:
    state = run.state
    state.draft, state.rewrites = None, state.rewrites + 1
    run.note(*objections)
    repairs.carry_out(run, objections)
    if draft.by == "code" and not state.queue:
        raise Spent("max_retries")


def _success(run: AgentRun) -> End:
    state = run.state
    status = decide(
        goals=Verdict.all(*(standing.verdict for standing in state.conditions)),
        rules=Verdict.PASS,  # a broken invariant has ended the run before this
        evidence=Verdict.all(
            *(Verdict.PASS if c.cites else Verdict.UNKNOWN for c in state.conditions)
        ),
        effect=state.effect,
    )
    last = [c.reason for c in state.conditions if c.stage == run.agent.plan[-1].name]
    left = state.draft.unanswered if state.draft else ()
    return End(
        status=status,
        reason=" ".join(last),
        needs=f"A person must take up what is left: {' '.join(left)}" if left else None,
        why=run.decider("conditions", (name for c in state.conditions for name in c.cites)),
    )


def out_of_budget(run: AgentRun, spent: Spent) -> Work | End:
    """Neither a budget nor a cancel undoes a verified result."""
    state, objections = run.state, list[Finding]()
    if run.is_complete:
        state.draft = output_gate.write(run)
        if isinstance(said := reflect(run, state.draft), Work):
            return said
        state.draft, objections = None, said
        run.note(*objections)
        repairs.stop_if_critical(run, said)
        left = f"Every condition is verified, but {said[0].by} objects: {said[0].message}"
    else:
        left = f"Not verified: {assessment.unmet(run)}."
    status = decide(
        goals=Verdict.UNKNOWN,
        rules=Verdict.UNKNOWN,
        evidence=Verdict.UNKNOWN,
        effect=state.effect,
        out_of_budget=bool(spent.limit),
        cancelled=not spent.limit,
    )
    cites = [*_open_cites(run), *(name for finding in objections for name in finding.evidence)]
    if not spent.limit:
        return End(status=status, reason=f"It was cancelled. {left}", why=run.decider("cancel"))
    own = spent.limit in Budget.model_fields
    ran_out = f"The budget {spent.limit} ran out." if own else "The budget is too small."
    ran_out = f"{ran_out} {spent.detail}".strip()
    run.object("budget", "no_budget", ran_out, grain="task")
    reason = ran_out if left in ran_out else f"{ran_out} {left}"
    end = End(status=status, reason=reason, why=run.decider(spent.limit, cites))
    if not (grace := run.terms.settings.grace_minutes):
        return lapsed(end)
    until = run.now + timedelta(minutes=grace)
    needs = f"Extend the budget before {short(until)}, or cancel the run."
    return end.model_copy(update={"needs": needs, "wakes_at": until, "expires_at": until})


def lapsed(pause: End) -> End:
    assert pause.status is Stop.BUDGET_EXHAUSTED
    return End(
        status=pause.status, reason=pause.reason, why=pause.why, needs="A person must take it up."
    )


def _open_cites(run: AgentRun) -> list[str]:
    conditions = [c for c in run.state.conditions if c.verdict is not Verdict.PASS]
    held = [name for finding in run.state.objections for name in finding.evidence]
    return [*(name for standing in conditions for name in standing.cites), *held]
