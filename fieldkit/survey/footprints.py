"""This module outlines what a surface covers, seen from above. A wall covers a thin strip."""

import cv2
import numpy as np
import shapely
from shapely import Geometry

from fieldkit.survey.surface import Cover, SurveySurface

_POINTS = 20_000


def outline_footprint(surface: SurveySurface, *, with_relief: bool) -> Geometry:
    """Return the convex outline of the surface's own fabric, which is empty if it has none."""
    grid, cover = surface.coverage
    if not len(cells := np.flatnonzero(cover >= Cover.UNSEEN)):
        return shapely.Polygon()
    rows, columns = np.unravel_index(cells[:: len(cells) // _POINTS + 1], cover.shape)
    xy_layer = grid.to_xy(np.column_stack([columns, rows]))
    w = surface.w_at(xy_layer) if with_relief else np.zeros(len(xy_layer))
    if surface.surface.kind == "wall":  # its face, without the steps and eaves that stand out from it
        w = w.clip(*np.quantile(w, (0.3, 0.7)))
    xy_site = surface.surface.to_local(xy_layer, w)[:, :2]
    # GEOS takes seconds over thousands of points in a line, so OpenCV picks the corners.
    corners = cv2.convexHull((xy_site - xy_site[0]).astype(np.float32), returnPoints=False)
    return shapely.multipoints(xy_site[corners.ravel()]).convex_hull.buffer(grid.pixel / 2, quad_segs=1)
