"""An orthophoto or a rectified photo that the user already has, as a surface."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio.warp
from pyproj import CRS
from rasterio.transform import Affine

from fieldkit.core.arrays import Array
from fieldkit.core.crs import NO_SCALE, WGS84, SiteFrame, choose_crs, reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.core.files import require_room
from fieldkit.core.raster import Grid, write_cog
from fieldkit.core.shapes import Plane
from fieldkit.core.surface import Surface
from fieldkit.core.tasks import run_tasks
from fieldkit.core.tiles import Box, tiles
from fieldkit.read.images import ImageFile
from fieldkit.surfaces.relief import Relief, flat_relief

log = logging.getLogger(__name__)

_TILE_PX = 1024
_COVERAGE_CELLS = 2000  # a side, at most


@dataclass(frozen=True)
class Adopted:
    frame: SiteFrame
    surface: Surface
    warp_from: CRS | None = None  # the picture's own system, if its pixels must be resampled


def adopt(image: ImageFile, gsd_mm: float | None, crs: CRS | None) -> Adopted:
    """A picture on a map is the plan. Any other is one elevation."""
    if image.holds_numbers:
        raise InputError(f"{image.path} holds heights or other numbers, not a picture. Give the orthophoto.")
    own = CRS.from_wkt(image.crs_wkt) if image.crs_wkt else None
    source = own or crs
    if image.transform and source and (source.is_projected or source.is_geographic):
        if gsd_mm:
            raise InputError(
                f"{image.path} is georeferenced, which gives its pixel size. Leave out --gsd-mm."
            )
        return _plan(image, image.transform, source, crs if own else None)
    if crs:
        raise InputError(f"{image.path} has no position on a map, so --crs cannot place it.")
    pixel, left, top = gsd_mm and gsd_mm / 1000, 0.0, None
    if image.transform and not pixel:
        if not own or not _is_square(image.transform):
            raise InputError(
                f"{image.path} has coordinates but does not say in what system. "
                "Give --crs if it is a map, or --gsd-mm if it is a wall."
            )
        if NO_SCALE not in own.name:
            metres = own.axis_info[0].unit_conversion_factor
            pixel, left, top = (
                metres * value for value in (image.transform.a, image.transform.c, image.transform.f)
            )
    if not pixel:
        log.warning("%s has no scale, so nothing is given in metres. Run again with --gsd-mm.", image.path)
    size = pixel or 1.0
    grid = Grid(left, image.shape[0] * size if top is None else top, size, image.shape)
    wall = Surface("wall-01", "wall", Plane.facing(np.array([0, -1, 0]), np.zeros(3)), np.zeros(2), grid)
    return Adopted(SiteFrame(None, np.zeros(3), scaled=bool(pixel)), wall)


def write_adopted(image: ImageFile, adopted: Adopted, path: Path, workers: int | None) -> Relief:
    """Write the surface's orthophoto, and return a flat relief that says where it has pixels."""
    grid, crs_wkt = adopted.surface.grid, adopted.surface.crs_wkt(adopted.frame)
    factor = 1 << (max(grid.shape) // _COVERAGE_CELLS).bit_length()  # divides a tile
    covered = np.zeros(grid.coarser(factor).shape, bool)

    def draw(box: Box) -> Array:
        return _warped(image, adopted, grid.part(box)) if adopted.warp_from else _rgba(image, box)

    def blocks() -> Iterator[tuple[Box, Array]]:
        boxes = tiles(grid.shape, _TILE_PX)
        for box, rgba in zip(
            boxes, run_tasks(draw, boxes, f"Copying {image.path.name}", workers), strict=True
        ):
            cells = rgba[factor // 2 :: factor, factor // 2 :: factor, 3] > 0
            covered[box.top // factor :, box.left // factor :][: len(cells), : cells.shape[1]] = cells
            yield box, rgba

    require_room(path, image.path.stat().st_size / 2, f"copying {image.path.name}")
    write_cog(path, grid.shape, grid.transform, crs_wkt, blocks())
    if not covered.any():
        raise InputError(f"{image.path} is empty: every pixel is transparent or marked as no data.")
    return flat_relief(grid.coarser(factor), covered)


def _is_square(transform: Affine) -> bool:
    return transform.b == transform.d == 0 and transform.a > 0 and abs(transform.e / transform.a + 1) < 1e-6


def _plan(image: ImageFile, transform: Affine, source: CRS, asked: CRS | None) -> Adopted:
    rows, columns = image.shape
    colrow = [(columns / 2, rows / 2), (columns / 2 + 1, rows / 2), (columns / 2, rows / 2 + 1)]
    colrow += [(c, r) for c in np.linspace(0, columns, 5) for r in np.linspace(0, rows, 5)]
    xy_source = np.array([transform @ position for position in colrow])
    lonlat = reproject_xy(xy_source, source, WGS84)
    if not (np.abs(lonlat) <= (360, 90)).all():
        raise InputError(
            f"{image.path}: its coordinates lie outside {source.name}. Check the coordinate system."
        )
    crs = choose_crs(lonlat[0, 0], lonlat[0, 1], source, asked)
    xy = reproject_xy(xy_source, source, crs)
    as_it_is = crs == source.to_2d() and _is_square(transform)
    if as_it_is:
        grid = Grid(transform.c, transform.f, transform.a, image.shape)
    else:
        pixel = float(f"{np.linalg.norm(xy[1:3] - xy[0], axis=1).min():.3g}")
        (left, bottom), (right, top) = xy.min(0), xy.max(0)
        grid = Grid.covering(left, bottom, right, top, pixel)
    origin = np.round([*xy[0], 0])
    plan = Surface("plan", "plan", Plane(np.zeros(3), np.eye(3)), origin[:2], grid)
    return Adopted(SiteFrame(crs, origin), plan, None if as_it_is else source)


def _rgba(image: ImageFile, box: Box) -> Array:
    rgb, valid = image.read(box)
    return np.dstack([rgb, valid * np.uint8(255)])


def _warped(image: ImageFile, adopted: Adopted, grid: Grid) -> Array:
    source, target, transform = adopted.warp_from, adopted.frame.crs, image.transform
    assert source and target and transform
    left, bottom, right, top = grid.bounds
    corners = reproject_xy(
        np.array([(left, top), (right, top), (left, bottom), (right, bottom)]), target, source
    )
    colrow = np.array([~transform @ tuple(corner) for corner in corners]).astype(int)
    box = Box(*colrow.min(0)[::-1].tolist(), *colrow.max(0)[::-1].tolist()).grown(4, image.shape)
    rgba = np.zeros((4, *grid.shape), np.uint8)
    if min(box.shape) > 0:
        rasterio.warp.reproject(
            np.moveaxis(_rgba(image, box), 2, 0).copy(),
            rgba,
            src_transform=transform @ Affine.translation(box.left, box.top),
            src_crs=source.to_wkt(),
            dst_transform=grid.transform,
            dst_crs=target.to_wkt(),
            src_alpha=4,
            dst_alpha=4,
            resampling=rasterio.warp.Resampling.cubic,
        )
    return np.moveaxis(rgba, 0, 2)
