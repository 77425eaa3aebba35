"""This module makes the labelled pictures that the crack classifier learns from.

The segmenter has seen most of the photos, and is too sure of them. So each is turned, rescaled and
degraded, and cracks are also laid on sound walls that it has never seen.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from fieldkit.core.classes import IGNORE, Label
from fieldkit.synth.drawing import blur
from fieldkit.synth.noise import Rng, log_uniform
from fieldkit.synth.walls.canvas import WallCanvas, illuminate
from fieldkit.synth.walls.cracks import add_crack, transplant_crack
from fieldkit.synth.walls.masonry import tiles
from fieldkit.synth.walls.photos import LabelledPhoto, Stock, add_mosaic_artefacts, random_crop, sample_crop
from fieldkit.synth.walls.scene import render_wall
from fieldkit.training.common.marks import read_marked_pictures
from fieldkit.training.segmenter.datasets import read_public

# A row gives the number of crops, their side in pixels, and the range of their zoom.
_PUBLIC = {
    "crackseg-walls": (220, 320, (0.4, 1.3)),
    "masonry-dais": (460, 224, (0.7, 1.5)),
    "uav75": (110, 384, (0.8, 1.4)),
    "cmp-facades": (200, 448, (0.9, 2.0)),
    "wall-textures": (36, 384, (0.4, 1.5)),
    "getty-mosaics": (30, 384, (0.5, 1.5)),
}
_MARKED_CROPS, _PLANTED_WALLS, _SYNTHETIC_WALLS, _GLAZED_WALLS = 260, 260, 360, 200
_SIDE_PX, _MARKED_SIDE_PX = 288, 384
EXAMPLE_COUNT = sum(row[0] for row in _PUBLIC.values()) + _MARKED_CROPS
EXAMPLE_COUNT += _PLANTED_WALLS + _SYNTHETIC_WALLS + _GLAZED_WALLS
_UNCRACKED = ("sound", "ornament", "other", "vegetation")


def make_examples(data: Path, marks: Path, pictures: Path, rng: Rng) -> Iterator[tuple[str, LabelledPhoto]]:
    """Yield each picture with the name of its source."""
    marked = list(read_marked(marks, pictures, data))
    corpus = read_public(data)
    photos = {
        check.root.name: source.photos for check, source in zip(corpus.checks, corpus.sources, strict=False)
    }
    for name, (count, side_px, zoom) in _PUBLIC.items():
        for index in np.resize(rng.permutation(len(photos[name])), count).tolist():
            photo = LabelledPhoto(photos[name][index].rgb, photos[name][index].mask, zoom)
            yield name, _degrade(rng, random_crop(rng, photo, side_px))
    for index in np.resize(rng.permutation(len(marked)), _MARKED_CROPS).tolist():
        yield "marked", _degrade(rng, random_crop(rng, marked[index], _MARKED_SIDE_PX))
    walls = [photo for photo in marked if (photo.mask != IGNORE).mean() > 0.8] or marked
    for _ in range(_PLANTED_WALLS):
        yield "planted", _degrade(rng, plant_crack(rng, sample_crop(rng, walls, _SIDE_PX), corpus.stock))
    for _ in range(_SYNTHETIC_WALLS):
        yield "synthetic", render_wall(rng, _SIDE_PX, corpus.stock)
    for _ in range(_GLAZED_WALLS):
        yield "glazed", _degrade(rng, crack_tiles(rng, corpus.stock))


def read_marked(marks: Path, pictures: Path, data: Path) -> Iterator[LabelledPhoto]:
    """Yield the pictures that ``marks`` lists. All is ignored but what is marked as free of cracks."""
    for _, rgb, mask in read_marked_pictures(marks, pictures, data, dict.fromkeys(_UNCRACKED, 0)):
        if (mask == 0).mean() > 0.2:
            yield LabelledPhoto(rgb, mask, (0.5, 1.3), np.argwhere(mask[::16, ::16] == 0)[:, ::-1] * 16)


def plant_crack(rng: Rng, wall: LabelledPhoto, stock: Stock) -> LabelledPhoto:
    """Lay a real or a drawn crack on a square crop of a sound wall."""
    canvas = WallCanvas.flat(wall.rgb.astype(np.float32) / 255)
    canvas.labels = wall.mask.copy()
    if rng.random() < 0.5:
        transplant_crack(rng, canvas, stock)
    else:
        add_crack(rng, canvas, glazed=rng.random() < 0.4)
    return LabelledPhoto(cv2.convertScaleAbs(canvas.albedo, alpha=255), canvas.labels)


def crack_tiles(rng: Rng, stock: Stock) -> LabelledPhoto:
    """Render cracked tiles. Their cracks are as smooth as cables, and no photo to train on shows any."""
    canvas = tiles(rng, _SIDE_PX, stock)
    for _ in range(rng.integers(1, 4)):
        add_crack(rng, canvas, glazed=True)
    return LabelledPhoto(illuminate(rng, canvas), canvas.labels)


def _degrade(rng: Rng, photo: LabelledPhoto) -> LabelledPhoto:
    """Change the contrast, and at times add blur, noise, JPEG blocks or the artefacts of an orthophoto."""
    if rng.random() < 0.15 and not (photo.mask == Label.CRACK).any():
        photo = add_mosaic_artefacts(rng, photo)
    pixels = photo.rgb.astype(np.float32)
    pixels = (pixels - pixels.mean()) * log_uniform(rng, 0.55, 1.2) + pixels.mean() * rng.uniform(0.75, 1.2)
    if rng.random() < 0.4:
        pixels = blur(pixels, rng.uniform(0.4, 1.2))
    if rng.random() < 0.3:
        pixels += rng.standard_normal((*photo.mask.shape, 1), np.float32) * rng.uniform(1, 6)
    rgb = pixels.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.5:
        _, encoded = cv2.imencode(
            ".jpg", rgb[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95)))
        )
        rgb = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    return LabelledPhoto(rgb, photo.mask)
