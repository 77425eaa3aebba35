"""This module turns an orthophoto or a rectified photo that the user already has into a surface."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio.warp
from pyproj import CRS
from rasterio.transform import Affine

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.crs import NO_SCALE, WGS84, SiteFrame, choose_crs, reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.core.files import require_room
from fieldkit.core.messages import warn
from fieldkit.core.raster import Grid
from fieldkit.core.shapes import Plane
from fieldkit.core.surface import Surface
from fieldkit.core.tasks import run_tasks
from fieldkit.ortho.perspective import estimate_scale_range
from fieldkit.ortho.rectification import Rectangle, Rectification
from fieldkit.read.images import ImageFile
from fieldkit.surfaces.relief import Relief, flat_relief
from fieldkit.write.raster import write_cog

_BLOCK_PX = 1024
_COVERAGE_CELLS = 2000  # a side, at most
_MAX_DRIFT_PX = 0.05
_SAME_GSD = 0.05
_MAX_SCALE_RANGE = 1.3  # across one photo


@dataclass(frozen=True)
class PlacedPicture:
    frame: SiteFrame
    surface: Surface
    resampled: bool = False
    warp_from: CRS | None = None  # the system of a picture on a map
    oblique: bool = False  # not square-on, so its pixels have no single size
    is_nominal: bool = False  # its scale is as the user gave it, and holds only if it is square-on
    rectification: Rectification | None = None


def place_picture(image: ImageFile, gsd_mm: float | None, crs: CRS | None) -> PlacedPicture | None:
    """Place a picture on a map as the plan, and one with local coordinates as a wall. A photo has neither."""
    if image.holds_numbers and image.transform:
        raise InputError(f"{image.path} holds heights or other numbers, not a picture. Give the orthophoto.")
    own = CRS.from_wkt(image.crs_wkt) if image.crs_wkt else None
    source = own or crs
    if image.transform and source and (source.is_projected or source.is_geographic):
        plan = _place_plan(image, image.transform, source, crs if own else None)
        own_mm = 1000 * plan.surface.grid.pixel
        if gsd_mm and not math.isclose(gsd_mm, own_mm, rel_tol=_SAME_GSD):
            raise InputError(
                f"{image.path} is georeferenced, with pixels of {own_mm:.3g} mm and not {gsd_mm:g}. "
                "Leave out --gsd-mm."
            )
        return plan
    if image.has_control_points and not (image.transform or gsd_mm):
        raise InputError(
            f"{image.path} has control points, but has not been warped to them. Run it through QGIS's "
            "Georeferencer or gdalwarp first."
        )
    if crs:
        place = (
            f"is in a local system ({own.name})" if own and image.transform else "has no position on a map"
        )
        raise InputError(f"{image.path} {place}, so --crs cannot place it.")
    if image.transform and not gsd_mm:
        if not own:
            raise InputError(
                f"{image.path} has coordinates but does not say in what system. "
                "Give --crs if it is a map, or --gsd-mm if it is a wall."
            )
        if NO_SCALE not in own.name:
            to_metres = _to_metres(image)
            if _is_square(to_metres, image.shape):
                return _place_wall(Grid(to_metres.c, to_metres.f, to_metres.a, image.shape))
            xy = np.array([to_metres @ position for position in _lattice(image.shape)])
            return replace(_place_wall(_covering_grid(xy)), resampled=True)
    return None


def place_photo(
    image: ImageFile, name: str, gsd_mm: float | None, rectangle: Rectangle | None = None
) -> PlacedPicture:
    """Place a photo as one elevation: squared up by a rectangle, or at a given scale, or with none."""
    if rectangle:
        rectification = Rectification.fit(rectangle, image.shape, name)
        rectangle.warn_if_misshapen(image.shape, name)
        return replace(_place_wall(rectification.grid), rectification=rectification)
    if gsd_mm and not image.transform and (ratio := estimate_scale_range(image)) > _MAX_SCALE_RANGE:
        warn(
            f"{name} is not square-on: its lines converge, and things look {ratio:.1f} times as large on one "
            "side as on the other. So one scale cannot hold, and nothing is given in metres. Square it up "
            "with --corners and --size, or inspect a folder of overlapping photos."
        )
        return replace(_place_wall(Grid(0.0, image.shape[0], 1.0, image.shape), scaled=False), oblique=True)
    pixel = gsd_mm / 1000 if gsd_mm else 1.0
    placed = _place_wall(Grid(0.0, image.shape[0] * pixel, pixel, image.shape), scaled=bool(gsd_mm))
    return replace(placed, is_nominal=bool(gsd_mm))


def _place_wall(grid: Grid, scaled: bool = True) -> PlacedPicture:
    wall = Surface("wall-01", "wall", Plane.facing(np.array([0, -1, 0]), np.zeros(3)), np.zeros(2), grid)
    return PlacedPicture(SiteFrame(None, np.zeros(3), scaled=scaled), wall)


def _to_metres(image: ImageFile) -> Affine:
    """Return the transform of a picture in a local system, whatever its unit."""
    assert image.transform and image.crs_wkt
    return Affine.scale(CRS.from_wkt(image.crs_wkt).axis_info[0].unit_conversion_factor) @ image.transform


def write_placed_picture(image: ImageFile, placed: PlacedPicture, path: Path, workers: int | None) -> Relief:
    """Write the surface's orthophoto, and return a flat relief that says where it has pixels."""
    grid, crs_wkt = placed.surface.grid, placed.surface.crs_wkt(placed.frame)
    factor = 1 << (max(grid.shape) // _COVERAGE_CELLS).bit_length()  # divides a block
    covered = np.zeros(grid.coarser(factor).shape, bool)

    def draw(box: Box) -> Array:
        if placed.rectification:
            return placed.rectification.draw(image, box)
        return _warp(image, placed, grid.part(box)) if placed.resampled else _read_rgba(image, box)

    def blocks() -> Iterator[tuple[Box, Array]]:
        boxes = block_grid(grid.shape, _BLOCK_PX)
        copied = run_tasks(draw, boxes, f"Copying {image.path.name}", workers)
        for box, rgba in zip(boxes, copied, strict=True):
            cells = rgba[factor // 2 :: factor, factor // 2 :: factor, 3] > 0
            covered[box.top // factor :, box.left // factor :][: len(cells), : cells.shape[1]] = cells
            yield box, rgba

    require_room(path, image.path.stat().st_size / 2, f"copying {image.path.name}")
    write_cog(path, grid.shape, grid.transform, crs_wkt, blocks())
    if not covered.any():
        raise InputError(f"{image.path} is empty: every pixel is transparent or marked as no data.")
    return flat_relief(grid.coarser(factor), covered)


def _is_square(transform: Affine, shape: tuple[int, int]) -> bool:
    """Return whether square, upright pixels would put every corner of the picture in nearly its place."""
    rows, columns = shape
    drift = abs(transform.b) * rows + abs(transform.d) * columns + abs(transform.e + transform.a) * rows
    return drift < _MAX_DRIFT_PX * transform.a


def _lattice(shape: tuple[int, int]) -> list[tuple[float, float]]:
    """Return the picture's centre and its next pixel each way, then positions from edge to edge."""
    rows, columns = shape
    colrow = [(columns / 2, rows / 2), (columns / 2 + 1, rows / 2), (columns / 2, rows / 2 + 1)]
    return colrow + [(c, r) for c in np.linspace(0, columns, 5) for r in np.linspace(0, rows, 5)]


def _covering_grid(xy: Array) -> Grid:
    """Return the grid for a picture whose ``_lattice`` lies at ``xy``."""
    pixel = float(f"{np.linalg.norm(xy[1:3] - xy[0], axis=1).min():.3g}")
    (left, bottom), (right, top) = xy.min(0), xy.max(0)
    return Grid.covering(left, bottom, right, top, pixel)


def _place_plan(image: ImageFile, transform: Affine, source: CRS, asked: CRS | None) -> PlacedPicture:
    xy_source = np.array([transform @ position for position in _lattice(image.shape)])
    lonlat = reproject_xy(xy_source, source, WGS84)
    if not (np.abs(lonlat) <= (360, 90)).all():
        raise InputError(
            f"{image.path}: its coordinates lie outside {source.name}. Check the coordinate system."
        )
    crs = choose_crs(lonlat[0, 0], lonlat[0, 1], source, asked)
    xy = reproject_xy(xy_source, source, crs)
    as_it_is = crs == source.to_2d() and _is_square(transform, image.shape)
    grid = Grid(transform.c, transform.f, transform.a, image.shape) if as_it_is else _covering_grid(xy)
    origin = np.round([*xy[0], 0])
    plan = Surface("plan", "plan", Plane(np.zeros(3), np.eye(3)), origin[:2], grid)
    return PlacedPicture(SiteFrame(crs, origin), plan, not as_it_is, source)


def _read_rgba(image: ImageFile, box: Box) -> Array:
    rgb, valid = image.read(box)
    return np.dstack([rgb, valid * np.uint8(255)])


def _warp(image: ImageFile, placed: PlacedPicture, grid: Grid) -> Array:
    left, bottom, right, top = grid.bounds
    corners = np.array([(left, top), (right, top), (left, bottom), (right, bottom)])
    if (source := placed.warp_from) and (target := placed.frame.crs) and (transform := image.transform):
        corners, source_wkt = reproject_xy(corners, target, source), source.to_wkt()
    else:
        transform, source_wkt = _to_metres(image), placed.frame.wkt
    colrow = np.array([~transform @ tuple(corner) for corner in corners]).astype(int)
    box = Box(*colrow.min(0)[::-1].tolist(), *colrow.max(0)[::-1].tolist()).expand(4, image.shape)
    rgba = np.zeros((4, *grid.shape), np.uint8)
    if min(box.shape) > 0:
        rasterio.warp.reproject(
            np.moveaxis(_read_rgba(image, box), 2, 0).copy(),
            rgba,
            src_transform=transform @ Affine.translation(box.left, box.top),
            src_crs=source_wkt,
            dst_transform=grid.transform,
            dst_crs=placed.frame.wkt,
            src_alpha=4,
            dst_alpha=4,
            resampling=rasterio.warp.Resampling.cubic,
        )
    return np.moveaxis(rgba, 0, 2)
