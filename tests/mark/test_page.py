"""Three made cameras face a wall with four targets, whose pixels are known exactly."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from pyproj import CRS
from read.made_photos import write_photo

from fieldkit.align.alignment import Accuracy, Alignment
from fieldkit.core.camera import Camera, Lens
from fieldkit.core.crs import SiteFrame
from fieldkit.core.errors import InputError
from fieldkit.core.similarity import Similarity
from fieldkit.mark import mark_flight, write_page
from fieldkit.mark.scene import targets_local
from fieldkit.read.control import Control, ControlPoint, read_control
from fieldkit.read.flight import read_flight

ORIGIN = np.array([456000.0, 5421000.0, 140.0])
TARGETS = np.array([(-2, 8, 1.5), (2, 8, 1), (0.5, 8, -1.5), (-1, 8, -0.5)])
NAMES = ['</script><script>document.title="run"</script>', "North door", "<img src=x>; Tür, 2", "007"]
ORIENTATIONS = {"a #1 ü.jpg": 6, "b.jpg": 8, "c.tif": 1}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flight")
    lens = Lens(800, 600, 700, 700, 402, 297, (-0.1, 0.02, 0, 0, 0))
    cameras = []
    for east, (name, orientation) in zip((-1.5, 1.5, 0), ORIENTATIONS.items(), strict=True):
        camera = Camera(
            name, folder / name, lens, np.array([(1, 0, 0), (0, 0, -1), (0, 1, 0.0)]), np.array([east, 0, 0])
        )
        pixels = np.full((600, 800, 3), 90, np.uint8)
        for index, pixel in enumerate(zip(*camera.project(TARGETS), strict=True)):
            centre = tuple(round(16 * value) for value in pixel)
            cv2.circle(pixels, centre, 16 * 6, (255, 0, 80 * index), -1, cv2.LINE_AA, shift=4)
        write_photo(camera.path, pixels, {274: orientation})
        cameras.append(camera)
    wall = np.random.default_rng(0).uniform((-3, 8, -2), (3, 8, 2), (300, 3))
    frame = SiteFrame(CRS(32632), ORIGIN)
    return read_flight(folder), Alignment(frame, cameras, wall, [np.arange(300)] * 3, Accuracy("", ""))


def listed(path, xyz):
    points = [ControlPoint(name, *map(float, at + ORIGIN)) for name, at in zip(NAMES, xyz, strict=True)]
    return Control(path, CRS(32632), points)


@pytest.mark.parametrize(("datum_m", "tolerance_m"), [(0, 1e-6), (-47, 0.5)])
def test_targets_come_to_the_wall_despite_another_height_datum(site, tmp_path, datum_m, tolerance_m):
    xyz, is_placed = targets_local(listed(tmp_path, TARGETS + np.array([0, 0, datum_m])), site[1])
    assert is_placed and np.abs(np.array(xyz) - TARGETS).max() < tolerance_m


@pytest.mark.parametrize(
    ("points", "page", "cause"), [("p.csv", "p.csv", ".html"), ("q.csv", "m.html", "no such")]
)
def test_a_wrong_call_is_refused_and_writes_nothing(site, tmp_path, fieldkit_here, points, page, cause):
    (tmp_path / "p.csv").write_text("p,1,2,3")
    done = fieldkit_here("mark", site[0].folder, tmp_path / points, "-o", tmp_path / page)
    assert done.returncode == 2 and cause in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("p.csv", "p,1,2,3")]


def test_somebody_elses_page_is_not_replaced(site, tmp_path):
    (points := tmp_path / "p.csv").write_text("p,1,2,3")
    (page := tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"report\.html is in the way.*--overwrite"):
        mark_flight(site[0].folder, points, page)
    assert page.read_text() == "mine"


def opened(site, browser, path, seen, listed_at=TARGETS):
    """The page for a list whose targets are marked, in every photo, at the places ``seen``."""
    flight, alignment = site
    control = listed(path.with_name("points.csv"), listed_at)
    for point, places in zip(control.points, seen, strict=False):
        for camera, xyz in zip(alignment.cameras, np.broadcast_to(places, (3, 3)), strict=True):
            point.marks[camera.name] = tuple(map(float, camera.project(xyz)))
    write_page(flight, control, alignment, path)
    page = browser.new_page()
    page.goto(path.as_uri())
    return page


def colours(page, of):
    return page.locator(f"#{of} button").evaluate_all("buttons => buttons.map((button) => button.className)")


def test_green_means_that_a_target_fits_the_list_and_only_a_bad_mark_is_red(site, browser, tmp_path):
    path, slipped = tmp_path / "mark.html", TARGETS[0] + np.outer([0, 0, 1], (0.1, 0, 0.6))
    assert colours(opened(site, browser, path, TARGETS), "targets") == ["done"] * 4
    page = opened(site, browser, path, [slipped, *TARGETS[1:]])
    assert colours(page, "targets") == ["slip", "done", "done", "done"]
    assert colours(page, "photos") == ["done", "done", "slip"]
    for wrong in (TARGETS[0], (1, 8, -0.5)):
        page = opened(site, browser, path, [*TARGETS[:3], wrong])
        assert colours(page, "targets") == ["done", "done", "done", "slip"]
    assert colours(opened(site, browser, path, TARGETS[[0, 1, 3]]), "targets") == ["slip"] * 3 + [""]
    assert colours(opened(site, browser, path, TARGETS[[3, 2]]), "targets") == [""] * 4


def test_two_lists_with_the_same_names_keep_their_own_marks(site, browser, tmp_path):
    page = opened(site, browser, tmp_path / "mark.html", [])
    page.locator("#targets button").first.click()
    page.mouse.click(*spot(page, 0))
    for listed_at, note in ((TARGETS + 1, "0 marks"), (TARGETS, "1 mark")):
        page = opened(site, browser, tmp_path / "mark.html", [], listed_at)
        assert page.locator("#targets small").first.text_content() == note


def spot(page, index):
    """Where on the screen a target's colour shows, so that the test clicks what a person would see."""
    page.wait_for_selector("#view[aria-busy=false]")
    shot = page.screenshot(style="#view svg { visibility: hidden }")
    screen = cv2.imdecode(np.frombuffer(shot, np.uint8), cv2.IMREAD_COLOR_RGB).astype(int)
    rows, columns = np.nonzero(np.abs(screen - (255, 0, 80 * index)).max(2) < 35)
    return columns.mean() + 0.5, rows.mean() + 0.5


def test_marking_with_no_gps_in_a_browser(site, browser, tmp_path):
    flight, true = site
    turn = cv2.Rodrigues(np.array([0.3, -2.0, 1.0]))[0]
    adrift = replace(
        true.transform(Similarity(1.7, turn, np.ones(3))), frame=SiteFrame(None, np.zeros(3), False)
    )
    write_page(flight, listed(tmp_path / "points.csv", TARGETS), adrift, tmp_path / "mark.html")
    requests, errors = [], []
    browser.on("request", lambda request: requests.append(request.url))
    browser.on("weberror", lambda error: errors.append(error.error))

    page = browser.new_page()
    page.goto((tmp_path / "mark.html").as_uri())
    assert page.locator("#targets span").all_text_contents() == NAMES and page.title() == "Mark targets"
    for index in range(3):
        page.locator("#targets button").nth(index).click()
        for name in list(ORIENTATIONS)[:2]:
            page.locator("#photos button", has_text=name).click()
            page.keyboard.press("f")
            page.mouse.click(*spot(page, index))
    page.close()

    # The marks outlive the tab, and from them the fourth target opens under the ring.
    page = browser.new_page()
    page.goto((tmp_path / "mark.html").as_uri())
    page.locator("#targets button").nth(3).click()
    page.locator("#photos button", has_text="c.tif").click()
    ring = page.locator("#ring").bounding_box()
    centre = ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2
    assert spot(page, 3) == pytest.approx(centre, abs=8)  # the view is magnified five times
    page.mouse.click(*spot(page, 3))
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(tmp_path / "gcp_list.txt")

    control = read_control(tmp_path / "gcp_list.txt", flight.photos)
    cameras = {camera.name: camera for camera in true.cameras}
    assert control.crs == CRS(32632)
    assert [(point.name, len(point.marks)) for point in control.points] == list(
        zip(NAMES, (2, 2, 2, 1), strict=True)
    )
    for point, xyz in zip(control.points, TARGETS, strict=True):
        assert (point.x, point.y, point.height_m) == tuple(xyz + ORIGIN)
        for name, pixel in point.marks.items():
            assert pixel == pytest.approx(tuple(map(float, cameras[name].project(xyz))), abs=0.4)
    assert not errors and all(url.startswith("file:") for url in requests)
