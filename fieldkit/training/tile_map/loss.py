"""This module holds the losses of the tile map. Labels are shares: of each class, and of ``NO_GAP``."""

import torch
from torch import Tensor

from fieldkit.tilework.tile_map import GAP, OTHER, TILE
from fieldkit.training.tile_map.dataset import NO_GAP

_MASONRY_AS_TILE = 1.5  # what it costs to take a real wall without gaps for tilework


def cross_entropy(logits: Tensor, shares: Tensor) -> Tensor:
    logs = logits.log_softmax(1)
    no_gap = torch.logaddexp(logs[:, OTHER], logs[:, TILE] - _MASONRY_AS_TILE)
    return -(logs * shares[:, :NO_GAP]).sum(1).mean() - (no_gap * shares[:, NO_GAP]).mean()


def map_loss(outputs: Tensor, shares: Tensor, pitches: Tensor) -> Tensor:
    """Add cross-entropy, the error of the pitch, and a Dice loss by crop, which makes small gaps count."""
    logits, log_pitches = outputs.contiguous().split([3, 2], 1)
    found, lost = logits.softmax(1)[:, GAP] * shares.sum(1), shares[:, GAP]
    dice = (2 * (found * lost).sum((1, 2)) + 20) / ((found + lost).sum((1, 2)) + 20)
    tiled = (shares[:, TILE] + lost) * pitches[:, :1, None].isfinite()
    errors = (log_pitches - pitches.nan_to_num()[..., None, None]).abs().mean(1)
    return cross_entropy(logits, shares) + 0.7 * (1 - dice.mean()) + 0.7 * (errors * tiled).mean()
