"""How much of what the photos are of lies on a surface, and where the rest is."""

from collections.abc import Sequence

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.masks import grow
from fieldkit.surfaces.scope import Scope
from fieldkit.surfaces.sheet import Found
from fieldkit.surfaces.site import Site

_OFF_SPACINGS = 4  # from a relief. Further behind it, a surfel is hidden there
_EDGE_ON = np.cos(np.radians(70))
_MIN_OF_A_PHOTO = 0.003  # a smaller patch is not worth a line in the report
_MOST_LISTED = 30


def find_unplaced(
    site: Site, found: Sequence[Found], titles: Sequence[str], scope: Scope
) -> tuple[float, list[tuple[Array, float, str]]]:
    """Return the share of the subject that is drawn, in pixels; and the centre, area and name of what is not.

    Plants are no fabric, and neither is the ground where there is no plan of it.
    """
    fabric, radius = site.fabric, site.surfels.radius
    wanted = site.fronts.subject & ~site.leaves & scope.includes(fabric.xyz_local, site.frame)
    if all(surface.kind != "plan" for surface, _ in found):
        wanted &= ~site.floor
    drawn, distances = np.zeros_like(wanted), []
    for surface, relief in found:
        uvw, cosine = fabric.against(surface.shape)
        cells, on_grid = relief.grid.cells(uvw[:, :2] + surface.offset)
        off = np.full(len(uvw), np.inf, np.float32)
        counted = (
            relief.extent
            if surface.kind == "plan"
            else grow(relief.own, 2 * fabric.spacing / relief.grid.pixel)
        )
        off[on_grid] = np.where(
            counted.ravel()[cells], np.abs(uvw[on_grid, 2] - relief.w.ravel()[cells]), np.inf
        )
        drawn |= (off < _OFF_SPACINGS * np.maximum(radius, fabric.spacing)) & (
            (cosine > _EDGE_ON) | ~fabric.smooth
        )
        distances.append(off if surface.kind != "plan" else off + 1e6)
    missed = wanted & ~drawn
    share = 1 - site.pixels @ missed / max(site.pixels @ (missed | (wanted & drawn)), 1e-9)
    bodies = site.bodies(missed)
    pixels, unplaced = np.bincount(bodies, site.pixels * missed), []
    for body in np.argsort(-pixels)[
        : min((pixels > _MIN_OF_A_PHOTO * site.photo_pixels).sum(), _MOST_LISTED)
    ]:
        members = np.flatnonzero(bodies == body)
        nearest = [off[members].min() for off in distances]
        name = _name(fabric.normal[members, 2], min(nearest) < _OFF_SPACINGS * fabric.spacing)
        place = f", beside {titles[int(np.argmin(nearest))]}" if min(nearest) < 1e6 else ""
        centre = np.median(fabric.xyz_local[members], axis=0).astype(float)
        unplaced.append((centre, _area(fabric.xyz_local[members], radius[members]), name + place))
    return float(share), unplaced


def _name(upwardness: Array, adjoins: bool) -> str:
    down, upright, up = np.histogram(upwardness, (-1.1, -0.5, 0.4, 1.1))[0]
    if upright >= max(down, up):
        return "return or reveal" if adjoins else "wall"
    return "soffit" if down > up else "roof or ledge"


def _area(xyz_local: Array, radius: Array) -> float:
    """Count cubes as large as the cloud is thick. A face at a random angle cuts 1.5 for each of its area."""
    side = 2 * float(np.median(radius))
    return len(np.unique(xyz_local // side, axis=0)) * side**2 / 1.5
