"""The plan of a flight in the first look. test_scan.py reads the whole page."""

import logging
from dataclasses import replace

import numpy as np
from align.made_block import cameras

from fieldkit.align.alignment import Accuracy, Alignment
from fieldkit.core.crs import SiteFrame
from fieldkit.pipeline.first_look import _draw_plan, show_alignment


def test_a_photo_that_did_not_join_is_on_the_plan_unless_its_position_is_wild():
    points = np.random.default_rng(0).uniform((0, 10, 0), (20, 12, 5), (500, 3))
    joined = Alignment(SiteFrame(None, np.zeros(3)), cameras(4, 20), points, [], Accuracy("", ""))
    positions = {"far side.jpg": np.array([10.0, 50, 2]), "no fix.jpg": np.array([5e5, -4e6, 0])}
    plan = _draw_plan(points, joined.frame, replace(joined, gnss_local=positions), None)
    [(column, row)] = plan.unused
    assert 0 < column < plan.shape[1] and 0 < row < min(row for _, row, _ in plan.cameras)


def test_a_first_look_that_cannot_be_drawn_is_logged_and_does_not_stop_the_job(caplog):
    no_points = Alignment(
        SiteFrame(None, np.zeros(3)), cameras(4, 20), np.empty((0, 3)), [], Accuracy("", "")
    )
    with caplog.at_level(logging.INFO, "fieldkit"):
        show_alignment(no_points, job=None)
    assert "The first look cannot be written" in caplog.text
