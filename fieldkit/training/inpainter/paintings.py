"""Made-up painting: fields of colour, outlines and rows of ornament, which photos of walls lack."""

import cv2
import numpy as np
from numpy.random import Generator

from fieldkit.core.arrays import Array

_FINER = 2  # drawn this much larger, and shrunk


def paint(ground: Array, random: Generator) -> Array:
    """A painting of the size of the square photo ``ground`` (RGB in 0..1), which lends it its texture."""
    side = _FINER * len(ground)
    palette = random.uniform(20, 230, (6, 1)) * (1 + random.normal(0, random.uniform(0.1, 0.4), (6, 3)))
    colours = palette.clip(0, 255).tolist()
    ink = (palette[0].clip(0, 255) * random.uniform(0.1, 0.5)).tolist()
    canvas = np.full((side, side, 3), colours[0], np.uint8)
    for size in np.sort(side * np.exp(random.uniform(-3, 0.5, random.integers(4, 30))))[::-1]:
        outline, closed = _shape(size, random)
        colour, pen = colours[random.integers(len(colours))], int(random.integers(1, 7))
        outlined, start = random.random() < 0.6, random.uniform(0, side, 2)
        step = random.normal(0, 1, 2)
        step *= (size * random.uniform(1, 2) if closed else random.uniform(8, 40)) / np.hypot(*step)
        for repeat in range(random.integers(2, 9) if random.random() < 0.35 else 1):
            points = [np.rint(outline + start + repeat * step).astype(np.int32)]
            if closed:
                cv2.fillPoly(canvas, points, colour)
            if outlined or not closed:
                cv2.polylines(canvas, points, closed, ink if outlined else colour, pen)
    drawn = cv2.resize(canvas, ground.shape[:2], interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    picture = cv2.GaussianBlur(drawn, (0, 0), random.uniform(0.3, 1.0))
    return (picture + random.uniform(0.05, 0.6) * (ground - ground.mean(axis=(0, 1)))).clip(0, 1)


def _shape(size: float, random: Generator) -> tuple[Array, bool]:
    """A polygon, a petal or a brush stroke about the origin, and whether it is closed."""
    kind = random.random()
    if kind < 0.25:
        return cv2.boxPoints(((0, 0), tuple(size * random.uniform(0.1, 2, 2)), random.uniform(0, 90))), True
    if kind < 0.65:
        turn, orders = np.linspace(0, 2 * np.pi, 64)[:, None, None], np.arange(1, 5)[:, None]
        waves = random.normal(0, 1, (4, 2)) / orders**2 * np.cos(orders * turn + random.uniform(0, 7, (4, 2)))
        return size / 2 * waves.sum(axis=1), True
    along = np.linspace(-1, 1, 32)[:, None]
    return size * (random.normal(0, (1, 0.3, 0.2), (2, 3)) @ (along ** [1, 2, 3]).T).T, False
