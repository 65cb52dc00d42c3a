"""Captures in, graded findings out: parse, cross-check, and weigh the hypotheses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from firsthand.core.redact import redact
from firsthand.core.text import one_line
from firsthand.core.times import from_seconds
from firsthand.core.turns import turn
from firsthand.core.verdict import Verdict
from firsthand.diagnosis.case import Case, CaseCheck, Suspect
from firsthand.diagnosis.checkpoint import checkpoint
from firsthand.diagnosis.evidence import Evidence, Missing, grade
from firsthand.diagnosis.report import Assessment, Caveat, Findings, Focus, Hypothesis
from firsthand.integrations.linux.caveats import caveat_for
from firsthand.integrations.linux.checks import CHECKS, changes, commands, new_log_patterns
from firsthand.integrations.prometheus.checks import host_history
from firsthand.integrations.prometheus.series import HISTORY
from firsthand.parsers.alert_kinds import KindRule

_MAX_SUSPECTS = 8


def assess(
    case: Case,
    extra: Sequence[CaseCheck] = (),
    guessed_kind: bool = False,
    rules: Sequence[KindRule] = (),
) -> Assessment:
    caveat = caveat_for(case.alert, case.kind, rules, guessed_kind)
    if caveat and caveat.allows == "cause" and case.fixed:
        caveat = None  # the first look found a cause, and this one asks only whether that is gone
    of_host = [capture for name, capture in case.captures.items() if name != HISTORY]
    lost = next((capture for capture in of_host if capture.unreachable), None)
    if lost and not any(capture.raw for capture in of_host):
        return _from_afar(case, lost.missing or "", caveat)
    whole = _check(case, extra, caveat)
    if not whole:  # the check that broke might have found the symptom
        _withhold_all_clear(case)
    if guessed_kind:
        case.suspects = [replace(suspect, capped=True) for suspect in case.suspects]
    findings = _findings(case)
    pids = dict.fromkeys(s.subject.pid for s in case.suspects if s.subject.pid)
    settled = findings.cause and findings.cause.confidence == "high" and not case.mount
    quiet = findings.symptom is Verdict.FAIL or case.past
    focus = Focus(pids=tuple(pids)[:3], mount=case.mount)
    return Assessment(
        findings=findings,
        focus=focus,
        thin=not (settled or quiet),
        history=case.past,
        caveat=caveat,
    )


def _check(case: Case, extra: Sequence[CaseCheck], caveat: Caveat | None) -> bool:
    """Whether each of the kind's own checks came to its end."""
    allows = caveat.allows if caveat else None
    with turn():  # not for users' hypotheses, which may wait for something
        finished = [_run(check, case) for check in CHECKS[case.kind]]
    if allows == "context":  # history would confirm or clear the guess as well
        _run(host_history.check, case)
    if case.kind == "other" or allows == "context":
        _turn_into_context(case)
    elif allows == "cause":
        _withhold_all_clear(case)
    for check in extra:
        _run(check, case)
    if allows != "context":
        _run(host_history.check, case)
    if allows == "nothing":
        _turn_into_context(case)
    known = len(case.ruled_out)
    for check in (changes.check, new_log_patterns.check, commands.check):
        _run(check, case)
    if allows in ("context", "nothing"):  # the other system may have been deployed elsewhere
        del case.ruled_out[known:]
    return all(finished) or case.kind == "other"


def _from_afar(case: Case, why: str, caveat: Caveat | None) -> Assessment:
    """With no look at the host, what Prometheus has is context and never a cause."""
    case.captures = {name: c for name, c in case.captures.items() if name == HISTORY}
    case.gap("host", why)
    _run(host_history.check, case)
    _turn_into_context(case)
    seen = host_history.last_seen(case)
    return Assessment(findings=_findings(case), unreachable=why, history=seen, caveat=caveat)


def _run(check: CaseCheck, case: Case) -> bool:
    """False if it broke, as on an odd host. It then leaves a gap, and no finding."""
    restore = checkpoint(case)
    try:
        check(case)
    except Exception as error:
        restore()
        name = getattr(check, "__module__", "").rpartition(".")[2]
        case.gap("analysis", redact(f"the {name} check failed ({type(error).__name__}: {error})"))
        return False
    return True


def _withhold_all_clear(case: Case) -> None:
    case.context += [fact for verdict, fact in case.symptoms if verdict is Verdict.FAIL]
    case.symptoms = [entry for entry in case.symptoms if entry[0] is not Verdict.FAIL]


def _turn_into_context(case: Case) -> None:
    """Where it isn't known what the alert measures, nothing is its cause or clears it."""
    seen = [fact for _, fact in case.symptoms]
    case.set_aside()
    case.context += seen
    case.ruled_out, case.mount, case.past = [], None, None


def _findings(case: Case) -> Findings:
    verdicts = [verdict for verdict, _ in case.symptoms]
    symptom = Verdict.PASS if Verdict.PASS in verdicts else Verdict.all(*verdicts)
    if symptom is Verdict.FAIL and Verdict.UNKNOWN in verdicts:
        symptom = Verdict.UNKNOWN
    ranked = sorted(case.suspects, key=lambda suspect: suspect.explains is not Verdict.PASS)
    hypotheses = [
        _hypothesis(case, f"H{number}", suspect, symptom)
        for number, suspect in enumerate(ranked[:_MAX_SUSPECTS], 1)
    ]
    # If sources disagree about the leading explanation, the runner-up has not thereby won.
    disputed = bool(hypotheses) and hypotheses[0].confidence == "conflict"
    cause = None if disputed else next((h for h in hypotheses if h.verified), None)
    return Findings(
        symptom=symptom,
        symptom_cites=tuple(fact.id for verdict, fact in case.symptoms if verdict is symptom),
        cause=cause,
        alternatives=tuple(h for h in hypotheses if h is not cause),
        context=tuple(dict.fromkeys(fact.id for fact in case.elsewhere + case.context)),
        elsewhere=tuple(dict.fromkeys(fact.id for fact in case.elsewhere)),
        ruled_out=tuple(dict.fromkeys(case.ruled_out)),
        conflicts=tuple(case.conflicts),
        missing=_missing(case),
        evidence=tuple(
            Evidence(
                id=fact.id,
                source=fact.source,
                content=fact.content,
                confidence=grade(fact.readings, case.window, fact.contradicted),
                timestamp=from_seconds(fact.readings[0].end),
                quoted=fact.quoted,
                values=fact.values,
            )
            for fact in case.facts
        ),
        coverage={name: c.coverage for name, c in case.captures.items() if c.coverage},
    )


def _hypothesis(case: Case, name: str, suspect: Suspect, symptom: Verdict) -> Hypothesis:
    key = suspect.facts[0]
    confidence = grade(key.readings, case.window, key.contradicted)
    explains = Verdict.all(symptom, suspect.explains) is Verdict.PASS
    if confidence != "conflict" and not explains:
        confidence = "low"  # however sure the measurement, it isn't shown to be the cause
    elif confidence == "high" and suspect.capped:
        confidence = "medium"
    return Hypothesis(
        id=name,
        kind=suspect.kind,
        subject=suspect.subject,
        summary=one_line(suspect.summary, 700),
        confidence=confidence,
        cites=tuple(dict.fromkeys(fact.id for fact in suspect.facts)),
        next_step=one_line(suspect.next_step),
        verified=confidence in ("high", "medium"),
    )


def _missing(case: Case) -> tuple[Missing, ...]:
    # Gaps that stopped a line of inquiry come first.
    reasons = defaultdict[str, list[str]](list, {source: [] for source, _ in case.gaps})
    for name, capture in case.captures.items():
        if reason := capture.missing or capture.blind:
            reasons[name].append(reason)
    for source, reason in case.gaps:
        reasons[source].append(reason)
    return tuple(
        Missing(id=f"M{number}", source=source, reason="; ".join(dict.fromkeys(texts)))
        for number, (source, texts) in enumerate(reasons.items(), 1)
    )
