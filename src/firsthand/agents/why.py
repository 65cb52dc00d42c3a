"""The way back from a stop to the evidence that decided it."""

from firsthand.agents.evidence import AgentEvidence
from firsthand.agents.findings import Finding, blocking
from firsthand.agents.report import AgentReport
from firsthand.agents.runtime.state import ConditionStatus
from firsthand.core.stops import Stop
from firsthand.core.value import Value
from firsthand.core.verdict import Verdict


class StopEvidence(Value):
    by: str
    step: int
    conditions: tuple[ConditionStatus, ...]
    findings: tuple[Finding, ...]
    evidence: tuple[AgentEvidence, ...]


def grounds(report: AgentReport) -> StopEvidence:
    why, succeeded = report.why, report.status is Stop.SUCCEEDED
    # An action or a question rests on what allowed it, and a success on every condition.
    allowed = succeeded or why.by.startswith(("action", "question"))
    conditions = [c for c in report.conditions if (c.verdict is Verdict.PASS) is allowed]
    last = [finding for step in report.trace[-1:] for finding in step.findings]
    found = [] if succeeded else blocking([*last, *(f for f in report.findings if f not in last)])
    known = {evidence.id: evidence for step in report.trace for evidence in step.results}
    known |= {evidence.id: evidence for evidence in report.evidence}
    cited = {*why.cites, *(name for one in conditions for name in one.cites)}
    cited |= {name for finding in found for name in finding.evidence}
    ordered = sorted(known.values(), key=lambda evidence: int(evidence.id[1:]))
    chosen: list[AgentEvidence] = []
    basis: set[tuple[str, str]] = set()
    for evidence in reversed(ordered):  # what something was made from is older than it
        if evidence.id in cited or (evidence.signature, evidence.content) in basis:
            chosen.append(evidence)
            basis.discard((evidence.signature, evidence.content))
            basis.update(evidence.basis.items())
    return StopEvidence(
        by=why.by,
        step=why.step,
        conditions=tuple(conditions),
        findings=tuple(found),
        evidence=tuple(chosen[::-1]),
    )
