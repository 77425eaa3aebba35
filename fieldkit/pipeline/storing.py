"""This module writes the last rasters of a surface, and makes its record."""

from pathlib import Path
from typing import Any

import numpy as np

from fieldkit.core.boxes import Box
from fieldkit.core.shapes import Plane
from fieldkit.pipeline.results import RunResult, SurfaceResult
from fieldkit.surfaces.scope import Scope
from fieldkit.surfaces.sheet import bearing_deg
from fieldkit.survey.record import SurfaceRecord
from fieldkit.survey.surface import Cover
from fieldkit.write.raster import write_cog, write_grid


def store_surface(drawn: SurfaceResult, result: RunResult, scope: Scope, folder: Path) -> SurfaceRecord:
    """Write, beside a surface's orthophoto, all that is needed to measure on it later."""
    covered = scope.covers(drawn.surface, drawn.relief, result.frame)
    into = folder / "surfaces" / drawn.surface.id
    relief, crs_wkt = drawn.relief, drawn.surface.crs_wkt(result.frame)
    cover = np.select(
        [drawn.inspected, relief.own, relief.extent], [Cover.INSPECTED, Cover.UNSEEN, Cover.OTHERS]
    ).astype(np.uint8)
    rasters = {"coverage": cover} | ({} if covered.all() else {"scope": covered.view(np.uint8)})
    for name, values in rasters.items():
        grid, blocks = relief.grid, [(Box(0, 0, *values.shape), values)]
        write_cog(into / f"{name}.tif", grid.shape, grid.transform, crs_wkt, blocks, categorical=True)
    if drawn.form and result.frame.scaled and (drawn.form.depth_m > 0).any():
        write_grid(into / "hollows.tif", drawn.form.grid, crs_wkt, drawn.form.depth_m)
    return _describe(drawn, result, folder).replace(partly_in_scope=not covered.all())


def _describe(drawn: SurfaceResult, result: RunResult, folder: Path) -> SurfaceRecord:
    surface, relief, frame = drawn.surface, drawn.relief, result.frame
    grid, cell_m2, disagreement_px = surface.grid, relief.grid.pixel**2, drawn.disagreement_px
    pixels = {"left": float(grid.left), "top": float(grid.top), "pixel": float(grid.pixel)}
    attributes: dict[str, Any] = {
        "id": surface.id,
        "kind": surface.kind,
        "frame": surface.describe(frame.origin)
        | pixels
        | {"rows": int(grid.shape[0]), "columns": int(grid.shape[1])},
        "note": drawn.note,
        "default_title": drawn.title,
        "disagreement_px": None if disagreement_px is None else round(float(disagreement_px), 2),
    }
    if drawn.picture:
        attributes["picture"] = drawn.picture
    for raster in ("ortho", "relief"):
        name = f"surfaces/{surface.id}/{raster}.tif"
        attributes[raster] = name if (folder / name).is_file() else None
    if surface.kind != "plan":
        faces_one_way = frame.crs and isinstance(surface.shape, Plane) and not drawn.picture
        sides = ("sheet_left", "sheet_bottom", "sheet_right", "sheet_top")
        attributes |= dict(zip(sides, map(float, grid.bounds), strict=True))
        attributes["bearing_deg"] = round(bearing_deg(surface.shape), 1) if faces_one_way else None
    if frame.scaled or drawn.has_own_scale:
        attributes["pixel_size_m"] = float(grid.pixel)
        attributes["inspected_m2"] = round(float(drawn.inspected.sum() * cell_m2), 3)
        attributes["unseen_m2"] = round(float((relief.own & ~drawn.inspected).sum() * cell_m2), 3)
    return SurfaceRecord(**attributes)
