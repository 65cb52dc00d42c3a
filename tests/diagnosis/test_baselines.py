import pytest

from firsthand.diagnosis.baselines import Departure, Series


def series(before, after, step=60):
    return Series(0, step, step * len(before), [*before, *after])


def test_a_rise_has_its_times_and_its_medians():
    rise = series([10, 12, 11, 11], [11, 90, 100, 400, 12]).rise(3, 10)
    assert rise == Departure(start=300, end=480, before=11, during=100)


@pytest.mark.parametrize(
    ("before", "after", "step"),
    [
        pytest.param([10] * 5, [25] * 5, 60, id="not enough times the baseline"),
        pytest.param([1] * 5, [9] * 5, 60, id="not enough above it"),
        pytest.param([10] * 5, [10, 900, 900, 10], 60, id="too few points"),
        pytest.param([10] * 5, [900] * 8, 5, id="too few seconds"),
        pytest.param([None] * 5, [900] * 5, 60, id="no baseline"),
        pytest.param([10, 90, 90, 90, *[10] * 6], [90] * 4, 60, id="it has done that before"),
    ],
)
def test_what_is_no_rise(before, after, step):
    assert series(before, after, step).rise(3, 10) is None


def test_a_gap_does_not_end_a_rise():
    rise = series([10] * 4, [90, None, None, 90, 90]).rise(3, 10)
    assert (rise.start, rise.end) == (240, 540)


def test_a_rise_may_begin_just_before_the_window():
    assert series([*[10] * 8, 90], [90, 90]).rise(3, 10).start == 480


def test_the_baseline_of_a_series_that_was_settling_is_where_it_settled():
    assert series([900, 500, 100, 20, 10, 10], [10]).baseline == 10


def test_another_series_is_read_over_the_same_stretch():
    stretch = Departure(180, 300, 0, 0)
    assert series([1, 1], [9, 4, 6, 9]).over(stretch) == Departure(180, 300, 1, 5)
    assert series([1, 1], [9, None, None, 9]).over(stretch) is None
