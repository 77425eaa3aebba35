"""Outlining an area and tracing a line from clicks."""

import cv2
import numpy as np
import pytest
import shapely
from report.made_survey import crack, painted, patch, wall

from fieldkit.assist.outlining import Outliner
from fieldkit.assist.tracing import trace_line
from fieldkit.core.errors import InputError
from fieldkit.features.encoder import Encoder

LOSS, TWIN = patch("loss", 1.2, 1.2, 0.6), patch("twin", 2.6, 1.6, 0.5)
CRACK = crack("crack", (0.3, 0.2), (1.2, 0.45), (2, 0.15), (3.4, 0.5))
VIEW = (0, 0, 4, 2.4)
INSIDE, OUTSIDE = [[(1.05, 1.1)], [(1.3, 1.35), (1.35, 1.05)]], [[(0.5, 1.2)], [(1.9, 1.2)]]


@pytest.fixture(scope="module")
def on(tmp_path_factory):
    return wall(tmp_path_factory.mktemp("wall"), painted([LOSS, TWIN, CRACK]))


def iou(first, second):
    return (first & second).area / (first | second).area


@pytest.mark.parametrize("view", [VIEW, (0.4, 0.6, 2, 1.8), (-40, -20, 40, 20)])
def test_a_few_marks_outline_their_own_area_at_any_zoom_without_the_encoder(on, view):
    outline = Outliner().outline(on, INSIDE, OUTSIDE, view)
    assert outline.is_valid
    assert iou(outline, LOSS.geometry_layer) > 0.8


def test_a_prepared_view_is_encoded_once_for_all_clicks(on, encoder, monkeypatch):
    calls, embed = [], Encoder.embed
    monkeypatch.setattr(Encoder, "embed", lambda *given: calls.append(1) or embed(*given))
    outliner = Outliner()
    outliner.load()
    outliner.prepare(on, VIEW)
    outliner.outline(on, INSIDE[:1], [], VIEW, "my_own_class")
    assert iou(outliner.outline(on, INSIDE, OUTSIDE, VIEW, "peeling"), LOSS.geometry_layer) > 0.8
    assert len(calls) == 1


def test_a_new_orthophoto_is_not_outlined_from_the_old_one(tmp_path):
    outliner, moved = Outliner(), patch("moved", 1.35, 1.2, 0.8)
    outliner.outline(wall(tmp_path, painted([LOSS])), INSIDE, OUTSIDE, VIEW)
    outline = outliner.outline(wall(tmp_path, painted([moved])), INSIDE, OUTSIDE, VIEW)
    assert iou(outline, moved.geometry_layer) > 0.8


def test_marks_that_show_no_area_give_none(on):
    assert Outliner().outline(on, [], OUTSIDE, VIEW) is None
    assert Outliner().outline(on, [[(9, 9)]], [], VIEW) is None
    assert Outliner().outline(on, [[(1, 1)]], [[(1, 1)]], VIEW) is None


@pytest.mark.parametrize("clicks", [[0, 3], [0, 2, 3], [3, 3, 0]])
def test_a_crack_is_traced_along_its_bends_from_its_ends(on, clicks):
    truth = CRACK.geometry_layer
    line = trace_line(on, shapely.get_coordinates(truth)[clicks])
    assert shapely.hausdorff_distance(line, truth) < 0.02
    assert line.length == pytest.approx(truth.length, rel=0.02)


def test_a_faint_crack_wins_over_a_dark_joint_that_leads_round(tmp_path):
    rgb = np.full((300, 500, 3), 180, np.uint8)
    cv2.polylines(rgb, [np.array([(50, 100), (50, 220), (450, 220), (450, 100)])], False, (30,) * 3, 3)
    cv2.line(rgb, (50, 100), (450, 100), (75,) * 3, 3)
    assert trace_line(wall(tmp_path, rgb), [(0.2, 0.8), (1.8, 0.8)]).length == pytest.approx(1.6, rel=0.02)


@pytest.mark.parametrize(
    ("clicks", "cause"),
    [
        ([(1, 1), (1, 1)], "at least two"),
        ([(1, 1), (9, 1)], "off the picture"),
        ([(1, 1), (np.nan, 1)], "two numbers"),
        ([(1, 1), (1,)], "two numbers"),
    ],
)
def test_clicks_that_give_no_line_are_refused(on, clicks, cause):
    with pytest.raises(InputError, match=cause):
        trace_line(on, clicks)
