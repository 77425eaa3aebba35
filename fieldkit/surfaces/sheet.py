"""This module names the elevations, and lays them side by side on one sheet, as on a drawing."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from fieldkit.core.boxes import Box
from fieldkit.core.shapes import Shape
from fieldkit.core.surface import Surface
from fieldkit.surfaces.relief import Relief

SurfaceAndRelief: TypeAlias = tuple[Surface, Relief]

_GAP_M = 2
_COMPASS_POINTS = ("North", "North-east", "East", "South-east", "South", "South-west", "West", "North-west")
_NOUNS = {"plan": "plan", "wall": "elevation", "roof": "roof pitch", "tower": "tower", "vault": "vault"}


def bearing_deg(shape: Shape) -> float:
    """Return the way that the middle of a face looks, clockwise from grid north."""
    east, north, _ = shape.axes[2]
    return math.degrees(math.atan2(east, north)) % 360


def name_surfaces(surfaces: Sequence[Surface], has_north: bool) -> list[str]:
    """Name each surface by the way that it faces, or by its rank where north is not known."""
    names, seen = [], Counter[str]()
    for surface in surfaces:
        name = _NOUNS[surface.kind]
        if has_north and surface.kind in ("wall", "roof"):
            name = f"{_COMPASS_POINTS[round(bearing_deg(surface.shape) / 45) % 8]} {name}"
        seen[name] += 1
        name = "main elevation" if name == "elevation" and seen[name] == 1 else name
        name += f" {seen[name]}" * (seen[name] > 1) + ", unrolled" * (surface.kind in ("tower", "vault"))
        names.append(name.capitalize())
    return names


def crop_to_extent(surface: Surface, relief: Relief) -> SurfaceAndRelief:
    """Return both with their grids cut down to what is drawn."""
    box = Box.around(relief.extent, 2)
    factor = round(relief.grid.pixel / surface.grid.pixel)
    pixels = Box(*(factor * n for n in (box.top, box.left, box.bottom, box.right)))
    ortho_grid = surface.grid.part(pixels.expand(0, surface.grid.shape))
    masks = {name: mask[box.slices] for name, mask in relief.masks.items()}
    w = np.ascontiguousarray(relief.w[box.slices], np.float32)
    return replace(surface, grid=ortho_grid), Relief(relief.grid.part(box), w, w, **masks)


def shift_on_sheet(found: SurfaceAndRelief, shift: float) -> SurfaceAndRelief:
    """Return both moved along the sheet, by the nearest whole number of pixels."""
    surface, relief = found
    shift = round(shift / surface.grid.pixel) * surface.grid.pixel
    ortho_grid, grid = (replace(one, left=one.left + shift) for one in (surface.grid, relief.grid))
    moved = replace(surface, offset=np.add(surface.offset, (shift, 0)), grid=ortho_grid)
    return moved, replace(relief, grid=grid)


def lay_out_sheet(elevations: Sequence[SurfaceAndRelief]) -> list[SurfaceAndRelief]:
    placed, left = [], 0
    for surface, relief in elevations:
        placed.append(shift_on_sheet((surface, relief), left - surface.grid.left))
        left += math.ceil(surface.grid.shape[1] * surface.grid.pixel) + _GAP_M
    return placed
