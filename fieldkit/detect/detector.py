"""This module gives each pixel of an image block a score for each class."""

from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.classes import SEGMENTER_DEFECTS, Label
from fieldkit.core.errors import InputError
from fieldkit.core.masks import fill_unseen
from fieldkit.detect.area_head import AreaHead
from fieldkit.detect.classic import crack_scores
from fieldkit.detect.network import SHIPPED_MODEL, SegmenterNetwork
from fieldkit.detect.settings import DetectSettings, Method
from fieldkit.enhance.denoiser import Denoiser
from fieldkit.features.encoder import Encoder

CERTAIN = 255  # scores are kept as 8-bit values
_NEGLIGIBLE = 0.04
_RIM_PX = 3  # next to the unseen, pixels are mixed with it and have nothing to be compared with
_FOLIAGE_GAP_PX = 21


@dataclass(frozen=True)
class Scorer:
    """A scorer is the network or the classic method. Its scores depend on no later setting."""

    method: Method
    cloth: bool
    model: Path | None

    @cached_property
    def network(self) -> SegmenterNetwork | None:
        return SegmenterNetwork(self.model or SHIPPED_MODEL) if self.method == "network" else None

    def scores(self, rgb: Array, seen: Array) -> dict[Label, Array]:
        """Return an 8-bit plane for each class that shows at all. It is zero where nothing was ``seen``."""
        whole = seen.all()
        if not whole:
            rgb = fill_unseen(rgb, seen)
        if self.network is None:
            planes = {Label.CRACK: cv2.convertScaleAbs(crack_scores(rgb, self.cloth), alpha=CERTAIN)}
        else:
            planes = _suppress_in_foliage(_normalise_scores(self.network.probabilities(rgb)))
        if not whole:
            inside = cv2.erode(seen.astype(np.uint8), np.ones((2 * _RIM_PX + 1,) * 2, np.uint8))
            planes = {label: plane * inside for label, plane in planes.items()}
        floor = _NEGLIGIBLE * CERTAIN
        return {label: cv2.threshold(p, floor, 0, cv2.THRESH_TOZERO)[1] for label, p in planes.items()}


@dataclass(frozen=True)
class Detector:
    """A detector is the chosen method with its settings, ready to run. Threads may share one."""

    settings: DetectSettings
    model: Path | None = None
    head: AreaHead | None = None  # Without one, the segmenter alone finds the areas.
    encoder: Encoder = field(default_factory=Encoder)

    def __post_init__(self) -> None:
        if self.scorer.network is None and self.model is not None:
            raise InputError(f"{self.model}: the classic method uses no model. Leave out one or the other.")

    @cached_property
    def scorer(self) -> Scorer:
        method = self.settings.method
        return Scorer(method, self.settings.cloth and method == "classic", self.model)

    @cached_property
    def denoiser(self) -> Denoiser | None:
        return Denoiser() if self.settings.denoise else None

    def narrow(self, gsd_m: float | None, is_plan: bool = False) -> "Detector":
        """Return the detector for the classes that such a raster can show, which may be none."""
        classes = self.settings.classes_on(gsd_m, is_plan=is_plan, has_head=bool(self.head))
        if classes == self.settings.classes:
            return self
        narrowed = copy(self)  # A new detector would load its networks again.
        settings = self.settings.model_copy(update={"classes": classes})
        vars(narrowed).update(settings=settings, denoiser=self.denoiser)
        return narrowed

    def describe_coarseness(self, gsd_m: float | None, is_plan: bool = False) -> str | None:
        """Say what such a raster is not searched for, and why, or None if its pixels are fine enough."""
        if not (gsd_m and self.settings.too_coarse(gsd_m)):
            return None
        fine_m, areas_m = self.settings.max_gsd_m, self.settings.max_area_gsd_m
        what, limit = "", f"{1000 * fine_m:.0f} mm"
        if self.narrow(gsd_m, is_plan).settings.classes:
            what = " for cracks"
        elif areas_m > fine_m and self.narrow(areas_m, is_plan).settings.classes:
            limit = f"{1000 * areas_m:.0f} mm ({limit} for cracks)"
        elif is_plan:
            limit += " on the plan"
        elif not self.head:
            limit += " without the encoder"
        return f"not searched{what}: its pixels are {1000 * gsd_m:.0f} mm, and the limit is {limit}"

    def joint_share(self, rgb: Array) -> float:
        """Return the share of an image that is mortar. The classic method gives 0."""
        network = self.scorer.network
        return float(network.probabilities(rgb)[Label.JOINT].mean()) if network else 0.0


def _normalise_scores(probabilities: Array) -> dict[Label, Array]:
    """Return scores that keep the order of the classes, and pass 0.5 just where a defect is the likeliest."""
    present = [label for label in SEGMENTER_DEFECTS if probabilities[label].max() > _NEGLIGIBLE]
    if not present:
        return {}
    likeliest = probabilities[present[0]].copy()
    for label in present[1:]:
        np.maximum(likeliest, probabilities[label], out=likeliest)
    likeliest += np.maximum(probabilities[Label.BACKGROUND], probabilities[Label.JOINT])
    return {
        label: cv2.divide(probabilities[label], likeliest, scale=CERTAIN, dtype=cv2.CV_8U)
        for label in present
    }


def _suppress_in_foliage(planes: dict[Label, Array]) -> dict[Label, Array]:
    """Clear masonry damage from vegetation and from its dark gaps, where twigs look like cracks."""
    if Label.VEGETATION not in planes:
        return planes
    gap = np.ones((_FOLIAGE_GAP_PX,) * 2, np.uint8)
    masonry = cv2.morphologyEx(planes[Label.VEGETATION], cv2.MORPH_CLOSE, gap) <= CERTAIN // 2
    return {label: p if label == Label.VEGETATION else p * masonry for label, p in planes.items()}
