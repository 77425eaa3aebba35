"""This module gives each class a hatch, a line style or a marker that can be told apart without colour."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
import shapely
from PIL import ImageColor
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.classes import DEFECT_CLASSES
from fieldkit.export.drawings.figures import WHITE, Figure, HatchLines
from fieldkit.export.drawings.outlines import Shapes, stations

POINT, LINE, AREA = range(3)  # a shape's dimensions
PROPOSED_DASHES_MM = (1.3, 1.0)
GLYPH_SPACING_MM = 3.6
_DARKEST_GREY = 90  # of 255: a lighter line is lost in a black and white print


@dataclass(frozen=True)
class DefectMark:
    number: int
    geometry: Geometry  # in layer coordinates
    colour: str  # as #rrggbb
    legend: str
    dashed: bool  # it is only proposed
    class_name: str = ""  # without one, the marks of one legend share a symbol
    repaired: bool = False

    @cached_property
    def kind(self) -> tuple[str, int]:
        return self.class_name or self.legend, int(shapely.get_dimensions(self.geometry))


@dataclass(frozen=True)
class Glyph:
    """A glyph is repeated along a line, or marks a point. It is a regular polygon, or only its spokes."""

    corners: int
    turn_deg: float = 0
    style: str = "hollow"  # or "solid", or "spokes"
    repeats: int = 1  # side by side

    def shapes(self, at: Array, angles: Array, radius: float) -> Array:
        """Return the glyph at each of N x 2 places, turned by an angle in radians."""
        turns = np.radians(self.turn_deg) + np.linspace(0, 2 * np.pi, self.corners, endpoint=False)
        hubs = 2.2 * (np.arange(self.repeats) - (self.repeats - 1) / 2)[:, None] + np.zeros(self.corners)
        tips = hubs + np.exp(1j * turns)
        runs = np.dstack([hubs, tips]).reshape(-1, 2) if self.style == "spokes" else tips
        placed = (at @ [1, 1j])[:, None, None] + radius * np.exp(1j * angles)[:, None, None] * runs
        xy = np.stack([placed.real, placed.imag], -1).reshape(-1, runs.shape[1], 2)
        return shapely.linestrings(xy) if self.style == "spokes" else shapely.polygons(xy)


@dataclass(frozen=True)
class Symbol:
    legend: str
    colour: str
    dimensions: int
    hatch: tuple[HatchLines, ...] = ()
    glyph: Glyph | None = None

    @property
    def pen_colour(self) -> str:
        """Return the colour, made dark enough to print as a black line."""
        rgb = np.array(ImageColor.getrgb(self.colour)[:3])
        grey = rgb @ (0.299, 0.587, 0.114)
        return "#" + bytes((rgb * _DARKEST_GREY / max(grey, _DARKEST_GREY)).astype(np.uint8)).hex()

    def glyphs(self, shapes: Shapes, per_mm: float = 1) -> Array:
        """Return the glyphs of lines or points. ``per_mm`` is the length that a millimetre of paper shows."""
        if not self.glyph:
            return np.empty(0, object)
        if self.dimensions == POINT:
            at = shapely.get_coordinates(shapes)
            return self.glyph.shapes(at, np.zeros(len(at)), 1.3 * per_mm)
        spacing = (GLYPH_SPACING_MM + 1.7 * (self.glyph.repeats - 1)) * per_mm
        return self.glyph.shapes(*stations(shapes, spacing), 0.75 * per_mm)

    def rings(self, points: Shapes, per_mm: float = 1) -> Array:
        """Return the circle round each point, which holds its glyph."""
        return shapely.buffer(shapely.get_parts(points), 2.1 * per_mm, quad_segs=5)

    def figures(self, shapes_mm: Shapes, proposed: bool) -> list[Figure]:
        """Draw shapes of this class. What is only proposed has a broken line, or a broken ring."""
        pen, dashes = self.pen_colour, PROPOSED_DASHES_MM * proposed
        if self.dimensions == AREA:
            areas = shapely.orient_polygons(shapely.get_parts(shapes_mm))
            return [
                Figure(areas, 0.75, WHITE, fill=WHITE, opacity=0.5),
                Figure(areas, 0, fill=self.colour, opacity=0.15),
                *(
                    Figure(areas, 0.38 if one.dashes_mm == _DOTS else 0.16, pen, hatch=one)
                    for one in self.hatch
                ),
                Figure(areas, 0.3 if proposed else 0.4, pen, dashes),
            ]
        if self.dimensions == POINT:
            drawn = [Figure(self.rings(shapes_mm), 0.3, pen, dashes, WHITE, 0.8)]
        else:
            drawn = [
                Figure(shapes_mm, 0.9, WHITE),
                Figure(shapes_mm, 0.3 if self.glyph else 0.45, pen, dashes),
            ]
        fill = {"hollow": WHITE, "solid": pen}.get(self.glyph.style) if self.glyph else None
        return [*drawn, Figure(self.glyphs(shapes_mm), 0.22, pen, fill=fill)]


_DASHES, _DOTS = (0.9, 0.7), (0, 1.1)
NOT_INSPECTED = HatchLines(45, 1.8)  # no class has lines like these alone
_GLYPHS = (
    Glyph(2, 90, "spokes"), Glyph(12), Glyph(4, 45, "spokes"), Glyph(4, 45, "solid"), Glyph(3, -90),
    Glyph(12, 0, "solid"), Glyph(4, 45), Glyph(3, 0, "solid"), Glyph(4), Glyph(1, 90, "spokes"),
    Glyph(4, 0, "solid"), Glyph(6, 90, "spokes"),
)  # fmt: skip


def _hatches() -> Iterator[tuple[HatchLines, ...]]:
    """Yield different hatches, the plainest first. The shipped classes take the first six."""
    angles = (135, 90, 0, 45)
    yield (HatchLines(135),)
    yield HatchLines(45, 1.4), HatchLines(135, 1.4)
    yield HatchLines(0, 1.4), HatchLines(90, 1.4)
    yield (HatchLines(0, dashes_mm=_DOTS),)
    yield (HatchLines(90),)
    yield (HatchLines(0, dashes_mm=_DASHES),)
    yield (HatchLines(0),)
    yield from ((HatchLines(angle, dashes_mm=_DASHES),) for angle in angles if angle)
    yield from ((HatchLines(angle, 2), HatchLines(angle, 2, (), 0.5)) for angle in angles)
    for dashes, angle in product((_DOTS, _DASHES), angles):
        yield HatchLines(angle, 2), HatchLines(angle, 2, dashes, 1)
    for count in (2, 3):
        for chosen, styles in product(combinations(angles, count), product(((), _DASHES), repeat=count)):
            if any(styles) or set(chosen) not in ({45, 135}, {0, 90}):
                yield tuple(HatchLines(angle, 1.8, dash) for angle, dash in zip(chosen, styles, strict=True))


_HATCHES = tuple(_hatches())
_SHIPPED = [(label.key, LINE if label.is_line else AREA) for label in DEFECT_CLASSES]


def assign_symbols(marks: Iterable[DefectMark]) -> dict[tuple[str, int], Symbol]:
    """Return a symbol for each kind of mark. A shipped class always has the same one."""
    examples = {mark.kind: mark for mark in marks}
    kinds = [*_SHIPPED, *sorted(examples.keys() - set(_SHIPPED))]
    symbols = {}
    for position, kind in enumerate(kinds):
        if mark := examples.get(kind):
            index = sum(earlier[1] == kind[1] for earlier in kinds[:position])
            symbols[kind] = _symbol(mark, index)
    return symbols


def _symbol(mark: DefectMark, index: int) -> Symbol:
    """Past the end of the lists, hatches are spaced wider and glyphs come in pairs."""
    dimensions = mark.kind[1]
    if dimensions == AREA:
        lap, index = divmod(index, len(_HATCHES))
        hatch = (
            HatchLines(one.angle_deg, one.spacing_mm * (1 + lap), one.dashes_mm, one.offset_mm)
            for one in _HATCHES[index]
        )
        return Symbol(mark.legend, mark.colour, AREA, tuple(hatch))
    if dimensions == LINE and index == 0:
        return Symbol(mark.legend, mark.colour, LINE)
    lap, index = divmod(index - 1 if dimensions == LINE else index + 2, len(_GLYPHS))
    glyph = _GLYPHS[index]
    return Symbol(
        mark.legend, mark.colour, dimensions, (), Glyph(glyph.corners, glyph.turn_deg, glyph.style, 1 + lap)
    )
