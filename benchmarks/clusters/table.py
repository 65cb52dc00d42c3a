"""The figures as Markdown, and the targets that they must meet."""

from statistics import median

from clusters.scoring import Score


def _part(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}" + (f" ({sum(flags) / len(flags):.0%})" if flags else "")


def table(scores: list[Score]) -> str:
    rows = {
        "": "Result",
        "---": "---",
        "Faults right": _part([s.right for s in scores if not s.is_control]),
        "Of those, traps": _part([s.right for s in scores if s.run.trap]),
        "Controls left alone": _part([s.right for s in scores if s.is_control]),
        "Wrong at high confidence": _part([s.confidently_wrong for s in scores]),
        "Seconds, median": f"{median(s.run.seconds for s in scores):.1f}",
    }
    return "\n".join(f"| {name} | {figure} |" for name, figure in rows.items())


def miss(score: Score) -> str:
    truths = [
        f"{' or '.join(place.id for place in culprit.places)}, naming {culprit.patterns}"
        for culprit in score.run.truth.culprits
    ]
    title = f"{score.run.fault}{' (trap)' * score.run.trap}"
    return f"- {title}: {score.said}\n  Expected: {' AND '.join(truths) or 'nothing'}"


def missed_targets(scores: list[Score]) -> list[str]:
    faults = [score for score in scores if not score.is_control]
    confidently_wrong = sum(score.confidently_wrong for score in scores)
    met = {
        "at least 95% of faults right": sum(s.right for s in faults) >= 0.95 * len(faults),
        "at most 1% wrong at high confidence": confidently_wrong <= 0.01 * len(scores),
        "every control left alone": all(s.right for s in scores if s.is_control),
        "a median under 3 s": median(s.run.seconds for s in scores) < 3,
    }
    return [target for target, is_met in met.items() if not is_met]
