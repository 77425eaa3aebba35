import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldkit.core.cache import Cache, cached, caching
from fieldkit.core.forecast import Forecast, Phase, TimeLeft, forecasting


class MadeJob:
    """A job on a made clock. It expects 100 s of matching, 300 s of depth and 100 s a wall."""

    def __init__(self):
        self.now = 0
        self.forecast = Forecast(lambda: self.now)
        walls = [Phase("detect", 100, name) for name in ("wall-01", "wall-02")]
        self.forecast.expect([Phase("Matching", 100), Phase("Depth", 300), *walls])

    def work(self, step, tasks, each_s, *, done=0, is_reused=False):
        """Do some of a step's 100 tasks."""
        if not done:
            self.forecast.start_step(step)
        for number in range(done + 1, done + tasks + 1):
            self.now += each_s
            self.forecast.note_result(is_reused=is_reused)
            self.forecast.advance_step(step, 1, number, 100)

    @property
    def left_s(self):
        return self.forecast.estimate().seconds


@given(st.floats(0.5, 20), st.integers(40, 100))
def test_the_speed_so_far_scales_the_whole_job(slowness, tasks):
    (job := MadeJob()).work("Matching", tasks, slowness)
    assert job.left_s == pytest.approx(slowness * (600 - tasks), rel=0.06)


def test_cached_work_neither_counts_as_speed_nor_as_work_left():
    (job := MadeJob()).work("Depth", 60, 0.001, is_reused=True)  # The matching was cached whole.
    assert job.forecast.estimate() is None
    job.work("Depth", 20, 3, done=60)
    assert job.left_s == pytest.approx(60 + 200, rel=0.05)


def test_a_phase_in_batches_is_not_over_with_its_first():
    (job := MadeJob()).forecast.expect([Phase("Depth", 300, units=300)])
    for left_s in (400, 200):
        job.work("Depth", 100, 2)
        assert job.left_s == pytest.approx(left_s, rel=0.05)


def test_a_wall_that_came_from_the_cache_foretells_the_next():
    (job := MadeJob()).forecast.enter("detect", "wall-01")
    job.work("Searching", 100, 0.1, is_reused=True)
    job.forecast.note_result(is_reused=False)
    job.forecast.enter("detect", "wall-02")
    assert job.left_s == pytest.approx(10)


def test_a_phase_that_overruns_has_as_long_left_as_its_step():
    (job := MadeJob()).forecast.enter("detect", "wall-02")
    job.work("Searching", 50, 10)
    assert job.left_s == pytest.approx(500)


def test_only_what_an_earlier_run_cached_counts_as_reused(tmp_path):
    for expected in ((0, 1), (1, 0)):
        (job := MadeJob()).forecast.enter("Depth")
        with forecasting(job.forecast), caching(Cache(tmp_path, tmp_path)):
            assert cached(abs, -1) == cached(abs, -1)
        [phase] = job.forecast.started
        assert (phase.reused, phase.computed) == expected


@pytest.mark.parametrize(("seconds", "words"), [(1, "5 s"), (42, "40 s"), (400, "7 min"), (9000, "2.5 h")])
def test_the_time_is_worded_no_more_exactly_than_it_is_known(seconds, words):
    assert str(TimeLeft(seconds)) == f"About {words} left in all"


def test_a_phase_can_stay_ahead_when_those_after_it_are_replaced():
    (job := MadeJob()).work("Matching", 100, 1)
    job.forecast.expect([Phase("detect", 40, "wall-01")], after="Depth")
    assert job.left_s == pytest.approx(300 + 40)


def test_work_that_turns_up_lengthens_only_a_phase_that_lies_ahead():
    (job := MadeJob()).work("Matching", 100, 2)
    before_s = job.left_s
    job.forecast.lengthen("Matching", 50)
    assert job.left_s == before_s
    job.forecast.lengthen("Depth", 50)
    assert job.left_s - before_s == pytest.approx(2 * 50, rel=0.02)
