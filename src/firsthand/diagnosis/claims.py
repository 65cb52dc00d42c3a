"""The claim verifier: code that decides whether a model's answer may enter a report."""

from typing import Literal, NamedTuple

from firsthand.core.text import one_line
from firsthand.core.value import Setting
from firsthand.diagnosis.evidence import Confidence, Evidence
from firsthand.diagnosis.grounding import tokens, ungrounded
from firsthand.diagnosis.report import Claim, Findings, Hypothesis
from firsthand.diagnosis.vocabulary import BLAMING, CONNECTING, MECHANISMS, stem

Trust = Literal["two_sources", "one_source", "weak_source", "disputed"]
TRUST: dict[Confidence, Trust] = {
    "conflict": "disputed",
    "low": "weak_source",
    "medium": "one_source",
    "high": "two_sources",
}
MAX_CLAIMS, _MAX_LENGTH = 4, 300

# Words in the kinds of causes that are too wide to stand for any one of them.
_GENERAL = {
    "cpu",
    "io",
    "memory",
    "disk",
    "space",
    "usage",
    "file",
    "open",
    "host",
    "process",
    "limit",
    "kill",
}


class Statement(Setting):
    text: str
    cites: list[str]
    trust: Trust


class Explanation(Setting):
    cause: str  # a hypothesis's id, or "none"
    claims: list[Statement]
    also_possible: list[str]
    gaps: list[str]
    new_cause: Statement | None


class Violation(NamedTuple):
    check: str  # safe to show to anyone
    detail: str  # quotes the answer, so it goes only back to the model


def verify(answer: Explanation, findings: Findings) -> list[Violation]:
    known = {hypothesis.id: hypothesis for hypothesis in findings.hypotheses}
    faults = _check_choice(answer, findings, known)
    if unstated := [gap.id for gap in findings.missing if gap.id not in answer.gaps]:
        faults.append(Violation("gaps not stated", f"List {', '.join(unstated)} under gaps."))
    if strangers := set(answer.gaps) - {gap.id for gap in findings.missing}:
        faults.append(Violation("unknown id", f"There is no gap {', '.join(sorted(strangers))}."))
    if not 1 <= len(answer.claims) <= MAX_CLAIMS:
        faults.append(Violation("form", f"Make between 1 and {MAX_CLAIMS} claims."))
    # A claim rests on the chosen hypothesis, so that a bystander's figures can't be pinned on it.
    chosen = [known[answer.cause]] if answer.cause in known else list(known.values())
    allowed = {cite for hypothesis in chosen for cite in hypothesis.cites} | set(
        findings.symptom_cites
    )
    for claim in answer.claims[:MAX_CLAIMS]:
        faults += _check_statement(claim, findings, chosen, allowed, is_idea=False)
    if answer.new_cause:
        anything = {evidence.id for evidence in findings.evidence}
        faults += _check_statement(answer.new_cause, findings, chosen, anything, is_idea=True)
    return faults


def _check_choice(
    answer: Explanation, findings: Findings, known: dict[str, Hypothesis]
) -> list[Violation]:
    named = {answer.cause, *answer.also_possible} - {"none"}
    if strangers := named - known.keys():
        return [
            Violation("unknown id", f"{', '.join(sorted(strangers))} is no surviving hypothesis.")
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


def _check_statement(
    statement: Statement,
    findings: Findings,
    chosen: list[Hypothesis],
    allowed: set[str],
    is_idea: bool,
) -> list[Violation]:
    by_id = {evidence.id: evidence for evidence in findings.evidence}
    if not statement.cites or not 0 < len(statement.text.strip()) <= _MAX_LENGTH:
        return [Violation("form", f"Each claim needs cites and at most {_MAX_LENGTH} characters.")]
    if strangers := [cite for cite in statement.cites if cite not in by_id]:
        return [Violation("unknown id", f"There is no evidence {', '.join(strangers)}.")]
    cited = [by_id[cite] for cite in statement.cites]
    if quoted := [evidence.id for evidence in cited if evidence.quoted]:
        return [
            Violation("rests on quoted text", f"{', '.join(quoted)} is quoted text; don't cite it.")
        ]
    if foreign := [cite for cite in statement.cites if cite not in allowed]:
        return [
            Violation("cites other evidence", f"{', '.join(foreign)} doesn't support that cause.")
        ]
    order = list(TRUST.values())
    weakest = min((TRUST[evidence.confidence] for evidence in cited), key=order.index)
    if order.index(statement.trust) > order.index(weakest):
        return [
            Violation("trust overstated", f'For {", ".join(statement.cites)} it is "{weakest}".')
        ]
    return _check_words(statement, findings, chosen, cited, is_idea)


def _check_words(
    statement: Statement,
    findings: Findings,
    chosen: list[Hypothesis],
    cited: list[Evidence],
    is_idea: bool,
) -> list[Violation]:
    ids = {name.lower() for name in (*statement.cites, *(h.id for h in chosen))}
    words = [word for word in tokens(statement.text) if word not in ids]
    texts = [evidence.content for evidence in cited]
    if words in map(tokens, texts):
        return []  # a quotation in full
    keys = {hypothesis.cites[0] for hypothesis in chosen if hypothesis.verified}
    key = " ".join(evidence.content for evidence in cited if evidence.id in keys)
    # An idea is shown as unverified, so it may name a mechanism and call that a cause.
    vocabulary = CONNECTING | MECHANISMS if is_idea else CONNECTING
    faults = []
    if stray := ", ".join(ungrounded(words, texts, key, vocabulary)):
        faults.append(Violation("not in the cited evidence", f"The evidence doesn't say: {stray}."))
    if refuted := ", ".join(sorted(_refuted_words(findings, chosen) & set(map(stem, words)))):
        faults.append(Violation("ruled out", f"Leave out what is ruled out: {refuted}."))
    if not findings.cause and BLAMING.intersection(map(stem, words)) and not is_idea:
        faults.append(Violation("cause not supported", "No cause is verified, so claim none."))
    return faults


def _refuted_words(findings: Findings, chosen: list[Hypothesis]) -> set[str]:
    """The evidence that rules something out also mentions it, which must not license the word."""
    refuted = {word for item in findings.ruled_out for word in item.kind.split("_")} - _GENERAL
    alive = {word for h in chosen for word in tokens(f"{h.kind.replace('_', ' ')} {h.summary}")}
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
    claims = dict.fromkeys(  # a weak model repeats itself
        Claim(text=one_line(c.text), cites=tuple(c.cites), trust=c.trust) for c in answer.claims
    )
    chosen = findings.model_copy(update={"cause": cause, "alternatives": tuple(alternatives)})
    return chosen, tuple(claims)
