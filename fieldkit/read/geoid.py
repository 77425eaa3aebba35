"""This module converts ellipsoidal heights to orthometric ones with the user's geoid."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
import scipy
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from fieldkit.core.crs import WGS84, reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.read.flight import Flight
from fieldkit.read.photos import RTK_HEIGHTS

_DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".gtx": "GTX"}
_MAX_UNDULATION_M = 120  # the geoid is nowhere this far from the ellipsoid


def apply_geoid(flight: Flight, geoid: Path | float) -> Flight:
    """Subtract the geoid undulation from the photos' heights. ``geoid`` is a grid, or a value in metres."""
    if given := flight.poses or flight.gcp:
        raise InputError(f"{given} sets the heights, so --geoid would change nothing. Leave it out.")
    positions = [p.position for p in flight.photos if p.position and p.position.height_m is not None]
    if not flight.geo:
        positions = [position for position in positions if position.height_reference == RTK_HEIGHTS]
    if not positions:
        raise InputError(f"{flight.folder}: --geoid needs ellipsoidal heights, from RTK tags or a geo.txt.")
    if isinstance(geoid, Path):
        middle = positions[len(positions) // 2]
        lonlat = reproject_xy(np.array([(middle.x, middle.y)]), middle.crs, WGS84)[0]
        undulation_m, source = _undulation_m(geoid, *lonlat), geoid.name
    else:
        undulation_m, source = geoid, "--geoid"
    if not abs(undulation_m) <= _MAX_UNDULATION_M:
        raise InputError(f"{source}: {undulation_m:g} m cannot be the geoid's height above the ellipsoid.")
    reference = f"above the geoid of {source}, {undulation_m:.3f} m over the ellipsoid"
    lowered = {
        p: replace(p, height_m=p.height_m - undulation_m, height_reference=reference)
        for p in positions
        if p.height_m is not None
    }
    photos = [replace(p, position=p.position and lowered.get(p.position, p.position)) for p in flight.photos]
    return replace(flight, photos=photos)


def _undulation_m(path: Path, longitude: float, latitude: float) -> float:
    """Sample the grid at one place, since over a flight's extent the geoid varies by only millimetres."""
    if not path.is_file() or path.suffix.lower() not in _DRIVERS:
        raise InputError(f"{path}: give --geoid an existing GeoTIFF or GTX grid, or a height in metres.")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.open(path, driver=_DRIVERS[path.suffix.lower()]) as grid,
        ):
            if grid.transform.is_identity or grid.transform.is_degenerate:
                raise ValueError("it has no place on the map")
            crs = CRS(grid.crs) if grid.crs else WGS84
            x, y = reproject_xy(np.array([(longitude, latitude)]), WGS84, crs)[0]
            x += 360 * (crs.is_geographic and x < grid.bounds.left)  # some grids run from 0 to 360
            column, row = np.array(~grid.transform @ (x, y)) - 0.5
            if not (0 <= column < grid.width - 1 and 0 <= row < grid.height - 1):
                raise InputError(f"{path} does not cover the site ({latitude:.4f}, {longitude:.4f}).")
            nodes = grid.read(1, window=Window(int(column), int(row), 2, 2), masked=True, out_dtype=float)
            nodes = nodes.filled(np.nan) * grid.scales[0] + grid.offsets[0]
    except (RasterioError, ProjError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a geoid grid.") from error
    return float(scipy.ndimage.map_coordinates(nodes, [[row % 1], [column % 1]], order=1)[0])
