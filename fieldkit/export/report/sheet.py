"""These classes hold a finished drawing sheet, which every format of the report shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from shapely import Geometry

from fieldkit.core.raster import Grid
from fieldkit.export.drawings.figures import Lettering
from fieldkit.export.drawings.symbols import DefectMark
from fieldkit.export.report.svg import add_lettering


@dataclass(frozen=True)
class LegendItem:
    text: str
    colour: str
    symbol: Literal["line", "dashes", "area", "hatch", "point"]


@dataclass(frozen=True)
class ScreenDrawing:
    """A viewer draws this over a sheet's picture. Shapes are in layer coordinates."""

    grid: Grid  # of the picture
    scaled: bool
    marks: Sequence[DefectMark]
    unseen: Geometry
    legend: list[LegendItem]
    north: bool


@dataclass(frozen=True)
class DrawingSheet:
    number: str
    title: str
    subtitle: str
    caution: str
    page_mm: tuple[float, float]
    picture_mm: tuple[float, float, float, float]  # left, top, width and height on the page
    jpeg: bytes
    linework: str  # SVG of the whole page, which lies over the picture
    lettering: Sequence[Lettering]  # Typst needs ten times the memory for text inside an SVG.
    screen: ScreenDrawing | None = None  # only a surface's key sheet has one
    is_bay: bool = False

    @property
    def svg(self) -> str:
        return add_lettering(self.linework, self.lettering)
