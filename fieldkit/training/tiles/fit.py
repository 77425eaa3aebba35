"""The training loop: a pool of walls that is renewed as it goes, and YOLO's own loss."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fieldkit.synth.tiled.wall import TiledWall
from fieldkit.synth.walls.photos import Stock
from fieldkit.training.common.learner import Learner, best_device
from fieldkit.training.tiles.scenes import CROP_PX, crop, synthetic_scene

BATCH = 16
_POOL = 300
_LOST_WEIGHT = 2.0  # beds are few, and they are what is reported


def fit(
    model: Any, own: Sequence[TiledWall], stock: Stock, shares: Iterable[float], rate: float, seed: int
) -> int:
    """Take a step for each of ``shares`` of the whole run, and return how many that was.

    Half of a batch is ``own``, if there are any.
    """
    rng, device = np.random.default_rng(seed), best_device()
    model.to(device, memory_format=torch.channels_last).train()
    model.class_weights = torch.tensor([1, _LOST_WEIGHT])
    learner = Learner(model)
    pool = [synthetic_scene(rng, stock) for _ in range(BATCH)]
    for step, done in enumerate(shares):
        pool = [*pool[-_POOL:], synthetic_scene(rng, stock)]
        sources = [own if own and slot % 2 else pool for slot in range(BATCH)]
        batch = _batch([crop(rng, walls[int(rng.integers(len(walls)))]) for walls in sources])
        loss = model.loss({name: values.to(device) for name, values in batch.items()})[0].sum() / BATCH
        learner.descend(loss, rate * min((step + 1) / 40, 1, 0.01 + (1 - done) / 0.7))
    return step + 1


def _batch(crops: list[TiledWall]) -> dict[str, Tensor]:
    boxes = np.concatenate([view.boxes for view in crops]) / CROP_PX
    batch = {
        "img": np.stack([view.rgb for view in crops]).transpose(0, 3, 1, 2) / np.float32(255),
        "batch_idx": np.repeat(np.arange(len(crops)), [len(view.lost) for view in crops]),
        "cls": np.concatenate([view.lost for view in crops]),
        "bboxes": np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]),
    }
    return {name: torch.from_numpy(values).float() for name, values in batch.items()}
