"""This module hangs on a facade what hides its tiles and is no gap: windows, grilles, machines and signs."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.classes import Label
from fieldkit.synth.drawing import blur
from fieldkit.synth.noise import Rng, log_uniform
from fieldkit.synth.walls import clutter, materials
from fieldkit.synth.walls.canvas import WallCanvas
from fieldkit.synth.walls.materials import colour
from fieldkit.synth.walls.photos import Stock, sample_crop

_LEAST_PX = 10


def add_fittings(rng: Rng, canvas: WallCanvas, tile_px: float, stock: Stock) -> None:
    """Add things whose size suits tiles of ``tile_px``."""
    size = canvas.size
    if rng.random() < 0.35:
        _add_beam(rng, canvas, stock)
    for _ in range(rng.integers(0, 2 + int(40 / tile_px))):
        width = int(np.clip(tile_px * log_uniform(rng, 2.5, 22), _LEAST_PX, size * 0.6))
        height = int(np.clip(width * log_uniform(rng, 0.5, 1.7), _LEAST_PX, size * 0.6))
        draw = (_photo, _photo, _window, _window, _machine, _sign)[rng.integers(0 if stock.things else 2, 6)]
        face = draw(rng, (height, width), stock)
        if draw is not _sign and rng.random() < 0.35:
            _draw_grille(rng, face)
        _hang(rng, canvas, face, tile_px)
    if rng.random() < 0.3:
        _add_brackets(rng, canvas, tile_px)
    for add in (clutter.add_cables, clutter.add_bars):
        if rng.random() < 0.2:
            add(rng, canvas, stock)


def _add_beam(rng: Rng, canvas: WallCanvas, stock: Stock) -> None:
    """Add a beam, a pier or the end of the tilework. Unlike a gap, it runs straight across the picture."""
    size, alpha = canvas.size, np.zeros(canvas.labels.shape, np.float32)
    view, start = alpha if rng.random() < 0.6 else alpha.T, rng.integers(size)
    stop = size if start > size * 0.6 and rng.random() < 0.6 else start + int(log_uniform(rng, 4, 60))
    view[:: rng.choice([-1, 1])][start:stop] = 1
    beam = materials.plaster(rng, size, stock, colour(rng, "cement", "cement", "lime", "paint", "dark"))
    if stock.things and rng.random() < 0.4:
        beam = WallCanvas.flat(sample_crop(rng, stock.things, size).rgb / np.float32(255))
    canvas.cover(alpha, beam, rng.uniform(-2, 8), Label.BACKGROUND)


def _hang(rng: Rng, canvas: WallCanvas, face: Array, tile_px: float) -> None:
    """Paste 8-bit ``face`` anywhere, askew as what juts out of an orthophoto is, and cast its shadow."""
    size = (canvas.size,) * 2
    shear = rng.normal(0, 0.2 if rng.random() < 0.3 else 0.01, 2)
    left, top = rng.uniform(0, canvas.size, 2) - np.divide(face.shape[1::-1], 2)
    matrix = np.array([[1, shear[0], left], [shear[1], 1, top]])
    alpha = cv2.warpAffine(np.ones(face.shape[:2], np.float32), matrix, size)
    if rng.random() < 0.6:
        moved = matrix + np.outer((rng.normal(0, tile_px), rng.uniform(0, 2.5 * tile_px)), (0, 0, 1))
        shadow = cv2.warpAffine(np.ones(face.shape[:2], np.float32), moved, size)
        canvas.shade(1 - blur(shadow, log_uniform(rng, 0.6, 6)) * rng.uniform(0.2, 0.7))
    picture = cv2.warpAffine(face, matrix, size, borderMode=cv2.BORDER_REPLICATE) / np.float32(255)
    canvas.cover(alpha, WallCanvas.flat(picture), rng.uniform(-3, 3), Label.BACKGROUND)


def _ink(rng: Rng, *palettes: str) -> list[float]:
    return (colour(rng, *palettes) * 255).tolist()


def _photo(rng: Rng, shape: tuple[int, int], stock: Stock) -> Array:
    """Cut the busiest of a few pieces of real facades, since a plain one would look like mortar."""
    pieces = (sample_crop(rng, stock.things, max(shape)).rgb[: shape[0], : shape[1]] for _ in range(3))
    return np.ascontiguousarray(max(pieces, key=lambda piece: cv2.meanStdDev(piece)[1].min()))


def _window(rng: Rng, shape: tuple[int, int], stock: Stock) -> Array:
    height, width = shape
    face: Array = np.full((*shape, 3), _ink(rng, "dark", "dark", "dark", "cement"), np.uint8)
    if stock.things:  # what the glass reflects
        share = rng.uniform(0, 0.5)
        face = cv2.addWeighted(face, 1 - share, _photo(rng, shape, stock), share * 0.7, 0)
    frame, thickness = _ink(rng, "lime", "cement", "dark", "rust"), int(rng.integers(1, 3 + width // 25))
    for x in np.linspace(0, width - 1, rng.integers(2, 6)).astype(int).tolist():
        cv2.line(face, (x, 0), (x, height), frame, thickness)
    for y in (0, int(height * rng.choice([0, 0.3])), height - 1):
        cv2.line(face, (0, y), (width, y), frame, thickness)
    return face


def _machine(rng: Rng, shape: tuple[int, int], _stock: Stock) -> Array:
    """Draw an air conditioner or a vent, with a fan or louvres, and a side in shade."""
    height, width = shape
    face, dark = np.full((*shape, 3), _ink(rng, "lime", "lime", "cement"), np.uint8), _ink(rng, "dark")
    if rng.random() < 0.5:
        centre, radius = (int(width * rng.uniform(0.35, 0.6)), height // 2), int(min(shape) * 0.38)
        cv2.circle(face, centre, radius, dark, -1, cv2.LINE_AA)
        cv2.circle(face, centre, radius // 4, _ink(rng, "cement"), -1, cv2.LINE_AA)
    else:
        face[height // 6 : -height // 6 : rng.integers(1, 4), width // 8 : -width // 8] = dark
    face[int(height * rng.uniform(0.6, 1)) :] //= 3
    face[:, int(width * rng.uniform(0.7, 1)) :] //= 2
    return face


def _sign(rng: Rng, shape: tuple[int, int], _stock: Stock) -> Array:
    face = np.full((*shape, 3), _ink(rng, "glaze", "glaze", "lime"), np.uint8)
    ink, line_px = _ink(rng, "lime", "dark", "glaze"), int(log_uniform(rng, 7, max(shape[0] / 1.5, 8)))
    for bottom in range(line_px, shape[0], line_px + 3):
        text = "".join(map(chr, rng.integers(48, 122, 14)))
        cv2.putText(face, text, (2, bottom), 0, line_px / 30, ink, 1 + line_px // 12, cv2.LINE_AA)
    return face


def _draw_grille(rng: Rng, face: Array) -> None:
    """Draw bars, a square mesh or a diamond mesh, which repeat as joints do."""
    (height, width), ink = face.shape[:2], _ink(rng, "lime", "cement", "cement", "dark", "paint", "rust")
    pitch, kind = int(rng.integers(4, 14)), rng.integers(3)
    slant = int(height * rng.uniform(0.5, 1)) if kind == 2 else 0
    for x in range(-slant, width + slant, pitch):
        for lean in {slant, -slant}:
            cv2.line(face, (x, 0), (x + lean, height), ink, 1, cv2.LINE_AA)
    face[:: pitch if kind == 1 else height // 2] = ink


def _add_brackets(rng: Rng, canvas: WallCanvas, tile_px: float) -> None:
    """Add dark struts and lamps. They are as small as gaps, but do not keep to the joints."""
    drawn, reach = np.zeros(canvas.labels.shape, np.uint8), rng.normal(0, 2.5 * tile_px, 2)
    for start in rng.uniform(0, canvas.size, (rng.integers(2, 9), 2)):
        ends = np.array([start, start + reach * rng.uniform(0.6, 1.2)], np.int32)
        cv2.polylines(drawn, [ends], False, 255, int(rng.integers(1, 2 + int(tile_px / 3))), cv2.LINE_AA)
        cv2.circle(drawn, ends[1].tolist(), int(tile_px * rng.uniform(0, 0.5)), 255, -1, cv2.LINE_AA)
    canvas.paint(drawn / np.float32(255), colour(rng, "dark", "dark", "rust"), Label.BACKGROUND)
