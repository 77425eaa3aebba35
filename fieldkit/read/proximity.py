"""This module checks that a survey file's coordinates lie near the photos, and diagnoses it if not."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy
from pyproj import CRS

from fieldkit.core.arrays import Array
from fieldkit.core.crs import WGS84, reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.read.photos import Photo, Position
from fieldkit.read.systems import east_north_up, utm_zones

MAX_GAP_M = 1000
_EARTH_RADIUS_M = 6_371_000
_MAP_MARGIN_DEG = 3  # countries stretch a zone well past its edge
_SWAPPED = "East and north are swapped: put east (or longitude) first, or add a row of headings."


def gps_lonlat(gps: Sequence[Position | None]) -> tuple[list[int], Array]:
    """Return the indices of the known positions, and their longitudes and latitudes. They share one CRS."""
    known = {index: position for index, position in enumerate(gps) if position}
    if not known:
        return [], np.empty((0, 2))
    xy = np.array([(position.x, position.y) for position in known.values()])
    return list(known), reproject_xy(xy, next(iter(known.values())).crs, WGS84)


def _distances_m(xy: Array, crs: CRS, lonlat: Array) -> Array:
    """Return each point's distance to the nearest of ``lonlat``, or infinity if it cannot be reprojected."""
    points_lonlat = reproject_xy(xy, crs, WGS84)
    known = np.isfinite(points_lonlat).all(1)
    gaps = np.full(len(xy), np.inf)
    tree = scipy.spatial.KDTree(east_north_up(lonlat)[:, 2])
    chord = tree.query(east_north_up(points_lonlat[known])[:, 2])[0]
    gaps[known] = 2 * _EARTH_RADIUS_M * np.arcsin(np.minimum(chord / 2, 1))
    return gaps


def require_near(path: Path, xy: Array, crs: CRS, photos: Sequence[Photo], share: float) -> None:
    """Refuse coordinates unless ``share`` of them (0 for any) lie near the photos. Name the likely cause."""
    _, lonlat = gps_lonlat([photo.position for photo in photos])
    if not len(lonlat):
        _require_in_area_of_use(path, xy, crs)
        return

    def gap_m(points: Array, system: CRS) -> float:
        return float(np.quantile(_distances_m(points, system, lonlat), share, method="lower"))

    if (apart_m := gap_m(xy, crs)) <= MAX_GAP_M:
        return
    zones = utm_zones(*lonlat[0]) if crs.is_projected else []
    if gap_m(xy[:, ::-1], crs) <= MAX_GAP_M:
        cause = _SWAPPED
    elif zone := next((z for z in zones if min(gap_m(xy, z), gap_m(xy[:, ::-1], z)) <= MAX_GAP_M), None):
        swapped = ", with east and north swapped" * (gap_m(xy, zone) > MAX_GAP_M)
        cause = f"The zone is wrong: they fit UTM zone {zone.utm_zone} (EPSG:{zone.to_epsg()}){swapped}."
    else:
        cause = "Check the coordinate system, and that the file belongs to this flight."
    distance = f"{apart_m / 1000:.0f} km" if np.isfinite(apart_m) else "far"
    raise InputError(
        f"{path}: read in {_label(crs)}, its coordinates lie {distance} from the photos. {cause}"
    )


def _require_in_area_of_use(path: Path, xy: Array, crs: CRS) -> None:
    """Detect swapped axes from the area of use of the CRS, for photos that have no GPS."""
    code = crs.to_2d().to_epsg()  # a PROJ string has no area of its own
    if code and (area := CRS.from_epsg(code).area_of_use) and area.west < area.east:
        middle = np.median(xy, axis=0)
        lonlat = reproject_xy(np.array([middle, middle[::-1]]), crs, WGS84)
        low, high = np.reshape(area.bounds, (2, 2))
        as_given, swapped = ((lonlat > low - _MAP_MARGIN_DEG) & (lonlat < high + _MAP_MARGIN_DEG)).all(1)
        if swapped and not as_given:
            raise InputError(f"{path}: its coordinates lie outside {_label(crs)}. {_SWAPPED}")
    if not np.isfinite(reproject_xy(xy, crs, WGS84)).all():
        raise InputError(f"{path}: some coordinates lie outside {crs.name}. Check the coordinate system.")


def _label(crs: CRS) -> str:
    return f"UTM zone {crs.utm_zone}" if crs.utm_zone else crs.name
