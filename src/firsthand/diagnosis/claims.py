"""The claim verifier: code that decides whether a model's answer may enter a report."""

import re
from itertools import pairwise
from typing import Literal, NamedTuple

from firsthand.core.text import one_line
from firsthand.core.value import Setting
from firsthand.diagnosis.evidence import Confidence, Evidence
from firsthand.diagnosis.report import Claim, Findings, Hypothesis
from firsthand.diagnosis.vocabulary import CONNECTING, MECHANISMS, stem

Trust = Literal["two_sources", "one_source", "weak_source", "disputed"]
TRUST: dict[Confidence, Trust] = {
    "conflict": "disputed",
    "low": "weak_source",
    "medium": "one_source",
    "high": "two_sources",
}
MAX_CLAIMS, _MAX_LENGTH = 4, 300

_TOKEN = re.compile(
    r"\d+(?:\.\d+)?(?: ?(?:%|[kmgtp]i?b\b|b\b)(?:/s)?)(?!\w)|[\w/][\w/.:@+-]*(?<![.:-])|[^\s,.;:()'\"`-]"
)
_IDS = ("pid", "port")
_ROLES = (*_IDS, "user", "kernel", "steal", "wait")  # in evidence, a number follows each
_NEGATIONS = {"no", "not", "nothing", "never"}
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


class Answer(Setting):
    cause: str  # a hypothesis's id, or "none"
    claims: list[Statement]
    also_possible: list[str]
    gaps: list[str]
    new_cause: Statement | None


class Fault(NamedTuple):
    check: str  # safe to show to anyone
    detail: str  # quotes the answer, so it goes only back to the model


def verify(answer: Answer, findings: Findings) -> list[Fault]:
    known = {hypothesis.id: hypothesis for hypothesis in findings.hypotheses}
    faults = _check_choice(answer, findings, known)
    if unstated := [gap.id for gap in findings.missing if gap.id not in answer.gaps]:
        faults.append(Fault("gaps not stated", f"List {', '.join(unstated)} under gaps."))
    if strangers := set(answer.gaps) - {gap.id for gap in findings.missing}:
        faults.append(Fault("unknown id", f"There is no gap {', '.join(sorted(strangers))}."))
    if not 1 <= len(answer.claims) <= MAX_CLAIMS:
        faults.append(Fault("form", f"Make between 1 and {MAX_CLAIMS} claims."))
    # A claim rests on the chosen hypothesis, so that a bystander's figures can't be pinned on it.
    chosen = [known[answer.cause]] if answer.cause in known else list(known.values())
    allowed = {cite for hypothesis in chosen for cite in hypothesis.cites} | set(
        findings.symptom_cites
    )
    for claim in answer.claims[:MAX_CLAIMS]:
        faults += _check_statement(claim, findings, chosen, allowed, CONNECTING)
    if answer.new_cause:
        anything = {evidence.id for evidence in findings.evidence}
        faults += _check_statement(
            answer.new_cause, findings, chosen, anything, CONNECTING | MECHANISMS
        )
    return faults


def _check_choice(answer: Answer, findings: Findings, known: dict[str, Hypothesis]) -> list[Fault]:
    named = {answer.cause, *answer.also_possible} - {"none"}
    if strangers := named - known.keys():
        return [Fault("unknown id", f"{', '.join(sorted(strangers))} is no surviving hypothesis.")]
    best, choice = findings.cause, known.get(answer.cause)
    if best and not (choice and choice.verified and choice.confidence in (best.confidence, "high")):
        return [Fault("cause not supported", f"The evidence supports {best.id} better.")]
    if not best and choice:
        return [Fault("cause not supported", 'No hypothesis is verified, so the cause is "none".')]
    if findings.conflicts and len(named) < min(2, len(known)):
        return [Fault("conflict ignored", "Sources disagree: keep at least two hypotheses.")]
    return []


def _check_statement(
    statement: Statement,
    findings: Findings,
    chosen: list[Hypothesis],
    allowed: set[str],
    vocabulary: frozenset[str],
) -> list[Fault]:
    by_id = {evidence.id: evidence for evidence in findings.evidence}
    if not statement.cites or not 0 < len(statement.text.strip()) <= _MAX_LENGTH:
        return [Fault("form", f"Each claim needs cites and at most {_MAX_LENGTH} characters.")]
    if strangers := [cite for cite in statement.cites if cite not in by_id]:
        return [Fault("unknown id", f"There is no evidence {', '.join(strangers)}.")]
    cited = [by_id[cite] for cite in statement.cites]
    if quoted := [evidence.id for evidence in cited if evidence.quoted]:
        return [
            Fault("rests on quoted text", f"{', '.join(quoted)} is quoted text; don't cite it.")
        ]
    if foreign := [cite for cite in statement.cites if cite not in allowed]:
        return [Fault("cites other evidence", f"{', '.join(foreign)} doesn't support that cause.")]
    faults = []
    order = list(TRUST.values())
    weakest = min((TRUST[evidence.confidence] for evidence in cited), key=order.index)
    if order.index(statement.trust) > order.index(weakest):
        faults.append(
            Fault("trust overstated", f'For {", ".join(statement.cites)} it is "{weakest}".')
        )
    words = _tokens(
        re.sub(
            r"\b[EH]\d+\b",
            lambda m: "" if _is_cited(m[0], statement, chosen) else m[0],
            statement.text,
        )
    )
    if stray := _ungrounded(words, cited, vocabulary):
        faults.append(
            Fault(
                "not in the cited evidence", f"The cited evidence doesn't say: {', '.join(stray)}."
            )
        )
    if refuted := _refuted_words(findings, chosen) & set(map(stem, words)):
        faults.append(
            Fault("ruled out", f"Leave out what is ruled out: {', '.join(sorted(refuted))}.")
        )
    return faults


def _is_cited(name: str, statement: Statement, chosen: list[Hypothesis]) -> bool:
    return name in statement.cites or any(hypothesis.id == name for hypothesis in chosen)


def _tokens(text: str) -> list[str]:
    text = re.sub(r"['\u2019]s\b", "", text.lower()).replace(" percent", "%")
    return [token.replace(" ", "") for token in _TOKEN.findall(text)]


def _ungrounded(words: list[str], cited: list[Evidence], vocabulary: frozenset[str]) -> list[str]:
    """Numbers, paths and names must stand in the evidence exactly; other words by their stem."""
    texts = [_tokens(evidence.content) for evidence in cited]
    exact = {word for text in texts for word in text}
    stems = {stem(word) for word in exact if word.isalpha()} | vocabulary
    stray = [w for w in words if w not in exact and not (w.isalpha() and stem(w) in stems)]
    stray += _misplaced([w for w in words if w in _ROLES or stem(w) not in vocabulary], texts)
    # "No process bears that name" must not become "a process bears that name", nor the reverse.
    if _NEGATIONS & exact and not _NEGATIONS.intersection(words):
        stray.append("anything positive (keep its negation)")
    return list(dict.fromkeys(stray))


def _misplaced(words: list[str], texts: list[list[str]]) -> list[str]:
    """Numbers that the evidence holds, but for something else: "kernel 100%" for "user 100%"."""
    pairs = {pair for text in texts for pair in pairwise(text) if pair[1][0].isdigit()}
    padded = ["", *words, ""]
    uses = [
        (word, before, after)
        for before, word, after in zip(padded, words, padded[2:], strict=False)
        if word in _ROLES and word in dict(pairs) and any(map(str.isdigit, before[:1] + after[:1]))
    ]
    ids = [(word, after) for word, _, after in uses if word in _IDS and after[:1].isdigit()]
    modes = [use for use in uses if use[0] not in _IDS]
    # A sentence puts its numbers either all before their words or all after.
    fits = any(all((use[0], use[side]) in pairs for use in modes) for side in (1, 2))
    wrong = [f"{word} {number}" for word, number in ids if (word, number) not in pairs]
    return wrong + [f"that figure for {word}" for word, _, _ in modes if not fits]


def _refuted_words(findings: Findings, chosen: list[Hypothesis]) -> set[str]:
    """The evidence that rules something out also mentions it, which must not license the word."""
    refuted = {word for item in findings.ruled_out for word in item.kind.split("_")} - _GENERAL
    alive = {word for h in chosen for word in _tokens(f"{h.kind.replace('_', ' ')} {h.summary}")}
    return set(map(stem, refuted)) - set(map(stem, alive))


def accept(answer: Answer, findings: Findings) -> tuple[Findings, tuple[Claim, ...]]:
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
    claims = tuple(
        Claim(text=one_line(c.text), cites=tuple(c.cites), trust=c.trust) for c in answer.claims
    )
    return findings.model_copy(update={"cause": cause, "alternatives": tuple(alternatives)}), claims
