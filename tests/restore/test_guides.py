"""A conservator's guides decide a fill, and those that cannot are refused."""

import json
from unittest.mock import patch

import cv2
import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine
from restore.made_walls import disc, fills, ornament, plaster, psnr, restored, saved

from fieldkit.core.errors import InputError
from fieldkit.read.native_image import NativeImage
from fieldkit.restore import Method, RestoreSettings
from fieldkit.restore.guide_files import read_image_guides
from fieldkit.restore.structure.scene import SoundWall

WALL, HOLE = ornament((140, 260)), disc((140, 260), 70, 60, 24)


def guided(folder, wall, mask, text, **request):
    (folder / "guides.txt").write_text(text, encoding="utf-8")
    return restored(folder, wall * ~mask[..., None], mask, guides=folder / "guides.txt", **request)[0]


def likeness(first, second):
    """The correlation of two patches, whose light may differ."""
    return np.corrcoef([(one - cv2.blur(one.astype(float), (15, 15))).ravel() for one in (first, second)])[
        0, 1
    ]


@pytest.mark.parametrize(
    ("text", "source"),
    [("copy 180 80 60 70", WALL[66:95, 166:195]), ("mirror 130 10 130 130", WALL[56:85, 186:215][:, ::-1])],
)
def test_a_copy_or_a_mirror_is_obeyed_where_nothing_repeats(tmp_path, text, source):
    fill = guided(tmp_path, WALL, HOLE, text)
    assert likeness(fill[56:85, 46:75], source) > 0.9 and np.array_equal(fill[~HOLE], WALL[~HOLE])
    assert fills(tmp_path)[0].made_by == {f"{text.split()[0]} guide": 1}


def test_a_copy_from_afar_does_not_read_the_wall_between(tmp_path):
    wall, mask = np.pad(WALL, ((0, 0), (0, 4000), (0, 0)), "edge"), np.pad(HOLE, ((0, 0), (0, 4000)))
    wall[:, -260:] = ornament((140, 260), seed=1)
    with patch("fieldkit.restore.structure.pieces.SoundWall", wraps=SoundWall) as read:
        fill = guided(tmp_path, wall, mask, "copy 4180 80 60 70")
    assert likeness(fill[56:85, 46:75], wall[66:95, 4166:4195]) > 0.9
    assert max(call.args[0].shape[1] for call in read.call_args_list) < 1500


def test_a_guide_that_the_treatment_cannot_use_gets_a_warning(tmp_path, caplog):
    guided(tmp_path, WALL, HOLE, "copy 180 80 60 70", settings=RestoreSettings(treatment="neutral"))
    assert "No guide changed the preview" in caplog.text


def test_a_roughly_drawn_copy_snaps_to_the_pattern(tmp_path):
    wall = np.tile(WALL[:, :130], (1, 2, 1))
    assert psnr(wall, guided(tmp_path, wall, HOLE, "copy 193 68 60 70", method=Method("hybrid")), HOLE) > 32


def test_a_band_follows_a_line_that_no_repeat_could_give(tmp_path):
    rows, columns = np.indices((200, 320))
    bump = 120 - 34 * np.exp(-(((columns - 160) / 28) ** 2))
    band, mask = abs(rows - bump) < 7, disc((200, 320), 105, 160, 50)
    wall = np.where(band[..., None], np.uint8(30), plaster((200, 320), grain=4))
    line = " ".join(f"{column} {bump[0, column]:.0f}" for column in range(70, 251, 15))
    dark = guided(tmp_path, wall, mask, f"follow {line}")[..., 0] < 100
    assert (dark & band)[mask].sum() > 0.7 * (dark | band)[mask].sum()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("copy 300 80 60 70", "line 1: the guide lies off the picture, which is 260 x 140 px"),
        ("# from the crown\ncopy 62 72 50 60", "line 2: the guide starts on damage"),
        ("copy 180 80 120 70", "ends on no damage"),
        ("follow 50 70 70 70", "lies wholly on damage"),
        ("follow 150 70 200 70", "reaches no damage"),
        ("mirror 60 10 60 130", "would mirror what lies on damage"),
        ("mirror 10 10 10 130", "would mirror what lies off the picture"),
        ("copy 180 80 60 70 10 10", "must have 2 points"),
        ("copy 180 80 181 80", "under 4 px long"),
        ("copy 180 80 60", "not pairs of numbers"),
        ("copy 180 8O 60 70 1", "not pairs of numbers"),
        ("paste 180 80 60 70", "names no kind of guide"),
        ("copy LINESTRING (1 2, 3)", "LINESTRING cannot be read"),
        ("kind,x1,x2,y1,y2\ncopy,180,60,80,70", "line 1: put the columns of coordinates in the order"),
        ("kind,x1,y1,x2,y2", "holds no guide"),
        ("copy 180 80 60 70\n" * 201, "over 200 guides"),
    ],
)
def test_a_guide_that_cannot_work_says_why_and_nothing_is_written(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        guided(tmp_path, WALL, HOLE, text)
    assert not list(tmp_path.glob("out*"))


def geojson(xy, **columns):
    line = {"type": "Feature", "properties": columns, "geometry": {"type": "LineString", "coordinates": xy}}
    return json.dumps({"type": "FeatureCollection", "features": [line]})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeff\nCOPY  180.5\t80 60 70  # the left leaf\r\n"),
        ("a.csv", "sep=;\r\nkind;x1;y1;x2;y2\r\ncopy;180.5;80;60;70"),
        ("a.csv", "Kind;x1;y1;x2;y2\ncopy;180,5;80;60;70\n;;;;\n"),
        ("a.csv", 'WKT,fid,kind\n"MULTILINESTRING ((181 -80.5,60.5 -70.5))","1",Copy\n'),
        ("a.csv", 'WKT,kind,note\n"LINESTRING (181 -80.5,60.5 -70.5)",copy,the leaf (left)\n'),
        ("a.txt", "copy 180.5 80 60 70 the same kind of leaf"),
        ("a.geojson", geojson([[181, -80.5], [60.5, -70.5]], Kind="copy")),
    ],
)
def test_a_guide_means_the_same_however_it_was_saved(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with NativeImage(saved(tmp_path / "in.png", WALL)) as image:
        [guide] = read_image_guides(tmp_path / name, image)
    assert (guide.kind, guide.points) == ("copy", ((180.5, 80), (60, 70)))


def test_lines_from_a_gis_lie_on_a_georeferenced_picture_and_need_a_kind(tmp_path):
    place = {"crs": "EPSG:32644", "transform": Affine(0.5, 0, 400_000, 0, -0.5, 1_400_000)}
    with rasterio.open(tmp_path / "in.tif", "w", "GTiff", 260, 140, 3, dtype="uint8", **place) as file:
        file.write(np.moveaxis(WALL, 2, 0))
    xy, path = [[400_010.25, 1_399_989.75], [400_020.25, 1_399_949.75]], tmp_path / "a.geojson"
    with NativeImage(tmp_path / "in.tif") as image:
        path.write_text(geojson(xy, kind="mirror"))
        assert read_image_guides(path, image)[0].points == ((20, 20), (40, 100))
        path.write_text(geojson(xy, name="mirror"))
        with pytest.raises(InputError, match="has no column 'kind'"):
            read_image_guides(path, image)
