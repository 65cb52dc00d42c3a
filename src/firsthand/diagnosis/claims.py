"""Decides whether a model's explanation may enter a report: its cause, gaps and claims."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal, NamedTuple

from firsthand.claims.grammar import NEGATIONS
from firsthand.claims.sources import Source
from firsthand.claims.text_claims import check_text, is_quotation
from firsthand.claims.tokenizer import stem, tokenize, word_set, words
from firsthand.claims.typed_claims import TypedClaim, UnsupportedClaim, check_typed
from firsthand.claims.vocabulary import BLAMING, DIAGNOSIS, NEW_CAUSE
from firsthand.core.text import one_line
from firsthand.core.value import Setting
from firsthand.diagnosis.evidence import Confidence, Evidence
from firsthand.diagnosis.report import Claim, Findings, Hypothesis, Link

Trust = Literal["two_sources", "one_source", "weak_source", "disputed"]
TRUST: dict[Confidence, Trust] = {
    "conflict": "disputed",
    "low": "weak_source",
    "medium": "one_source",
    "high": "two_sources",
}
MAX_CLAIMS, _MAX_LENGTH = 4, 300
_CPU_MODES = ("user", "kernel", "steal", "wait")

# Words in the kinds of causes that are too wide to stand for any one of them.
_GENERAL = word_set("cpu io memory disk space usage file open host process limit kill")


class TextClaim(Setting):
    text: str
    cites: list[str]
    trust: Trust


class Explanation(Setting):
    cause: str  # a hypothesis's id, or "none"
    claims: list[TypedClaim | TextClaim]
    also_possible: list[str]
    gaps: list[str]
    new_cause: TextClaim | None


class Violation(NamedTuple):
    check: str  # safe to show to anyone
    detail: str  # quotes the answer, so it goes only back to the model


def verify(answer: Explanation, findings: Findings) -> list[Violation]:
    known = {hypothesis.id: hypothesis for hypothesis in findings.hypotheses}
    faults = _check_choice(answer, findings, known)
    if unstated := [gap.id for gap in findings.missing if gap.id not in answer.gaps]:
        faults.append(Violation("gaps not stated", f"List {', '.join(unstated)} under gaps."))
    if unknown := set(answer.gaps) - {gap.id for gap in findings.missing}:
        faults.append(Violation("unknown id", f"There is no gap {', '.join(sorted(unknown))}."))
    if not 1 <= len(answer.claims) <= MAX_CLAIMS:
        faults.append(Violation("form", f"Make between 1 and {MAX_CLAIMS} claims."))
    # A claim rests on the chosen hypothesis, so that a bystander's figures can't be pinned on it.
    chosen = [known[answer.cause]] if answer.cause in known else list(known.values())
    allowed = citable(findings, chosen)
    for claim in answer.claims[:MAX_CLAIMS]:
        faults += _check_claim(claim, findings, chosen, allowed)
    if answer.new_cause:
        anything = [evidence.id for evidence in findings.evidence]
        faults += _check_claim(answer.new_cause, findings, chosen, anything, is_new_cause=True)
    return faults


def citable(findings: Findings, hypotheses: Iterable[Hypothesis]) -> list[str]:
    """The ids of the symptom's evidence, then each hypothesis's own and that of its links."""
    steps = [step for h in hypotheses for step in _steps(h)]
    return list(dict.fromkeys([*findings.symptom_cites, *(c for s in steps for c in s.cites)]))


def _steps(hypothesis: Hypothesis) -> tuple[Hypothesis | Link, ...]:
    return (hypothesis, *hypothesis.chain)


def _check_choice(
    answer: Explanation, findings: Findings, known: dict[str, Hypothesis]
) -> list[Violation]:
    named = {answer.cause, *answer.also_possible} - {"none"}
    if unknown := named - known.keys():
        return [
            Violation("unknown id", f"{', '.join(sorted(unknown))} is no surviving hypothesis.")
        ]
    best, choice = findings.cause, known.get(answer.cause)
    # It may choose between equals, such as two hogs, and no more.
    if best and not (choice and (choice.kind, choice.confidence) == (best.kind, best.confidence)):
        return [Violation("cause not supported", f"The evidence supports {best.id} better.")]
    if not best and choice:
        return [
            Violation("cause not supported", 'No hypothesis is verified, so the cause is "none".')
        ]
    if findings.conflicts and len(named) < min(2, len(known)):
        return [Violation("conflict ignored", "Sources disagree: keep at least two hypotheses.")]
    return []


def _check_claim(
    claim: TypedClaim | TextClaim,
    findings: Findings,
    chosen: list[Hypothesis],
    allowed: list[str],
    is_new_cause: bool = False,
) -> list[Violation]:
    by_id = {evidence.id: evidence for evidence in findings.evidence}
    cites = [claim.evidence] if isinstance(claim, TypedClaim) else claim.cites
    if isinstance(claim, TextClaim) and not (cites and 0 < len(claim.text.strip()) <= _MAX_LENGTH):
        return [Violation("form", f"Each claim needs cites and at most {_MAX_LENGTH} characters.")]
    if unknown := [cite for cite in cites if cite not in by_id]:
        return [Violation("unknown id", f"There is no evidence {', '.join(unknown)}.")]
    cited = [by_id[cite] for cite in cites]
    if quoted := [evidence.id for evidence in cited if evidence.quoted]:
        return [
            Violation("rests on quoted text", f"{', '.join(quoted)} is quoted text; don't cite it.")
        ]
    if foreign := [cite for cite in cites if cite not in allowed]:
        return [
            Violation("cites other evidence", f"{', '.join(foreign)} doesn't support that cause.")
        ]
    if isinstance(claim, TypedClaim):
        try:
            check_typed(claim, _source(cited[0]))
        except UnsupportedClaim as error:
            return [Violation("not in the cited evidence", str(error))]
        return []
    order = list(TRUST.values())
    weakest = min((TRUST[evidence.confidence] for evidence in cited), key=order.index)
    if order.index(claim.trust) > order.index(weakest):
        return [Violation("trust overstated", f'For {", ".join(cites)} it is "{weakest}".')]
    return _check_sentence(claim, findings, chosen, cited, is_new_cause)


def _source(evidence: Evidence) -> Source:
    return Source.of_sentence(evidence.content, evidence.values)


def _check_sentence(
    claim: TextClaim,
    findings: Findings,
    chosen: list[Hypothesis],
    cited: list[Evidence],
    is_new_cause: bool,
) -> list[Violation]:
    ids = "|".join(map(re.escape, (*claim.cites, *(h.id for h in chosen))))
    text = re.sub(rf"(?<![\w/.-])(?:{ids})(?![\w/-])", "", claim.text, flags=re.IGNORECASE)
    said = words(text)
    if any(is_quotation(text, evidence.content) for evidence in cited):
        return []
    # A new cause is shown as unverified, so it may name a mechanism and call that a cause.
    vocabulary = NEW_CAUSE if is_new_cause else DIAGNOSIS
    unsupported = check_text(text, [_source(evidence) for evidence in cited], vocabulary)
    if blames := BLAMING.intersection(map(stem, said)):
        # Evidence also mentions bystanders, so blame takes its words from the cause's key fact.
        keys = {step.cites[0] for h in chosen if h.verified for step in _steps(h)}
        nameable = vocabulary.plus(" ".join(_source(e).words for e in cited if e.id in keys))
        unsupported += [
            t.text for t in tokenize(text) if t.kind == "word" and t.text not in nameable
        ]
    unsupported += _omissions(said, cited)
    faults = []
    if stray := ", ".join(dict.fromkeys(unsupported)):
        faults.append(Violation("not in the cited evidence", f"The evidence doesn't say: {stray}."))
    if refuted := ", ".join(sorted(_refuted_words(findings, chosen) & set(map(stem, said)))):
        faults.append(Violation("ruled out", f"Leave out what is ruled out: {refuted}."))
    if blames and not findings.cause and not is_new_cause:
        faults.append(Violation("cause not supported", "No cause is verified, so claim none."))
    return faults


def _omissions(said: list[str], cited: list[Evidence]) -> list[str]:
    """What a claim can't leave out: "No process bears that name", or the 0% of "kernel 0%"."""
    known = [word for evidence in cited for word in words(evidence.content)]
    figures = [(a, b) for a, b in pairwise(known) if a in _CPU_MODES and b[0].isdigit()]
    given = {mode for mode, figure in figures if figure in said}
    found = [f"{m} without its own figure" for m, _ in figures if m in said and m not in given]
    if NEGATIONS.intersection(known) and not NEGATIONS.intersection(said):
        found.append("anything positive (keep its negation)")
    return found


def _refuted_words(findings: Findings, chosen: list[Hypothesis]) -> set[str]:
    """The evidence that rules something out also mentions it, which must not license the word."""
    refuted = {word for item in findings.ruled_out for word in item.kind.split("_")} - _GENERAL
    alive = {word for h in chosen for word in h.kind.split("_")}
    alive |= {word for h in chosen for step in _steps(h) for word in words(step.summary)}
    return set(map(stem, refuted)) - set(map(stem, alive))


def accept(answer: Explanation, findings: Findings) -> tuple[Findings, tuple[Claim, ...]]:
    """Applies a verified answer. The model's words never replace a summary or a confidence."""
    cause = next((h for h in findings.hypotheses if h.id == answer.cause), None)
    alternatives = [h for h in findings.hypotheses if h is not cause]
    if answer.new_cause:
        alternatives.append(
            Hypothesis(
                id=f"H{len(findings.hypotheses) + 1}",
                kind="unverified",
                summary=one_line(answer.new_cause.text),
                confidence="low",
                cites=tuple(answer.new_cause.cites),
                origin="model",
            )
        )
    # A weak model repeats itself.
    claims = dict.fromkeys(_reported(claim, findings) for claim in answer.claims)
    chosen = findings.model_copy(update={"cause": cause, "alternatives": tuple(alternatives)})
    return chosen, tuple(claims)


def _reported(claim: TypedClaim | TextClaim, findings: Findings) -> Claim:
    if isinstance(claim, TextClaim):
        return Claim(text=one_line(claim.text), cites=tuple(claim.cites), trust=claim.trust)
    evidence = next(one for one in findings.evidence if one.id == claim.evidence)
    measurement = check_typed(claim, _source(evidence))
    return Claim(
        text=one_line(str(measurement)),
        cites=(evidence.id,),
        trust=TRUST[evidence.confidence],
        measurement=measurement,
    )
