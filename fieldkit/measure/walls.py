"""This module measures each wall's lean and bulge, from the relief that its folder holds."""

import math
from dataclasses import replace

import numpy as np

from fieldkit.align.alignment import PLUMB_DEG
from fieldkit.core.cache import cached
from fieldkit.core.raster import resample
from fieldkit.core.tasks import run_tasks
from fieldkit.ground.deformation import Deformation
from fieldkit.ground.wall import measure_relief_deformation
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

_MIN_WALL_M2 = 10  # a smaller face cannot be told from its mouldings
_CELL_M = 0.04
_NOISE_MM, _NOISE_PX = 50, 6  # Sound walls show bulges up to the greater of these.


def measure_wall(wall: SurveySurface) -> Deformation | None:
    """Return None for a surface that is no wall, is too small, or has no scale, relief or even face."""
    area_m2 = (wall.record.inspected_m2 or 0) + (wall.record.unseen_m2 or 0)
    if wall.surface.kind != "wall" or area_m2 < _MIN_WALL_M2 or not wall.relief:
        return None
    (grid, w), (cover_grid, cover) = wall.relief, wall.coverage
    cells = grid.coarser(max(round(_CELL_M / grid.pixel), 1))
    # What was inspected has no plants or scaffolding before it. A wall that was not searched is taken whole.
    is_clear = resample(cover == cover.max(), cover_grid, cells)
    w = np.where(is_clear, resample(w, grid, cells).astype(float), np.nan)
    return cached(measure_relief_deformation, w, cells)


def measure_walls(survey: Survey, workers: int | None = None) -> dict[str, Deformation]:
    """Return the deformation of each wall that has one, by its id."""
    found = [*run_tasks(measure_wall, [*survey.surfaces.values()], "Measuring lean and bulge", workers)]
    return {name: one for name, one in zip(survey.surfaces, found, strict=True) if one}


def noise_floor_mm(wall: SurveySurface) -> int:
    """Return the bulge that a sound wall may show at this resolution."""
    return max(_NOISE_MM, 5 * math.ceil(_NOISE_PX * 1000 * wall.grid.pixel / 5))


def is_bulging(wall: SurveySurface, found: Deformation) -> bool:
    return abs(round(1000 * found.bulge_m)) > noise_floor_mm(wall)


def is_leaning(wall: SurveySurface, found: Deformation) -> bool:
    """Return whether the lean is more than noise, and the error of a surveyed vertical, could give."""
    return abs(found.overhang_mm(found.lean_deg)) > noise_floor_mm(wall) + found.overhang_mm(PLUMB_DEG)


def record_lean_and_bulge(survey: Survey, workers: int | None = None) -> Survey:
    """Return the survey with each wall's lean and bulge in its record."""
    surfaces, walls = dict(survey.surfaces), measure_walls(survey, workers)
    for name, wall in survey.surfaces.items():
        found = walls.get(name)
        # A survey that was levelled by its walls cannot say whether they lean.
        lean_deg = round(found.lean_deg, 2) if found and survey.record.accuracy.surveyed_level else None
        bulge_mm = round(1000 * found.bulge_m) if found else None
        if (lean_deg, bulge_mm) != (wall.record.lean_deg, wall.record.bulge_mm):
            surfaces[name] = replace(wall, record=wall.record.replace(lean_deg=lean_deg, bulge_mm=bulge_mm))
    record = survey.record.replace(surfaces=[surface.record for surface in surfaces.values()])
    return replace(survey, surfaces=surfaces, record=record)
