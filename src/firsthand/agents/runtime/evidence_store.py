"""The life of a piece of evidence: observed, accepted or set aside, outdated, forgotten."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from firsthand.actions.request import digest
from firsthand.agents.evidence import AgentEvidence, Call, Kind, Origin, compact
from firsthand.agents.runtime.run import AgentRun
from firsthand.core.text import one_line

_MAX_EVIDENCE = 250_000  # bytes, since each turn's input and result hold the state


def observe(
    run: AgentRun,
    call: Call,
    data: Any,
    kind: Kind,
    origin: Origin,
    expires: float | None,
    **more: Any,
) -> AgentEvidence:
    """Puts a result in the trace. It counts once it is accepted."""
    state, content = run.state, digest(data, length=8)
    state.entered += 1
    own = data.get("version") if isinstance(data, dict) else None
    evidence = AgentEvidence(
        id=f"E{state.entered}",
        kind=kind,
        origin=origin,
        call=call,
        data=data,
        version=content if own is None else one_line(str(own), 80),
        step=state.spent.steps,
        at=run.now,
        expires_at=None if expires is None else run.now + timedelta(seconds=expires),
        signature=call.signature,
        content=content,
        **more,
    )
    if state.step:
        state.step.results.append(evidence)
    return evidence


def outdate(run: AgentRun, signature: str, content: str) -> None:
    """Voids what was made from another result of that call."""
    for old in list(run.state.evidence):
        if not old.void and old.basis.get(signature, content) != content:
            amend(run, old, void="what it was made from has changed")


def accept(run: AgentRun, new: AgentEvidence, pending: bool = False) -> None:
    """It replaces the last result of its call."""
    outdate(run, new.signature, new.content)
    repeats, polls = 0, int(pending)
    for old in list(run.state.evidence):
        if old.signature == new.signature and not (old.void or old.before_action):
            fresh = not old.has_expired(run.now)
            repeats = old.repeats + 1 if fresh and old.content == new.content else 0
            polls += old.polls if pending else 0
            amend(run, old, void=f"{new.id} replaced it")
    if repeats or polls:
        new = new.model_copy(update={"repeats": repeats, "polls": polls})
    run.state.evidence.append(new)
    if new.origin != "model":
        _retire_stage_findings(run)


def _retire_stage_findings(run: AgentRun) -> None:
    """New evidence may have mended them. If not, the next assessment finds them again."""
    state = run.state
    current = state.step.findings if state.step else []
    state.feedback = [
        finding
        for finding in state.feedback
        if finding in current or not (finding.grain == "stage" and finding.blocks_completion)
    ]


def set_aside(run: AgentRun, held: Iterable[AgentEvidence], why: str) -> None:
    for evidence in held:
        run.state.evidence.append(evidence)
        amend(run, evidence, void=why)


def amend(run: AgentRun, evidence: AgentEvidence, **fields: Any) -> None:
    state = run.state
    for known in (state.evidence, state.step.results if state.step else []):
        for at, old in enumerate(known):
            if old.id == evidence.id:
                known[at] = old.model_copy(update=fields)


def statement(run: AgentRun, source: str, said: Any) -> AgentEvidence:
    evidence = observe(run, Call(tool=source), said, "model", "model", None)
    accept(run, evidence)
    return evidence


def forget(run: AgentRun) -> None:
    """Drops the oldest evidence that nothing cites. The trace still has it."""
    state = run.state
    if state.entered == state.measured:
        return
    state.measured = state.entered
    sizes = {evidence.id: _size(evidence) for evidence in state.evidence}
    if (over := sum(sizes.values()) - _MAX_EVIDENCE) <= 0:
        return
    cited = {name for standing in state.conditions for name in standing.cites}
    for evidence in sorted(state.evidence, key=lambda evidence: not evidence.void):
        if over > 0 and evidence.id not in cited and evidence.origin != "action":
            over -= sizes.pop(evidence.id)
    state.evidence = [evidence for evidence in state.evidence if evidence.id in sizes]
    if over > 0:
        reason = f"The conditions rest on over {_MAX_EVIDENCE:,} bytes. Make the tools return less."
        raise run.fail(reason, "evidence")


def _size(evidence: AgentEvidence) -> int:
    return len(compact([evidence.data, evidence.call.args]).encode()) + 500
