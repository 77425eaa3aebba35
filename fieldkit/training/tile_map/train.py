"""This module trains the tile map's network on synthetic facades and on real walls without gaps."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fieldkit.features.encoder import load_encoder
from fieldkit.synth.noise import Rng
from fieldkit.tilework.tile_map import USUAL_PITCH_PX
from fieldkit.training.common.batches import stream_batches
from fieldkit.training.common.files import guard_model
from fieldkit.training.common.loop import best_device, require_finite, training_progress
from fieldkit.training.common.onnx_file import to_onnx, write_half
from fieldkit.training.common.optimisers import MuonAdam
from fieldkit.training.tile_map.dataset import (
    NO_GAP,
    Photos,
    TiledScene,
    crop_scene,
    read_photos,
    render_scene,
    sample_untiled,
)
from fieldkit.training.tile_map.head import encode_views, fit_head
from fieldkit.training.tile_map.loss import map_loss
from fieldkit.training.tile_map.network import TileMapNet

_RATE = 6e-3
_SYNTHETIC, _REAL = 6, 2  # crops in a batch
_GPU_BATCHES = 4  # A GPU takes this many at once.
_POOL, _RENEWED = 600, 0.6


def train_tile_map(data: Path, output: Path, steps: int, seed: int = 0, *, overwrite: bool = False) -> None:
    """Train from scratch. ``data`` is the folder of public data sets."""
    guard = guard_model("tile-map", output, None, overwrite)
    photos = read_photos(data)
    torch.manual_seed(seed)
    network = TileMapNet()
    fit(network, photos, training_progress(0, steps), _RATE, seed)
    require_finite(network)
    with guard.drafts() as drafts:
        write_model(network, drafts[output])


def train_tile_head(data: Path, output: Path, views: int, seed: int = 0, *, overwrite: bool = False) -> None:
    guard = guard_model("tile-map", output, None, overwrite)
    features, shares = encode_views(read_photos(data), load_encoder(), views, seed)
    torch.manual_seed(seed)
    head = fit_head(features, shares, seed)
    require_finite(head)
    with guard.drafts() as drafts:
        write_half(
            to_onnx(head, {"features": torch.zeros(4, features.shape[1])}, ["logits"], (0,)), drafts[output]
        )


def write_model(network: TileMapNet, path: Path) -> None:
    write_half(to_onnx(network, {"image": torch.zeros(2, 3, 128, 160)}, ["map"], (0, 2, 3)), path)


def fit(network: TileMapNet, photos: Photos, progress: Iterable[float], rate: float, seed: int) -> None:
    """Take a step for each fraction done in ``progress``."""
    device = best_device()
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = MuonAdam(network)
    batches = stream_batches(
        partial(_batches, photos, _GPU_BATCHES if device.type == "cuda" else 1), seed, device
    )
    for step, done in enumerate(progress):
        images, shares, pitches = (part.to(device) for part in next(batches))
        loss = map_loss(network(images), shares, pitches)
        optimiser.step(loss, rate * min((step + 1) / 40, 1, 0.02 + (1 - done) / 0.6))


def _batches(photos: Photos, joined: int, rng: Rng) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield endless batches, from a pool of scenes that is renewed as it goes."""
    pool = [render_scene(rng, photos) for _ in range(10 * _SYNTHETIC)]
    while True:
        crops = []
        for _ in range(joined):
            pool = [*pool[-_POOL:], render_scene(rng, photos)] if rng.random() < _RENEWED else pool
            crops += [crop_scene(rng, pool[index]) for index in rng.integers(len(pool), size=_SYNTHETIC)]
            crops += [sample_untiled(rng, photos) for _ in range(_REAL)]
        yield _collate(crops)


def _collate(crops: Sequence[TiledScene]) -> tuple[Tensor, Tensor, Tensor]:
    """Return the images, the share of each label in each 2 x 2 pixels, and the logarithms of the pitches."""
    images = torch.from_numpy(np.stack([crop.rgb for crop in crops])).permute(0, 3, 1, 2) / 255
    labels = np.stack([crop.classes for crop in crops])[:, None] == np.arange(NO_GAP + 1)[:, None, None]
    pitches = np.log(np.stack([crop.pitch_xy for crop in crops]) / USUAL_PITCH_PX)
    return (
        images,
        nn.functional.avg_pool2d(torch.from_numpy(labels).float(), 2),
        torch.tensor(pitches).float(),
    )
