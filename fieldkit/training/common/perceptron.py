"""This module fits a small perceptron to the encoder's features, which it keeps on disk."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fieldkit.core.arrays import Array
from fieldkit.core.files import replacing
from fieldkit.core.progress import track
from fieldkit.features.encoder import FEATURE_LAYERS, WEIGHTS_SHA256, Encoder
from fieldkit.training.common.onnx_file import to_onnx, write_half

_LEARNING_RATE = 1e-3


@dataclass(frozen=True)
class PerceptronOptions:
    members: int = 1  # Each is trained on its own batches, and their logits are averaged.
    hidden: int = 128
    steps: int = 800
    batch: int = 256
    dropout: float = 0.5
    decay: float = 0.1
    seed: int = 0


class PatchPerceptron(nn.Module):
    def __init__(self, sample: Tensor, outputs: int, options: PerceptronOptions) -> None:
        super().__init__()
        self.mean: Tensor
        self.gain: Tensor
        self.register_buffer("mean", sample.mean(0))
        self.register_buffer("gain", 1 / sample.std(0))
        self.members = nn.ModuleList(
            nn.Sequential(
                nn.Dropout(options.dropout),
                nn.Linear(sample.shape[1], options.hidden),
                nn.ReLU(),
                nn.Linear(options.hidden, outputs),
            )
            for _ in range(options.members)
        )

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.gain

    def forward(self, features: Tensor) -> Tensor:
        standard = self.standardise(features)
        return torch.stack([member(standard) for member in self.members]).mean(0)

    def write(self, path: Path, class_names: tuple[str, ...]) -> None:
        model = to_onnx(self, {"features": torch.zeros(2, len(self.mean))}, ["logits"], [0])
        write_half(model, path, {"class_names": class_names, "encoder": WEIGHTS_SHA256})


def fit_patches(
    features: Tensor,
    weights: Array,
    outputs: int,
    loss: Callable[[Tensor, Tensor], Tensor],
    options: PerceptronOptions,
) -> PatchPerceptron:
    """Draw batches of patches by their ``weights``. ``loss`` takes the logits and the patches' indices."""
    torch.manual_seed(options.seed)
    rng, shape = np.random.default_rng(options.seed), (options.members, options.steps, options.batch)
    drawn = torch.from_numpy(rng.choice(len(weights), shape, p=weights / weights.sum()))
    head = PatchPerceptron(features[drawn[0, :20].ravel()].float(), outputs, options)
    for member, batches in zip(head.members, drawn, strict=True):
        optimiser = torch.optim.AdamW(member.parameters(), _LEARNING_RATE, weight_decay=options.decay)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, _LEARNING_RATE, options.steps, pct_start=0.1
        )
        for batch in track(batches, "Training the head", options.steps):
            optimiser.zero_grad()
            loss(member(head.standardise(features[batch].float())), batch).backward()
            optimiser.step()
            schedule.step()
    return head.eval()


def embed_cached(encoder: Encoder, model: Path, rgb: Array) -> Array:
    """Return a picture's features. They are kept beside ``model``, so that no training encodes it again."""
    (folder := model.with_name(f"features-{'-'.join(map(str, FEATURE_LAYERS))}")).mkdir(exist_ok=True)
    path = folder / f"{hashlib.sha256(np.ascontiguousarray(rgb).data).hexdigest()[:32]}.npy"
    if not path.is_file():
        with replacing(path) as draft, draft.open("wb") as file:
            np.save(file, encoder.embed(rgb))
    return np.load(path)
