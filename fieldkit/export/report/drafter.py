"""This module lays out the site plan and the elevations, with whatever marks a report puts on them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
import shapely
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.raster import Grid, resample
from fieldkit.export.register import inspected_share
from fieldkit.export.report.overlay import OUTLINE_COLOUR, UNSEEN_COLOUR, DefectMark, Overlay, key_plan
from fieldkit.export.report.paper import fit_paper
from fieldkit.export.report.pictures import encode_jpeg, on_white
from fieldkit.export.report.sheet import DrawingSheet, LegendItem
from fieldkit.export.wording import figure, percent, plural, surface_title, why_unsearched
from fieldkit.survey.orthophotos import overview_grid, read_rgba
from fieldkit.survey.surface import Cover, SurveySurface
from fieldkit.survey.survey import Survey

# The drawings share a budget of pixels, which keeps a report small enough to send.
_TOTAL_PX, _MAX_PX, _MIN_PX = 40e6, 9e6, 1e6
_FOOTPRINT_POINTS = 5000
_INK = "#1d2630"
_LINE_STYLES = (LegendItem("Accepted", _INK, "line"), LegendItem("Proposed, not confirmed", _INK, "dashes"))


class Drafter:
    def __init__(self, survey: Survey, paper_size: str) -> None:
        self._survey, self._paper_size = survey, paper_size
        self._max_px = min(max(_TOTAL_PX / max(len(survey.surfaces), 1), _MIN_PX), _MAX_PX)

    def draw(self, surface: SurveySurface, marks: Sequence[DefectMark], remark: str) -> DrawingSheet:
        """Draw a surface with its marks, which come most important first."""
        scaled, share = self._survey.frame.scaled, inspected_share([surface])
        footprints = self._footprints
        outlines = footprints if surface.sheet == "plan" else {}
        shapes = [shapely.box(*surface.grid.bounds), *outlines.values(), *(mark.geometry for mark in marks)]
        bounds = shapely.total_bounds(shapes)
        grid = overview_grid(tuple(bounds.tolist()), surface.grid.pixel, self._max_px / (1 if marks else 3))
        paper = fit_paper(grid, scaled, self._paper_size)
        is_nominal = scaled and self._survey.record.settings.gsd_mm
        if is_nominal:
            paper = replace(paper, scale=f"Nominal {paper.scale.replace('Scale', 'scale')}")
        overlay = Overlay(grid, grid.shape[1] / paper.picture_mm[0])
        unseen = shapely.MultiPolygon(surface.unseen if share else [])
        rgb, faded = _fade_others(surface, grid) if share else (read_orthophoto(surface, grid), False)
        callouts = overlay.callouts(outlines, marks)

        kinds = {(mark.legend, mark.colour): mark.geometry.area > 0 for mark in marks}
        legend = [LegendItem(*kind, "area" if is_area else "line") for kind, is_area in sorted(kinds.items())]
        legend += _LINE_STYLES if marks else []
        legend += [LegendItem("Not inspected", UNSEEN_COLOUR, "hatch")] * (not unseen.is_empty)
        legend += [LegendItem("Faded: on another drawing, or out of scope", "#c9d0d6", "area")] * faded
        legend += [LegendItem("Drawn as an elevation", OUTLINE_COLOUR, "line")] * bool(outlines)

        facts = [remark, f"{percent(share)} inspected." if share else ""]
        if scaled:
            facts.append(f"Ground sample distance {figure(1000 * surface.grid.pixel, 0)} mm.")
        if is_nominal:
            facts.append("Drawn from one photo: its sizes hold only if that was taken square-on.")
        if surface.surface.kind not in ("plan", "wall"):
            facts.append("Developed flat: up the page is up the slope.")
        if (labelled := sum(callout.number is not None for callout in callouts)) < len(marks):
            facts.append(f"Numbers are shown for {labelled} of {plural(len(marks), 'mark')}.")
        has_key_plan = surface.id in footprints and len(footprints) > 1
        return DrawingSheet(
            title=surface_title(surface),
            subtitle=" ".join(filter(None, facts)),
            caution="" if share else f"Not searched for defects: {why_unsearched(surface)}.",
            paper=paper,
            jpeg=encode_jpeg(rgb),
            size_px=grid.shape[::-1],
            metres_per_px=grid.pixel if scaled else None,
            overlay=overlay.svg(marks, unseen, outlines.values()),
            callouts=callouts,
            legend=legend,
            north=surface.sheet == "plan" and self._survey.frame.crs is not None,
            key_plan=key_plan([*footprints.values()], footprints[surface.id]) if has_key_plan else None,
        )

    @cached_property
    def _footprints(self) -> dict[str, Geometry]:
        """Return the outline of each elevation, seen from above."""
        footprints = {}
        for name, surface in self._survey.surfaces.items():
            grid, cover = surface.coverage
            if surface.sheet != "plan" and len(cells := np.argwhere(cover >= Cover.UNSEEN)):
                xy_layer = grid.to_xy(cells[:: len(cells) // _FOOTPRINT_POINTS + 1, ::-1])
                xy_site = surface.surface.to_local(xy_layer, np.zeros(len(xy_layer)))[:, :2]
                hull = shapely.multipoints(xy_site).convex_hull
                footprints[name] = hull.buffer(grid.pixel / 2, quad_segs=1)
        return footprints


def read_orthophoto(surface: SurveySurface, grid: Grid, name: str = "ortho") -> Array:
    """Return the picture as RGB on white. It is blank if the run stopped before there was one."""
    path = surface.raster(name)
    return on_white(read_rgba(path, grid)) if path else np.full((*grid.shape, 3), 255, np.uint8)


def _fade_others(surface: SurveySurface, grid: Grid) -> tuple[Array, bool]:
    """Fade the fabric that shows here but was not searched here, which would otherwise look sound."""
    rgb, (cover_grid, cover) = read_orthophoto(surface, grid), surface.coverage
    others = resample(cover == Cover.OTHERS, cover_grid, grid)
    pale = cv2.convertScaleAbs(rgb, alpha=0.5, beta=127.5)
    return cv2.copyTo(pale, others.view(np.uint8), rgb), bool(others.any())
