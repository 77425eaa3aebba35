"""The views that teach the area head about stains and filled losses."""

import csv
from pathlib import Path

import cv2
import numpy as np
import pytest

from fieldkit.core.errors import InputError
from fieldkit.detect.area_head import HEAD_CLASSES
from fieldkit.training.areas.examples import TrainingView
from fieldkit.training.areas.planting import lacuna_views
from fieldkit.training.areas.staining import add_stain, read_decals

LABELS = Path(__file__).parents[2] / "labels"


def test_every_kind_of_stain_marks_the_wall_and_spares_the_window():
    rgb, on_wall = np.full((96, 96, 3), 170, np.uint8), np.ones((96, 96), bool)
    on_wall[:, :30] = False
    rng, decals = np.random.default_rng(0), [np.ones((40, 40), np.float32)]
    changes = np.array([cv2.absdiff(add_stain(rng, rgb, on_wall, decals), rgb) for _ in range(40)])
    assert not changes[:, :, :22].any()
    assert (changes.max(axis=(1, 2, 3)) > 18).mean() > 0.8


def test_the_smooth_part_of_a_mosaic_is_labelled_as_its_loss():
    tesserae = np.random.default_rng(0).integers(0, 256, (252, 252, 3), np.uint8)
    view = next(lacuna_views([TrainingView("marked", "mosaics/a", tesserae, np.zeros((252, 252), np.uint8))]))
    roughness = np.abs(cv2.Laplacian(view.rgb[..., 1], cv2.CV_32F))
    lost, sound = (roughness[view.mask == HEAD_CLASSES.index(name)] for name in ("peeling", "sound"))
    assert np.median(lost) < 0.2 * np.median(sound)


def test_a_missing_cut_out_is_named(tmp_path):
    with pytest.raises(InputError, match=r"decal_leaks01\.png: no such picture"):
        read_decals(tmp_path)


def test_stains_are_marked_only_on_train_rows(data):
    with (LABELS / "stains.csv").open(encoding="utf-8") as file:
        paths = {data / row["picture"] for row in csv.DictReader(file)}
    for folder in {path.parents[1] for path in paths}:
        with (folder / "index.csv").open(encoding="utf-8") as file:
            splits = {row["id"]: row["split"] for row in csv.DictReader(file)}
        assert {splits[path.stem] for path in paths if path.parents[1] == folder} == {"train"}
