"""The first look at made surfaces, and what becomes of its file. test_scan.py reads that of a whole run."""

import logging
import re
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from align.made_block import cameras

from fieldkit.align.alignment import Accuracy, Alignment
from fieldkit.core.crs import SiteFrame
from fieldkit.core.raster import Grid
from fieldkit.core.surface import Plane, Surface
from fieldkit.dense.cloud import Cloud
from fieldkit.detect.detector import Detector
from fieldkit.pipeline import Options
from fieldkit.pipeline.first_look import _draw_surface, show_alignment, show_surfaces
from fieldkit.pipeline.first_look_plan import draw_plan
from fieldkit.pipeline.job import Job, Journal
from fieldkit.pipeline.results import SurfaceResult
from fieldkit.store.transaction import find_first_look, open_draft
from fieldkit.surfaces.relief import Relief
from fieldkit.surfaces.scope import Scope
from fieldkit.survey.record import SubjectRecord, UnplacedPart

FRAME, CELLS = SiteFrame(None, np.zeros(3)), Grid(0, 5, 0.1, (50, 200))
HOLE = np.s_[10:40, 80:120]
SUBJECT = SubjectRecord(share_on_surfaces=0.98, unplaced=[])


def wall(pixel_m, title="South elevation"):
    """Return a wall of 20 x 5 m along y = 10, with a hole that is not its own."""
    everywhere, w = np.ones(CELLS.shape, bool), np.zeros(CELLS.shape, np.float32)
    own = everywhere.copy()
    own[HOLE] = False
    shape = Plane(np.array([0.0, 10, 0]), np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]))
    surface = Surface("wall-01", "wall", shape, np.zeros(2), Grid.covering(*CELLS.bounds, pixel_m))
    relief = Relief(CELLS, w, w, own, everywhere, own, ~everywhere, ~everywhere)
    return SurfaceResult(surface, relief, own, [], title=title)


XYZ = wall(0.1).surface.to_local(CELLS.centres(), np.zeros(CELLS.shape))[wall(0.1).relief.own]
JOINED = Alignment(FRAME, cameras(4, 20), XYZ, [], Accuracy("", ""))
SITE = SimpleNamespace(
    frame=FRAME,
    cloud=Cloud(XYZ, np.full(XYZ.shape, 90, np.uint8)),
    point_spacing=0.1,
    surfels=SimpleNamespace(xyz_local=XYZ),
    observed=SimpleNamespace(subject=np.ones(len(XYZ), bool)),
)


def job_in(draft, **options):
    journal, options = Journal(), Options(**options)
    journal.inputs["source"] = draft.out
    # Any head will do, since nothing is searched.
    detector = Detector(options.profile.detect, head=True)
    return Job(options, None, Scope(), SimpleNamespace(detector=detector), journal, draft.folder)


def words_of_page(out, walls, alignment=JOINED, **options):
    with open_draft(out) as draft:
        show_surfaces(SITE, walls, SUBJECT, alignment, job_in(draft, **options))
        page = find_first_look(out).read_text(encoding="utf-8")
    return " ".join(re.sub("<[^>]*>", "", page.partition("<main>")[2]).split())


@pytest.mark.parametrize(
    ("pixels_m", "until", "verdict"),
    [
        ([0.01], "deliver", "1 of 1 surface found will be searched. W0 will be searched for defects."),
        ([0.04], "deliver", "1 of 1 surface found will be searched, but none for cracks."),
        ([0.01, 0.08], "deliver", "1 of 2 surfaces found will be searched. W1 will not be searched"),
        ([0.08], "deliver", "Nothing will be inspected. W0 will not be searched, because the pixels"),
        ([0.01], "ortho", "Nothing will be inspected. W0 will not be searched, because --until"),
    ],
)
def test_the_page_opens_with_what_will_be_searched(tmp_path, pixels_m, until, verdict):
    words = words_of_page(tmp_path, [wall(one, f"W{n}") for n, one in enumerate(pixels_m)], until=until)
    assert words.startswith(verdict)
    assert ("98%" in words) != verdict.startswith("Nothing")


def test_the_remedy_for_coarse_pixels_suits_their_cause(tmp_path):
    assert "from under 25% of the present distance" in words_of_page(tmp_path, [wall(0.1)])
    quick = words_of_page(tmp_path, [wall(0.04)], profile="quick")
    assert "with the default profile" in quick and "closer" not in quick
    scan = words_of_page(tmp_path, [wall(0.04)], None)
    assert "Scan more finely" in scan and "closer" not in scan and "blurred" not in scan


def test_a_hole_that_the_surface_encloses_is_pink_unless_it_is_excluded(tmp_path):
    with open_draft(tmp_path) as draft:
        job, one = job_in(draft), wall(0.1)
    red, green, _ = _draw_surface(one, SITE, job).rgb[25, 100]
    assert red == 255 and green < 160
    job = replace(job, scope=SimpleNamespace(covers=lambda *_: one.relief.own))
    assert _draw_surface(one, SITE, job).rgb[25, 100].tolist() == [255] * 3


def test_labels_of_one_place_point_at_it_and_hide_neither_it_nor_each_other():
    parts = [UnplacedPart(description="soffit", centre=(10, 10, z), area_m2=1) for z in range(8)]
    plan = draw_plan(XYZ, FRAME, None, [wall(0.1)], parts)
    assert [label.text for label in plan.labels] == ["South elevation", *"12345678"]
    assert plan.labels[0].anchor == pytest.approx(plan.labels[1].anchor, abs=5)
    boxes = [shapely.box(x, y, x + w, y + h) for x, y, w, h in (label.box for label in plan.labels)]
    assert not any(
        a.intersects(b) for a, b in combinations([*boxes, shapely.Point(plan.labels[1].anchor)], 2)
    )
    assert shapely.box(0, 0, *plan.rgb.shape[1::-1]).covers(boxes).all()


def test_the_scale_bar_agrees_with_the_distance_between_two_marks():
    ends = [UnplacedPart(description="wall", centre=(x, 10, 0), area_m2=1) for x in (0, 20)]
    plan = draw_plan(XYZ, FRAME, None, [], ends)
    west, east = (label.anchor[0] for label in plan.labels)
    assert plan.scale_bar == pytest.approx((5, (east - west) / 4), abs=0.1)
    assert draw_plan(XYZ, replace(FRAME, scaled=False), None).scale_bar is None


@pytest.mark.parametrize("stop", [KeyboardInterrupt, ValueError])
def test_a_stopped_run_leaves_its_page_and_the_next_removes_only_that(tmp_path, stop):
    out = tmp_path / "out"
    with pytest.raises(stop), open_draft(out) as draft:
        (draft.folder / "cloud.laz").write_text("half")
        show_surfaces(SITE, [wall(0.1)], SUBJECT, JOINED, job_in(draft))
        raise stop
    assert {path.name for path in out.rglob("*.*")} == {".partial", "first-look.html", "ready.svg"}
    (saved := find_first_look(out).with_suffix(".pdf")).write_text("mine")
    with open_draft(out) as draft:
        assert find_first_look(out) is None
        show_surfaces(SITE, [wall(0.1)], SUBJECT, JOINED, job_in(draft))
    assert [path for path in out.rglob("*") if path.is_file()] == [saved]


def test_an_open_page_takes_up_the_surfaces_and_outlives_its_file(tmp_path, browser):
    early, late = browser.new_page(), browser.new_page()
    with open_draft(tmp_path) as draft:
        show_alignment(JOINED, job_in(draft))
        late.goto(find_first_look(tmp_path).as_uri())
        assert "too early" in late.inner_text("h1")
        show_surfaces(SITE, [wall(0.1)], SUBJECT, JOINED, job_in(draft))
        late.get_by_text("Nothing will be inspected").wait_for()
    with open_draft(tmp_path) as draft:
        show_alignment(JOINED, job_in(draft))
        early.goto(find_first_look(tmp_path).as_uri())
    early.wait_for_timeout(1500)
    assert "too early" in early.inner_text("h1") and "Nothing" in late.inner_text("h1")


def test_a_photo_that_did_not_join_is_on_the_plan_unless_its_position_is_wild():
    points = np.random.default_rng(0).uniform((0, 10, 0), (20, 12, 5), (500, 3))
    joined = Alignment(SiteFrame(None, np.zeros(3)), cameras(4, 20), points, [], Accuracy("", ""))
    positions = {"far side.jpg": np.array([10.0, 50, 2]), "no fix.jpg": np.array([5e5, -4e6, 0])}
    plan = draw_plan(points, joined.frame, replace(joined, gnss_local=positions))
    [(column, row)] = plan.unused
    assert 0 < column < plan.rgb.shape[1] and 0 < row < min(row for _, row, _ in plan.cameras)


def test_a_first_look_that_cannot_be_drawn_is_logged_and_does_not_stop_the_job(caplog):
    no_points = Alignment(
        SiteFrame(None, np.zeros(3)), cameras(4, 20), np.empty((0, 3)), [], Accuracy("", "")
    )
    with caplog.at_level(logging.INFO, "fieldkit"):
        show_alignment(no_points, job=None)
    assert "The first look cannot be written" in caplog.text
