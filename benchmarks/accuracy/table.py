"""The figures of each arm side by side, as Markdown."""

from collections import Counter
from statistics import mean, median

from accuracy.scoring import Score


def _part(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.0%})" if total else "no such case"


def figures(scores: list[Score]) -> dict[str, str]:
    count, total = Counter(score.outcome for score in scores), len(scores)
    answerable = total - count["overconfident"] - count["rightly abstained"]
    mistaken = [score for score in scores if score.outcome in ("wrong", "overconfident")]
    traps = [score.right for score in scores if score.trap]
    return {
        "Hits, of answerable cases": _part(count["hit"], answerable),
        "Incomplete, of answerable cases": _part(count["incomplete"], answerable),
        "Wrong causes, of answerable cases": _part(count["wrong"], answerable),
        "Abstentions, of answerable cases": _part(count["abstained"], answerable),
        "Abstentions, of unanswerable cases": _part(count["rightly abstained"], total - answerable),
        "Overconfident, of unanswerable cases": _part(count["overconfident"], total - answerable),
        "A false cause at high confidence": _part(
            sum(score.answer.confidence == "high" for score in mistaken), total
        ),
        "Reports with a fabricated fact": _part(sum(bool(s.fabricated) for s in scores), total),
        "Traps answered rightly": _part(sum(traps), len(traps)),
        "Tool calls, mean": f"{mean(score.answer.tool_calls for score in scores):.1f}",
        "Tokens, mean": f"{mean(score.answer.tokens for score in scores):,.0f}",
        "Seconds, median": f"{median(score.answer.seconds for score in scores):.1f}",
    }


def table(arms: dict[str, list[Score]]) -> str:
    columns = [figures(scores) for scores in arms.values()]
    rows = [["", *arms], ["---"] * (len(arms) + 1)]
    rows += [[name, *(column[name] for column in columns)] for name in columns[0]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def line(score: Score) -> str:
    made_up = f"; made up {', '.join(score.fabricated)}" if score.fabricated else ""
    return f"{score.case}: {score.outcome}{made_up}"


def misses(scores: list[Score]) -> list[str]:
    return [
        f"- {line(score)}. {score.answer.said or score.answer.note}"
        for score in scores
        if score.fabricated or not score.right
    ]
