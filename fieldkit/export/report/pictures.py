"""This module frames, annotates and encodes the report's pictures."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from PIL import Image, ImageColor, ImageDraw, ImageFont
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.raster import Grid
from fieldkit.export.drawings.labels import LABEL_TEXT_MM, LabelPlacer
from fieldkit.export.drawings.outlines import label_anchors
from fieldkit.export.drawings.paper import length_label, round_length
from fieldkit.export.drawings.symbols import DefectMark
from fieldkit.export.report.document import ReportPicture

_CLOSE_UP_SHAPE = (420, 560)
_NUMBERED_WIDTH_MM = 112  # on paper
_MIN_CLOSE_UP_PX = 120  # of the orthophoto, across: fewer would be only a blur


def on_white(rgba: Array) -> Array:
    alpha = cv2.cvtColor(cv2.extractChannel(rgba, 3), cv2.COLOR_GRAY2RGB)
    ink = cv2.bitwise_not(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB))
    return cv2.bitwise_not(cv2.multiply(ink, alpha, scale=1 / 255))


def encode_jpeg(rgb: Array) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 82])[1].tobytes()


def close_up(geometry: Geometry, pixel: float) -> Grid:
    """Return a grid that frames ``geometry``, with some of the wall round it."""
    left, bottom, right, top = geometry.bounds
    rows, columns = _CLOSE_UP_SHAPE
    step = max(
        1.3 * (right - left) / columns, 1.3 * (top - bottom) / rows, _MIN_CLOSE_UP_PX * pixel / columns
    )
    return Grid((left + right - step * columns) / 2, (bottom + top + step * rows) / 2, step, _CLOSE_UP_SHAPE)


def draw_outline(rgb: Array, grid: Grid, geometry: Geometry, colour: str) -> Array:
    """Outline a defect. A crack is ringed, not traced, so that the reader can still see it."""
    shape = geometry if shapely.get_dimensions(geometry) == 2 else geometry.buffer(12 * grid.pixel)
    rings = shapely.get_rings(shapely.get_parts(shape))
    lines = [np.rint(16 * grid.to_colrow(shapely.get_coordinates(ring))).astype(np.int32) for ring in rings]
    marked = rgb.copy()
    for paint, thickness in (("white", 5), (colour, 3)):
        cv2.polylines(marked, lines, True, ImageColor.getrgb(paint), thickness, cv2.LINE_AA, shift=4)
    return marked


def draw_numbers(rgb: Array, grid: Grid, marks: Sequence[DefectMark]) -> Array:
    """Number the marks, each on a leader, in lettering of the size that the drawings have."""
    px_per_mm, image = rgb.shape[1] / _NUMBERED_WIDTH_MM, Image.fromarray(rgb)
    page_mm = _NUMBERED_WIDTH_MM, rgb.shape[0] / px_per_mm
    shapes = np.array([mark.geometry for mark in marks], object)
    shapes_mm = shapely.transform(shapes, lambda xy: grid.to_colrow(xy) / px_per_mm)
    anchors_mm = label_anchors(shapes_mm).clip(0, page_mm)
    texts, placer = [str(mark.number) for mark in marks], LabelPlacer(page_mm, shapes_mm, anchors_mm)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(LABEL_TEXT_MM * px_per_mm)
    for label in filter(None, placer.place(texts, anchors_mm, (1, 1, page_mm[0] - 1, page_mm[1] - 1))):
        leader, box, centre = (
            [px_per_mm * mm for mm in places]
            for places in ((*label.anchor_mm, *label.end_mm), label.box_mm, label.centre_mm)
        )
        pen.line(leader, "white", 5)
        pen.line(leader, "black", 2)
        pen.rectangle(box, "white", "black", 2)
        pen.text((centre[0], centre[1]), label.text, "black", font, "mm")
    return np.asarray(image)


def stamp_text(rgb: Array, words: str) -> Array:
    """Write words into the pixels, so that they stay when the picture is copied out of the report."""
    size = rgb.shape[1] / 900
    weight, margin = max(round(2 * size), 1), round(10 * size)
    (width, height), _ = cv2.getTextSize(words, cv2.FONT_HERSHEY_SIMPLEX, size, weight)
    left = rgb.shape[1] - width - 2 * margin  # on the right, which a slider leaves in view
    marked = cv2.rectangle(rgb.copy(), (left, 0), (rgb.shape[1], height + 2 * margin), (154, 91, 0), -1)
    corner = left + margin, height + margin
    return cv2.putText(
        marked, words, corner, cv2.FONT_HERSHEY_SIMPLEX, size, (255, 255, 255), weight, cv2.LINE_AA
    )


def picture(rgb: Array, grid: Grid, caption: str, scaled: bool) -> ReportPicture:
    return ReportPicture(encode_jpeg(_draw_scale_bar(rgb, grid) if scaled else rgb), caption)


def _draw_scale_bar(rgb: Array, grid: Grid) -> Array:
    """Draw the bar into the pixels, so that it stays true however the picture is enlarged or copied."""
    rows, columns = rgb.shape[:2]
    width_m, unit = grid.shape[1] * grid.pixel, max(round(math.sqrt(columns) / 5), 2)
    bar_m = round_length(0.35 * width_m)
    length, image = round(columns * bar_m / width_m), Image.fromarray(rgb)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(5 * unit)
    right = 3 * unit + max(length, pen.textlength(length_label(bar_m), font))
    pen.rectangle((unit, rows - 10 * unit, right, rows - unit), "white")
    pen.rectangle((2 * unit, rows - 3 * unit, 2 * unit + length - 1, rows - 2 * unit), "#1d2630")
    pen.text((2 * unit, rows - 4.5 * unit), length_label(bar_m), "#1d2630", font, "ls")
    return np.asarray(image)
