"""Models as critics. They see the raw observations, and can only add findings."""

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import Field, ValidationError

from firsthand.agents.evidence import AgentEvidence
from firsthand.agents.findings import Finding, Grain, Severity, blocking
from firsthand.agents.runtime import evidence_store, prompts
from firsthand.agents.runtime.needs import Prompt, Thought
from firsthand.agents.runtime.run import AgentRun, Spent, safe
from firsthand.agents.runtime.signatures import schema_of
from firsthand.agents.runtime.state import Due, Review
from firsthand.agents.tools import Critic, ModelCritic
from firsthand.core.budget import Spend
from firsthand.core.value import Value
from firsthand.core.verdict import Verdict


class _Remark(Value):
    category: Literal["missing_information", "bad_parameter", "contradiction", "policy_violation"]
    severity: Severity
    message: str
    evidence: tuple[str, ...] = ()


class _Remarks(Value):
    findings: tuple[_Remark, ...] = Field(max_length=8)


_FORM = schema_of(_Remarks)
_SEVERITIES = get_args(Severity)


def models(critics: Iterable[Critic]) -> list[ModelCritic]:
    return [critic for critic in critics if isinstance(critic, ModelCritic)]


def consult(
    run: AgentRun,
    critics: Iterable[Critic],
    grain: Grain,
    place: str,
    subject: str,
    stage: str | None = None,
) -> tuple[list[Finding], list[Due]]:
    """The findings that stand, and the critics that have something new to look at."""
    standing: list[Finding] = []
    due = []
    for critic in models(critics):
        name = f"{grain}/{place}/{critic.name}"
        last = run.state.reviews.get(name)
        # Asking again about the same thing would let a planner roll the dice until it passes.
        news = last and blocking(list(last.findings)) and last.seen != run.known() and not stage
        if last and last.subject == subject and not news:
            standing += last.findings
        else:
            due.append(Due(name=name, critic=critic, grain=grain, subject=subject, stage=stage))
    return standing, due


def request(
    run: AgentRun, due: list[Due], held: Iterable[AgentEvidence] = (), reply: str | None = None
) -> tuple[Prompt, ...]:
    """Prompts for those that the budget allows. The others are put down as not heard."""
    run.state.due, asked = [], list[Prompt]()
    for wanted in due:
        prompt = prompts.for_critic(run, wanted.critic, _FORM, list(held), reply, len(due))
        try:
            run.afford(Spend(tokens=sum(one.cost for one in [*asked, prompt])))
        except Spent as spent:
            _unheard(run, wanted, f"{spent.limit} ran out" if spent.limit else "it was cancelled")
        else:
            run.state.due.append(wanted)
            asked.append(prompt)
    return tuple(asked)


def hear(run: AgentRun, thoughts: Iterable[Thought]) -> list[Finding]:
    found = []
    for due, thought in zip(run.state.due, thoughts, strict=False):
        run.charge(tokens=thought.tokens)
        try:
            remarks = _Remarks.model_validate_json(thought.text)
        except ValidationError:
            found += _unheard(run, due, thought.message or "its reply is no list of findings")
            continue
        by = f"critic {due.critic.name}"
        evidence_store.statement(run, due.critic.name, remarks.model_dump(mode="json"))
        own = [
            Finding(
                category=remark.category,
                severity=min(remark.severity, due.critic.severity, key=_SEVERITIES.index),
                message=safe(remark.message),
                evidence=tuple(e.id for e in run.state.evidence if e.id in remark.evidence),
                by=by,
                grain=due.grain,
            )
            for remark in remarks.findings
        ]
        run.checked(by, Verdict.FAIL if blocking(own) else Verdict.PASS)
        found += _keep(run, due, own)
    run.state.due = []
    return found


def _unheard(run: AgentRun, due: Due, why: str) -> list[Finding]:
    """A critic that is silent doesn't hold the run, but neither does it take back an objection."""
    by, last = f"critic {due.critic.name}", run.state.reviews.get(due.name)
    run.checked(by, Verdict.UNKNOWN, safe(why))
    warning = Finding(
        category="tool_failure",
        severity="warning",
        repair="degrade",
        message=safe(f"The critic {due.critic.name} was not heard: {why.rstrip('.')}."),
        by=by,
        grain=due.grain,
    )
    earlier = blocking(list(last.findings)) if last else []
    return _keep(run, due, [*earlier, warning], heard=False)


def _keep(run: AgentRun, due: Due, findings: list[Finding], heard: bool = True) -> list[Finding]:
    run.note(*findings)
    if due.grain == "step":  # what it objects to is set aside, and that is the end of it
        return findings
    run.state.reviews[due.name] = Review(
        subject=due.subject,
        seen=run.known(),
        findings=tuple(findings),
        stage=due.stage,
        heard=heard,
    )
    return findings
