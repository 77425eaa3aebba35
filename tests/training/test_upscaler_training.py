import cv2
import numpy as np
import pytest

from fieldkit.core.errors import InputError
from fieldkit.tilework.upscaler import Upscaler

pytest.importorskip("torch", reason="the train extra is not installed")

from fieldkit.training.upscaler.train import train_upscaler


def stencil(seed):
    """Hard-edged shapes, unlike any mosaic."""
    field = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(256, 256)), (0, 0), 7)
    return np.where(field[..., None] > 0, (230, 220, 200), (30, 60, 140)).astype(np.uint8)


def test_tuning_on_a_sites_art_beats_the_shipped_model_there(tmp_path):
    cv2.imwrite(tmp_path / "art.png", stencil(0)[..., ::-1])
    train_upscaler([tmp_path], tmp_path / "site.onnx", steps=40)
    unseen = stencil(1)
    small = cv2.resize(unseen, (64, 64), interpolation=cv2.INTER_AREA)
    shipped, tuned = (cv2.PSNR(unseen, Upscaler(m).upscale(small)) for m in (None, tmp_path / "site.onnx"))
    assert tuned > shipped + 0.2


def test_plain_photos_are_refused(tmp_path):
    cv2.imwrite(tmp_path / "sky.png", np.full((200, 200, 3), 180, np.uint8))
    with pytest.raises(InputError, match="no detail to learn"):
        train_upscaler([tmp_path], tmp_path / "site.onnx", steps=5)
