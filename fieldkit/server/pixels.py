"""The page works in the pixels of an orthophoto, from its top left corner. This module converts them."""

import base64
from collections.abc import Sequence

import numpy as np
import shapely
from shapely import Geometry

from fieldkit.assist.pixels import Bounds, Points, parse_points
from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.survey.surface import SurveySurface


def to_layer(points_px: Points, on: SurveySurface) -> Array:
    return on.grid.to_xy(parse_points(points_px) - 0.5)


def to_pixels(xy_layer: Points, on: SurveySurface) -> Array:
    return on.grid.to_colrow(np.reshape(xy_layer, (-1, 2))) + 0.5


def view_to_layer(box_px: Sequence[float], on: SurveySurface) -> Bounds:
    (left, top), (right, bottom) = to_layer(np.reshape(box_px, (2, 2)), on).tolist()
    return left, bottom, right, top


def encode_outlines(outlines_layer: Sequence[Geometry], on: SurveySurface) -> list[tuple[str, list[float]]]:
    """Return each outline in pixels, as WKB in base64, with its box."""
    outlines = shapely.transform(np.array(outlines_layer, object), lambda xy: to_pixels(xy, on))
    texts = [base64.b64encode(wkb).decode() for wkb in shapely.to_wkb(outlines, byte_order=1)]
    return list(zip(texts, shapely.bounds(outlines).round(1).tolist(), strict=True))


def decode_outline(wkb: bytes, on: SurveySurface) -> Geometry:
    """Return in layer coordinates a draft that ``encode_outlines`` sent to the page."""
    if not (outline := shapely.from_wkb(wkb, on_invalid="ignore")):
        raise InputError("What was drawn is no outline.")
    return shapely.transform(outline, lambda px: to_layer(px, on))
