"""This module adds what gathers on a wall: damp, salts, run-off, moss and plants."""

import math

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.classes import IGNORE, Label
from fieldkit.synth.drawing import axes, blur, ramp, stroke, walk
from fieldkit.synth.noise import Rng, fractal, log_uniform, noise_1d, smooth
from fieldkit.synth.walls.canvas import WallCanvas, tint
from fieldkit.synth.walls.losses import ragged_patch
from fieldkit.synth.walls.materials import colour
from fieldkit.synth.walls.photos import Stock, sample_crop


def add_stain(rng: Rng, canvas: WallCanvas) -> None:
    """Discolour the wall, whose own texture still shows through."""
    size, before = canvas.size, canvas.albedo
    kind = rng.random()
    if kind < 0.3:
        field = _run_off(rng, size)
    elif kind < 0.45:  # rising from the ground
        _, down = axes(size, rng.normal(0, 0.08))
        field = (down - rng.uniform(0, 0.3) * size) / 70 + fractal(rng, size, 110, 0.5) * 0.35
    else:
        field = ragged_patch(rng, size, log_uniform(rng, 22, 120))
    alpha = ramp(field, log_uniform(rng, 0.06, 0.6))
    if rng.random() < 0.2:  # salts
        crust = np.clip(rng.uniform(0.55, 0.85) + fractal(rng, size, 12, 0.9) * 0.18, 0, 1)
        canvas.paint(alpha * crust, np.full(3, rng.uniform(0.85, 0.97)))
    else:
        tide_line = np.exp(-((field / 0.07) ** 2)) * rng.uniform(0, 0.4)
        density = alpha * (1 + fractal(rng, size, 40, 0.6) * rng.uniform(0.03, 0.2)) + tide_line
        absorbed = rng.uniform(0.25, 0.7) + rng.uniform(0, 0.22) * np.array([-0.6, 0.2, 1.3])
        canvas.albedo = canvas.albedo * np.exp(tint(density, -absorbed))
    change = cv2.mean(cv2.absdiff(before, canvas.albedo), (alpha > 0.5).astype(np.uint8))
    open_wall = np.isin(canvas.labels, (Label.BACKGROUND, Label.JOINT))
    canvas.labels[open_wall & (alpha > 0.25)] = IGNORE
    if max(change) > 0.1:
        canvas.labels[open_wall & (alpha > 0.5)] = Label.STAIN


def _run_off(rng: Rng, size: int) -> Array:
    across, down = axes(size, rng.normal(0, 0.02), rng.uniform((0.2, 0), (0.8, 0.5)) * size)
    fingers = smooth(rng, size, log_uniform(rng, 5, 18), 300) * 0.25 + fractal(rng, size, 30) * 0.07
    spread = 1 - (across / log_uniform(rng, 14, 90)) ** 2 - down / rng.uniform(100, 350) + fingers
    return np.minimum(spread, down / 25 + fractal(rng, size, 50) * rng.uniform(0.05, 0.5))


def add_vegetation(rng: Rng, canvas: WallCanvas, stock: Stock) -> None:
    """Grow moss, a tuft of grass or a creeper."""
    size, kind = canvas.size, rng.random()
    field = ragged_patch(rng, size, log_uniform(rng, 14, 100))
    green = colour(rng, "leaf")
    if kind < 0.25:
        alpha = ramp(field + fractal(rng, size, 7, 0.9) * 0.2, rng.uniform(0.1, 0.5)) * rng.uniform(0.7, 1)
        plant = WallCanvas.flat(tint(1 + fractal(rng, size, 14, 0.95, 1.5) * rng.uniform(0.1, 0.25), green))
    elif kind < 0.4:
        alpha = _tuft(rng, size)
        plant = WallCanvas.flat(tint(1 + smooth(rng, size, 2, 9) * 0.25, green))
    else:
        alpha, plant = _leaves(rng, field, green)
        if stock.foliage and rng.random() < 0.5:
            real = sample_crop(rng, stock.foliage, size).rgb.astype(np.float32) / 255
            red, leaf, blue = cv2.split(blur(real, 4))
            plant.paint(ramp(leaf - np.maximum(red, blue) - 0.03, 0.03) * 0.85, real)
    canvas.cover(alpha, plant, 0.5 if kind < 0.25 else rng.uniform(1, 7))
    canvas.labels[(blur(alpha, 2) > 0.35) | (alpha > 0.6)] = Label.VEGETATION


def draw_bare_creeper(rng: Rng, size: int) -> Array:
    """Return how much of each pixel the stems, twigs and dead leaves of a climber cover in winter."""
    reach_px, thickness_px = size * log_uniform(rng, 0.08, 0.25), size * log_uniform(rng, 0.003, 0.007)
    root_xy = rng.uniform((0.2, 0.7), (0.8, 1)) * size
    shoots = [(root_xy, -math.pi / 2, 1.0)] * int(rng.integers(1, 4))
    stems: list[tuple[Array, Array | float]] = []
    for _ in range(round(log_uniform(rng, 150, 1500))):
        start_xy, heading, vigour = shoots.pop(0)
        headings = heading + noise_1d(rng, 8, 3) * 0.5
        stem = walk(start_xy, headings, reach_px * vigour * rng.uniform(0.5, 1.5) / 8)
        stems.append((stem, max(thickness_px * vigour, 1)))
        for index in (-1, *rng.integers(2, 8, rng.integers(1, 3))):
            upwards = 0.7 * headings[index] - 0.3 * math.pi / 2
            shoots.append((stem[index], upwards + rng.normal(0, 0.7), 0.88 * vigour))
    cover = stroke(size, stems)
    thicket = np.minimum(blur(cover, size / 30) * rng.uniform(0, 8), 1)
    clumps = thicket * (1 + 0.6 * smooth(rng, size, size / 70, size / 35))
    return np.maximum(cover, ramp(clumps - 1.2, 0.3))


def _tuft(rng: Rng, size: int) -> Array:
    root_xy, length_px = rng.uniform(0.2, 0.8, 2) * size, log_uniform(rng, 18, 80)
    blades: list[tuple[Array, Array | float]] = []
    for _ in range(rng.integers(20, 60)):
        headings = rng.normal(-math.pi / 2, 0.6) + noise_1d(rng, 8, 6) * 0.35
        blade = walk(root_xy + rng.normal(0, length_px / 9, 2), headings, length_px * rng.uniform(0.5, 1) / 8)
        blades.append((blade, np.linspace(1 + length_px / 30, 0.7, 8)))
    return stroke(size, blades)


def _leaves(rng: Rng, field: Array, green: Array) -> tuple[Array, WallCanvas]:
    size, leaf_px = len(field), log_uniform(rng, 1.5, 9)
    places = np.argwhere(field > 0)
    count = min(int(len(places) / leaf_px**2 * rng.uniform(0.5, 1.3)), 900)
    tones = np.zeros((size, size), np.uint8)
    for row, column in places[rng.integers(0, max(len(places), 1), count)].tolist():
        length, angle, tone = rng.uniform((1.4, 0, 90), (2.8, 180, 255)).tolist()
        cv2.ellipse(tones, ((column, row), (leaf_px * length, leaf_px * 1.4), angle), tone, -1)
    alpha = blur(((tones > 0) | (field > 0.35)).astype(np.float32), 0.6)
    lit = blur(tones.astype(np.float32), 0.6) / 255
    plant = WallCanvas.flat(tint(0.35 + lit + smooth(rng, size, 3) * 0.1, green))
    plant.height += lit * leaf_px * 0.6
    return alpha, plant
