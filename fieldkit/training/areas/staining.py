"""This module stains a photo of a sound wall as water does: by run-off, by rising damp, and by mould.

A stain absorbs light, so it multiplies the wall's colour and leaves its texture. Only salts cover the wall.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.synth.drawing import axes, blur
from fieldkit.synth.noise import Rng, edge_angle, fractal, log_uniform, noise_1d, smooth
from fieldkit.synth.walls.losses import ragged_patch

# These are cut-outs of photographed stains, in labels/sources.csv.
_DECALS = ("leaks01", "leaks02", "leaks03", "stain02", "stain03")
# Each is the absorbance of red, green and blue where the stain is dense.
_SOOT, _DIRT, _TIDE, _RUST = (1.3, 1.3, 1.35), (0.8, 0.95, 1.2), (0.35, 0.55, 1.0), (0.35, 1.0, 1.7)
_SALT = np.array([228, 226, 220], np.float32)


def read_decals(pictures: Path) -> list[Array]:
    """Return the opacity of each cut-out, from 0 to 1."""
    decals = []
    for name in _DECALS:
        path = pictures / f"decal_{name}.png"
        if not path.is_file():
            raise InputError(f"{path}: no such picture. labels/sources.csv says where it comes from.")
        with Image.open(path) as image:
            decals.append(np.asarray(image.convert("RGBA"))[..., 3] / np.float32(255))
    return decals


def add_stain(rng: Rng, rgb: Array, on_wall: Array, decals: Sequence[Array]) -> Array:
    """Return a square photo with a stain where it is ``on_wall``."""
    size, kind = len(rgb), rng.random()
    salts = np.zeros((size, size), np.float32)
    if kind < 0.4:
        density, colours = _run_off(rng, size, _find_ledge(rng, rgb, on_wall)), [_SOOT, _SOOT, _DIRT, _RUST]
    elif kind < 0.7:
        density, colours = _place_decal(rng, size, decals), [_SOOT, _SOOT, _DIRT, _RUST]
    elif kind < 0.9:
        (density, salts), colours = _damp(rng, size), [_DIRT, _TIDE, _TIDE]
    else:
        density, colours = _mould(rng, size), [_SOOT]
    if kind < 0.04:  # Lime runs down as soot does.
        density, salts = salts, density
    wall = blur(on_wall.astype(np.float32), 1.5)
    grain = 1 + rng.uniform(0.03, 0.2) * fractal(rng, size, 5, 0.8)
    absorbance = np.multiply(colours[rng.integers(len(colours))], log_uniform(rng, 0.55, 1.4))
    stained = rgb * np.exp(-(density * grain * wall).clip(0)[..., None] * absorbance)
    return cv2.convertScaleAbs(stained + (salts * grain * wall).clip(0, 0.9)[..., None] * (_SALT - stained))


def add_shadow(rng: Rng, rgb: Array) -> Array:
    """Darken a part of a square photo, behind an edge that is straight, sharp or soft."""
    _, across = axes(len(rgb), edge_angle(rng), rng.uniform(0.2, 0.8, 2) * len(rgb))
    band = (across > 0) & (across < log_uniform(rng, 0.1, 2) * len(rgb))
    depth = blur(band.astype(np.float32), log_uniform(rng, 0.6, 14)) * rng.uniform(0.25, 0.9)
    return cv2.convertScaleAbs(rgb * np.exp(-depth[..., None] * (1.1, 1, 0.85)))


def _find_ledge(rng: Rng, rgb: Array, on_wall: Array) -> int:
    """Draw the row of a level edge that has wall under it."""
    slopes = np.abs(cv2.Sobel(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.CV_32F, 0, 1).mean(axis=1))
    chances = (slopes.astype(float) ** 2 * np.roll(on_wall.mean(axis=1), -15) + 1e-6)[: 2 * len(rgb) // 3]
    return int(rng.choice(len(chances), p=chances / chances.sum())) if rng.random() < 0.7 else 0


def _run_off(rng: Rng, size: int, ledge: int) -> Array:
    """Return rivulets that start at a ledge. Those that carry more water are darker and run further."""
    finest = log_uniform(rng, 1.5, 5)
    flow = sum(noise_1d(rng, size, finest * scale) for scale in (1, 3, 9)) / 2
    span = (np.arange(size) - rng.uniform(0.2, 0.8) * size) / (log_uniform(rng, 0.06, 1) * size)
    flow = np.exp(rng.uniform(0.6, 1.3) * flow - 0.4 - span**2)
    below = np.arange(size)[:, None] - ledge
    fading = np.exp(-((below.clip(0) / (log_uniform(rng, 0.15, 0.7) * size * flow + 1)) ** 1.5))
    patchy = 1 + 0.2 * smooth(rng, size, 2 * finest, 12 * finest) + 0.15 * fractal(rng, size, 30)
    return blur(((below >= 0) * np.sqrt(flow) * fading * patchy).astype(np.float32), 0.6).clip(0, 1.3)


def _place_decal(rng: Rng, size: int, decals: Sequence[Array]) -> Array:
    decal = decals[int(rng.integers(len(decals)))][:, :: rng.choice([-1, 1])]
    scale = log_uniform(rng, 0.45, 1.5) * size / max(decal.shape)
    decal = cv2.resize(
        decal, None, fx=scale * log_uniform(rng, 0.8, 1.8), fy=scale, interpolation=cv2.INTER_AREA
    )
    left, top = rng.uniform(0.3, 0.7, 2) * size - np.divide(decal.shape[::-1], 2)
    return cv2.warpAffine(decal, np.array([(1, 0, left), (0, 1, top)]), (size, size))


def _damp(rng: Rng, size: int) -> tuple[Array, Array]:
    """Return wet wall with a tide mark wherever it once ended, and the salts that dry out along its edge."""
    if rng.random() < 0.5:
        wet = ragged_patch(rng, size, log_uniform(rng, 0.15, 0.45) * size)
    else:
        wet = 4 * (np.arange(size)[:, None] / size - rng.uniform(0.4, 0.8)) + 0.3 * fractal(
            rng, size, 90, 0.5
        )
    density = rng.uniform(0.25, 0.55) * (wet * log_uniform(rng, 4, 30)).clip(0, 1)
    for level in (0, *rng.uniform(0.1, 0.8, rng.integers(3))):
        inside = wet - level + 0.04 * fractal(rng, size, 25)
        density += (
            rng.uniform(0.2, 0.5) * (inside > 0) * np.exp(-np.abs(inside) / log_uniform(rng, 0.03, 0.15))
        )
    salts = np.exp(-np.square(wet / 0.2)) * (0.5 + 0.5 * fractal(rng, size, 12, 0.8)) * (rng.random() < 0.35)
    return blur(density.astype(np.float32), 0.7), salts


def _mould(rng: Rng, size: int) -> Array:
    colony = (1.5 * ragged_patch(rng, size, log_uniform(rng, 0.2, 0.6) * size)).clip(0, 1)
    return colony * (0.5 + 0.25 * fractal(rng, size, log_uniform(rng, 8, 40), 1)).clip(0, 1.5)
