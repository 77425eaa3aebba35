"""This module lays algae, moss, damp and salts over a real photo of a sound wall."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.classes import Label
from fieldkit.synth.noise import Rng, fractal, log_uniform

# Each row is a colour in daylight, and how far it hides the wall instead of tinting it.
_COLOURS = {
    Label.GROWTH: [
        ((0.36, 0.45, 0.18), 0.3),
        ((0.42, 0.44, 0.2), 0.5),
        ((0.22, 0.3, 0.14), 0.5),
        ((0.45, 0.55, 0.3), 0.1),
        ((0.3, 0.32, 0.15), 0.7),
        ((0.2, 0.25, 0.18), 0.4),
    ],
    Label.STAIN: [
        ((0.3, 0.29, 0.27), 0.0),
        ((0.16, 0.15, 0.15), 0.3),
        ((0.45, 0.35, 0.22), 0.0),
        ((0.55, 0.47, 0.3), 0.0),
        ((0.85, 0.85, 0.83), 0.7),
    ],
}


def add_deposit(rng: Rng, rgb: Array, label: Label) -> tuple[Array, Array]:
    """Return a square photo with growth or a stain, and its density from 0 to 1."""
    density = _spread(rng, len(rgb))
    return lay_deposit(rng, rgb, label, density), density


def lay_deposit(rng: Rng, rgb: Array, label: Label, density: Array) -> Array:
    size = len(rgb)
    speckle = fractal(rng, size, log_uniform(rng, 3, 10), 0.7) * rng.uniform(0.03, 0.2)
    cover = (density * rng.uniform(0.7, 1.1) * (1 + speckle)).clip(0, 1)[..., None]
    colour, opacity = _COLOURS[label][rng.integers(len(_COLOURS[label]))]
    tint = np.multiply(colour, np.exp(rng.normal(0, 0.04, 3) + rng.normal(-0.2, 0.2)))
    tint += rng.uniform(0, 0.5) * (tint.mean() - tint)
    photo = rgb.astype(np.float32) / 255
    light = photo.mean(axis=2, keepdims=True)
    body = np.sqrt(cv2.GaussianBlur(light, (0, 0), 6)[..., None] * 0.6) * (1 + speckle[..., None])
    deposit = tint * (light + opacity * (body - light)) / 0.6
    return cv2.convertScaleAbs(photo + cover * (deposit - photo), alpha=255)


def _spread(rng: Rng, size: int) -> Array:
    """Return patches, streaks that run down from a ledge, or a strip along one."""
    field, rows = fractal(rng, size, log_uniform(rng, 40, 200), 0.6), np.arange(size)[:, None]
    below = (rows - rng.uniform(0.05, 0.8) * size).astype(np.float32)
    kind = rng.random()
    if kind < 0.35:
        streaks = cv2.resize(fractal(rng, size, log_uniform(rng, 8, 50), 0.7)[:4], (size, size))
        reach = np.where(below < 0, below / log_uniform(rng, 2, 20), -below / log_uniform(rng, 30, 150))
        field = 1 + 0.4 * streaks + 0.4 * field + reach
    elif kind < 0.7:
        field = 1.6 + 0.4 * field - 1.2 * np.abs(below) / log_uniform(rng, 4, 25)
    return (field * rng.uniform(0.5, 1.3)).clip(0, 1)


def spread_along_ledge(rng: Rng, rgb: Array, allowed: Array) -> Array:
    """Return the density of a narrow strip that follows one of the photo's strongest level edges."""
    size = len(rgb)
    length_px, height_px = round(log_uniform(rng, 0.15, 0.9) * size), log_uniform(rng, 2.5, 8)
    slopes = cv2.Sobel(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.CV_32F, 0, 1) * allowed
    strength = np.abs(cv2.blur(slopes, (length_px, 1))).ravel().astype(float) ** 3 + 1e-9
    row, column = divmod(rng.choice(size * size, p=strength / strength.sum()), size)
    down, across = np.ogrid[-row : size - row, -column : size - column]
    field = 1.6 + 0.35 * fractal(rng, size, 25, 0.6) - np.abs(down + height_px / 2) / height_px
    return (field - (2 * across / length_px) ** 8).clip(0, 1)
