"""A photo schedule from loose pictures. All synthetic."""

from unittest.mock import patch

import numpy as np
import pytest
from assist.made_photo import (
    CRACK,
    RECTANGLE,
    SIZE,
    crack_length_m,
    draw_stain,
    in_photo,
    noted,
    on_surface,
    options,
    write_wall_photo,
)
from PIL import Image, ImageOps
from pyproj import Transformer
from survey.results import rows

from fieldkit import InputError, inspect, open_survey, report
from fieldkit.assist.corrections import add_distance, offered_corrections, set_corners
from fieldkit.assist.photo_folder import relocate_photos
from fieldkit.pipeline import redo

pytestmark = pytest.mark.slow

GPS = {34853: {1: "N", 2: (48.0, 56.0, 25.08), 3: "E", 4: (8.0, 23.0, 57.12)}}
XY_SITE = Transformer.from_crs(4326, 32632).transform(48.9403, 8.3992)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "gros plans é"
    write_wall_photo(folder / "b.jpg", exif=GPS)
    with Image.open(write_wall_photo(tmp_path / "square.jpg", 0, seed=1)) as square:
        ImageOps.exif_transpose(square).save(folder / "c.heic", quality=90)
    (folder / "empty.jpg").touch()
    return folder


def test_each_picture_has_its_own_place_scale_and_review(folder):
    out = folder / "results"
    survey = inspect(folder, out, options(close_ups=True))
    assert {name: on.title for name, on in survey.surfaces.items()} == {
        "photo-01": "b.jpg",
        "photo-02": "c.heic",
    }
    assert any("Skipped empty.jpg" in warning for warning in survey.record.warnings)
    assert {one.surface for one in survey.defects} == {"photo-01", "photo-02"}
    for defect in survey.defects:
        assert (defect.length_m, defect.photo) == (None, survey.surfaces[defect.surface].title)
        if defect.surface == "photo-01":
            assert defect.point_site.coords[0][:2] == pytest.approx(XY_SITE, abs=0.2)
        else:
            assert defect.point_site is None
    assert [row["name"] for row in rows(out, "photos") if row["geometry"]] == ["b.jpg"]
    assert offered_corrections(survey) == ["distance", "drop", "exclude", "corners"]

    oblique, square = survey.surfaces.values()
    draw_stain(out, on_surface(square, in_photo(RECTANGLE, 0)), "on c")
    set_corners(out, "photo-01", on_surface(oblique, in_photo(RECTANGLE)), *SIZE)
    survey = redo(out)
    assert crack_length_m(survey, "photo-01") == pytest.approx(CRACK.length_m, rel=0.05)
    assert (noted(survey, "on c").surface, noted(survey, "on c").area_m2) == ("photo-02", None)
    assert report(out).record.files["report.pdf"]

    ends = on_surface(survey.surfaces["photo-02"], in_photo(RECTANGLE[:2], 0))
    add_distance(out, ("photo-02", ends[0]), ("photo-02", ends[1]), SIZE[0])
    survey = redo(out)
    assert survey.frame.scaled
    assert noted(survey, "on c").area_m2 == pytest.approx(np.prod(SIZE), rel=0.01)


def test_a_review_stays_with_its_picture_as_others_come_and_go(folder, tmp_path):
    out, asked = tmp_path / "out", options(close_ups=True, gsd_mm=3.5, until="ortho")
    write_wall_photo(folder / "b.jpg", 0)
    survey = inspect(folder, out, asked)
    draw_stain(out, on_surface(survey.surfaces["photo-01"], in_photo(RECTANGLE, 0)), "on b")
    (folder / "b.jpg").rename(tmp_path / "b.jpg")
    write_wall_photo(folder / "a.jpg", 0, seed=2)
    survey = inspect(folder, out, asked)
    assert list(survey.surfaces) == ["photo-02", "photo-03"]
    assert noted(survey, "on b").surface is None
    (tmp_path / "b.jpg").rename(folder / "renamed.jpg")
    stain = noted(inspect(folder, out, asked), "on b")
    assert (stain.surface, stain.area_m2) == ("photo-01", pytest.approx(np.prod(SIZE), rel=0.01))

    assert relocate_photos(open_survey(out), folder.rename(tmp_path / "moved")) == 3
    assert len(redo(out).surfaces) == 3


def test_a_scale_gives_no_size_to_a_defect_whose_picture_has_gone(folder, tmp_path):
    survey = inspect(folder, out := tmp_path / "out", options(close_ups=True, until="ortho"))
    draw_stain(out, on_surface(survey.surfaces["photo-01"], in_photo(RECTANGLE)), "on b")
    (folder / "b.jpg").unlink()
    stain = noted(inspect(folder, out, options(close_ups=True, gsd_mm=3.5, until="ortho")), "on b")
    assert (stain.surface, stain.area_m2, stain.quantity) == (None, None, None)


def test_a_photo_schedule_makes_no_previews_unasked(folder, tmp_path):
    (folder / "b.jpg").unlink()
    with patch("fieldkit.pipeline.outputs.write_reports"):
        survey = inspect(folder, tmp_path / "out", options(close_ups=True, until="deliver"))
    assert survey.defects and not survey.record.previews


def test_pictures_searched_at_once_give_the_same_defects_and_warnings(folder, tmp_path):
    for name, side in (("d.png", 900), ("e.png", 200)):  # The smaller is done first.
        Image.new("RGB", (side, side)).save(folder / name)
    found = []
    for workers in (1, 4):
        with patch.dict("os.environ", FIELDKIT_CACHE=str(tmp_path / f"cache-{workers}")):
            survey = inspect(folder, tmp_path / str(workers), options(close_ups=True, workers=workers))
        shapes = [(one.number, one.surface, one.geometry_layer.wkb) for one in survey.defects]
        found.append((shapes, [text for text in survey.record.warnings if "not inspected" in text]))
    assert found[0] == found[1]
    shapes, warnings = found[1]
    assert shapes and "photo-03" in warnings[-2] and "photo-04" in warnings[-1]


def test_what_is_no_folder_of_pictures_is_refused(folder, tmp_path):
    with pytest.raises(InputError, match="is not a folder, and --close-ups"):
        inspect(folder / "b.jpg", tmp_path / "out", options(close_ups=True))
    (tmp_path / "none").mkdir()
    with pytest.raises(InputError, match="holds no usable"):
        inspect(tmp_path / "none", tmp_path / "out", options(close_ups=True))
    with pytest.raises(InputError, match="give --close-ups"):
        inspect(folder, tmp_path / "out", options())
