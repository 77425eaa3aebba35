"""These classes hold a drawing sheet, which ``drawing.typ`` sets for every format of the report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class LegendItem:
    text: str
    colour: str
    symbol: Literal["line", "dashes", "area", "hatch"]


@dataclass(frozen=True)
class Callout:
    """Positions are in millimetres from the picture's top left corner."""

    text: str
    at_mm: tuple[float, float]
    anchor_mm: tuple[float, float]
    width_mm: float
    number: int | None  # of its mark; None for the name of a surface


@dataclass(frozen=True)
class Paper:
    page_mm: tuple[float, float]
    picture_mm: tuple[float, float]
    scale: str
    bar: tuple[float, str] | None  # millimetres of paper, and the length that they stand for
    x_ticks: list[tuple[float, str]]  # millimetres from the picture's left edge, and the coordinate there
    y_ticks: list[tuple[float, str]]  # from its top edge


@dataclass(frozen=True)
class DrawingSheet:
    title: str
    subtitle: str
    caution: str
    paper: Paper
    jpeg: bytes
    size_px: tuple[int, int]
    metres_per_px: float | None
    overlay: str  # SVG in the picture's pixels, made of numbers and colours only
    callouts: list[Callout]
    legend: list[LegendItem]
    north: bool
    key_plan: str | None  # SVG
