"""A defect on the photos that see it, wherever those now lie."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from report.made_survey import ORIGIN, painted, patch, survey, wall

import fieldkit
from fieldkit.assist.photo_folder import missing_photos, relocate_photos
from fieldkit.assist.photo_views import PhotoViews
from fieldkit.core.camera import Camera, Lens
from fieldkit.core.errors import InputError
from fieldkit.store.paths import Locations
from fieldkit.survey.photo import SurveyPhoto

SPOT = patch("spot", 1.2, 0.8, 0.2)
LENS = Lens(1200, 900, 900, 900, 599.5, 449.5, (-0.1, 0, 0, 0, 0))


def photograph(folder, name, centre, turns=0, target=(2, 0, 1.2)):
    """Return a photo of a white spot on a black wall, from a camera that may lie on its side."""
    forward = np.subtract(target, centre) / np.linalg.norm(np.subtract(target, centre))
    right = np.cross(forward, (0, 0, 1)) / np.linalg.norm(forward[:2])
    axes = [right, np.cross(forward, right), -right, -np.cross(forward, right)]
    rotation = np.array([axes[turns], axes[(turns + 1) % 4], forward])
    camera = Camera(name, folder / name, LENS, rotation, np.array(centre, float))
    corners = np.array([(1.1, 0, 0.7), (1.3, 0, 0.7), (1.3, 0, 0.9), (1.1, 0, 0.9)])
    pixels = np.zeros((900, 1200, 3), np.uint8)
    cv2.fillPoly(pixels, [np.column_stack(camera.project(corners)).round().astype(np.int32)], (255,) * 3)
    cv2.imwrite(str(camera.path), pixels)
    return SurveyPhoto.aligned(camera, ORIGIN)


@pytest.fixture
def made(tmp_path):
    photos = [
        photograph(tmp_path, "far.png", (2, -9, 1.2), turns=2),
        photograph(tmp_path, "near.png", (1.5, -3, 1.5), turns=1),
        photograph(tmp_path, "oblique.png", (-2.5, -4, 1.2), turns=3),
        photograph(tmp_path, "behind.png", (2, 4, 1.2)),
        photograph(tmp_path, "away.png", (2, -3, 1.2), target=(12, 0, 1.2)),
        photograph(tmp_path, "screened.png", (6, -4, 1.2)),
    ]
    rgb = painted([], size=(1.6, 1.6))
    walls = [wall(tmp_path, rgb), wall(tmp_path, rgb, "wall-02", shift=(3, -2, 0), left=6)]
    return replace(survey(tmp_path, walls, [SPOT]), photos=photos)


def test_the_outline_lies_on_the_defect_in_each_photo_that_sees_it(made):
    views = PhotoViews()
    found = views.views(made, SPOT)
    assert [view.photo for view in found] == ["near.png", "oblique.png", "far.png"]
    for view in found:
        grey = cv2.imdecode(np.frombuffer(views.jpeg(made, SPOT, view.photo), np.uint8), 0)
        assert grey.shape == (view.height, view.width)
        [ring], white = np.array(view.outline), np.argwhere(grey > 127)[:, ::-1] + 0.5
        assert [*ring.min(0), *ring.max(0)] == pytest.approx([*white.min(0), *white.max(0)], abs=1.5)
        # The ring starts at the spot's bottom right corner, which is so only in an upright view.
        assert (ring[0] > white.mean(0)).all()
    with pytest.raises(InputError, match=r"away\.png is not at hand, or does not show"):
        views.jpeg(made, SPOT, "away.png")


def test_photos_that_have_gone_are_named_and_left_out(made):
    (made.out / "near.png").unlink()
    assert missing_photos(made) == ["near.png"]
    assert [view.photo for view in PhotoViews().views(made, SPOT)] == ["oblique.png", "far.png"]


def test_a_moved_flight_is_checked_and_remembered(demo, tmp_path):
    out = shutil.copytree(demo, tmp_path / "out", ignore=shutil.ignore_patterns("flight"))
    made = fieldkit.open_survey(out)
    names = missing_photos(made)
    assert len(names) == sum(photo.used for photo in made.photos) > 3
    assert PhotoViews().views(made, made.defects[0]) == []

    later = tmp_path / "next year" / names[0]
    later.parent.mkdir(parents=True)
    later.write_bytes((demo / "flight" / names[1]).read_bytes() + b"\0")
    with pytest.raises(InputError, match="files with their names, but other content"):
        relocate_photos(made, tmp_path / "next year")
    with pytest.raises(InputError, match="no such folder"):
        relocate_photos(made, tmp_path / "nowhere")

    moved = shutil.copytree(demo / "flight", tmp_path / "old vols é" / "card")
    assert relocate_photos(made, f'"{tmp_path}"') == len(names)
    assert missing_photos(fieldkit.open_survey(out)) == []
    assert Locations(out, made.record.id).candidates(made.record.inputs["source"])[0] == moved
    assert PhotoViews().views(made, made.defects[0])
