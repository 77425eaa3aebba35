"""This module fits the area head to the review of a survey."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.progress import step
from fieldkit.detect.adaptation import Examples, adapt_head
from fieldkit.detect.area_head import NO_DECAY, AreaHead
from fieldkit.export.wording import join_names, plural
from fieldkit.features.encoder import Encoder
from fieldkit.pipeline.patches import PatchedSurface, Patches
from fieldkit.review.examples import ExampleArea, counted_outlines, example_areas, is_confirmed
from fieldkit.store.entries import Review
from fieldkit.survey.defect import UNCLASSIFIED
from fieldkit.survey.survey import Survey

_AREA_WEIGHT = 400  # against the penalty of ``adapt_head``, which is set for whole labelled pictures
_FULL_WEIGHT_PATCHES = 3
_SAMPLED_PATCHES = 3000  # of all the wall that has no example on it
_MAX_SOUND_RATIO = 10  # Sound wall weighs at most this much of the marked areas, or it would drown them.
# An outline says where its class ends, but weakly, since a person may mark only a part of the damage.
_RIM_SHARE = 0.3  # of the weight of the areas
_HOW = "Accept, reject or draw a few areas in QGIS, save, and run this again."


class NoExamplesError(InputError):
    """The review holds nothing to learn from."""


@dataclass(frozen=True)
class ReviewFit:
    head: AreaHead
    positives: Counter[str]  # how many areas of each class it was fitted to
    negatives: Counter[str]
    shown_on_plan: set[str]  # the classes that have an example there


def head_class(class_name: str) -> str:
    """Return the head's name for a class. A profile's own ``ornament`` or ``other`` is not the head's."""
    return f"{class_name} defect" if class_name in NO_DECAY else class_name


def fit_to_review(
    review: Review,
    survey: Survey,
    surfaces: Mapping[str, PatchedSurface],
    head: AreaHead,
    encoder: Encoder,
    workers: int | None,
) -> ReviewFit:
    """Fit ``head`` to the marked areas, and to the rest of each surface.

    That rest is sound where the surface is marked as reviewed. Elsewhere it holds the head to its opinion.
    """
    located = _locate_examples(review, survey, surfaces)
    classes = {*head.classes, *(head_class(area.class_name) for area, _ in located if area.is_positive)}
    sampled = min(_SAMPLED_PATCHES / sum(one.inspected.sum() for one in surfaces.values()), 1)
    examples: list[Examples] = []
    sound: list[Array] = []
    anchors: list[Array] = []
    for name, surface in surfaces.items():
        here = [(area, patches) for area, patches in located if area.surface == name]
        groups = list(_label_patches(here, surface, classes))
        outlines = [area.geometry_layer for area, _ in here]
        outlines += counted_outlines(review, name) if surface.on.reviewed else []
        rest = _sample(surface.clear_of(outlines), sampled)
        *marked, unmarked = surface.features([*(p.indices for p, _ in groups), rest], encoder, workers)
        (sound if surface.on.reviewed else anchors).append(unmarked)
        for (patches, allowed), features in zip(groups, marked, strict=True):
            examples.append(Examples(features, allowed, patches.weights))
    if count := sum(len(features) for features in sound):
        most = _MAX_SOUND_RATIO * sum(patches.weights.sum() for _, patches in located)
        examples.append(Examples(np.concatenate(sound), NO_DECAY, min(1 / sampled, most / count)))
    with step("Learning"):
        head = adapt_head(head, examples, np.concatenate(anchors) if anchors else None)
    positives = Counter(area.class_name for area, _ in located if area.is_positive)
    on_plan = {a.class_name for a, _ in located if a.is_positive and surfaces[a.surface].on.sheet == "plan"}
    return ReviewFit(head, positives, Counter(area.class_name for area, _ in located) - positives, on_plan)


def _label_patches(
    examples: Sequence[tuple[ExampleArea, Patches]], surface: PatchedSurface, classes: set[str]
) -> Iterator[tuple[Patches, set[str]]]:
    """Yield groups of patches on one surface, each with the classes that it may be of."""
    positives = defaultdict(list)
    for area, patches in examples:
        name = head_class(area.class_name)
        yield patches, {name} if area.is_positive else classes - {name}
        if area.is_positive:
            positives[name].append((area.geometry_layer, patches.weights.sum()))
    for name, areas in positives.items():
        outlines, weights = zip(*areas, strict=True)
        if len(rim := surface.beside(outlines)):
            yield Patches(rim, np.full(len(rim), _RIM_SHARE * sum(weights) / len(rim))), classes - {name}


def _locate_examples(
    review: Review, survey: Survey, surfaces: Mapping[str, PatchedSurface]
) -> list[tuple[ExampleArea, Patches]]:
    """Return the examples that can be learned from, each with its patches, and say why others cannot."""
    areas = example_areas(review, survey)
    faults = {area.class_name: _class_fault(area.class_name, survey) for area in areas}
    reasons = [fault for fault in faults.values() if fault]
    areas = [area for area in areas if not faults[area.class_name]]
    located = [(a, surfaces[a.surface].under(a.geometry_layer)) for a in areas if a.surface in surfaces]
    located = [(area, _weigh(patches)) for area, patches in located if len(patches.indices)]
    if lost := sum(area.is_positive for area in areas) - sum(area.is_positive for area, _ in located):
        reasons.append(f"Left out as too small, or not on inspected wall: {plural(lost, 'area')}.")
    if not located:
        reasons = [*reasons, *_describe_lines(review)]
        raise NoExamplesError(" ".join([f"{survey.out} has no examples to learn from yet.", *reasons, _HOW]))
    for reason in reasons:
        warn(reason)
    return located


def _weigh(patches: Patches) -> Patches:
    """The patches of one area are much alike, so each area counts the same, unless it is very small."""
    weights = patches.weights * _AREA_WEIGHT / max(patches.weights.sum(), _FULL_WEIGHT_PATCHES)
    return Patches(patches.indices, weights)


def _class_fault(name: str, survey: Survey) -> str | None:
    if name == UNCLASSIFIED:
        return "Areas that have no class are left out. Give them one."
    if name not in survey.catalogue.classes:
        return (
            f"Areas of '{name}' are left out, since the profile has no such class. Correct the name, or add "
            "the class with 'fieldkit report --profile'."
        )
    if (shape := survey.catalogue.classes[name].shape) != "area":
        return (
            f"Areas of '{name}' are left out, since that class is drawn as {shape}s. Only areas are learned."
        )
    return None


def _describe_lines(review: Review) -> Sequence[str]:
    judged = (entry.defect for entry in review.entries if entry.defect.is_line)
    names = sorted({line.class_name for line in judged if is_confirmed(line) or line.status == "rejected"})
    return [f"The review has lines ({join_names(names)}), and only areas are learned."] if names else []


def _sample(indices: Array, share: float) -> Array:
    return np.random.default_rng(0).permutation(indices)[: round(share * len(indices))]
