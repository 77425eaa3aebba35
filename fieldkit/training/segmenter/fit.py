"""This module is the segmenter's training loop, with a checkpoint to resume from after an interruption."""

import copy
import math
import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from fieldkit.core.errors import InputError
from fieldkit.core.files import replacing
from fieldkit.core.progress import step
from fieldkit.training.common.batches import use_one_thread
from fieldkit.training.common.loop import mixed_precision, require_finite
from fieldkit.training.common.optimisers import Muon, apply_gradients, muon_for_wide_kernels
from fieldkit.training.segmenter.batches import ReplayBuffer, SceneDataset
from fieldkit.training.segmenter.losses import false_positive_scores, partial_loss
from fieldkit.training.segmenter.networks import Segmenter
from fieldkit.training.segmenter.options import SegmenterOptions

_SAVE_EVERY_S = 60
_WARM_UP_SHARE = 0.03
_AVERAGE_EVERY = 8
_STATE_DICTS = ("network", "average", "muon", "adam")
_PLAIN_VALUES = ("peak_rate", "settled_statistics", "bias", "steps_done")


@dataclass
class TrainingState:
    """This state holds everything that training changes, and so everything that a checkpoint stores."""

    network: Segmenter
    peak_rate: float
    settled_statistics: bool  # keep the batch-norm statistics that the network came with
    bias: dict[int, float]  # that of the starting model, which the written one keeps
    steps_done: int = 0
    average: Segmenter = field(init=False)  # of the recent weights: the model that is written
    muon: Muon = field(init=False)
    adam: torch.optim.AdamW = field(init=False)

    def __post_init__(self) -> None:
        self.average = copy.deepcopy(self.network).eval()
        self.muon, others = muon_for_wide_kernels(list(self.network.parameters()))
        self.adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True)

    def save(self, path: Path) -> None:
        state = {name: getattr(self, name).state_dict() for name in _STATE_DICTS}
        state |= {name: getattr(self, name) for name in _PLAIN_VALUES}
        with replacing(path) as draft:
            torch.save(state, draft)

    def restore(self, path: Path) -> None:
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            for name in _STATE_DICTS:
                getattr(self, name).load_state_dict(state[name])
            for name in _PLAIN_VALUES:
                setattr(self, name, state[name])
        except (OSError, RuntimeError, KeyError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(
                f"{path} is missing, damaged, or of another architecture. Start again without --resume."
            ) from error


@contextmanager
def _flush_denormals() -> Iterator[None]:
    """Flush denormals, which the least likely classes produce and which are slow, only within the block."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_flush_denormals()
def fit(state: TrainingState, scenes: SceneDataset, options: SegmenterOptions, checkpoint: Path) -> None:
    """Train until ``options.steps`` are done or ``options.minutes`` are over."""
    device, fresh, first = next(state.network.parameters()).device, options.fresh_scenes, state.steps_done
    on_gpu = device.type == "cuda"
    loader = DataLoader(
        scenes, fresh, sampler=range(first * fresh, options.steps * fresh), num_workers=options.workers,
        pin_memory=on_gpu, worker_init_fn=use_one_thread, prefetch_factor=8 if options.workers else None,
    )  # fmt: skip
    buffer = ReplayBuffer(fresh * (max(256, options.reuse)), options.scene_px, device)
    for module in state.network.modules():
        module.train(not (state.settled_statistics and isinstance(module, nn.BatchNorm2d)))
        if isinstance(module, nn.Conv2d) and module.groups > 1 and not on_gpu:
            _keep_full_precision(module)
    torch.manual_seed(options.seed + first)

    started = saved = time.monotonic()
    begun, shown = first / options.steps, 0
    with step("Training", options.steps - first) as advance:
        for new_scenes in loader:
            spent = (time.monotonic() - started) / 60 / (options.minutes or math.inf)
            progress = max((state.steps_done + 0.5) / options.steps, begun + (1 - begun) * spent)
            if progress >= 1 and state.steps_done > first:
                break
            buffer.add(*new_scenes)
            _backpropagate(state, buffer, options)
            _update_weights(state, progress)
            # When time runs short, one step advances the progress bar by several.
            reached = min(math.ceil(progress * options.steps), options.steps) - first
            advance(reached - shown)
            shown = reached
            if time.monotonic() - saved > _SAVE_EVERY_S:
                _save_if_finite(state, checkpoint)
                saved = time.monotonic()
    _update_average(state, 1 if state.steps_done < 200 else 0.05)
    _save_if_finite(state, checkpoint)


def _keep_full_precision(depthwise: nn.Conv2d) -> None:
    """Run a depthwise filter in float32: a CPU finds its gradients up to 20 times slower in bfloat16."""
    forward = depthwise.forward

    def precisely(features: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return forward(features.float()).to(features.dtype)

    depthwise.forward = precisely  # type: ignore[assignment,method-assign]


def _backpropagate(state: TrainingState, buffer: ReplayBuffer, options: SegmenterOptions) -> None:
    pictures, masks, hidden = buffer.draw(options.batch, options.crop_px)
    device = pictures.device
    with mixed_precision(device):
        logits = state.network(pictures.contiguous(memory_format=torch.channels_last))
    partial_loss(logits, masks, hidden).backward()
    buffer.update_priorities(false_positive_scores(logits, masks, hidden))


def _update_weights(state: TrainingState, progress: float) -> None:
    rate = state.peak_rate * max(min(progress / _WARM_UP_SHARE, 1, (1 - progress) / 0.7), 0.005)
    apply_gradients(state.network.parameters(), (state.muon, state.adam), rate, max_norm=2.0)
    state.steps_done += 1
    if state.steps_done % _AVERAGE_EVERY == 0:
        # The average reaches back over about the last twentieth of the steps so far.
        _update_average(state, min(20 * _AVERAGE_EVERY / state.steps_done, 1))


def _update_average(state: TrainingState, share: float) -> None:
    averaged, current = state.average.state_dict(), state.network.state_dict()
    for mean, latest in zip(averaged.values(), current.values(), strict=True):
        if mean.is_floating_point():
            mean.lerp_(latest, share)


def _save_if_finite(state: TrainingState, checkpoint: Path) -> None:
    require_finite(state.average, "Start again with a lower --learning-rate.")
    state.save(checkpoint)
