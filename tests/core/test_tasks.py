"""Tasks on all cores."""

import time
from threading import Barrier, Event

import pytest

from fieldkit.core.tasks import raise_if_cancelled, run_tasks, run_together


def test_a_waiting_task_ends_with_its_step():
    waiting, outlasted = Event(), Event()

    def task(index):
        if index == 0:
            waiting.wait()
            raise KeyboardInterrupt
        waiting.set()
        for _ in range(1000):
            raise_if_cancelled()
            time.sleep(0.01)
        outlasted.set()

    with pytest.raises(KeyboardInterrupt):
        list(run_tasks(task, [0, 1], "Waiting", 2))
    assert not outlasted.is_set()


def test_two_jobs_run_at_once():
    meeting = Barrier(2, timeout=10)
    assert sorted(run_together(meeting.wait, meeting.wait)) == [0, 1]


def test_an_error_in_the_second_job_is_raised():
    with pytest.raises(ZeroDivisionError):
        run_together(list, lambda: 1 / 0)


def test_a_step_within_a_task_ends_with_the_outer_step():
    begun, done = Event(), []

    def inner(index):
        begun.set()
        time.sleep(0.01)
        done.append(index)

    def outer(index):
        if index == 0:
            begun.wait()
            raise KeyboardInterrupt
        list(run_tasks(inner, range(1000), "Inner", 1))

    with pytest.raises(KeyboardInterrupt):
        list(run_tasks(outer, range(2), "Outer", 2))
    assert 0 < len(done) < 1000
