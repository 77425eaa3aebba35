"""This module trains the tile head on the encoder's features of synthetic facades and of real walls."""

import numpy as np
import torch
from torch import nn

from fieldkit.core.arrays import Array
from fieldkit.core.progress import track
from fieldkit.features.encoder import PATCH_PX, Encoder
from fieldkit.synth.noise import Rng
from fieldkit.training.tile_map.dataset import (
    NO_GAP,
    Photos,
    TiledScene,
    crop_scene,
    render_plain,
    sample_untiled,
)
from fieldkit.training.tile_map.loss import cross_entropy

_PATCHES, _SCENE_PX = 14, 320
_UNTILED_SHARE, _REAL_SHARE = 0.2, 0.2
_HIDDEN, _STEPS, _BATCH = 64, 1000, 512


def encode_views(photos: Photos, encoder: Encoder, count: int, seed: int) -> tuple[Array, Array]:
    """Return the features of each patch of ``count`` views, and the share of each label in it."""
    rng, features, shares = np.random.default_rng(seed), [], []
    for _ in track(range(count), "Encoding walls", count):
        view = _choose_view(rng, photos)
        features.append(encoder.embed(view.rgb).reshape(_PATCHES**2, -1))
        labels = view.classes[..., None] == np.arange(NO_GAP + 1)
        patches = labels.reshape(_PATCHES, PATCH_PX, _PATCHES, PATCH_PX, -1).mean((1, 3), np.float32)
        shares.append(patches.reshape(_PATCHES**2, -1))
    return np.concatenate(features), np.concatenate(shares)


def _choose_view(rng: Rng, photos: Photos) -> TiledScene:
    if rng.random() < _UNTILED_SHARE:
        return sample_untiled(rng, photos, _PATCHES * PATCH_PX)
    scene = render_plain(rng, photos.stock, _SCENE_PX, is_real=rng.random() < _REAL_SHARE)
    return crop_scene(rng, scene, _PATCHES * PATCH_PX, least_share=0.7)


def fit_head(features: Array, shares: Array, seed: int) -> nn.Module:
    """Fit a perceptron. Strong dropout keeps it from resting on what only synthetic walls have."""
    rng, width = np.random.default_rng(seed), features.shape[1]
    layers = nn.BatchNorm1d(width, affine=False), nn.Dropout(0.3), nn.Linear(width, _HIDDEN), nn.ReLU()
    head = nn.Sequential(*layers, nn.Linear(_HIDDEN, 3))
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.3)
    for step in range(_STEPS):
        rows = rng.integers(len(features), size=_BATCH)
        optimiser.param_groups[0]["lr"] = 3e-3 * min((step + 1) / 30, 1 - step / _STEPS)
        cross_entropy(
            head(torch.from_numpy(features[rows]).float()), torch.from_numpy(shares[rows])
        ).backward()
        optimiser.step()
        optimiser.zero_grad()
    return head.eval()
