"""For commands that turn each picture into another: which file each becomes, and writing it."""

import warnings
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.transform import Affine

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.core.files import replacing
from fieldkit.core.gdal_cache import small_cache
from fieldkit.core.raster import window, write_cog
from fieldkit.core.tiles import Box
from fieldkit.read.images import SUFFIXES, ImageFile


def list_images(source: Path) -> list[Path]:
    """``source`` if it is a file, else the pictures directly inside it, hidden ones (``._*``) left out."""
    if source.is_file():
        return [source]
    if not source.is_dir():
        raise InputError(f"{source}: no such file or folder.")
    named = (path for path in source.iterdir() if path.suffix.lower() in SUFFIXES)
    images = sorted(path for path in named if path.is_file() and not path.name.startswith("."))
    if not images:
        raise InputError(f"{source} holds no JPEG, PNG or TIFF image (folders inside it are not searched).")
    return images


def plan_outputs(source: Path, folder: Path) -> list[tuple[Path, Path]]:
    """Each picture of ``source`` with its output: ``<stem>.tif`` if georeferenced, else ``<stem>.png``."""
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{folder} cannot be the output folder: a file has that name.")
    images = list_images(source)
    inputs = {_identity(path) for path in images}
    pairs: dict[str, tuple[Path, Path]] = {}
    for path in images:
        with ImageFile(path) as image:
            output = folder / f"{path.stem}{'.tif' if image.transform else '.png'}"
        stem = path.stem.casefold()  # Windows and macOS ignore case
        if stem in pairs:
            raise InputError(f"{pairs[stem][0]} and {path} would share one output name. Rename one.")
        if output.exists() and _identity(output) in inputs:
            raise InputError(f"The output {output} would overwrite an input. Choose another output folder.")
        if output.exists() and folder.samefile(path.parent):
            raise InputError(
                f"The output {output} would overwrite a picture beside the input. Choose another folder."
            )
        pairs[stem] = path, output
    return list(pairs.values())


def is_tiff(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


def check_picture_output(output: Path, *others: Path) -> None:
    """For a command whose output is one file. ``others`` are its inputs, and any other output."""
    if not (is_tiff(output) or output.suffix.lower() == ".png") or output.is_dir():
        raise InputError(f"{output} is not the name of a .tif or .png file. Give one.")
    if blocked := next((path for path in output.parents if path.is_file()), None):
        raise InputError(f"{output} cannot be written: {blocked} is a file, not a folder.")
    for other in others:
        same_file = output.exists() and other.exists() and _identity(output) == _identity(other)
        if same_file or output.resolve() == other.resolve():
            raise InputError(f"The output {output} would overwrite {other}. Choose another name.")


def description_of(path: Path) -> str | None:
    """What a PNG or TIFF says that it is. By this a command knows a file that it wrote itself."""
    try:
        with (
            rasterio.Env(),
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            DatasetReader(path, driver=["GTiff", "PNG"], sharing=False) as picture,
        ):
            tags = {name.upper(): value for name, value in picture.tags().items()}
            return tags.get("TIFFTAG_IMAGEDESCRIPTION") or tags.get("DESCRIPTION") or picture.descriptions[0]
    except RasterioError:
        return None


def in_the_way(path: Path, command: str) -> InputError:
    return InputError(
        f"{path} is in the way, and fieldkit {command} did not write it. Move it, or choose another name."
    )


def require_own(output: Path, description: str, command: str) -> None:
    """Refuse to replace any file but one that was written with this ``description``."""
    if (
        output.exists() and (description_of(output) or "").upper() != description.upper()
    ):  # a PNG gets capitals
        raise in_the_way(output, command)


def write_picture(
    path: Path,
    shape: tuple[int, int],
    transform: Affine | None,
    crs_wkt: str | None,
    blocks: Iterable[tuple[Box, Array]],
    *,
    nodata: float | None = None,
    categorical: bool = False,
    description: str | None = None,
) -> None:
    """Stream ``blocks`` into a TIFF or a PNG, as its name says. Only a TIFF keeps a position."""
    if not is_tiff(path):
        return _write_png(path, shape, blocks, description)
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return write_cog(
            path,
            shape,
            transform or Affine.identity(),
            crs_wkt,
            blocks,
            nodata=nodata,
            categorical=categorical,
            band_names=[description] if description else (),
        )


def write_output(
    path: Path,
    like: ImageFile,
    blocks: Iterable[tuple[Box, Array]],
    *,
    nodata: float | None = None,
    categorical: bool = False,
) -> None:
    """Stream grey, RGB or RGBA ``blocks`` into a picture of the size and position of ``like``.

    ``nodata`` and ``categorical`` are those of ``write_cog``, and mean nothing to a PNG.
    """
    write_picture(
        path, like.shape, like.transform, like.crs_wkt, blocks, nodata=nodata, categorical=categorical
    )


def _write_png(
    path: Path, shape: tuple[int, int], blocks: Iterable[tuple[Box, Array]], description: str | None
) -> None:
    remaining = iter(blocks)
    first = next(remaining)
    with (
        replacing(path) as draft,
        small_cache(),
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
    ):
        # A PNG is written row by row, so the blocks wait on disk and not in memory.
        staged = draft.with_name("staged.tif")
        with rasterio.open(
            staged, "w", driver="GTiff", height=shape[0], width=shape[1], dtype="uint8",
            count=np.atleast_3d(first[1]).shape[2], tiled=True, bigtiff="yes",
        ) as target:  # fmt: skip
            for box, pixels in chain([first], remaining):
                target.write(np.moveaxis(np.atleast_3d(pixels), 2, 0), window=window(box))
        text = {"description": description, "write_metadata_as_text": True} if description else {}
        rasterio.shutil.copy(staged, draft, driver="PNG", zlevel=3, **text)


def _identity(path: Path) -> tuple[int, int] | Path:
    """What two names of one file have in common. Some network drives number no files."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
