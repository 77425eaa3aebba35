"""``fieldkit segment``, and the models that it accepts."""

import hashlib

import numpy as np
import pytest
import rasterio
from detect.in_memory import segment_image
from detect.rendered_cracks import random_crack
from detect.toy_network import write_toy_network
from PIL import Image
from rasterio.transform import Affine

from fieldkit.cli.segment import DetectionMethod, load_settings, parse_gsd_m
from fieldkit.core.classes import SEGMENTER_LABELS, Label
from fieldkit.core.crs import local_wkt
from fieldkit.core.errors import InputError
from fieldkit.core.raster import ignore_georeferencing_warnings
from fieldkit.detect.detector import Detector
from fieldkit.detect.segment import segment_files
from fieldkit.detect.settings import DetectSettings
from fieldkit.detect.stages import DetectionModels
from fieldkit.evaluate.labels import read_labelled_set
from fieldkit.write.overlay import overlay_path, write_overlay

CLASSIC = DetectSettings(method="classic")


@pytest.fixture
def cracked():
    return random_crack(np.random.default_rng(0), 3)[:310, :301]


def test_the_command_writes_a_grey_mask_for_each_image(fieldkit_here, cracked, tmp_path):
    Image.fromarray(cracked).save(tmp_path / "façade [1].PNG")
    Image.new("L", (5, 3), 200).save(tmp_path / "tiny.jpg")
    done = fieldkit_here("segment", tmp_path, "-o", tmp_path / "out", "--method", "classic", "--gsd-mm", 1)
    assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == [
        "façade [1].png",
        "overlays",
        "tiny.png",
    ]
    with Image.open(tmp_path / "out" / "façade [1].png") as mask:
        assert mask.mode == "L"
        assert np.array_equal(mask, segment_image(cracked, Detector(CLASSIC), 0.001))
        assert np.unique(mask).tolist() == [0, Label.CRACK]


@pytest.mark.parametrize("gsd_mm", [0, -1, np.nan, np.inf])
def test_an_impossible_pixel_size_is_refused(gsd_mm):
    with pytest.raises(InputError, match="--gsd-mm"):
        parse_gsd_m(gsd_mm)


def test_a_profile_sets_detection_and_the_method_flag_overrides_it(tmp_path):
    (tmp_path / "site.toml").write_text('[detect]\nmethod = "classic"\nmin_length_m = 0.5\n')
    assert load_settings(str(tmp_path / "site.toml"), None)[0].method == "classic"
    assert load_settings(str(tmp_path / "site.toml"), DetectionMethod.NETWORK)[0] == DetectSettings(
        min_length_m=0.5
    )
    assert load_settings(None, None) == load_settings("facade", None), "segment and inspect agree"


@pytest.mark.parametrize(
    ("crs", "pixel", "coarse"),
    [
        ("EPSG:32631", 0.002, False),
        ("EPSG:32631", 0.05, True),
        (local_wkt("no scale", False), 1, False),
        ("EPSG:2263", 0.05, False),
        ("EPSG:4326", 1e-6, True),
    ],
)
def test_a_geotiff_gives_its_own_pixel_size_and_keeps_its_place(
    cracked, tmp_path, caplog, crs, pixel, coarse
):
    place = Affine(pixel, 0, 10, 0, -pixel, 50)
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 301, 310, 3, crs, place, "uint8") as target:
        target.write(np.moveaxis(cracked, 2, 0))
    (output,) = segment_files(tmp_path / "a.tif", tmp_path / "out", DetectionModels(CLASSIC))
    with rasterio.open(output) as mask:
        assert (mask.transform, mask.crs, mask.read().any()) == (
            place,
            rasterio.CRS.from_user_input(crs),
            not coarse,
        )
    assert ("a.tif was not searched: its pixels are" in caplog.text) == coarse


def test_a_cut_off_image_is_named_and_leaves_no_mask(cracked, tmp_path):
    for name in ("a.jpg", "b.jpg"):
        Image.fromarray(cracked).save(tmp_path / name)
    (tmp_path / "b.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:2000])
    with pytest.raises(InputError, match=r"b\.jpg"):
        segment_files(tmp_path, tmp_path / "out", DetectionModels(CLASSIC))
    assert not list(tmp_path.glob("out/*"))


def test_a_mask_never_replaces_its_image(cracked, tmp_path):
    Image.fromarray(cracked).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="overwrite"):
        segment_files(tmp_path, tmp_path, DetectionModels(CLASSIC))


def test_drawn_labels_are_replaced_only_when_asked(cracked, tmp_path):
    (tmp_path / "masks").mkdir()
    for name in ("a.png", "b.png"):
        Image.fromarray(cracked).save(tmp_path / name)
    Image.new("L", cracked.shape[1::-1], 2).save(drawn := tmp_path / "masks" / "b.png")
    with pytest.raises(InputError, match=r"b\.png is in the way"):
        segment_files(tmp_path, drawn.parent, DetectionModels(CLASSIC))
    assert list(drawn.parent.iterdir()) == [drawn] and np.unique(Image.open(drawn)).tolist() == [2]
    for overwrite in (True, False):
        segment_files(tmp_path, drawn.parent, DetectionModels(CLASSIC), overwrite=overwrite)
    assert np.unique(Image.open(drawn)).tolist() == [0, Label.CRACK]


def test_a_model_is_known_by_its_hash(tmp_path):
    model = write_toy_network(tmp_path / "toy.onnx")
    hashes = DetectionModels(DetectSettings(), model).hashes
    assert hashes.keys() >= {"segmenter", "crack_classifier"}
    assert hashes["segmenter"] == hashlib.sha256(model.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "no such"),
        (lambda path: path.write_bytes(b"not a model"), "not an ONNX"),
        (lambda path: write_toy_network(path, ["road", "pothole"]), "road, pothole"),
        (
            lambda path: write_toy_network(path, [label.key for label in reversed(SEGMENTER_LABELS)]),
            "classes are",
        ),
        (lambda path: write_toy_network(path, softmax=False), "probabilities"),
    ],
)
def test_a_bad_model_is_named(tmp_path, write, cause):
    write(tmp_path / "theirs.onnx")
    with pytest.raises(InputError, match=rf"theirs\.onnx.*{cause}"):
        Detector(DetectSettings(), tmp_path / "theirs.onnx")


def test_an_overlay_shows_the_mask_and_does_not_pass_for_a_labelled_image(tmp_path):
    image, mask = tmp_path / "wall.png", tmp_path / "masks" / "wall.png"
    Image.new("RGB", (4400, 60), "grey").save(image)
    classes = np.zeros((60, 4400), np.uint8)
    classes[31, :2000], classes[10:50, 3000:3400] = Label.CRACK, Label.STAIN
    overlay_path(mask).parent.mkdir(parents=True)
    Image.fromarray(classes).save(mask)
    with ignore_georeferencing_warnings():
        write_overlay(image, mask, overlay_path(mask))
    shown = np.asarray(Image.open(overlay_path(mask))).astype(int)
    assert shown.shape[1] == 2200
    assert shown[15, 500] == pytest.approx((227, 18, 11), abs=25)  # A hairline outlives the reduction.
    assert shown[15, 1600, 2] - shown[15, 1600, 0] > 40
    assert shown[15, 1200] == pytest.approx((128,) * 3, abs=3)
    assert len(read_labelled_set(tmp_path).samples) == 1
