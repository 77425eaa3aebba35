"""This module reads a reviewed output folder as a labelled set of blocks cut from its orthophotos."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import rasterio.features
import shapely
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.classes import DEFECTS, IGNORE, Label
from fieldkit.core.errors import InputError
from fieldkit.core.raster import resample
from fieldkit.evaluate.samples import Annotation, LabelledSet, Sample
from fieldkit.evaluate.splits import VAL_SHARE
from fieldkit.read.images import ImageFile
from fieldkit.review.folder import open_review
from fieldkit.store.entries import Entry, Review, make_measurable
from fieldkit.survey.defect import UNCLASSIFIED
from fieldkit.survey.surface import Cover, SurveySurface

_BLOCK_PX = 512
_MIN_BLOCK_PX = 64
_LINE_PX = 3  # for a crack of unknown width
_RIM_PX = 2  # round an accepted outline, where it may be a little out
_UNDECIDED_PX = 8  # round a proposal
_LABELS = {label.key: label for label in DEFECTS}


@dataclass(frozen=True)
class _BlockSample(Sample):
    box: Box

    def load(self) -> tuple[Array, Array]:
        with ImageFile(self.image_path) as image:
            rgb, seen = image.read(self.box)
        return rgb, np.where(seen, self.mask(self.box.shape), np.uint8(IGNORE))


def read_reviewed(out: Path) -> LabelledSet:
    """Read only the blocks that hold a decision, since no one may have looked at the others.

    Accepted defects are their class, and the rest of the inspected fabric is sound. Proposals that are still
    open, and all that was not inspected, are ignored.
    """
    folder, review = open_review(out)
    names = {entry.defect.class_name for entry in review.entries if entry.defect.status != "proposed"}
    names |= {one.class_name for one in review.dismissed}
    shipped = [label for label in DEFECTS if folder.catalogue.has_shipped_shape(label)]
    labelled = frozenset(int(label) for label in shipped if label.key in names)
    rendered = [on for on in folder.surfaces.values() if on.record.ortho]
    found = [block for on in rendered for block in _reviewed_blocks(on, review, labelled)]
    if not (found and labelled):
        raise InputError(
            f"{out} has no review to learn from. Accept, reject or draw some defects in QGIS first."
        )
    found.sort(key=lambda block: hashlib.sha256(block.name.encode()).digest())
    held = max(round(VAL_SHARE * len(found)), 1) if len(found) > 1 else 0
    return LabelledSet(out, labelled, (*(replace(one, split="val") for one in found[:held]), *found[held:]))


def _reviewed_blocks(on: SurveySurface, review: Review, labelled: frozenset[int]) -> list[_BlockSample]:
    entries = [entry for entry in review.entries if entry.defect.surface == on.id]
    decided = [entry.defect.geometry_layer for entry in entries if entry.defect.status != "proposed"]
    anchors = [one.anchor for one in review.dismissed if one.anchor.surface == on.id]
    decided += [make_measurable(anchor.flat_on(on)) for anchor in anchors]
    strokes = [stroke for entry in entries for stroke in _strokes(entry, on, labelled)]
    strokes.sort(key=lambda stroke: stroke[0])
    decisions, shapes = shapely.STRtree(decided), shapely.STRtree([stroke[1] for stroke in strokes])
    path, found = on.folder / "ortho.tif", []
    for box in block_grid(on.grid.shape, _BLOCK_PX):
        square = shapely.box(*on.grid.part(box).bounds)
        if min(box.shape) >= _MIN_BLOCK_PX and len(decisions.query(square, "intersects")):
            inside = [strokes[index][1:] for index in sorted(shapes.query(square))]
            annotation = Annotation(path, path, partial(_paint_mask, on, box, inside))
            name = f"{on.id}_{box.top}_{box.left}"
            found.append(_BlockSample(name, name, on.id, "train", labelled, annotation, box))
    return found


def _strokes(entry: Entry, on: SurveySurface, labelled: frozenset[int]) -> list[tuple[int, Geometry, int]]:
    """Return what to paint for an entry: the order, the shape and the value."""
    defect, pixel = entry.defect, on.grid.pixel
    assert defect.geometry_layer is not None
    width_px = max(entry.width.typical_px, _LINE_PX) if entry.width and entry.width.resolved else _LINE_PX
    shape = defect.geometry_layer.buffer(pixel * width_px / 2) if defect.is_line else defect.geometry_layer
    if defect.status == "rejected":
        return []
    is_undecided = defect.status == "proposed" or defect.class_name == UNCLASSIFIED or entry.doubted
    if is_undecided or defect.shape == "point":
        return [(0, shape.buffer(pixel * _UNDECIDED_PX), IGNORE)]
    # A class of the profile's own is none of the model's.
    label = _LABELS[defect.class_name] if _LABELS.get(defect.class_name) in labelled else Label.BACKGROUND
    return [(0, shape.buffer(pixel * _RIM_PX), IGNORE), (1 + defect.is_line, shape, int(label))]


def _paint_mask(
    on: SurveySurface, box: Box, strokes: Sequence[tuple[Geometry, int]], _shape: tuple[int, int]
) -> Array:
    grid = on.grid.part(box)
    mask = np.zeros(box.shape, np.uint8)
    if strokes:
        rasterio.features.rasterize(strokes, out=mask, transform=grid.transform)
    mask[resample(on.coverage[1], on.coverage[0], grid) != Cover.INSPECTED] = IGNORE
    return mask
