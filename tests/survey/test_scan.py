"""A scan with no photos, and the first look at it. All synthetic."""

import base64
import re
from types import SimpleNamespace

import cv2
import laspy
import numpy as np
import pytest
import rasterio

from fieldkit.core.messages import collect_into
from fieldkit.dense.cloud import Cloud
from fieldkit.dense.surfels import fit_surfels
from fieldkit.pipeline import Options, cloud, inspect
from fieldkit.store.transaction import find_first_look
from fieldkit.surfaces.scan_sides import orient_scan
from fieldkit.surfaces.visibility import virtual_cameras

SPACING_M, STRIPE_M = 0.0097, 0.05


def write_scan(path):
    """Write a wall of about 3 x 2 m with red and blue stripes, and a strip of ground before it."""
    x, z = (np.mgrid[:300, :200].reshape(2, -1) + 0.5) * SPACING_M
    random = np.random.default_rng(0)
    wall = np.column_stack([x, random.normal(0, 0.001, len(x)), z])
    xyz = np.vstack([wall, random.uniform((0, -1, 0), (3, 0, 0), (3000, 3))])
    scan = laspy.LasData(laspy.LasHeader(point_format=2))
    scan.header.scales = [0.0001] * 3
    scan.xyz, is_red = xyz, xyz[:, 0] // STRIPE_M % 2
    scan.red, scan.blue = ((50_000 * stripe).astype(np.uint16) for stripe in (is_red, 1 - is_red))
    scan.write(path)
    return path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run that thins the scan to a tenth and draws small blocks, and its first look."""
    folder, pages, search = tmp_path_factory.mktemp("scan"), [], cloud.detect_defects
    (out := folder / "out").mkdir()
    (out / "first-look.html").write_text("mine")

    def look_and_search(*arguments):
        pages.append(find_first_look(out).read_text(encoding="utf-8"))
        return search(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fieldkit.dense.downsampling.MAX_POINTS", 6000)
        patch.setattr("fieldkit.dense.scan._SAMPLE_POINTS", 6000)
        patch.setattr("fieldkit.ortho.from_cloud._BLOCK_PX", 128)
        patch.setattr(cloud, "detect_defects", look_and_search)
        survey = inspect(write_scan(folder / "a & b.las"), out, Options(until="detect"))
    return SimpleNamespace(out=out, survey=survey, page=pages[0])


def test_a_scan_is_drawn_from_all_its_points_with_no_mark_at_the_edge_of_a_block(run):
    wall = run.survey.surfaces["wall-01"]
    assert wall.grid.pixel == pytest.approx(SPACING_M, rel=0.15)
    assert wall.record.inspected_m2 > 4  # all but a rim
    with rasterio.open(wall.raster("ortho")) as ortho:
        red, _, blue, alpha = ortho.read()[:, 30:-30, 30:-30].astype(int)
    assert alpha.all()
    assert np.mean(np.abs(red - blue) > 150) > 0.6  # The thinned points would mix the stripes.
    assert np.median(np.abs(np.diff(np.sign(red - blue + 0.5))).sum(1) / 2) == pytest.approx(
        red.shape[1] * wall.grid.pixel / STRIPE_M, abs=1
    )


def test_a_coarse_scan_gets_advice_for_a_scan(run):
    [advice] = [warning for warning in run.survey.record.warnings if warning.startswith("plan was not")]
    assert "Scan the site more finely" in advice and "Fly" not in advice


def test_the_first_look_shows_the_surfaces_and_goes_when_the_result_is_there(run):
    assert "not the result" in run.page and "a &amp; b.las" in run.page
    assert re.search(r"orthophotos cover \d+%", run.page)
    [jpeg] = re.findall(r'base64,([^"]+)" alt="[^"]*wall-01', run.page)
    picture = cv2.imdecode(np.frombuffer(base64.b64decode(jpeg), np.uint8), cv2.IMREAD_COLOR)
    assert picture.shape[1] / picture.shape[0] == pytest.approx(1.5, rel=0.15)
    assert np.median(picture[..., 1]) < 40  # The stripes have no green, unlike white paper and pink gaps.
    assert [path.read_text() for path in run.out.rglob("first-look*")] == ["mine"]
    assert not (run.out / ".partial").exists()


@pytest.mark.parametrize("side", [-1, 1])
def test_a_single_front_faces_the_ground_that_was_scanned(side):
    random = np.random.default_rng(0)
    wall = random.uniform((0, 0, 0), (10, 0, 4), (3000, 3))
    wall[:, 1] = 0.2 * np.sin(2 * wall[:, 0])
    xyz = np.vstack([wall, random.uniform((0, 0.3, 0), (10, 2, 0), (1000, 3)) * (1, side, 1)])
    surfels = fit_surfels(Cloud(xyz.astype(np.float32), None), 0.15)
    height = surfels.xyz_local[:, 2]
    with collect_into(messages := []):
        normal = orient_scan(surfels, height < 0.05, virtual_cameras(surfels), 1)
    assert (side * normal[height > 0.5, 1] > 0).all() and not messages


def test_a_single_front_with_no_ground_gets_one_side_and_a_warning():
    wall = np.random.default_rng(0).uniform((0, 0, 0), (10, 0.01, 4), (3000, 3))
    surfels = fit_surfels(Cloud(wall.astype(np.float32), None), 0.15)
    with collect_into(messages := []):
        normal = orient_scan(surfels, surfels.xyz_local[:, 2] < 0.05, virtual_cameras(surfels), 1)
    assert len(set(np.sign(normal[:, 1]))) == 1
    assert ["drawn from behind" in one.text for one in messages if one.is_warning] == [True]
