"""Detection denoises a raster only if it is noisy enough to gain by it. The noise is synthetic."""

import numpy as np
import pytest

from fieldkit.core.raster_reader import RasterReader
from fieldkit.detect.detector import Detector, Scorer
from fieldkit.detect.score_map import compute_score_map
from fieldkit.detect.settings import DetectSettings
from fieldkit.enhance.denoiser import Denoiser
from fieldkit.enhance.noise import measure_noise


def wall(sigma, shape=(96, 160)):
    return np.random.default_rng(0).normal(140, sigma, (*shape, 3)).round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("settings", "sigma", "is_denoised"),
    [({}, 6, False), ({}, 20, True), ({"denoise": True}, 6, True), ({"denoise": False}, 20, False)],
)
def test_the_measured_noise_decides_unless_the_profile_does(monkeypatch, settings, sigma, is_denoised):
    shown = []
    monkeypatch.setattr(Scorer, "scores", lambda _self, rgb, _seen: shown.append(rgb) or {})
    compute_score_map(RasterReader.of(wall(sigma)), Detector(DetectSettings(**settings)), None, 1, "Scoring")
    [rgb] = shown
    assert rgb.std() < sigma / 2 if is_denoised else np.array_equal(rgb, wall(sigma))


def test_noise_is_measured_only_where_the_raster_was_seen():
    rgb, seen = wall(20, (300, 700)), np.ones((300, 700), bool)
    rgb[:, 250:], seen[:, 250:] = 0, False
    assert measure_noise(RasterReader.of(rgb, seen), Denoiser()) == pytest.approx(20, rel=0.15)
    assert measure_noise(RasterReader.of(rgb, seen & False), Denoiser()) == 0


@pytest.mark.parametrize("is_noisy", [True, False])
def test_another_view_is_denoised_if_its_orthophoto_was(monkeypatch, is_noisy):
    shown, detector = [], Detector(DetectSettings())
    monkeypatch.setattr(Scorer, "scores", lambda _self, rgb, _seen: shown.append(rgb) or {})
    ortho = compute_score_map(RasterReader.of(wall(20 if is_noisy else 6)), detector, None, 1, "")
    compute_score_map(RasterReader.of(wall(12)), detector, None, 1, "", ortho.is_noisy)
    assert np.array_equal(shown[-1], wall(12)) != is_noisy
