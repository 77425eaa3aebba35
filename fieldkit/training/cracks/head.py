"""This module trains the crack head on the patches that hold the candidates of labelled pictures."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fieldkit.core.arrays import Array
from fieldkit.core.progress import track
from fieldkit.detect.crack_classifier import shipped_classifier
from fieldkit.detect.crack_head import CrackHead
from fieldkit.detect.detector import Detector
from fieldkit.detect.line_context import prior_log_odds
from fieldkit.detect.settings import DetectSettings
from fieldkit.features.encoder import load_encoder
from fieldkit.features.grid import PatchGrid, resize_to_patches
from fieldkit.training.common.files import guard_model
from fieldkit.training.common.perceptron import PatchPerceptron, PerceptronOptions, embed_cached, fit_patches
from fieldkit.training.cracks.examples import EXAMPLE_COUNT, make_examples
from fieldkit.training.cracks.train import LabelledStretches, label_stretches, weighed_source

_IMPORTANCE = {
    "sound": 3,
    "cmp-facades": 2,
    "masonry-dais": 2,
    "glazed": 0.5,
    "planted": 0.5,
    "synthetic": 0.4,
}
_PATCHES = (8, 20)  # across a picture, so that the head meets cracks at every scale that detection uses


@dataclass(frozen=True)
class EncodedStretches:
    source: str
    stretches: LabelledStretches
    grid: PatchGrid
    features: Array


def train_crack_head(
    data: Path, marks: Path, pictures: Path, output: Path, seed: int = 0, *, overwrite: bool = False
) -> None:
    """Train on the pictures of the crack classifier, and write the head. The features are kept beside it."""
    guard, encoder = guard_model("crack-head", output, None, overwrite), load_encoder()
    rng, detector, encoded = np.random.default_rng(seed), Detector(DetectSettings()), []
    for source, photo in track(make_examples(data, marks, pictures, rng), "Encoding", EXAMPLE_COUNT):
        if stretches := label_stretches(photo, detector):
            grid = PatchGrid.of_patches(photo.mask.shape, len(photo.mask) / rng.integers(*_PATCHES))
            features = embed_cached(encoder, output, resize_to_patches(photo.rgb, grid.shape))
            encoded.append(EncodedStretches(weighed_source(source, photo), stretches, grid, features))
    head = fit_crack_head(encoded, PerceptronOptions(seed=seed))
    with guard.drafts() as drafts:
        head.write(drafts[output], CrackHead.classes)


def fit_crack_head(pictures: Iterable[EncodedStretches], options: PerceptronOptions) -> PatchPerceptron:
    """Fit what must be added to the classifier's log odds, so that the two together are calibrated."""
    features, on_crack, priors, weights = map(
        np.concatenate, zip(*map(_pool_by_patch, pictures), strict=True)
    )
    targets, offsets = torch.from_numpy(on_crack).float(), torch.from_numpy(priors).float()

    def loss(logits: Tensor, batch: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits[:, 0] + offsets[batch], targets[batch])

    return fit_patches(torch.from_numpy(features), weights, 1, loss, options)


def _pool_by_patch(picture: EncodedStretches) -> tuple[Array, Array, Array, Array]:
    """Return each crossed patch's features, share on a crack, prior log odds and weight."""
    stretches, grid = picture.stretches, picture.grid
    numbers = grid.sample(np.arange(np.prod(grid.shape)).reshape(grid.shape), stretches.centres)
    crossed, patch_of = np.unique(numbers, return_inverse=True)
    priors = prior_log_odds(shipped_classifier().probabilities(stretches.features).clip(0.01, 0.99))
    length_px, on_crack, priors = (
        np.bincount(patch_of, stretches.length_px * values) for values in (1, stretches.on_crack, priors)
    )
    features = picture.features.reshape(-1, picture.features.shape[-1])[crossed]
    return features, on_crack / length_px, priors / length_px, length_px * _IMPORTANCE.get(picture.source, 1)
