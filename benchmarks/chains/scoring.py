"""Compares a report with the truth."""

import json
import re
from itertools import permutations
from typing import Any, NamedTuple

from chains.cases import Culprit, Place, Run

Cause = dict[str, Any]


class Score(NamedTuple):
    run: Run
    right: bool  # every root cause, and no other
    false_links: list[str]
    confidently_wrong: bool
    said: str


def _is_at(target: dict[str, str] | None, places: list[Place]) -> bool:
    return target is not None and any(
        target["type"] == place.type and re.search(place.id, target["id"]) for place in places
    )


def _names(cause: Cause, culprit: Culprit) -> bool:
    text = f"{cause['kind']} {cause['summary']} {json.dumps(cause['subject'])}"
    found = all(re.search(pattern, text, re.IGNORECASE) for pattern in culprit.patterns)
    return found and _is_at(cause["target"], culprit.places)


def _label(target: dict[str, str] | None) -> str:
    return f"{target['type']}:{target['id']}" if target else "no target"


def _said(run: Run, causes: list[Cause]) -> str:
    lines = [
        f"{_label(c['target'])} {c['kind']} ({c['confidence']}): {c['summary']}" for c in causes
    ]
    return " AND ".join(lines) or run.error or f"No cause ({run.report.get('status')})."


def score(run: Run) -> Score:
    report, culprits = run.report, run.truth.culprits
    causes = [report["cause"]] if report.get("cause") else []
    causes += [cause for cause in report.get("alternatives", []) if cause["verified"]]
    right = len(causes) == len(culprits) and any(
        all(map(_names, causes, order)) for order in permutations(culprits)
    )
    wrong = [cause for cause in causes if not any(_names(cause, c) for c in culprits)]
    verified = [cause for cause in causes if cause["verified"]]
    links = [link for cause in verified for link in cause.get("chain", [])]
    if verified and verified[0] is report["cause"]:
        links += report.get("chain", [])
    false = {_label(ln["target"]) for ln in links if not _is_at(ln["target"], run.truth.path)}
    return Score(
        run=run,
        right=right and not run.error,
        false_links=sorted(false),
        confidently_wrong=any(cause["confidence"] == "high" for cause in wrong),
        said=_said(run, causes),
    )
