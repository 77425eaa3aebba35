"""This module checks the outlines that a person draws, and splits and merges defects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
import shapely.ops
from shapely import Geometry

from fieldkit.core.errors import InputError
from fieldkit.read.systems import MAX_COORDINATE
from fieldkit.review.examples import is_confirmed
from fieldkit.store.entries import area_or_length, as_multipart, make_measurable, shape_of
from fieldkit.store.schema import PROSE, URGENCIES
from fieldkit.survey.defect import Defect, DefectShape, join_texts

MAX_VERTICES = 100_000
# A typed total was meant for the old outline, and would be counted wrongly.
_TOTALS = ("quantity", "volume_m3")


def check_outline(geometry: Geometry, shape: DefectShape) -> Geometry:
    """Return a drawn geometry as a layer stores it: in 2D, multi-part, and with its loops resolved."""
    xy = shapely.get_coordinates(geometry)
    if len(xy) > MAX_VERTICES:
        raise InputError(f"An outline may have at most {MAX_VERTICES:,} vertices.")
    is_finite = (np.abs(xy) < MAX_COORDINATE).all()
    if not (is_finite and (outline := make_measurable(as_multipart(geometry, shape)))):
        raise InputError(f"What was drawn is no {shape} that can be measured.")
    return outline


def split_outline(outline: Geometry, cut: Geometry) -> tuple[Geometry, Geometry]:
    """Return what lies on each side of a drawn line, the larger part first."""
    cut, shape = shapely.line_merge(check_outline(cut, "line"), directed=True), shape_of(outline)
    if not isinstance(cut, shapely.LineString):
        raise InputError("Split a defect with one line.")
    try:
        pieces = shapely.get_parts(outline if shape == "point" else shapely.ops.split(outline, cut))
    except ValueError:  # The cut runs along the line.
        pieces = np.array([outline])
    is_left = np.array([_lies_left(piece, cut) for piece in pieces])
    if is_left.all() or not is_left.any():
        raise InputError(
            "The cut does not divide the defect. Draw it right across, from one side to the other."
        )
    sides = (check_outline(shapely.geometrycollections(pieces[side]), shape) for side in (is_left, ~is_left))
    larger, smaller = sorted(sides, key=area_or_length, reverse=True)
    return larger, smaller


def drop_typed_totals(defect: Defect) -> dict[str, Any]:
    """Return the cells to clear when a defect is split or merged, so that they are measured again."""
    return {name: None for name in _TOTALS if name in defect.by_hand}


def merge_defects(defects: Sequence[Defect]) -> tuple[Geometry, dict[str, Any]]:
    """Return the outline and the changed cells of the first defect, when the others become part of it."""
    first = defects[0]
    if len(defects) < 2 or len({(one.layer, one.surface) for one in defects}) > 1:
        raise InputError("Merge two or more lines, areas or points, of one shape and on one surface.")
    outline = check_outline(shapely.union_all([one.geometry_layer for one in defects]), first.shape)
    # What a person said of any part is kept. An own column holds one value, so others go in the note.
    cells: dict[str, Any] = {
        name: next((one.own[name] for one in defects if one.own.get(name) not in (None, "")), cell)
        for name, cell in first.own.items()
    }
    cells["class"] = next(filter(is_confirmed, defects), first).class_name
    for one in reversed(defects):
        cells |= {name: getattr(one, name) for name in one.by_hand if name not in _TOTALS}
    for name in PROSE:
        cells[name] = join_texts(getattr(one, name) for one in defects)
    own = (pair for one in defects for pair in one.own.items())
    displaced = (f"{name}: {cell}" for name, cell in own if cell not in (None, "", cells[name]))
    cells["note"] = join_texts([cells["note"], *displaced])
    for name in ("width_mm", "max_width_mm", "depth_mm"):
        if typed := [size for one in defects if name in one.by_hand and (size := getattr(one, name))]:
            cells[name] = max(typed)
    statuses, urgencies = {one.status for one in defects}, {one.urgency for one in defects}
    works = {one.work for one in defects}
    return outline, cells | drop_typed_totals(first) | {
        "status": next(status for status in ("accepted", "proposed", "rejected") if status in statuses),
        "urgency": next((urgency for urgency in URGENCIES if urgency in urgencies), None),
        "work": next(work for work in (None, "instructed", "repaired") if work in works),
    }


def _lies_left(piece: Geometry, cut: Geometry) -> bool:
    """A piece that was cut is judged beside the cut, since further on it may bend round the cut's end."""
    step = cut.length / 1000
    beside = piece & cut.buffer(step)
    point = (beside or piece).centroid if not piece.area else (beside or piece).representative_point()
    along = cut.project(point)
    behind, ahead = (np.array(cut.interpolate(max(along + way, 0)).coords[0]) for way in (-step, step))
    (dx, dy), (x, y) = ahead - behind, np.array(point.coords[0]) - behind
    return bool(dx * y - dy * x > 0)
