"""This module fits the area head, a small perceptron, to the features of labelled patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fieldkit.core.arrays import Array
from fieldkit.detect.area_head import DECAY, HEAD_CLASSES
from fieldkit.features.encoder import PATCH_PX
from fieldkit.training.areas.examples import UNLABELLED, TrainingView
from fieldkit.training.common.perceptron import PatchPerceptron, PerceptronOptions, fit_patches

_LEAST_LABELLED = 0.7  # of a patch
# The head gives these log odds more than it was taught. Stains would spread over every mottled wall.
_BIASES = {"stain": -1.3, "vegetation": 0.4, "growth": 0.4}


@dataclass(frozen=True)
class HeadOptions(PerceptronOptions):
    members: int = 4
    steps: int = 1500
    batch: int = 384
    dropout: float = 0.3
    synthetic_weight: float = 0.5
    decay_share: float = 0.35  # of the patches in a batch, those that show decay
    overlooked: float = 0.05  # the odds of a class in the pixels of a set that does not label it


@dataclass(frozen=True)
class LabelledPatches:
    features: Tensor
    shares: Tensor  # of each class in the patch, and last of what is unlabelled
    log_priors: Tensor  # of each class, for the unlabelled share
    weights: Array  # the chance of being drawn


def collect_patches(views: Sequence[tuple[TrainingView, Array]], options: HeadOptions) -> LabelledPatches:
    """Weigh the patches so that a picture's classes count by the root of their area, and rare decay more."""
    features, shares, log_priors, weights, leading = [], [], [], [], []
    for view, grid in views:
        patches = view.mask.reshape(len(grid), PATCH_PX, -1, PATCH_PX)
        share = np.stack([(patches == index).mean(axis=(1, 3)) for index in range(UNLABELLED + 1)], axis=2)
        share = share[used := share.sum(axis=2) >= _LEAST_LABELLED]
        features.append(grid[used])
        shares.append(share / share.sum(axis=1, keepdims=True))
        log_priors.append(np.tile(_log_priors(view, options), (len(share), 1)))
        leading.append(classes := share.argmax(axis=1))
        trust = options.synthetic_weight if view.source == "synthetic" else 1
        weights.append(trust / np.sqrt(np.bincount(classes)[classes] + 20.0))
    weight, leads = np.concatenate(weights), np.concatenate(leading)
    is_decay = np.isin(leads, [HEAD_CLASSES.index(name) for name in DECAY])
    weight[is_decay] /= np.sqrt(np.bincount(leads, weight)[leads[is_decay]])
    for part, total in ((is_decay, options.decay_share), (~is_decay, 1 - options.decay_share)):
        weight[part] *= total / weight[part].sum()
    x, y, priors = (torch.from_numpy(np.concatenate(arrays)) for arrays in (features, shares, log_priors))
    return LabelledPatches(x, y, priors, weight)


def _log_priors(view: TrainingView, options: HeadOptions) -> Array:
    return np.log(
        [1 if name in view.unlabelled else options.overlooked for name in HEAD_CLASSES], dtype=np.float32
    )


def fit_head(patches: LabelledPatches, options: HeadOptions) -> PatchPerceptron:
    biases = torch.tensor([_BIASES.get(name, 0.0) for name in HEAD_CLASSES])

    def loss(logits: Tensor, batch: Tensor) -> Tensor:
        log_p = (logits - biases).log_softmax(1)
        unlabelled = (log_p + patches.log_priors[batch]).logsumexp(1, keepdim=True)
        return -(patches.shares[batch].float() * torch.cat([log_p, unlabelled], 1)).sum(1).mean()

    return fit_patches(patches.features, patches.weights, len(HEAD_CLASSES), loss, options)
