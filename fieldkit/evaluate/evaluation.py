"""This module runs detection over a labelled set and pools the scores."""

import heapq
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image

from fieldkit.core.arrays import Array
from fieldkit.core.classes import IGNORE, Label
from fieldkit.core.errors import InputError
from fieldkit.core.messages import inform
from fieldkit.core.raster import ignore_georeferencing_warnings
from fieldkit.core.tasks import run_tasks, worker_count
from fieldkit.detect.segment import segment_file
from fieldkit.detect.stages import DetectionModels
from fieldkit.evaluate.samples import LabelledSet, Sample
from fieldkit.evaluate.scores import LINE_TOLERANCE_PX, Tally, tally
from fieldkit.evaluate.sheet import draw_case
from fieldkit.read.images import ImageFile

WORST_CASES = 12
MAX_FOLDS = 20
_MAX_THREADS = 4  # each holds a whole photo and its masks

Trainer: TypeAlias = Callable[[LabelledSet, Path], DetectionModels]  # fits a set, with its files in a folder


@dataclass(frozen=True)
class Scoring:
    """These options say how images are segmented and compared. ``merged`` classes count as the first one."""

    gsd_m: float | None = None
    merged: tuple[Label, ...] = ()
    workers: int | None = None


@dataclass(frozen=True)
class Evaluation:
    images: tuple[tuple[Sample, Tally], ...]
    worst: tuple[Image.Image, ...]  # drawn, worst first

    @property
    def total(self) -> Tally:
        return sum((counts for _, counts in self.images), Tally())

    @property
    def by_area(self) -> dict[str, Tally]:
        areas: dict[str, Tally] = {}
        for sample, counts in self.images:
            areas[sample.area] = areas.get(sample.area, Tally()) + counts
        return dict(sorted(areas.items()))


@dataclass(frozen=True)
class _Case:
    sample: Sample
    counts: Tally
    drawing: Image.Image


def choose_split(labels: LabelledSet, split: str | None) -> str:
    """Return the split asked for, or else the one that is furthest from training."""
    present = [name for name in ("test", "val", "train", "all") if labels.split(name)]
    if split and split not in present:
        raise InputError(f"{labels.root} has no '{split}' images. Choose from: {', '.join(present)}.")
    return split or (present or ["all"])[0]


def evaluate(
    samples: Sequence[Sample], models: DetectionModels, scoring: Scoring | None = None
) -> Evaluation:
    """Segment each sample just as ``fieldkit segment`` does, and compare the result with its labels."""
    return _pool(_compare_all(samples, models, scoring or Scoring()))


def leave_one_area_out(labels: LabelledSet, train: Trainer, scoring: Scoring | None = None) -> Evaluation:
    """Score each area with a model trained afresh on all the others."""
    areas = sorted({sample.area for sample in labels.samples})
    if not 2 <= len(areas) <= MAX_FOLDS:
        raise InputError(
            f"{labels.root} has {len(areas)} area(s), and leaving each out needs 2 to {MAX_FOLDS}. "
            "Name them in an 'area' column of index.csv, or keep each area's images in a folder of its own."
        )
    folds = {area: _training_fold(labels, area) for area in areas}

    def cases() -> Iterator[_Case]:
        for number, (area, rest) in enumerate(folds.items(), start=1):
            inform(f"Training without {area} ({number} of {len(areas)}).")
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                held_out = [sample for sample in labels.samples if sample.area == area]
                yield from _compare_all(held_out, train(rest, Path(folder)), scoring or Scoring())

    return _pool(cases())


def _training_fold(labels: LabelledSet, area: str) -> LabelledSet:
    """Leave out ``area`` and all other crops of its photos. Test rows train too: the area is the test."""
    photos = {sample.group for sample in labels.samples if sample.area == area}
    rest = [sample for sample in labels.samples if sample.group not in photos]
    if not rest:
        raise InputError(
            f"{labels.root}: every parent photo has a crop in {area}, so none is left to train on."
        )
    validate = any(sample.split != "val" for sample in rest)
    splits = ("val" if validate and sample.split == "val" else "train" for sample in rest)
    samples = tuple(replace(sample, split=split) for sample, split in zip(rest, splits, strict=True))
    return replace(labels, samples=samples)


def _compare_all(samples: Sequence[Sample], models: DetectionModels, scoring: Scoring) -> Iterator[_Case]:
    threads = min(worker_count(scoring.workers), _MAX_THREADS)
    return run_tasks(lambda sample: _compare(sample, models, scoring), samples, "Evaluating", threads)


def _compare(sample: Sample, models: DetectionModels, scoring: Scoring) -> _Case:
    with ImageFile(sample.image_path) as image:
        rgb, valid = image.read()
        truth = np.where(valid, sample.mask(image.shape), IGNORE)
    with tempfile.TemporaryDirectory() as folder, ignore_georeferencing_warnings():
        segment_file(sample.image_path, written := Path(folder) / "mask.png", models, scoring.gsd_m, 1)
        with ImageFile(written) as mask:
            predicted = mask.read()[0][..., 0]
    scored = _class_lookup(sample, scoring.merged)
    truth, predicted = scored[truth], scored[predicted]
    return _Case(sample, tally(predicted, truth), draw_case(sample.name, rgb, truth, predicted))


def _class_lookup(sample: Sample, merged: tuple[Label, ...]) -> Array:
    """Return the index that each class counts as. Joints are never reported, so never scored."""
    table = np.zeros(256, np.uint8)
    kept = [*(sample.labelled - {Label.JOINT}), IGNORE]
    table[kept] = kept
    if sample.labelled.intersection(merged):
        table[list(merged)] = merged[0]
    return table


def _pool(cases: Iterable[_Case]) -> Evaluation:
    images, worst = [], list[_Case]()
    for case in cases:
        images.append((case.sample, case.counts))
        worst = heapq.nlargest(WORST_CASES, [*worst, case], key=lambda case: error_share(case.counts))
    return Evaluation(tuple(images), tuple(case.drawing for case in worst if error_share(case.counts)))


def error_share(counts: Tally) -> float:
    """Return the wrong share of an image, counting a false or missed crack as wide as the tolerance."""
    lines = counts.lines
    wrong_line_px = lines.predicted - lines.right + lines.labelled - lines.found
    areas = np.delete(np.delete(counts.confusion, Label.CRACK, 0), Label.CRACK, 1)
    wrong_px = 2 * LINE_TOLERANCE_PX * wrong_line_px + areas.sum() - np.trace(areas)
    return float(wrong_px / max(counts.confusion.sum(), 1))
