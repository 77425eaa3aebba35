"""One oblique photo, squared up by a rectangle. All synthetic."""

import numpy as np
import pytest
from assist.made_photo import (
    CRACK,
    RECTANGLE,
    SHAPE,
    SIZE,
    crack_length_m,
    in_photo,
    options,
    write_wall_photo,
)
from hypothesis import given
from hypothesis import strategies as st
from report.made_survey import TEXEL, painted
from typer.testing import CliRunner

from fieldkit import InputError, inspect
from fieldkit.cli.app import app
from fieldkit.core.messages import collect_into
from fieldkit.ortho.rectification import Rectangle, Rectification, apply_homography

CORNERS = tuple(in_photo(RECTANGLE).ravel())


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    return write_wall_photo(tmp_path_factory.mktemp("photo") / "wall.jpg")


def test_a_crack_photographed_40_degrees_off_square_measures_within_5_percent(photo, tmp_path):
    survey = inspect(photo, tmp_path, options(corners=np.round(CORNERS).tolist(), size=SIZE))
    assert crack_length_m(survey) == pytest.approx(CRACK.length_m, rel=0.05)
    painted_mm = 1000 * TEXEL * (painted([CRACK])[:, 375, 0] == 40).sum()
    assert max(survey.defects, key=lambda one: one.length_m).width_mm == pytest.approx(painted_mm, rel=0.1)
    assert "squared up" in survey.record.accuracy.placed_by
    assert not [warning for warning in survey.record.warnings if "rectangle" in warning]


@given(st.floats(-70, 70))
def test_from_any_angle_the_wall_comes_out_true_and_of_bounded_size(off_square_deg):
    rectangle = Rectangle(in_photo(RECTANGLE, off_square_deg), SIZE)
    fitted = Rectification.fit(rectangle, SHAPE, "wall.jpg")
    colrow = apply_homography(fitted.to_ortho, in_photo([(0.7, 0.4), (1.5, 1)], off_square_deg))
    assert np.diff(fitted.grid.to_xy(colrow), axis=0)[0] == pytest.approx((0.8, 0.6), abs=1e-3)
    assert np.prod(fitted.grid.shape) < 4 * np.prod(SHAPE)
    with collect_into(messages := []):
        rectangle.warn_if_misshapen(SHAPE, "wall.jpg")
    assert not messages


def test_a_size_with_its_height_first_is_questioned():
    with collect_into(messages := []):
        Rectangle(in_photo(RECTANGLE), SIZE[::-1]).warn_if_misshapen(SHAPE, "wall.jpg")
    assert "does not look as if it were 0.5x1.2 m" in messages[0].text


@pytest.mark.parametrize(
    ("corners", "size", "cause"),
    [
        ("100,100,500,100,100,300,500,300", "2x1", r"\(100, 100\) \(500, 100\) \(100, 300\).* are crossed"),
        ("100,100,100,300,500,300,500,100", "2x1", "run anticlockwise"),
        ("100,100,500,100,200,150,100,300", "2x1", "points inwards"),
        ("100,100,100,100,500,300,100,300", "2x1", "at least 20 px apart"),
        ("100,100,500,100,500,nan,100,300", "2x1", "at least 20 px apart"),
        ("100,100,400,100,400,600,100,600", "2x1", "do not all lie in wall.jpg, which is 640 x 480"),
        ("100,100,500,100,500,300", "2x1", "--corners: '100,100,500,100,500,300' should be eight"),
        ("100,100 500,100 500,300 100,300", "2000x1000", "size 2000x1000 is impossible"),
        ("100,100,500,100,500,300,100,300", "0X1", "size 0x1 is impossible"),
        ("100,100,500,100,500,300,100,300", "1,2x1", "--size: '1,2x1' should be like"),
        ("100,100,500,100,500,300,100,300", None, "--corners and --size go together"),
    ],
)
def test_bad_corners_and_sizes_are_named(photo, tmp_path, corners, size, cause):
    arguments = ["inspect", str(photo), "-o", str(tmp_path / "out"), "--until", "ortho", "--corners", corners]
    with pytest.raises(InputError, match=cause):
        CliRunner().invoke(app, arguments + ["--size", size] * bool(size), catch_exceptions=False)
    assert not (tmp_path / "out").exists()
