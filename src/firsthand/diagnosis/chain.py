"""Joins what was found on a neighbour to the hypothesis that pointed there.

A link needs two facts: that one target depends on the other, and the symptom on the other.
"""

import re
from collections.abc import Iterable
from typing import TypeVar

from firsthand.core.alert import Alert
from firsthand.core.text import one_line
from firsthand.core.value import Value
from firsthand.core.verdict import Verdict
from firsthand.diagnosis.evidence import Conflict, Missing, weakest
from firsthand.diagnosis.report import Findings, Hypothesis, Link, Proposal, RuledOut
from firsthand.diagnosis.targets import Neighbour

Citing = TypeVar("Citing", Hypothesis, Link, Neighbour, RuledOut, Conflict)

_SOUND = ("high", "medium")


def to_follow(findings: Findings) -> list[Hypothesis]:
    """The verified hypotheses that point to a neighbour, the best first."""
    return [h for h in findings.hypotheses if findings.cause and h.verified and h.because]


def shows_dependency(findings: Findings, neighbour: Neighbour) -> bool:
    grades = [e.confidence for e in findings.evidence if e.id in neighbour.cites]
    return bool(grades) and weakest(grades) in _SOUND


def chain_of(cause: Hypothesis | None) -> tuple[Link, ...]:
    if not cause or not cause.target:
        return ()
    if cause.chain:
        return cause.chain
    return (Link(**cause.model_dump(include={"target", "summary", "confidence", "cites"})),)


def proposal_of(alert: Alert, findings: Findings) -> Proposal | None:
    """A cause whose neighbour is neither proved nor cleared may be only a victim."""
    cause = findings.cause
    if not cause or cause.because or findings.conflicts or alert.status != "firing":
        return None
    return cause.fix


def settled(findings: Findings) -> Findings:
    """Once the leads have been followed, a fallback stays only if it is the best that is left."""
    if not findings.cause or not any(h.fallback for h in findings.hypotheses):
        return findings
    verified = [h for h in findings.hypotheses if h.verified]
    causes = [h for h in verified if not h.fallback] or verified[:1]
    causes.sort(key=lambda cause: cause.fix is None)  # only the first one's fix is offered
    leads = [h for h in findings.hypotheses if not h.verified and not h.fallback]
    return _numbered(findings, (h.model_copy(update={"fallback": False}) for h in causes + leads))


def not_followed(here: Findings, lead: Hypothesis, why: str) -> Findings:
    """The chain ends at `lead`, and says what would take it further."""
    assert lead.because
    place = str(lead.because.target)
    step = f"The cause may lie further, in {place}, but {why}. {lead.next_step or ''}"
    gap = Missing(id=f"M{len(here.missing) + 1}", source=place, reason=one_line(why))
    here = here.model_copy(update={"missing": (*here.missing, gap)})
    return _replaced(here, lead, [lead.model_copy(update={"next_step": one_line(step, 900)})])


def join(here: Findings, lead: Hypothesis, there: Findings, cut_short: str | None) -> Findings:
    """`there` is from `lead.because`. `cut_short` says why its examination didn't finish."""
    neighbour = lead.because
    assert neighbour
    here, there = _merged(here, there, neighbour)
    if there.symptom is Verdict.FAIL and not cut_short:
        summary = f"{neighbour.kind.replace('_', ' ')} on {neighbour.target}"
        cleared = RuledOut(kind=neighbour.kind, summary=summary, cites=there.symptom_cites)
        here = _with(here, ruled_out=dict.fromkeys([*here.ruled_out, cleared]))
        return _replaced(here, lead, [lead.model_copy(update={"because": None})])
    grades = {evidence.id: evidence.confidence for evidence in here.evidence}
    causes = [h for h in there.hypotheses if h.verified and there.cause]
    if not causes and there.symptom is Verdict.PASS:
        causes = _unexplained(here, there, neighbour, cut_short)
    if not causes:
        gaps = "; ".join(f"{gap.source}: {gap.reason}" for gap in there.missing[:2])
        why = f"its symptom could be neither confirmed nor ruled out{gaps and f' ({gaps})'}"
        return not_followed(here, lead, cut_short or why)
    *earlier, link = chain_of(lead)
    link = link.model_copy(
        update={
            "cites": tuple(dict.fromkeys(link.cites + neighbour.cites)),
            "confidence": weakest([link.confidence, *(grades[c] for c in neighbour.cites)]),
        }
    )
    unverified = [h for h in there.hypotheses if not (h.verified and there.cause)]
    here = _with(here, alternatives=[*here.alternatives, *unverified])
    links = (*earlier, link)
    return _replaced(here, lead, [_behind(links, cause, there.symptom_cites) for cause in causes])


def _behind(links: Iterable[Link], cause: Hypothesis, symptom_cites: tuple[str, ...]) -> Hypothesis:
    first, *rest = chain_of(cause)
    first = first.model_copy(update={"cites": tuple(dict.fromkeys(first.cites + symptom_cites))})
    chain = (*links, first, *rest)
    confidence = weakest(each.confidence for each in chain)
    return cause.model_copy(update={"chain": chain, "confidence": confidence})


def _unexplained(
    here: Findings, there: Findings, neighbour: Neighbour, cut_short: str | None
) -> list[Hypothesis]:
    """The link holds, so the neighbour's symptom is the furthest cause that is known."""
    shown = [e for e in here.evidence if e.id in there.symptom_cites and e.confidence in _SOUND]
    if not shown:
        return []
    step = f"Look at {neighbour.target}, the last target that was reached"
    step += f": {cut_short}." if cut_short else ", and close the gaps under missing."
    return [
        Hypothesis(
            id="",
            kind=neighbour.kind,
            target=neighbour.target,
            summary=f"{shown[0].content} What causes that is not known.",
            confidence=shown[0].confidence,
            cites=(shown[0].id,),
            next_step=one_line(step),
            verified=True,
        )
    ]


def _merged(here: Findings, there: Findings, neighbour: Neighbour) -> tuple[Findings, Findings]:
    """`here` with the neighbour's evidence and gaps, and `there` with the ids that those have."""
    evidence = {(e.capture, e.source, e.content): e for e in here.evidence}
    ids = {}
    for item in there.evidence:
        capture = item.capture or f"{item.source}@{neighbour.key}"
        new = item.model_copy(update={"id": f"E{len(evidence) + 1}", "capture": capture})
        ids[item.id] = evidence.setdefault((capture, item.source, item.content), new).id

    def placed(source: str) -> str:
        return source if source.endswith(")") else f"{source} ({neighbour.target})"

    gaps = [(gap.source, gap.reason) for gap in here.missing]
    gaps += [
        (placed(gap.source), re.sub(r"\bE\d+\b", lambda m: ids.get(m[0], m[0]), gap.reason))
        for gap in there.missing
    ]
    here = _with(
        here,
        evidence=evidence.values(),
        context=dict.fromkeys([*here.context, *(ids[name] for name in there.context)]),
        ruled_out=dict.fromkeys([*here.ruled_out, *(_renumbered(r, ids) for r in there.ruled_out)]),
        conflicts=dict.fromkeys([*here.conflicts, *(_renumbered(c, ids) for c in there.conflicts)]),
        missing=[
            Missing(id=f"M{number}", source=source, reason=reason)
            for number, (source, reason) in enumerate(dict.fromkeys(gaps), 1)
        ],
    )
    coverage = here.coverage | {placed(name): text for name, text in there.coverage.items()}
    return here.model_copy(update={"coverage": coverage}), there.model_copy(
        update={
            "symptom_cites": tuple(ids[name] for name in there.symptom_cites),
            "cause": there.cause and _renumbered(there.cause, ids),
            "alternatives": tuple(_renumbered(h, ids) for h in there.alternatives),
        }
    )


def _renumbered(item: Citing, ids: dict[str, str]) -> Citing:
    update: dict[str, object] = {"cites": tuple(ids[cite] for cite in item.cites)}
    if isinstance(item, Hypothesis):
        update["chain"] = tuple(_renumbered(link, ids) for link in item.chain)
        update["because"] = item.because and _renumbered(item.because, ids)
    return item.model_copy(update=update)


def _with(findings: Findings, **lists: Iterable[Value | str]) -> Findings:
    return findings.model_copy(update={name: tuple(items) for name, items in lists.items()})


def _replaced(findings: Findings, lead: Hypothesis, causes: list[Hypothesis]) -> Findings:
    """Two leads that reach one cause give it once."""
    distinct: dict[object, Hypothesis] = {}
    for old in findings.hypotheses:
        for new in causes if _identity(old) == _identity(lead) else [old]:
            distinct.setdefault(_identity(new), new)
    return _numbered(findings, distinct.values())


def _numbered(findings: Findings, hypotheses: Iterable[Hypothesis]) -> Findings:
    cause, *others = (
        h.model_copy(update={"id": f"H{number}"}) for number, h in enumerate(hypotheses, 1)
    )
    return findings.model_copy(update={"cause": cause, "alternatives": tuple(others)})


def _identity(hypothesis: Hypothesis) -> object:
    """Its id changes as others are joined."""
    neighbour = hypothesis.because and hypothesis.because.key
    # Two looks at one thing give other figures.
    subject = hypothesis.subject.model_dump_json() if hypothesis.subject.model_dump() else None
    return hypothesis.target, hypothesis.kind, subject or hypothesis.summary, neighbour
