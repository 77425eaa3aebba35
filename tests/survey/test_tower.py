"""The second rendered site, with a round tower, targets, a bush, ivy, a hollow and exposure steps."""

import cv2
import numpy as np
import pytest
import shapely
from survey.results import figure, rows, sheet_of, sheets

from fieldkit.synth.site import load_scene, render_flight, truth

pytestmark = pytest.mark.slow

SCENE = load_scene("tower")
TRUTH = truth(SCENE)
WALLS = {wall.name: wall for wall in TRUTH.walls}


@pytest.fixture(scope="module")
def out(tmp_path_factory, fieldkit):
    folder = tmp_path_factory.mktemp("tower")
    render_flight(SCENE, folder / "flight")
    done = fieldkit("inspect", folder / "flight", "-o", folder / "out")
    assert done.returncode == 0, done.stderr
    return folder / "out"


def wall_sheet(out, name):
    return sheet_of(out, WALLS[name].corners_site.T @ (0.05, 0.15, 0.6, 0.2), WALLS[name].normal_site)


def test_targets_land_within_a_pixel_and_a_half_and_five_millimetres(out):
    errors = []
    for target in TRUTH.targets:
        sheet = sheet_of(out, target.xyz_site, target.normal_site)
        grey = sheet.patch(sheet.to_layer(target.xyz_site), 14)
        stop = (cv2.TERM_CRITERIA_COUNT, 50, 0)
        corner = cv2.cornerSubPix(grey, np.float32([[14, 14]]), (9, 9), (1, 1), stop).ravel() - 14
        assert np.ptp(grey[[7, 7, 21, 21], [7, 21, 7, 21]]) > 60, f"{target.name} is not drawn"
        errors.append(np.hypot(*corner) * np.array([1, 1000 * sheet.row["pixel_size_m"]]))
    worst_px, worst_mm = np.max(errors, axis=0)
    assert figure("worst target, px", worst_px) <= 1.5
    assert figure("worst target, mm", worst_mm) <= 5


def test_the_tower_and_its_spire_are_unrolled(out):
    shaft, spire = sorted(
        (sheet.shape for sheet in sheets(out).values() if sheet.row["kind"] == "tower"), key=lambda s: s.taper
    )
    tower = TRUTH.tower
    assert shaft.taper == 0
    assert shaft.radius == pytest.approx(tower.radius_m, abs=0.005)
    assert shaft.origin_local[:2] - tower.axis_site == pytest.approx((0, 0), abs=0.005)
    assert np.tan(spire.taper) == pytest.approx(tower.eaves_radius_m / (tower.apex_m - tower.top_m), rel=0.05)


def test_the_wall_behind_a_bush_is_drawn_from_elsewhere_or_marked_unseen(out):
    sheet = wall_sheet(out, "south")
    [hidden] = [patch for patch in TRUTH.hidden if patch.wall == "south"]
    outline = shapely.Polygon(sheet.to_layer(hidden.outline_site)[:, :2])
    left, bottom, right, top = outline.bounds
    xy = np.mgrid[left:right:0.01, bottom:top:0.01].reshape(2, -1).T
    unseen = shapely.union_all([row["geometry"] for row in rows(out, "elevation_unseen")])
    xy = xy[shapely.contains_xy(outline, xy) & ~shapely.contains_xy(unseen, xy)]
    red, green, _, _ = sheet.at("ortho", xy)
    assert figure("share of the hidden wall that shows leaves", np.mean(green > 1.1 * red)) < 0.01


def test_exposure_steps_of_one_stop_leave_no_seam(out):
    """The north wall is of one even colour below the cornice's shade, so any step on it is a seam."""
    sheet, corners = wall_sheet(out, "north"), WALLS["north"].corners_site
    (left, bottom, _), (right, top, _) = sheet.to_layer(corners[[0, 2]])
    x, y = np.arange(left + 1.6, right - 1.6, 0.005), np.arange(bottom + 0.2, top - 0.7, 0.005)
    grey = cv2.blur(sheet.at("ortho", np.dstack(np.meshgrid(x, y)))[:3].mean(0), (20, 20))
    steps = np.abs(grey[25:] - grey[:-25]).max(), np.abs(grey[:, 25:] - grey[:, :-25]).max()
    assert figure("greatest step between 10 cm squares, grey levels", max(steps)) < 2


def test_lost_bricks_have_their_volume(out):
    [hollow] = TRUTH.hollows
    near = [
        row
        for row in rows(out, "defects")
        if np.linalg.norm(row["geometry"].coords[0] - hollow.centre_site) < 0.2
    ]
    assert [row["class"] for row in near] == ["brick_damage"]
    assert abs(figure("error of the volume", near[0]["volume_m3"] / hollow.volume_m3 - 1)) <= 0.15
    assert near[0]["depth_mm"] == pytest.approx(1000 * hollow.depth_m, rel=0.15)


def test_ivy_is_no_crack_but_the_crack_beside_it_is(out):
    sheet, [ivy] = wall_sheet(out, "east"), TRUTH.ivy
    cracks = shapely.union_all([row["geometry"] for row in rows(out, "elevation_cracks")])
    [real] = [d for d in TRUTH.defects if d.wall == "east"]
    assert not cracks.intersects(shapely.Polygon(sheet.to_layer(ivy.outline_site)[:, :2]).buffer(0.03))
    beside = shapely.LineString(sheet.to_layer(real.lines_site[0])[:, :2]).buffer(0.02)
    assert cracks.intersection(beside).length > 0.7 * real.length_m
