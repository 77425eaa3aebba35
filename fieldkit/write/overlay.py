"""This module draws a mask over its picture for a person to look at, since class indices look black."""

from pathlib import Path

import cv2
import numpy as np
import rasterio
from PIL import Image, ImageColor, ImageDraw, ImageFont
from skimage.measure import block_reduce

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.classes import DEFECT_CLASSES, Label
from fieldkit.core.files import OVERLAY_ENDING
from fieldkit.core.raster import window
from fieldkit.read.images import ImageFile

_LONGEST_PX = 4000
_BLOCK_PX = 512  # of the overlay
_TINT = 0.3  # of an area; its rim and a line get the full colour
_LEAST_WIDTH_PX = 300  # so that the key fits


def overlay_path(mask: Path) -> Path:
    """Return the place of a mask's overlay, out of the way of a program that reads the folder of masks."""
    return mask.parent / "overlays" / f"{mask.stem}{OVERLAY_ENDING}"


def write_overlay(picture: Path, mask: Path, output: Path) -> None:
    """Write the picture, reduced if it is large, with each class in its colour and a key below."""
    rgb, classes = _read_reduced(picture, mask)
    present = [label for label in DEFECT_CLASSES if (classes == label).any()]
    rim = np.ones((2 * (max(classes.shape) // 2000) + 3,) * 2, np.uint8)
    for label in present:
        marked, colour = classes == label, np.array(ImageColor.getrgb(DEFECT_CLASSES[label].colour))
        rgb[marked] = colour if label.is_line else (1 - _TINT) * rgb[marked] + _TINT * colour
        rgb[marked & ~cv2.erode(marked.view(np.uint8), rim).view(bool)] = colour
    _add_key(Image.fromarray(rgb), present).save(output, "JPEG", quality=90, subsampling=0)


def _read_reduced(picture: Path, mask: Path) -> tuple[Array, Array]:
    """A pixel takes any class that lies in it, or a hairline would vanish."""
    with ImageFile(picture) as image, rasterio.open(mask) as indices:
        factor = -(-max(image.shape) // _LONGEST_PX)
        rows, columns = (-(-side // factor) for side in image.shape)
        rgb, classes = np.zeros((rows, columns, 3), np.uint8), np.zeros((rows, columns), np.uint8)
        for box in block_grid((rows, columns), _BLOCK_PX):
            edges = (box.top, box.left, box.bottom, box.right)
            full = Box(*(factor * edge for edge in edges)).expand(0, image.shape)
            rgb[box.slices] = cv2.resize(image.read(full)[0], box.shape[::-1], interpolation=cv2.INTER_AREA)
            classes[box.slices] = block_reduce(indices.read(1, window=window(full)), factor, np.max)
    return rgb, classes


def _add_key(picture: Image.Image, labels: list[Label]) -> Image.Image:
    width = max(picture.width, _LEAST_WIDTH_PX)
    size = max(width // 70, 14)
    entries = [(DEFECT_CLASSES[label].title, DEFECT_CLASSES[label].colour) for label in labels]
    entries, columns = entries or [("Nothing was found", "white")], width // (14 * size)
    sheet = Image.new("RGB", (width, picture.height + size * (2 * -(-len(entries) // columns) + 1)), "white")
    sheet.paste(picture)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(size)
    for place, (title, colour) in enumerate(entries):
        x, y = size * (1 + 14 * (place % columns)), picture.height + size * (1 + 2 * (place // columns))
        pen.rectangle((x, y, x + size, y + size), colour)
        pen.text((x + 1.5 * size, y + size / 2), title, "black", font, anchor="lm")
    return sheet
