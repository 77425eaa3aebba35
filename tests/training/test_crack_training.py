"""The trainers of the crack classifier and the crack head."""

import numpy as np
import pytest

pytest.importorskip("onnx")

from fieldkit.detect.crack_classifier import CrackClassifier
from fieldkit.detect.crack_head import CrackHead
from fieldkit.detect.detector import Detector
from fieldkit.detect.settings import DetectSettings
from fieldkit.features.grid import PatchGrid
from fieldkit.synth.walls.photos import LabelledPhoto, Stock
from fieldkit.training.cracks.examples import plant_crack
from fieldkit.training.cracks.train import LabelledStretches, fit_classifier, label_stretches


def test_the_written_model_gives_true_probabilities_although_sound_pictures_count_for_more(tmp_path):
    rng = np.random.default_rng(0)
    features = rng.normal(5, 3, (8000, 3)).astype(np.float32)
    truth = 1 / (1 + np.exp((5 - features[:, 0]) / 2))
    cracked = rng.random(len(truth)) < truth
    labelled = [
        (
            source,
            LabelledStretches(features[rows], 1.0 * cracked[rows], np.ones(rows.sum()), features[rows, :2]),
        )
        for source, rows in (("uav75", cracked), ("sound", ~cracked))
    ]
    (path := tmp_path / "model.onnx").write_bytes(fit_classifier(labelled, rng).to_onnx().SerializeToString())
    assert np.abs(CrackClassifier(path).probabilities(features) - truth).mean() < 0.05


def test_the_stretches_of_a_planted_crack_are_labelled_as_crack():
    wall = LabelledPhoto(np.full((160, 160, 3), 180, np.uint8), np.zeros((160, 160), np.uint8))
    photo = plant_crack(np.random.default_rng(0), wall, Stock())
    assert label_stretches(photo, Detector(DetectSettings())).on_crack.mean() > 0.8


def test_the_crack_head_learns_what_the_classifier_cannot_tell(tmp_path):
    pytest.importorskip("torch")
    from fieldkit.training.common.perceptron import PerceptronOptions
    from fieldkit.training.cracks.head import EncodedStretches, fit_crack_head

    rng, grid = np.random.default_rng(0), PatchGrid((100, 100), (10, 10))
    features = rng.normal(size=(10, 10, 4)).astype(np.float32)
    centres = rng.uniform(0, 99, (500, 2))
    cracked = grid.sample(features[..., 0] > 0, centres)
    stretches = LabelledStretches(np.zeros((500, 69), np.float32), 1.0 * cracked, np.ones(500), centres)
    options = PerceptronOptions(hidden=8, steps=1500, batch=32, dropout=0)
    head = fit_crack_head([EncodedStretches("uav75", stretches, grid, features)], options)
    head.write(tmp_path / "head.onnx", CrackHead.classes)
    opinions = CrackHead(tmp_path / "head.onnx").probabilities(features)[..., 0]
    assert opinions[features[..., 0] > 0.5].min() > opinions[features[..., 0] < -0.5].max()
