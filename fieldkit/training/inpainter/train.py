"""This module trains an ONNX inpainter on the sound parts of a mural."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d, softplus

from fieldkit.core.arrays import Array
from fieldkit.core.messages import inform
from fieldkit.restore.inpainter import INPUT, OUTPUT, SHIPPED_MODEL
from fieldkit.restore.prefill import build_network_input, membrane_fill
from fieldkit.training.common.batches import stream_batches
from fieldkit.training.common.files import guard_model
from fieldkit.training.common.layers import discriminator_loss
from fieldkit.training.common.loop import best_device, mixed_precision, require_finite, training_progress
from fieldkit.training.common.onnx_file import load_weights, to_onnx, write_half
from fieldkit.training.common.optimisers import MuonAdam
from fieldkit.training.inpainter.damage import KINDS, damage_mask
from fieldkit.training.inpainter.networks import LOW_PX, Discriminators, InpaintingUNet, PretrainedContext
from fieldkit.training.inpainter.paintings import paint
from fieldkit.training.inpainter.patches import cut_sound_patches

_PATCH_PX, _MOST_PATCHES = 128, 8000
_FRESH_RATE, _TUNING_RATE = 1.5e-3, 4e-4
_FRESH_SCALES, _TUNING_SCALES = (1, 1, 0.8, 0.6, 0.35), (1, 1, 0.8, 0.6)
_FRESH_PAINTED = 0.3
_ADVERSARIAL_FROM = 0.9  # of the way through
_ADVERSARIAL_WEIGHT = 0.01  # more buys invented texture with fidelity, and the wall's own grain is better
_GUIDE_WEIGHT = 0.15
_DISCRIMINATOR_RATE = 5e-4
_WARM_UP_STEPS = 40
_FLOOR = 0.025  # of white: errors well below this are not worth learning from
_SOBEL = torch.tensor([[1.0, 0, -1], [2, 0, -2], [1, 0, -1]]) / 4


def train_inpainter(
    data: Sequence[Path],
    output: Path,
    minutes: float,
    steps: int | None = None,
    *,
    mask: Path | None = None,
    start: Path | None = SHIPPED_MODEL,
    vit: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Train for ``minutes``, or for ``steps`` if given, from the weights of ``start`` or from scratch.

    ``data`` are pictures, folders of them, or output folders. ``mask`` marks a single picture's damage.
    """
    guard = guard_model("inpainter", output, start, overwrite)
    torch.manual_seed(seed)
    generator, device = InpaintingUNet(), best_device()
    if start:
        load_weights(generator, start, "'fieldkit train inpainter'")
    if vit:
        generator.vit = PretrainedContext(vit)
    size = 32 if device.type == "cuda" else 4
    count = min(size * steps, _MOST_PATCHES) if steps else _MOST_PATCHES
    rate, scales = (_TUNING_RATE, _TUNING_SCALES) if start else (_FRESH_RATE, _FRESH_SCALES)
    patches = cut_sound_patches(data, mask, count, _PATCH_PX, scales, seed)

    inform(f"Training on {len(patches)} patches, on the {'GPU' if device.type == 'cuda' else 'CPU'}.")
    generator.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    pairs = stream_batches(partial(batches, patches, 0 if start else _FRESH_PAINTED, size), seed, device)
    taken = fit(generator, pairs, training_progress(60 * minutes, steps), rate)
    inform(f"Trained for {taken} steps.")
    require_finite(generator)
    with guard.drafts() as drafts:
        # The model takes one image whose sides are any multiples of 16, from 48 px.
        example = torch.from_numpy(
            build_network_input(np.zeros((64, 96, 3), np.float32), np.ones((64, 96), bool))
        )
        write_half(to_onnx(generator, {INPUT: example[None]}, [OUTPUT], (2, 3)), drafts[output])


def batches(
    patches: Array, painted_share: float, size: int, rng: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield endless batches of network inputs with synthetic holes, and their targets in 0..1.

    A patch's fourth band says where it is sound. Real damage is hidden from the network, and never scored.
    """
    while True:
        chosen = patches[rng.integers(len(patches), size=size)]
        pairs = [_make_pair(patch, painted_share, rng) for patch in chosen]
        bands, truth = (
            torch.from_numpy(np.stack(side)).contiguous(memory_format=torch.channels_last)
            for side in zip(*pairs, strict=True)
        )
        yield bands, truth


def _make_pair(patch: Array, painted_share: float, rng: np.random.Generator) -> tuple[Array, Array]:
    patch = np.rot90(patch[:: rng.choice([1, -1])], int(rng.integers(4)))
    rgb, sound = patch[..., :3].astype(np.float32) / 255, patch[..., 3] > 0
    if rng.random() < painted_share:
        rgb = paint(rgb, rng)
    elif rng.random() < painted_share:
        grey = rgb.mean(axis=2, keepdims=True)
        rgb = (grey + rng.uniform(0.5, 2.5) * (rgb - grey)[..., rng.permutation(3)]).clip(0, 1)
    known = sound.copy()
    for kind in rng.choice(list(KINDS), 2, p=(0.3, 0.15, 0.25, 0.3)):
        share, across_px = rng.uniform(0.04, 0.2), int(rng.integers(16, 72))
        known &= ~damage_mask(kind, known.shape, share, across_px, rng)
    truth = np.moveaxis(np.dstack([rgb, sound]), 2, 0).astype(np.float32)
    return build_network_input(membrane_fill(rgb, known), known), truth


def fit(
    generator: InpaintingUNet, pairs: Iterator[tuple[Tensor, Tensor]], progress: Iterable[float], rate: float
) -> int:
    """Take one training step for each fraction done in ``progress``, and return the number of steps."""
    device = next(generator.parameters()).device
    discriminators = Discriminators().to(device)
    optimiser, discriminator_optimiser = MuonAdam(generator.train()), MuonAdam(discriminators)
    for number, done in enumerate(progress, start=1):
        bands, truth = (side.to(device) for side in next(pairs))
        hole, adversarial = bands[:, 3:4], done >= _ADVERSARIAL_FROM
        with mixed_precision(device):
            stages = generator.stages(bands)
            truth = torch.lerp(stages[0].detach(), truth[:, :3], truth[:, 3:])
            loss = _pixel_loss(stages, truth, hole)
            if adversarial:
                loss = loss + _ADVERSARIAL_WEIGHT * softplus(-discriminators(stages[0], hole)).mean()
        optimiser.step(loss, rate * min(number / _WARM_UP_STEPS, 1, 1.5 * (1 - done)))
        if adversarial:
            with mixed_precision(device):
                logits = discriminators(torch.cat([stages[0].detach(), truth]), torch.cat([hole, hole]))
            discriminator_optimiser.step(discriminator_loss(logits), _DISCRIMINATOR_RATE)
    return number


def _pixel_loss(stages: tuple[Tensor, Tensor, Tensor], truth: Tensor, hole: Tensor) -> Tensor:
    """Return the log of each patch's squared error in the image, its low frequencies and its edges."""
    picture, low, edges = (stage - truth for stage in stages)
    sobel = torch.stack([_SOBEL, _SOBEL.T])[:, None].to(truth)
    errors = picture, avg_pool2d(low, LOW_PX), conv2d(edges.mean(dim=1, keepdim=True), sobel)
    share = hole.mean(dim=(1, 2, 3))
    whole, *guides = ((e.square().mean(dim=(1, 2, 3)) / share + _FLOOR**2).log().mean() for e in errors)
    return whole + _GUIDE_WEIGHT * sum(guides)
