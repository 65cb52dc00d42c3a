"""The benchmark's own rows, on small inputs. It checks answers; nothing here is timed."""

import pytest

from speed import filtering, spans, validation
from speed.measure import Disagreement, Setting, agree


@pytest.mark.parametrize(
    "rows",
    [
        filtering.whole,
        filtering.window,
        validation.beside_pure_python,
        validation.on_threads,
        spans.run,
    ],
)
def test_firsthand_and_its_peer_give_the_same_answer(rows, tmp_path):
    assert [row for row in rows(Setting(tmp_path, scale=0.02)) if row.target]


@pytest.mark.parametrize("answers", [([1], [2]), ([], [])])
def test_a_time_for_another_answer_or_none_does_not_count(answers):
    with pytest.raises(Disagreement):
        agree("A row", *answers)
