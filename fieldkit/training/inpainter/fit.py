"""The training loop: fidelity first, then the adversarial game at a low weight."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d, softplus

from fieldkit.core.arrays import Array
from fieldkit.restore.prefill import membrane, network_input
from fieldkit.training.common.learner import Learner, fast_arithmetic
from fieldkit.training.inpainter.damage import KINDS, damage_mask
from fieldkit.training.inpainter.networks import LOW_PX, Discriminators, Generator
from fieldkit.training.inpainter.paintings import paint

_ADVERSARIAL_FROM = 0.9  # of the way through
_ADVERSARIAL_WEIGHT = 0.01  # more buys invented texture with fidelity, and the wall's own grain is better
_GUIDE_WEIGHT = 0.15
_JUDGE_RATE = 5e-4
_WARM_UP_STEPS = 40
_FLOOR = 0.025  # of white: errors well below this are not worth learning from
_SOBEL = torch.tensor([[1.0, 0, -1], [2, 0, -2], [1, 0, -1]]) / 4


def batches(patches: Array, painted_share: float, size: int, seed: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Endless pairs: what the network sees of patches that were given damage, and the patches in 0..1.

    A patch's fourth band says where it is sound. Real damage is hidden from the network, and never scored.
    """
    random = np.random.default_rng(seed)
    while True:
        pairs = [
            _pair(patch, painted_share, random) for patch in patches[random.integers(len(patches), size=size)]
        ]
        bands, truth = (
            torch.from_numpy(np.stack(side)).contiguous(memory_format=torch.channels_last)
            for side in zip(*pairs, strict=True)
        )
        yield bands, truth


def _pair(patch: Array, painted_share: float, random: np.random.Generator) -> tuple[Array, Array]:
    patch = np.rot90(patch[:: random.choice([1, -1])], int(random.integers(4)))
    rgb, sound = patch[..., :3].astype(np.float32) / 255, patch[..., 3] > 0
    if random.random() < painted_share:
        rgb = paint(rgb, random)
    elif random.random() < painted_share:
        grey = rgb.mean(axis=2, keepdims=True)
        rgb = (grey + random.uniform(0.5, 2.5) * (rgb - grey)[..., random.permutation(3)]).clip(0, 1)
    known = sound.copy()
    for kind in random.choice(list(KINDS), 2, p=(0.3, 0.15, 0.25, 0.3)):
        known &= ~damage_mask(
            kind, known.shape, random.uniform(0.04, 0.2), int(random.integers(16, 72)), random
        )
    return network_input(membrane(rgb, known), known), np.moveaxis(np.dstack([rgb, sound]), 2, 0).astype(
        np.float32
    )


class Game:
    """The generator, the discriminators that judge it, and the optimisers of each."""

    def __init__(self, generator: Generator, learning_rate: float, device: torch.device) -> None:
        self.generator = generator.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.discriminators = Discriminators().to(device)
        self.maker, self.judge = Learner(self.generator), Learner(self.discriminators)
        self.learning_rate, self.device, self.steps = learning_rate, device, 0

    def play(self, bands: Tensor, truth: Tensor, done: float) -> None:
        """Take one step, when the share ``done`` of the training is over."""
        bands, truth = bands.to(self.device), truth.to(self.device)
        hole, adversarial = bands[:, 3:4], done >= _ADVERSARIAL_FROM
        self.steps += 1
        with fast_arithmetic(self.device):
            stages = self.generator.stages(bands)
            truth = torch.lerp(stages[0].detach(), truth[:, :3], truth[:, 3:])
            loss = _fidelity(stages, truth, hole)
            if adversarial:
                loss = loss + _ADVERSARIAL_WEIGHT * softplus(-self.discriminators(stages[0], hole)).mean()
        self.maker.descend(loss, self.learning_rate * min(self.steps / _WARM_UP_STEPS, 1, 1.5 * (1 - done)))
        if adversarial:
            with fast_arithmetic(self.device):
                verdicts = self.discriminators(
                    torch.cat([stages[0].detach(), truth]), torch.cat([hole, hole])
                )
            forged, genuine = verdicts.chunk(2)
            self.judge.descend(softplus(forged).mean() + softplus(-genuine).mean(), _JUDGE_RATE)


def _fidelity(stages: tuple[Tensor, Tensor, Tensor], truth: Tensor, hole: Tensor) -> Tensor:
    """The log of each patch's squared error: in the picture, its low frequencies and its edges."""
    picture, low, edges = (stage - truth for stage in stages)
    sobel = torch.stack([_SOBEL, _SOBEL.T])[:, None].to(truth)
    errors = picture, avg_pool2d(low, LOW_PX), conv2d(edges.mean(dim=1, keepdim=True), sobel)
    share = hole.mean(dim=(1, 2, 3))
    whole, *guides = ((e.square().mean(dim=(1, 2, 3)) / share + _FLOOR**2).log().mean() for e in errors)
    return whole + _GUIDE_WEIGHT * sum(guides)
