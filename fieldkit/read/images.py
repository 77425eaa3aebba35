"""Reading any box of a JPEG, PNG, TIFF or GeoTIFF as 8-bit RGB."""

import struct
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin
from rasterio._err import CPLE_BaseError  # what a failed copy raises; it has no public name
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.transform import Affine

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.core.gdal_cache import small_cache
from fieldkit.core.raster import window
from fieldkit.core.tiles import Box
from fieldkit.read.systems import MAX_COORDINATE

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
MAX_SIDE_PX = 200_000
# JPEG and PNG cannot be read by the box. They are held in memory, or if large copied to a TIFF.
MAX_HELD_PIXELS, MAX_WHOLE_PIXELS = 100_000_000, 500_000_000

_SENSOR_WHITES = (255, 1023, 4095, 16383, 65535)
_COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
# For each EXIF orientation: whether to swap rows and columns, then the step along each.
_TURNS = {
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip


class ImageFile:
    """An open picture. Any number of threads may ``read`` it at once.

    ``transform`` (pixel corners to map) and ``crs_wkt`` are None unless the file or its world file
    gives them. A picture with no ``transform`` comes the way a viewer shows it, with its EXIF
    orientation applied; ``shape`` is (rows, columns) after that.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock, self._copies = threading.Lock(), ExitStack()
        self._whole: tuple[Array, Array] | None = None
        self._white: float | None = None
        if not path.is_file():
            raise InputError(f"{path}: no such file.")
        with self._decoding(), warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            self._source = source = DatasetReader(path, driver=["GTiff", "JPEG", "PNG"], sharing=False)
            self.transform: Affine | None = None if source.transform.is_identity else source.transform
            self.crs_wkt: str | None = source.crs.to_wkt() if source.crs else None
            self._turn = None if self.transform else _TURNS.get(_orientation(path, source.driver))
        self.files = [path, *map(Path, source.files[1:])]  # with its world file, mask and the like
        swapped = self._turn and self._turn[0]
        self.shape: tuple[int, int] = source.shape[::-1] if swapped else source.shape
        self._streamed = source.driver == "GTiff" and not self._turn
        self.holds_numbers = source.count == 1 and source.dtypes[0][0] in "fi"  # as a height model does
        self._refuse_if_impossible()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._source.close()
            self._copies.close()
            self._whole = None

    @property
    def has_gaps(self) -> bool:
        """Whether the file can mark pixels as empty, by alpha, a mask, a nodata value or NaN."""
        with self._lock:
            source = self._source
            return (
                MaskFlags.all_valid not in source.mask_flag_enums[0]
                or "float" in source.dtypes[0]
                or (
                    source.colorinterp[0] == ColorInterp.palette
                    and any(c[3] == 0 for c in source.colormap(1).values())
                )
            )

    def read(self, box: Box | None = None) -> tuple[Array, Array]:
        """``box`` (or all) as rows x columns x 3 bytes, and a mask that is false where there is no data."""
        box = box or Box(0, 0, *self.shape)
        with self._lock:
            if not (self._streamed or self._turn) and self.shape[0] * self.shape[1] > MAX_HELD_PIXELS:
                self._copy_to_tiff()
            if self._streamed:
                return self._decode(box)
            if self._whole is None:
                is_jpeg = self._source.driver == "JPEG"
                rgb, valid = self._decode_jpeg() if is_jpeg else self._decode(Box(0, 0, *self._source.shape))
                self._whole = self._upright(rgb), self._upright(valid)
            rgb, valid = self._whole
        return rgb[box.slices].copy(), valid[box.slices].copy()

    def _copy_to_tiff(self) -> None:
        copy = Path(self._copies.enter_context(tempfile.TemporaryDirectory())) / "copy.tif"
        with self._decoding(), warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            rasterio.shutil.copy(self._source, copy, driver="GTiff", tiled=True, bigtiff="yes")
            self._source.close()
            self._source, self._streamed = DatasetReader(copy, sharing=False), True

    def _refuse_if_impossible(self) -> None:
        rows, columns = self.shape
        if max(rows, columns) > MAX_SIDE_PX:
            remedy = f"The limit is {MAX_SIDE_PX:,} px a side: cut it into parts."
        elif not self._streamed and rows * columns > MAX_WHOLE_PIXELS:
            remedy = f"Above {MAX_WHOLE_PIXELS // 10**6} megapixels, save it as a tiled TIFF."
        elif self.transform and not (
            self.transform.determinant and np.abs(self.transform).max() < MAX_COORDINATE
        ):
            remedy = "Its position or its pixel size is impossible: export it again."
        else:
            return
        self.close()
        raise InputError(f"{self.path} is {columns:,} x {rows:,} px. {remedy}")

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        # Left to itself GDAL fills the lost part of a damaged JPEG or PNG with grey or black.
        strict = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "GDAL_PNG_WHOLE_IMAGE_OPTIM": False}
        try:
            with small_cache(**strict):
                yield
        except (RasterioError, CPLE_BaseError, OSError, SyntaxError, ValueError, struct.error) as error:
            raise InputError(
                f"{self.path} is cut off, damaged, or not a JPEG, PNG or TIFF image. Copy or export it again."
            ) from error

    def _decode_jpeg(self) -> tuple[Array, Array]:
        """OpenCV gives the pixels that viewers show and models learn from, but only GDAL reports damage."""
        source = self._source
        with self._decoding():
            source.read(1, out_shape=(max(source.height // 8, 1), max(source.width // 8, 1)))
            flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
            rgb = cv2.imdecode(np.fromfile(self.path, np.uint8), flags)
            if rgb is None:
                raise OSError("undecodable JPEG")
            return rgb, source.dataset_mask() > 0

    def _decode(self, box: Box) -> tuple[Array, Array]:
        source = self._source
        with self._decoding():
            values = np.moveaxis(source.read(self._bands(), window=window(box)), 0, 2)
            valid = source.dataset_mask(window=window(box)) > 0
            if source.colorinterp[0] == ColorInterp.palette:
                palette = np.array(list(source.colormap(1).values()), np.uint8)
                rgba = palette.take(values[..., 0], axis=0, mode="clip")
                return rgba[..., :3].copy(), valid & (rgba[..., 3] > 0)
            self._white = self._white or self._white_level()
        if values.dtype.kind == "f":
            valid &= np.isfinite(values).all(axis=2)
        if values.dtype != np.uint8 or self._white != 255:
            scaled = np.nan_to_num(values.clip(0, self._white).astype(np.float32)) * (255 / self._white)
            values = np.rint(scaled).astype(np.uint8)
        return cv2.merge([values[..., band % values.shape[2]] for band in range(3)]), valid

    def _bands(self) -> list[int]:
        meanings = self._source.colorinterp
        if all(colour in meanings for colour in _COLOURS):
            return [meanings.index(colour) + 1 for colour in _COLOURS]
        return [1, 2, 3] if len(meanings) >= 3 else [1]

    def _white_level(self) -> float:
        """The value shown as 255. Sixteen-bit files often hold only a sensor's 10, 12 or 14 bits."""
        source = self._source
        if source.dtypes[0] == "uint8":
            return 2 ** int(source.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8)) - 1
        bands = self._bands()
        size = (len(bands), min(source.height, 1024), min(source.width, 1024))
        sample = np.ma.masked_invalid(source.read(bands, out_shape=size, masked=True)).compressed()
        brightest = float(np.percentile(sample, 99.9)) if sample.size else 65535
        if sample.dtype.kind == "f" and brightest <= 2:  # reflectance, which highlights push past 1
            return 1
        return next((white for white in _SENSOR_WHITES if brightest <= white), brightest)

    def _upright(self, pixels: Array) -> Array:
        swap, down, across = self._turn or (False, 1, 1)
        return (pixels.swapaxes(0, 1) if swap else pixels)[::down, ::across]


def _orientation(path: Path, driver: str) -> int:
    """The EXIF orientation, from the header alone: ``Image.open`` would refuse a large picture."""
    exif = Image.Exif()
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        if driver == "GTiff":
            if b"+" in file.peek(4)[2:4]:  # BigTIFF, which no camera writes
                return 1
            exif.load_from_fp(file)
        else:
            header = JpegImagePlugin.JpegImageFile if driver == "JPEG" else PngImagePlugin.PngImageFile
            exif.load(header(file).info.get("exif", b""))
        return exif.get(ExifTags.Base.Orientation, 1)
