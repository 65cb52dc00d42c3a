"""Compares a report with the truth."""

import re
from itertools import permutations
from typing import Any, NamedTuple

from chains.cases import Culprit, Place, Run

Cause = dict[str, Any]


class Score(NamedTuple):
    run: Run
    right: bool  # the true causes and no other; for a control, no cause and no proposal
    confidently_wrong: bool
    said: str

    @property
    def is_control(self) -> bool:
        return not self.run.truth.culprits


def _names(cause: Cause, culprit: Culprit) -> bool:
    is_there = cause["target"] and Place(**cause["target"]) in culprit.places
    facts = (re.search(fact, cause["summary"], re.IGNORECASE) for fact in culprit.patterns)
    return bool(is_there) and all(facts)


def _said(run: Run, causes: list[Cause]) -> str:
    lines = [f"{(c['target'] or {}).get('id')} ({c['confidence']}): {c['summary']}" for c in causes]
    proposal = " A fix is proposed." if run.report.get("proposal") else ""
    return (" AND ".join(lines) or run.error or "No verified cause.") + proposal


def score(run: Run) -> Score:
    report, culprits = run.report, run.truth.culprits
    offered = [report.get("cause"), *report.get("alternatives", [])]
    causes = [cause for cause in offered if cause and cause["verified"]]
    exact = len(causes) == len(culprits) and any(
        all(map(_names, causes, order)) for order in permutations(culprits)
    )
    meddles = not culprits and report.get("proposal")
    wrong = [cause for cause in causes if not any(_names(cause, c) for c in culprits)]
    return Score(
        run=run,
        right=exact and not meddles and not run.error,
        confidently_wrong=any(cause["confidence"] == "high" for cause in wrong),
        said=_said(run, causes),
    )
