"""The figures as Markdown, and the targets that they must meet."""

from statistics import mean, median

from chains.scoring import Score


def _part(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({mean(flags):.0%})"


def _figures(scores: list[Score]) -> dict[str, str]:
    return {
        "Root cause right": _part([score.right for score in scores]),
        "False links": str(sum(len(score.false_links) for score in scores)),
        "Wrong at high confidence": _part([score.confidently_wrong for score in scores]),
        "Seconds, median": f"{median(score.run.seconds for score in scores):.1f}",
    }


def table(scores: list[Score]) -> str:
    groups = {"All faults": scores, "Traps": [score for score in scores if score.run.trap]}
    columns = {title: _figures(group) for title, group in groups.items() if group}
    rows = [["", *columns], ["---"] * (len(columns) + 1)]
    rows += [[name, *(c[name] for c in columns.values())] for name in columns["All faults"]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def misses(scores: list[Score]) -> list[str]:
    lines = []
    for score in scores:
        if score.false_links or not score.right:
            links = "".join(f" False link: {link}." for link in score.false_links)
            lines.append(f"- {score.run.fault}{' (trap)' * score.run.trap}: {score.said}{links}")
    return lines


def missed_targets(scores: list[Score]) -> list[str]:
    met = {
        "the root cause in at least 95%": mean(s.right for s in scores) >= 0.95,
        "no false link": not any(s.false_links for s in scores),
        "at most 1% wrong at high confidence": mean(s.confidently_wrong for s in scores) <= 0.01,
        "a median under 5 s": median(s.run.seconds for s in scores) < 5,
    }
    return [target for target, is_met in met.items() if not is_met]
