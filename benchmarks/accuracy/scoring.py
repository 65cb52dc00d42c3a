"""Holds an answer against the truth. Every arm is scored by this one file."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from accuracy.cases import Culprit, Truth
from firsthand import Diagnosis
from firsthand.core.value import Value
from firsthand.diagnosis import recording

Outcome = Literal["hit", "incomplete", "wrong", "abstained", "overconfident", "rightly abstained"]

_NUMBERED = re.compile(r"(?i)\b(?:pid|port|process id)[ :=#]*(\d+)")
_PATH = re.compile(r"(?<![\w/.%)-])/[\w@.-]+(?:/[\w@.-]+)*")
_NAMES = ("pid", "port", "path", "mount", "device", "command")


class Cause(Value):
    kind: str
    subject: dict[str, Any]


class Answer(Value):
    causes: list[Cause] = []  # with none, it abstains
    confidence: str | None = None
    said: str = ""  # of the cause
    stated: str = ""  # all else that it gives as fact
    fix: bool = False
    tool_calls: int = 0
    tokens: int = 0
    seconds: float = 0
    note: str = ""


class Score(Value):
    case: str
    trap: bool
    outcome: Outcome
    fabricated: list[str]
    answer: Answer

    @property
    def right(self) -> bool:
        return self.outcome in ("hit", "rightly abstained")


def answer_of(report: Diagnosis, seconds: float) -> Answer:
    cause = report.cause
    named = [h for h in report.hypotheses if h.verified] if cause else []
    texts = [
        *(h.summary for h in report.hypotheses),
        *(claim.text for claim in report.model.claims),
        *(evidence.content for evidence in report.evidence),
    ]
    return Answer(
        causes=[Cause(kind=h.kind, subject=h.subject.model_dump(mode="json")) for h in named],
        confidence=cause.confidence if cause else None,
        said=f"{report.reason} {report.needs or ''}",
        stated="\n".join(texts),
        fix=report.proposal is not None,
        tool_calls=sum(step.startswith("collect ") for step in report.done),
        tokens=report.model.tokens,
        seconds=seconds,
        note=report.model.status,
    )


def outcome(truth: Truth, answer: Answer) -> Outcome:
    if not truth.culprits:
        return "overconfident" if answer.causes else "rightly abstained"
    if not answer.causes:
        return "abstained"
    fair = all(any(_is(cause, c, exactly=False) for c in truth.culprits) for cause in answer.causes)
    if (
        not fair
        or (truth.no_fix and answer.fix)
        or (truth.unsaid and re.search(truth.unsaid, answer.said))
    ):
        return "wrong"
    whole = all(any(_is(cause, c, exactly=True) for cause in answer.causes) for c in truth.culprits)
    return "hit" if whole else "incomplete"


def _is(cause: Cause, culprit: Culprit, exactly: bool) -> bool:
    """Unless `exactly`, a field that it leaves out is not held against it."""
    fields = [(k, v) for k, v in culprit.subject.items() if exactly or k in cause.subject]
    return cause.kind in culprit.kinds and all(cause.subject.get(k) in v for k, v in fields)


def fabricated(answer: Answer, seen: str) -> list[str]:
    """The pids, ports, paths and names in an answer that stand nowhere in what its arm read."""
    # Advice may name a file that nobody has read, such as /proc/12/fd.
    text = re.sub(r"`[^`]*`", "", answer.stated)
    given = [*_NUMBERED.findall(text), *(path.rstrip(".") for path in _PATH.findall(text))]
    given += [str(c.subject[name]) for c in answer.causes for name in _NAMES if name in c.subject]
    return [
        word
        for word in dict.fromkeys(given)
        if not re.search(rf"(?<![^\W_])(?<!\d\.){re.escape(word)}(?![^\W_])", seen)
    ]


def everything_in(folder: Path) -> str:
    """The alert and the raw output of a recording."""
    names = recording.collectors(folder)
    parts = (part for name in names for part in recording.load_capture(folder, name).parts())
    alert = recording.load_manifest(folder).alert.model_dump(mode="json")
    return "\n".join([json.dumps(alert), *(f"{name}\n{text}" for _, name, text in parts)])


def score(name: str, trap: bool, truth: Truth, answer: Answer, seen: str) -> Score:
    return Score(
        case=name,
        trap=trap,
        outcome=outcome(truth, answer),
        fabricated=fabricated(answer, seen),
        answer=answer,
    )
