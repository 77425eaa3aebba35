"""This module finds how much of each defect lies on ornament."""

from collections.abc import Sequence
from dataclasses import replace

from shapely import Geometry

from fieldkit.measure.sizes import sample_points
from fieldkit.survey.defect import Defect
from fieldkit.survey.survey import Survey
from fieldkit.tilework.ornament import estimate_original_ornament
from fieldkit.tilework.richness import RichnessSettings


def measure_ornament(defects: Sequence[Defect], survey: Survey) -> list[Defect]:
    """Return the defects with their ``ornament_share``, which is None where no richness was mapped."""
    settings = survey.record.settings.load("richness", RichnessSettings)
    shares = {}
    for on in survey.surfaces.values():
        here = {index: defect for index, defect in enumerate(defects) if defect.surface == on.id}
        if not (settings.enabled and here and on.record.ortho):
            continue
        if not (richness := on.raster("richness")):
            raise on.missing("richness")
        damage = [_extent(defect) for defect in here.values() if defect.counted and defect.shape != "point"]
        grid, rich = estimate_original_ornament(damage, richness, on.grid, settings)
        for index, defect in here.items():
            cells, _ = grid.cells(sample_points(defect.geometry_layer))
            shares[index] = round(float(rich.ravel()[cells].mean()), 2) if len(cells) else None
    return [replace(defect, ornament_share=shares.get(index)) for index, defect in enumerate(defects)]


def _extent(defect: Defect) -> Geometry:
    """A crack is drawn by its middle, and its edges lie half its width away."""
    assert defect.geometry_layer
    if defect.is_line and defect.max_width_mm:
        return defect.geometry_layer.buffer(defect.max_width_mm / 2000, quad_segs=2)
    return defect.geometry_layer
