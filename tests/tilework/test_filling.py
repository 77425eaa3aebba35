import json
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from PIL import Image
from tilework.drawn_walls import motif, tiled

from fieldkit.core.classes import Label
from fieldkit.evaluate.samples import read_rgb
from fieldkit.restore import Request, restore_image
from fieldkit.restore.tiles import tile_method
from fieldkit.tilework.search import extract_surviving_tiles
from fieldkit.tilework.settings import TileSettings

LOST = ((0, 0), (2, 3), (2, 4), (3, 3), (5, 6))


def saved(pixels, path):
    Image.fromarray(pixels).save(path)
    return path


def restored(folder, rgb, mask=None):
    marks = None if mask is None else saved(mask, folder / "mask.png")
    request = Request(method=tile_method(TileSettings()), workers=1)
    restore_image(saved(rgb, folder / "wall.png"), marks, folder / "out.png", request)
    sources = folder / "out.sources.json"
    return read_rgb(folder / "out.png"), json.loads(sources.read_text("utf-8")) if sources.exists() else []


def worst_error(rgb, truth, faces):
    return max(np.abs(rgb[face].astype(int) - truth[face]).mean() for face in faces)


@pytest.mark.parametrize(
    ("pattern", "shift"),
    [
        (lambda row, column: (row + 2 * column) % 3, 0),
        (lambda row, column: row % 2 * 4 + column % 4, 0.5),
        (lambda row, column: 5 if row in (0, 6) or column in (0, 7) else (row + column) % 2, 0),
    ],
    ids=["diagonals", "blocks", "bordered"],
)
def test_the_right_motif_goes_back_in_the_light_of_its_place(tmp_path, pattern, shift):
    wall = tiled(LOST, pattern=pattern, shift=shift)
    lamp = np.linspace(0.65, 1, wall.rgb.shape[1])[:, None]
    rgb, whole = ((one * lamp).astype(np.uint8) for one in (wall.rgb, wall.whole))
    result, sources = restored(tmp_path, rgb)
    assert worst_error(result, whole, map(wall.faces.get, LOST)) < 6
    assert (result == rgb)[wall.sound].all()
    assert [source["kind"] for source in sources] == ["surviving"] * len(LOST)
    assert all(wall.sound[row, column] for source in sources for column, row in source["tiles_xy"])


def test_where_every_tile_differs_new_ones_are_mixed(tmp_path):
    wall = tiled(LOST, pattern=lambda row, column: 8 * row + column)
    result, sources = restored(tmp_path, wall.rgb)
    assert [source["kind"] for source in sources] == ["mosaic_slice"] * len(LOST)
    assert len({result[wall.faces[place]].tobytes() for place in LOST}) == len(LOST)
    joint = wall.faces[2, 3][0], wall.faces[2, 3][1].stop + 2
    assert worst_error(result, wall.whole, [joint]) < 15
    assert (result == wall.rgb)[wall.sound].all()


def test_a_mask_says_which_tiles_to_replace(tmp_path):
    wall = tiled([(1, 1)])
    mask = wall.mask([(4, 4)])
    result, _ = restored(tmp_path, wall.rgb | mask[..., None] * np.uint8(255), mask)
    assert (result == wall.rgb)[~mask].all()
    assert worst_error(result, wall.whole, [wall.faces[4, 4]]) < 4


def test_a_blank_in_a_pattern_without_joints_is_refilled_to_the_pixel(tmp_path, caplog):
    whole = np.tile(np.roll(motif(4, (70, 80)), (20, 25), (0, 1)), (5, 5, 1))
    rgb, blank = whole.copy(), np.s_[117:187, 141:221]
    rgb[blank] = 128
    result, _ = restored(tmp_path, rgb)
    assert worst_error(result, whole, [blank]) < 4
    result[blank] = 128
    assert (result == rgb).all()
    assert "too large" not in caplog.text  # as a hole of this size would be, for the hybrid model


def test_a_mask_that_holds_no_tile_is_filled_with_a_warning(tmp_path, caplog):
    wall = tiled()
    mask = np.zeros(wall.rgb.shape[:2], bool)
    mask[50:60, 50:60] = True
    assert not restored(tmp_path, wall.rgb, mask)[1]
    assert "mask.png marks no whole tile" in caplog.text


def test_a_wall_without_tiles_is_unchanged(tmp_path):
    plaster = cv2.blur(np.random.default_rng(0).integers(150, 220, (200, 300, 3), np.uint8), (3, 3))
    result, sources = restored(tmp_path, plaster)
    assert (result == plaster).all()
    assert not sources


def test_survivors_are_the_sound_faces(tmp_path):
    wall = tiled(LOST, (40, 60), pattern=lambda row, column: 1)
    tiles = extract_surviving_tiles(saved(wall.rgb, tmp_path / "wall.png"))
    assert len(tiles) == 7 * 8 - len(LOST)
    assert all(np.abs(tile.astype(int) - wall.whole[wall.faces[1, 1]]).mean() < 4 for tile in tiles)


def test_inspect_counts_measures_and_refills_the_tiles(tmp_path, fieldkit_here):
    wall, out = tiled(LOST, (50, 75)), tmp_path / "out"
    done = fieldkit_here(
        "inspect", saved(wall.rgb, tmp_path / "wall.png"), "-o", out, "--gsd-mm", 2, "--profile", "tiles"
    )
    assert done.returncode == 0, done.stderr
    with closing(sqlite3.connect(out / "inspection.gpkg")) as database:
        rows = database.execute("SELECT area_m2 FROM defects WHERE class = 'missing_tile'").fetchall()
    assert np.ravel(rows) == pytest.approx([0.1 * 0.15] * len(LOST), rel=0.03)
    assert "5 missing, and about 51 in place" in (out / "report.html").read_text("utf-8")
    [preview] = out.glob("surfaces/*/restored.tif")
    result = np.asarray(Image.open(preview))[..., :3]
    assert worst_error(result, wall.whole, map(wall.faces.get, LOST)) < 4
    assert (result == wall.rgb)[wall.sound].all()
    assert len(json.loads(preview.with_name("sources.json").read_text("utf-8"))) == len(LOST)


def test_segment_draws_the_gaps(tmp_path, fieldkit_here):
    wall = tiled(LOST)
    done = fieldkit_here(
        "segment", saved(wall.rgb, tmp_path / "wall.png"), "-o", tmp_path / "masks", "--profile", "tiles"
    )
    assert done.returncode == 0, done.stderr
    drawn, truth = (
        np.asarray(Image.open(tmp_path / "masks" / "wall.png")) == Label.MISSING_TILE,
        wall.mask(LOST),
    )
    assert (drawn & truth).sum() / (drawn | truth).sum() > 0.95
