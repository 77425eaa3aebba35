"""Corrections of a site in three dimensions. All synthetic."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from assist.made_photo import draw_stain, noted, options
from scipy.spatial.transform import Rotation

from fieldkit import inspect
from fieldkit.align.alignment import Accuracy, Alignment
from fieldkit.assist import corrections
from fieldkit.core.camera import Camera
from fieldkit.core.crs import SiteFrame
from fieldkit.core.messages import collect_into
from fieldkit.core.similarity import Similarity
from fieldkit.pipeline import redo
from fieldkit.pipeline.adjustment import adjust_alignment, frame_of
from fieldkit.read.flight import Flight
from fieldkit.survey.correction import CorrectionRecord

pytestmark = pytest.mark.slow

FOOT = 0.3048


def write_block_in_feet(path):
    """Write the cloud of a block of 12 x 8 x 8 ft."""
    rng, size = np.random.default_rng(0), np.array([12, 8, 8])
    xyz = rng.random((5, 8000, 3))
    for face, (axis, side) in enumerate([(0, 0), (0, 1), (1, 0), (1, 1), (2, 1)]):
        xyz[face, :, axis] = side
    yard = rng.uniform((-3, -3, 0), (15, 11, 0), (10_000, 3))
    xyz = np.vstack([xyz.reshape(-1, 3) * size, yard[((yard < 0) | (yard > size)).any(axis=1)]])
    grey = 130 + 50 * np.sin(3 * xyz + np.sin(2 * xyz[:, ::-1])).mean(axis=1, keepdims=True)
    rows = np.hstack([xyz + rng.normal(0, 0.003, xyz.shape), grey.round().repeat(3, axis=1)])
    np.savetxt(path, rows, "%.3f %.3f %.3f %d %d %d", header="x y z red green blue", comments="")
    return path


def place(survey, xyz_site):
    """Return the wall that a point lies on, and where."""
    walls = [on for on in survey.surfaces.values() if on.sheet == "elevation"]
    on = min(walls, key=lambda on: abs(on.to_layer(np.array([xyz_site], float))[1][0]))
    return on.id, on.to_layer(np.array([xyz_site], float))[0][0]


def test_a_cloud_is_scaled_and_trimmed_by_clicks_and_keeps_its_review(tmp_path):
    out = tmp_path / "out"
    survey = inspect(write_block_in_feet(tmp_path / "site.xyz"), out, options(until="ortho"))
    assert corrections.offered_corrections(survey) == ["distance", "wall", "drop", "exclude"]
    south, east = place(survey, (6, 0, 4))[0], place(survey, (12, 4, 4))[0]

    def square(left):
        return [place(survey, (left + x, 0, z))[1] for x, z in ((0, 2), (3, 2), (3, 5), (0, 5))]

    draw_stain(out, square(1), "mine")
    corrections.leave_out(out, south, square(7))
    corrections.drop_surface(out, east)
    corrections.add_wall(out, [place(survey, (x, 0, 1)) for x in (0.5, 11.5)])
    corrections.add_distance(out, place(survey, (1, 0, 4)), place(survey, (12, 6, 4)), FOOT * np.hypot(11, 6))
    survey = redo(out)
    stain = noted(survey, "mine")
    assert survey.record.scaled_by == pytest.approx(FOOT, rel=0.005)
    assert sorted({"plan", *survey.surfaces, east}) == ["plan", "wall-01", "wall-02", "wall-03", "wall-04"]
    assert east not in survey.surfaces
    assert stain.area_m2 == pytest.approx(9 * FOOT**2, rel=0.03)
    assert stain.point_site.coords[0] == pytest.approx(FOOT * np.array([2.5, 0, 3.5]), abs=0.03)
    left_out = np.array(survey.surfaces[south].out_of_scope.centroid.coords)
    assert survey.surfaces[south].to_site(left_out)[0] == pytest.approx(
        FOOT * np.array([8.5, 0, 3.5]), abs=0.03
    )

    for one in corrections.list_corrections(out):
        if one.kind in ("drop", "distance"):
            corrections.remove_correction(out, one.id)
    survey = redo(out)
    assert east in survey.surfaces
    assert noted(survey, "mine").area_m2 == pytest.approx(9, rel=0.03)
    assert survey.surfaces[south].out_of_scope.area == pytest.approx(9, rel=0.15)


def test_a_tape_and_a_plumb_line_are_found_again_however_the_photos_are_solved():
    rng = np.random.default_rng(0)
    cameras = [
        Camera(str(n), None, None, np.eye(3), centre) for n, centre in enumerate(rng.normal(0, 5, (8, 3)))
    ]
    points = np.array([(0, 0, 0), (0, 0, 3), (4, 0, 0.0)])
    true = Alignment(SiteFrame(None, np.zeros(3), False), cameras, points, [], Accuracy("none", "none"))
    clicked, solved = (
        true.transform(Similarity(scale, Rotation.random(rng=rng).as_matrix(), rng.normal(size=3)))
        for scale in (0.3, 7)
    )

    stored = []
    job, flight = (
        SimpleNamespace(options=options(), corrections=stored, imagery=["a"]),
        Flight(Path(), [], {}),
    )

    def correction(kind, ends, metres):
        known = {"description": kind, "surface": "wall-01", "reference": frame_of(clicked, job).reference()}
        return CorrectionRecord(kind=kind, points=clicked.points_local[ends].tolist(), metres=metres, **known)

    stored += [correction("up", [0, 1], []), correction("distance", [1, 2], [5])]
    adjusted = adjust_alignment(solved, flight, job)
    moved = adjusted.alignment.points_local
    assert moved[1] - moved[0] == pytest.approx((0, 0, 3), abs=0.01)
    assert adjusted.motion.apply(solved.points_local) == pytest.approx(moved)
    assert adjusted.alignment.frame.scaled

    surveyed = replace(solved, accuracy=Accuracy("RTK", "RTK", rigid=True, surveyed_level=True))
    with collect_into(messages := []):
        assert adjust_alignment(surveyed, flight, job).alignment is surveyed
    assert sum("is not applied" in message.text for message in messages) == 2

    flown_again = SimpleNamespace(**vars(job) | {"imagery": ["b"]})
    assert adjust_alignment(solved, flight, flown_again).alignment is solved

    stored.append(correction("distance", [0, 2], [4.4]))
    with collect_into(messages := []):
        adjust_alignment(solved, flight, job)
    assert "disagree by 10%" in messages[0].text
