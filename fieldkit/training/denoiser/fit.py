"""The training loop: fidelity first, then the adversarial game at a low weight."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, softplus

from fieldkit.core.arrays import Array
from fieldkit.training.common.learner import Learner, fast_arithmetic
from fieldkit.training.denoiser.networks import Discriminator, Generator
from fieldkit.training.denoiser.noise import make_pairs
from fieldkit.training.denoiser.scenes import vary

log = logging.getLogger(__name__)

ADVERSARIAL_FROM = 0.8  # of the way through
# Kept low because invented texture is false evidence.
ADVERSARIAL_WEIGHT = 0.02
_JUDGE_RATE = 5e-4
_WARM_UP_STEPS = 50
_GAUGE_WEIGHT = 0.3
_FLOOR = 1.5 / 255  # errors well below this are lost in rounding to 8 bits


@dataclass(frozen=True)
class Schedule:
    """Training ends after ``seconds``, or after ``steps`` if that is given."""

    seconds: float
    steps: int | None
    learning_rate: float


def fit(generator: Generator, patches: Array, schedule: Schedule, device: torch.device) -> Iterator[float]:
    """Train ``generator`` in place on clean ``patches``, yielding the share done after each step."""
    discriminator = Discriminator()
    maker, judge = Learner(generator.to(device)), Learner(discriminator.to(device))
    done, started = 0.0, time.monotonic()
    for number, (noisy, clean) in enumerate(_batches(patches, device), start=1):
        adversarial = done >= ADVERSARIAL_FROM
        with fast_arithmetic(device):
            restored, level = generator(noisy)
            loss = _fidelity(restored, clean) + _GAUGE_WEIGHT * _gauge_error(level, noisy - clean)
            if adversarial:
                loss = loss + ADVERSARIAL_WEIGHT * softplus(-discriminator(noisy, restored)).mean()
        maker.descend(loss, schedule.learning_rate * min(number / _WARM_UP_STEPS, 1 - done))
        if adversarial:
            with fast_arithmetic(device):
                verdicts = discriminator(torch.cat([noisy, noisy]), torch.cat([restored.detach(), clean]))
            forged, genuine = verdicts.chunk(2)
            judge.descend(softplus(forged).mean() + softplus(-genuine).mean(), _JUDGE_RATE)
        done = number / schedule.steps if schedule.steps else (time.monotonic() - started) / schedule.seconds
        yield min(done, 1)
        if done >= 1:
            log.info("Trained for %d steps of %d patches.", number, len(noisy))
            return


def _batches(patches: Array, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
    """Endless pairs. Scenes are cut in four and shuffled, since many small steps learn most in a given time.

    Making a pair costs half as much as learning from it, so each is used twice, once turned over.
    """
    size = 128 if device.type == "cuda" else 8
    bank, half = torch.from_numpy(patches).to(device), patches.shape[1] // 2
    while True:
        chosen = bank[torch.randint(len(bank), (4 * size,), device=device)]
        pairs = torch.cat(make_pairs(vary(chosen.permute(0, 3, 1, 2).contiguous() / 255)), dim=1)
        quarters = torch.cat([quarter for strip in pairs.split(half, 2) for quarter in strip.split(half, 3)])
        for turned in (quarters, quarters.transpose(2, 3).flip(2)):
            for batch in turned[torch.randperm(len(turned))].split(size):
                noisy, clean = (
                    side.contiguous(memory_format=torch.channels_last) for side in batch.chunk(2, 1)
                )
                yield noisy, clean


def _fidelity(restored: Tensor, clean: Tensor) -> Tensor:
    """The log of each picture's squared error, so that faint noise counts as much as strong."""
    return ((restored - clean).square().mean(dim=(1, 2, 3)) + _FLOOR**2).log().mean()


def _gauge_error(level: Tensor, noise: Tensor) -> Tensor:
    by_block = avg_pool2d(noise.square().mean(dim=1, keepdim=True), 8)
    true_level = avg_pool2d(by_block, 3, 1, 1, count_include_pad=False).sqrt()
    return ((level - true_level).abs() / (true_level + 2 * _FLOOR)).mean()
