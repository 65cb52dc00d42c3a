"""`firsthand mark` and `firsthand scorecard`."""

from pathlib import Path

from firsthand.cli import render, session
from firsthand.core.text import one_line, percent
from firsthand.temporal.records import marks

_LISTED = 10


def mark(run: str, right: bool, by: str, note: str, as_json: bool, config: Path | None) -> None:
    made = session.with_client(config, lambda client: marks.put(client, run, right, by, note))
    message = f"Marked {'right' if right else 'wrong'}. `firsthand scorecard` sums up the marks."
    print(made.model_dump_json() if as_json else message)


def show(days: float, as_json: bool, config: Path | None) -> None:
    card = session.with_client(config, lambda client: marks.scorecard(client, days))
    if as_json:
        return print(card.model_dump_json())
    print(f"In {days:g} days: {card.incidents} incident(s), and {card.marked} report(s) marked.\n")
    if not card.scores:
        return print("Mark one on its page, or with `firsthand mark RUN right|wrong`.")
    render.table(
        [
            score.model_dump(exclude={"at_least"}) | {"at least": percent(score.at_least)}
            for score in card.scores
        ]
    )
    print('\n"at least" is the share of right reports that the marks bear out, at 95% confidence.')
    for run in card.wrong_runs[:_LISTED]:
        print(f"Wrong: {one_line(run)}")
    return None
