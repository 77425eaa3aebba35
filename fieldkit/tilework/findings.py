"""This module reports lost tiles as defects, in place of whatever else the same gaps were taken for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely import MultiPolygon

from fieldkit.core.classes import LOSSES, Label
from fieldkit.core.findings import Finding
from fieldkit.tilework.panel import TilePanel

_RIM = 0.15  # of a tile: the broken edge and the shadow round a gap
_MAX_SHARE = 0.5  # a finding with more than this in gaps is the gaps over again


def add_lost_tiles(
    findings: Sequence[Finding],
    panels: Sequence[TilePanel],
    shape: tuple[int, int],
    mapped: Sequence[Finding] = (),
) -> list[Finding]:
    """Return ``findings`` without their parts in the gaps, followed by a finding for each lost tile.

    ``mapped`` are the lost tiles outside the panels.
    """
    return [*_subtract_gaps(findings, panels, mapped), *lost_tiles(panels, shape), *mapped]


def lost_tiles(panels: Sequence[TilePanel], shape: tuple[int, int]) -> list[Finding]:
    """Return the face of each lost tile, without its joint, clipped to a raster of ``shape``."""
    raster = shapely.box(-0.5, -0.5, shape[1] - 0.5, shape[0] - 0.5)
    found = []
    for panel in panels:
        for cell, face in zip(panel.lost, shapely.polygons(panel.faces_xy[panel.lost] - 0.5), strict=True):
            outline, confidence = MultiPolygon([face & raster]), float(panel.confidences[cell])
            found.append(Finding(Label.MISSING_TILE, outline, confidence))
    return sorted(found, key=lambda one: (round(one.geometry_px.bounds[1]), one.geometry_px.bounds))


def _subtract_gaps(
    findings: Sequence[Finding], panels: Sequence[TilePanel], mapped: Sequence[Finding]
) -> list[Finding]:
    grown = np.full(2, 1 + 2 * _RIM)
    lost_xy = [cell for panel in panels for cell in panel.lattice.corners_xy(grown)[panel.lost]]
    rims = [one.geometry_px.buffer(_RIM * one.geometry_px.length / 4, join_style="mitre") for one in mapped]
    gaps = shapely.STRtree([shapely.Polygon(cell - 0.5) for cell in lost_xy] + rims)
    tiled = shapely.STRtree([cell for panel in panels if panel.jointed for cell in panel.outlines])

    def subtract(finding: Finding) -> Finding | None:
        whole = finding.geometry_px
        if finding.label == Label.MISSING_TILE:  # the segmenter's guess, which the tiles do not bear out
            return None
        if finding.label == Label.BRICK_DAMAGE:  # there is no brick where tiles are
            on_tiles = shapely.union_all(tiled.geometries[tiled.query(whole)]) & whole
            if on_tiles.area > _MAX_SHARE * whole.area:
                return None
        touched = gaps.geometries[gaps.query(whole, "intersects")]
        if not len(touched) or finding.label == Label.VEGETATION:
            return finding
        rest = whole - shapely.union_all(touched)
        if finding.label.is_line:
            return finding if rest.length > (1 - _MAX_SHARE) * whole.length else None
        # A blurred outline of a sheet leaves a fringe, which may be larger than one of its tiles.
        fringe = max(shapely.area(touched).max(), _MAX_SHARE * (whole.area - rest.area))
        if rest.area <= (1 - _MAX_SHARE) * whole.area and rest.area < fringe:
            return None
        if finding.label not in LOSSES:
            return finding
        return replace(finding, geometry_px=MultiPolygon(shapely.get_parts(rest)))

    return list(filter(None, map(subtract, findings)))
