"""Whether a survey file agrees with the photos: in the names it uses, and in where it lies."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
from pyproj import CRS
from scipy.spatial import KDTree

from fieldkit.core.arrays import Array
from fieldkit.core.crs import WGS84, reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.read.names import plain_name
from fieldkit.read.photos import Photo
from fieldkit.read.systems import utm_zones

MAX_GAP_M = 1000
_EARTH_RADIUS_M = 6_371_000
_MAP_MARGIN_DEG = 3  # countries stretch a zone well past its edge
_SWAPPED = "East and north are swapped: put east (or longitude) first, or add a row of headings."


class PhotoNames:
    """Finds a photo by its name in any letter case, with or without its folders and its suffix."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        self._exact = {photo.name: photo for photo in photos}
        self._by_ending: dict[str, list[Photo]] = defaultdict(list)
        for photo in photos:
            for ending in {*_endings(photo.name), PurePosixPath(plain_name(photo.name)).stem}:
                self._by_ending[ending].append(photo)

    def find(self, name: str, where: object) -> Photo | None:
        if name in self._exact:
            return self._exact[name]
        for place, ending in enumerate(_endings(name)):
            # Folders in front of the photo's own are those of another computer; other folders are not its.
            found = [p for p in self._by_ending.get(ending, []) if not place or plain_name(p.name) == ending]
            if len(found) > 1:
                raise InputError(
                    f"{where}: {name} may be {found[0].name} or {found[1].name}. Give its folder too."
                )
            if found:
                return found[0]
        # WebODM writes a space as %20.
        return self.find(decoded, where) if (decoded := unquote(name)) != name else None


def photos_lonlat(photos: Sequence[Photo]) -> Array:
    """Longitude and latitude of the photos that have a position."""
    positions = [photo.position for photo in photos if photo.position]
    if not positions:
        return np.empty((0, 2))
    crs = positions[0].crs
    return reproject_xy(np.array([(p.x, p.y) for p in positions if p.crs is crs or p.crs == crs]), crs, WGS84)


def gaps_m(xy: Array, crs: CRS, lonlat: Array) -> Array:
    """The distance from each of ``xy`` to the nearest of ``lonlat``; infinite if it is off its own map."""
    ours = reproject_xy(xy, crs, WGS84)
    known = np.isfinite(ours).all(1)
    gaps = np.full(len(xy), np.inf)
    chord = KDTree(_on_sphere(lonlat)).query(_on_sphere(ours[known]))[0]
    gaps[known] = 2 * _EARTH_RADIUS_M * np.arcsin(np.minimum(chord / 2, 1))
    return gaps


def require_near(path: Path, xy: Array, crs: CRS, photos: Sequence[Photo], share: float) -> None:
    """Refuse coordinates unless ``share`` of them (0 for any) lie by the photos, and name the likely slip."""
    lonlat = photos_lonlat(photos)
    if not len(lonlat):
        _require_on_its_map(path, xy, crs)
        return

    def gap_m(points: Array, system: CRS) -> float:
        return float(np.quantile(gaps_m(points, system, lonlat), share, method="lower"))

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


def _require_on_its_map(path: Path, xy: Array, crs: CRS) -> None:
    """With no GPS to go by, the area that the system was made for still shows swapped axes."""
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


def _on_sphere(lonlat: Array) -> Array:
    longitude, latitude = np.radians(lonlat).T
    return np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )


def _endings(name: str) -> list[str]:
    parts = plain_name(name).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
