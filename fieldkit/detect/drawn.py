"""This module measures the width of a crack that a user drew, whose line is only approximate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from fieldkit.core.arrays import Array
from fieldkit.core.findings import Width
from fieldkit.core.raster_reader import GreyReader
from fieldkit.detect import lines
from fieldkit.detect.paths import refine_centreline
from fieldkit.detect.widths import (
    CrossSections,
    WidthProfile,
    measure_profile,
    overall_width,
    sample_sections,
)

_SEARCH_RADII_PX = (5, 10, 20, 40)
_CLEAR_CONTRAST = 0.08  # the darkest way through plain grain reaches about half of this
_NEARLY_AS_CLEAR = 0.7
_GAPING_RADIUS_PX, _GAPING_RADII_PX = 20, (60, 90, 135)
_GAPING_CONTRAST, _AS_DEEP = 0.5, 0.97  # a paler band of that width is a shadow or paint


@dataclass(frozen=True)
class _Valley:
    radius_px: int  # of the search that found it
    line: Array
    contrast: float
    sections: CrossSections

    @cached_property
    def width_px(self) -> float:
        """Fit the width. That is slow, and most valleys are ruled out by their contrast alone."""
        return float(np.median(self.sections.fit_widths().width_px))

    def holds(self, guide: Array) -> bool:
        """Return whether a drawn line lies between the banks of this valley."""
        offsets_px = shapely.distance(shapely.points(guide[::8]), shapely.LineString(self.line))
        return bool(np.median(offsets_px) <= self.width_px / 2 + _SEARCH_RADII_PX[0])


def measure_drawn_width(geometry_px: shapely.MultiLineString, greys: GreyReader) -> Width | None:
    """Return the width of the dark valley within a few pixels of the lines, or None if there is none."""
    rows, columns = greys.shape
    inside = shapely.get_parts(shapely.clip_by_rect(geometry_px, 0, 0, columns - 1, rows - 1))
    guides = [lines.resample(shapely.get_coordinates(part)) for part in inside if part.length >= 4]
    width = overall_width([profile for guide in guides if (profile := _best_profile(guide, greys))])
    # What is wider than the line is long is a doorway or a shadow that the line happens to lie in.
    return width if width and width.typical_px <= geometry_px.length else None


def _best_profile(guide: Array, greys: GreyReader) -> WidthProfile | None:
    """Measure with the narrowest search that spans the crack, since a wider one may stray into a joint."""
    # A wide search can reach a dark band that lies beside the line, such as a border of tiles.
    near = _find_valleys(guide, _SEARCH_RADII_PX, greys)
    clear = [valley for valley in near if valley.contrast >= _CLEAR_CONTRAST]
    found = [valley for valley in clear if valley.radius_px < _GAPING_RADIUS_PX or valley.holds(guide)]
    enough = max(_NEARLY_AS_CLEAR * max((valley.contrast for valley in found), default=0), _CLEAR_CONTRAST)
    valley = next((valley for valley in found if valley.contrast >= enough), None)
    if not valley or valley.radius_px >= _GAPING_RADIUS_PX:
        # A search that does not reach both banks of a gaping crack sees only its floor, or one side.
        wider = [*found, *_find_valleys(guide, _GAPING_RADII_PX, greys)]
        gaping = [one for one in wider if one.contrast >= _GAPING_CONTRAST and one.holds(guide)]
        deepest = max((one.contrast for one in gaping), default=0)
        valley = next((one for one in gaping if one.contrast >= _AS_DEEP * deepest), valley)
    return measure_profile(valley.line, valley.width_px / 2 + 1.5, greys) if valley else None


def _find_valleys(guide: Array, radii_px: Sequence[int], greys: GreyReader) -> list[_Valley]:
    valleys = []
    for radius_px in radii_px:
        line = refine_centreline(np.column_stack([guide, np.full(len(guide), radius_px)]), greys, True)
        if sections := sample_sections(line, radius_px, greys):
            valleys.append(_Valley(radius_px, line, float(np.median(sections.contrast)), sections))
    return valleys
