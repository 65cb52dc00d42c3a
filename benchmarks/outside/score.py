"""`make outside-score`: compares the answers of `make outside` with a set's labels."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

Cases = dict[str, dict[str, Any]]

_COLUMNS = (
    "Cases",
    "Both right",
    "Object right",
    "Ranked first",
    "In first three",
    "Wrong",
    "No answer",
)


def _marks(label: dict[str, Any], answer: dict[str, Any]) -> tuple[bool, ...]:
    """One for each column."""
    same_object = answer.get("object") == label["object"]
    right = same_object and answer.get("cause") == label.get("cause")
    first, three = (
        same_object or label["object"] in (answer.get("ranked") or [])[:n] for n in (1, 3)
    )
    abstained = answer.get("object") is None
    return True, right, same_object, first, three, not right and not abstained, abstained


def table(labels: Cases, answers: Cases) -> str:
    """By system, which begins each case's name, and by cause. A missing answer counts as none."""
    groups = defaultdict(list)
    for case, label in labels.items():
        for group in ((0, "all"), (1, case.partition("-")[0]), (2, label.get("cause") or "none")):
            groups[group].append(_marks(label, answers.get(case, {})))
    lines = [f"| | {' | '.join(_COLUMNS)} |", "|---" * (len(_COLUMNS) + 1) + "|"]
    for (_, name), marks in sorted(groups.items()):
        cases, right, *others = map(sum, zip(*marks, strict=True))
        cells = (name, cases, f"{right} ({right / cases:.1%})", *others)
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


def misses(labels: Cases, answers: Cases) -> list[str]:
    lines = []
    for case, label in labels.items():
        answer = answers.get(case, {})
        if not _marks(label, answer)[1]:
            wanted, got = (f"{one.get('cause')} {one.get('object')}" for one in (label, answer))
            lines.append(f"{wanted}: {case} gave {got}")
    return sorted(lines)


def main() -> None:
    parser = argparse.ArgumentParser("make outside-score", description=__doc__)
    add = parser.add_argument
    add("labels", metavar="LABELS", type=Path, help="the set's labels.json")
    add("answers", metavar="ANSWERS", type=Path)
    add("--misses", action="store_true", help="list the cases that are not right")
    add("--partial", action="store_true", help="leave out the cases that were not run")
    given = parser.parse_args()
    try:
        labels, answers = (json.loads(path.read_text()) for path in (given.labels, given.answers))
    except (OSError, ValueError) as error:
        parser.error(f"LABELS and ANSWERS must be JSON files ({error})")
    labels = {case: labels[case] for case in labels if case in answers or not given.partial}
    if given.misses:
        print(*misses(labels, answers), "", sep="\n")
    print(table(labels, answers))


if __name__ == "__main__":
    main()
