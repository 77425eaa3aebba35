"""This module fits a drawing on its page, at a scale that a scale rule has."""

import math

from fieldkit.core.raster import Grid
from fieldkit.export.report.sheet import Paper

_PAGES_MM = {"A4": (297.0, 210.0), "A3": (420.0, 297.0)}
_MARGINS_MM = (44, 68)  # across and down: what drawing.typ sets round the picture
_SCALE_STEPS = (15, 20, 25, 30, 40, 50, 75, 100, 125)
_SCALES = [1, 2, 5, 10, *(n * 10**power for power in range(5) for n in _SCALE_STEPS)]
_BAR_MM = 42
_TICKS_MM = 45


def fit_paper(grid: Grid, scaled: bool, size: str) -> Paper:
    """Lay the drawing out in landscape, unless portrait gives a larger scale."""
    left, bottom, right, top = grid.bounds
    width, height = right - left, top - bottom

    def scale_on(page_mm: tuple[float, float]) -> float:
        least = 1000 * max(width / (page_mm[0] - _MARGINS_MM[0]), height / (page_mm[1] - _MARGINS_MM[1]))
        return next((n for n in _SCALES if n >= least), math.ceil(least)) if scaled else least

    page_mm = min(_PAGES_MM[size], _PAGES_MM[size][::-1], key=scale_on)
    scale = scale_on(page_mm)
    mm_per_unit = 1000 / scale
    picture_mm = width * mm_per_unit, height * mm_per_unit
    if not scaled:
        return Paper(page_mm, picture_mm, "Not to scale", None, [], [])
    bar_m, step_m = round_length(_BAR_MM / mm_per_unit), round_length(_TICKS_MM / mm_per_unit)
    return Paper(
        page_mm,
        picture_mm,
        f"Scale 1:{scale} on {size}",
        (bar_m * mm_per_unit, length_label(bar_m)),
        [((x - left) * mm_per_unit, label) for x, label in _ticks(left, right, step_m)],
        [((top - y) * mm_per_unit, label) for y, label in _ticks(bottom, top, step_m)],
    )


def round_length(limit: float) -> float:
    """Return the largest 1, 2 or 5 times a power of ten that is no more than ``limit``."""
    power = 10.0 ** math.floor(math.log10(limit))
    return max(digit * power for digit in (1, 2, 5) if digit * power <= limit * 1.000001)


def length_label(metres: float) -> str:
    return f"{1000 * metres:g} mm" if metres < 1 else f"{metres:g} m"


def _ticks(low: float, high: float, step: float) -> list[tuple[float, str]]:
    decimals = max(0, -math.floor(math.log10(step)))
    counts = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [(count * step, f"{count * step:.{decimals}f}") for count in counts]
