"""This module makes batches in other processes, so that a GPU does not wait for them."""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from fieldkit.core.resources import core_count
from fieldkit.synth.noise import Rng

Batch = TypeVar("Batch")
_MOST_WORKERS = 4


class _Batches(IterableDataset, Generic[Batch]):
    def __init__(self, make: Callable[[Rng], Iterator[Batch]], seed: int) -> None:
        self.make, self.seed = make, seed

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        return self.make(np.random.default_rng([self.seed, worker.id if worker else 0]))


def stream_batches(
    make: Callable[[Rng], Iterator[Batch]], seed: int, device: torch.device
) -> Iterator[Batch]:
    """Yield the batches of ``make``, which must pickle. For a GPU, several copies of it run at once."""
    workers = min(core_count() - 1, _MOST_WORKERS) if device.type == "cuda" else 0
    return iter(DataLoader(_Batches(make, seed), None, num_workers=workers, worker_init_fn=use_one_thread))


def use_one_thread(_worker: int) -> None:
    cv2.setNumThreads(0)
