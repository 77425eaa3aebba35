"""This module is the one raster writer. It streams blocks into a Cloud Optimized GeoTIFF (COG) or a PNG."""

import math
import shutil
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.io import DatasetWriter
from rasterio.transform import Affine
from rasterio.windows import Window

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.errors import FieldkitError
from fieldkit.core.files import replacing
from fieldkit.core.gdal_cache import small_cache
from fieldkit.core.raster import Grid, window
from fieldkit.core.resources import core_count


def cog_options(categorical: bool) -> dict[str, object]:
    """Return the options of a lossless COG. Overviews of a categorical raster do not average its values."""
    return {
        "driver": "COG", "compress": "deflate", "level": 1, "predictor": "yes", "bigtiff": "if_safer",
        "num_threads": core_count(), "overview_resampling": "nearest" if categorical else "average",
    }  # fmt: skip


@contextmanager
def create_raster(
    path: Path, shape: tuple[int, int], options: Mapping[str, object], **profile: object
) -> Iterator[DatasetWriter]:
    """Yield a dataset to fill, which replaces ``path`` if the ``with`` block succeeds.

    ``options`` are the file's GDAL driver and creation options, and ``profile`` is rasterio's. The COG and
    PNG drivers can only copy a finished dataset, so the pixels wait on disk in a quickly written tiled TIFF.
    """
    with (
        replacing(path) as draft,
        _verifying_cog(draft) if options["driver"] == "COG" else nullcontext(),
        small_cache(),
    ):
        staged = draft.with_name("staged.tif")
        with rasterio.open(
            staged, "w", driver="GTiff", height=shape[0], width=shape[1], tiled=True,
            compress="zstd", zstd_level=1, bigtiff="yes", **profile,
        ) as target:  # fmt: skip
            yield target
        rasterio.shutil.copy(staged, draft, **options)


def write_block(target: DatasetWriter, box: Box, pixels: Array) -> None:
    """Write an array of rows x columns, or of rows x columns x bands."""
    target.write(np.moveaxis(np.atleast_3d(pixels), 2, 0), window=window(box))


def write_cog(
    path: Path,
    shape: tuple[int, int],
    transform: Affine,
    crs_wkt: str | None,
    blocks: Iterable[tuple[Box, Array]],
    *,
    nodata: float | None = None,
    categorical: bool = False,
    band_names: Sequence[str] = (),
) -> None:
    """Stream blocks into a COG. The first sets the data type and the bands. Four unnamed bands are RGBA."""
    blocks, bands, dtype = _peek(blocks)
    profile = {"count": bands, "dtype": dtype, "crs": crs_wkt, "transform": transform, "nodata": nodata}
    if bands in (3, 4) and not band_names:
        profile |= {"photometric": "RGB"} | ({"alpha": "yes"} if bands == 4 else {})
    with create_raster(path, shape, cog_options(categorical), **profile) as target:
        for band, name in enumerate(band_names, 1):
            target.set_band_description(band, name)
        for box, pixels in blocks:
            write_block(target, box, pixels)


def write_grid(
    path: Path, grid: Grid, crs_wkt: str | None, values: Array, band_names: Sequence[str] = ()
) -> None:
    """Write an array as a float32 COG whose nodata value is NaN."""
    block = Box(0, 0, *grid.shape), values.astype(np.float32)
    write_cog(path, grid.shape, grid.transform, crs_wkt, [block], nodata=math.nan, band_names=band_names)


def write_png(
    path: Path, shape: tuple[int, int], blocks: Iterable[tuple[Box, Array]], description: str | None
) -> None:
    blocks, bands, _ = _peek(blocks)
    text = {"description": description, "write_metadata_as_text": True} if description else {}
    with create_raster(
        path, shape, {"driver": "PNG", "zlevel": 3, **text}, count=bands, dtype="uint8"
    ) as png:
        for box, pixels in blocks:
            write_block(png, box, pixels)


def _peek(blocks: Iterable[tuple[Box, Array]]) -> tuple[Iterator[tuple[Box, Array]], int, np.dtype]:
    """Return all the blocks again, with the band count and the data type of the first."""
    remaining = iter(blocks)
    first = next(remaining)
    return chain([first], remaining), np.atleast_3d(first[1]).shape[2], first[1].dtype


@contextmanager
def _verifying_cog(path: Path) -> Iterator[None]:
    """Read back the block that is written last, since GDAL may close a file on a full disk with no error."""
    try:
        yield
        with warnings.catch_warnings(action="ignore"), rasterio.open(path) as written:
            written.read(window=Window(written.width - 1, written.height - 1, 1, 1))
    except (CPLE_BaseError, RasterioError) as error:
        free_mb = shutil.disk_usage(path.parent).free / 1e6
        raise FieldkitError(
            f"{path.name} could not be written ({error}). Its disk has {free_mb:,.0f} MB free: if that is "
            "the cause, make room and run the same command."
        ) from error
