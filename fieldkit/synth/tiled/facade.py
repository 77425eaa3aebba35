"""This module renders a facade of small plain tiles from afar, with bands, gaps and fallen sheets.

Tiles are labelled ``JOINT``, gaps ``MISSING_TILE``, and whatever is not tilework ``BACKGROUND``.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.classes import Label
from fieldkit.synth.drawing import blur, ramp
from fieldkit.synth.noise import Rng, fractal, log_uniform, smooth
from fieldkit.synth.tiled.fittings import add_fittings
from fieldkit.synth.walls import clutter, materials
from fieldkit.synth.walls.canvas import WallCanvas, illuminate, tint
from fieldkit.synth.walls.materials import colour
from fieldkit.synth.walls.photos import Stock, sample_crop

_GLAZES = ("brick", "brick", "ochre", "ochre", "lime", "lime", "lime", "stone", "stone", "paint", "glaze")
_LEAST_CONTRAST = 0.17  # between a bed and its tiles, as a logarithm; a fainter gap could not be labelled


@dataclass(frozen=True)
class _Bond:
    """A bond gives each pixel its place in the lattice."""

    pitch_xy: Array
    along: Array  # in tiles, with each course's shift
    down: Array

    @property
    def count(self) -> int:
        """Return the side of a square table that has an entry for every cell."""
        return int(max(self.along.max(), self.down.max())) + 2

    def spread(self, table: Array) -> Array:
        """Give each pixel its cell's entry of a float32 table."""
        return cv2.remap(table, np.floor(self.along), np.floor(self.down), cv2.INTER_NEAREST)

    def joints(self, rng: Rng) -> Array:
        """Return the share of each pixel that is joint. The upright joints may be fainter."""
        width_px = self.pitch_xy.min() * log_uniform(rng, 0.05, 0.26)
        upright, level = (
            ramp(width_px / 2 - np.abs(place - np.rint(place)) * pitch) * min(width_px + 0.2, 1)
            for place, pitch in zip((self.along, self.down), self.pitch_xy.tolist(), strict=True)
        )
        return np.maximum(upright * min(rng.uniform(0.3, 2), 1), level).astype(np.float32)


def render_facade(rng: Rng, size: int, pitch_xy: Array, stock: Stock) -> tuple[Array, Array]:
    """Return 8-bit RGB and labels. ``pitch_xy`` is the size of a tile with its joint."""
    bond = _lay_bond(rng, size, pitch_xy)
    glazes = _choose_glazes(rng, bond.count)
    canvas = WallCanvas.flat(bond.spread(glazes))
    canvas.labels[:] = Label.JOINT
    usual, joints = np.median(glazes, axis=(0, 1)), bond.joints(rng)
    is_pale = rng.random() < (0.6 if usual.mean() < 0.65 else 0.1)
    grout = (usual + 1) / 2 * rng.uniform(0.9, 1.15) if is_pale else usual * rng.uniform(0.15, 0.75)
    wear = np.clip(rng.uniform(0.6, 1.2) + smooth(rng, size, log_uniform(rng, 4, 80)) * 0.2, 0.1, 1)
    canvas.paint(joints * wear, (grout + grout.mean()) / 2)
    canvas.height -= joints * rng.uniform(0, 0.5)
    if rng.random() < 0.9:
        _remove_tiles(rng, canvas, bond, usual, stock)
    _weather(rng, canvas, stock)
    add_fittings(rng, canvas, float(np.sqrt(pitch_xy.prod())), stock)
    if rng.random() < 0.4:
        clutter.add_shadow(rng, canvas, stock)
    return illuminate(rng, canvas), canvas.labels


def render_real_facade(rng: Rng, size: int, stock: Stock) -> tuple[Array, Array]:
    """Take a sheet off a real wall of ``stock.masonry``, whose small bricks stand in for tiles."""
    canvas = WallCanvas.flat(sample_crop(rng, stock.masonry, size).rgb / np.float32(255))
    canvas.labels[:] = Label.JOINT
    bond = _lay_bond(rng, size, np.array([rng.uniform(8, 20), rng.uniform(4, 7)]))
    lost = bond.spread(_choose_sheets(rng, bond).astype(np.float32))
    _lay_bed(rng, canvas, lost, bond, canvas.mean_colour, stock)
    add_fittings(rng, canvas, 8, stock)
    return illuminate(rng, canvas), canvas.labels


def _lay_bond(rng: Rng, size: int, pitch_xy: Array) -> _Bond:
    y, x = np.indices((size, size), np.float32)
    lean, waviness = rng.normal(0, 0.025, 2).tolist(), log_uniform(rng, 0.05, 0.7)
    depth = 1 + x * rng.normal(0, 0.06 / size) + y * rng.normal(0, 0.06 / size)
    down = (y + lean[0] * x + smooth(rng, size, 40) * waviness) / depth / float(pitch_xy[1])
    along = (x + lean[1] * y + smooth(rng, size, 40) * waviness) / depth / float(pitch_xy[0])
    down -= down.min() - rng.random()
    shift = rng.choice([0, 0.5], p=[0.8, 0.2] if pitch_xy[0] < 1.4 * pitch_xy[1] else [0.45, 0.55]).item()
    along += np.floor(down) * shift % 1
    return _Bond(pitch_xy, along - (along.min() - rng.random()), down)


def _choose_glazes(rng: Rng, count: int) -> Array:
    """Return the colour of each cell: a field with bands, panels, patterns and odd tiles."""
    field = colour(rng, *_GLAZES)
    glazes, (rows, columns) = np.tile(field, (count, count, 1)), np.indices((count, count))

    def other() -> Array:
        return colour(rng, "lime", "lime", "lime", "brick", "glaze", "dark", "cement", "ochre")

    for lines, chance in ((rows, 0.5), (rows, 0.15), (columns, 0.15)):
        if rng.random() < chance:
            period = int(rng.integers(7, 45))
            glazes[(lines + rng.integers(period)) % period < rng.integers(1, min(period // 2, 9))] = other()
    if rng.random() < 0.3:  # a panel, or a repair in tiles that nearly match
        top, left, height, width = rng.integers((0, 0, 3, 3), count // 2 + 4)
        glazes[top : top + height, left : left + width] = other() if rng.random() < 0.5 else field * 1.15
    if rng.random() < 0.08:
        period = int(rng.integers(2, 6))
        glazes[(rows % period == 0) & (columns % period == 0) | ((rows + columns) % 2 == period - 2)] = (
            other()
        )
    if rng.random() < 0.25:  # Scattered grey or dark tiles could not be told from gaps, so these are bright.
        accent = (field + colour(rng, "lime") * 2) / 2.7 if rng.random() < 0.7 else colour(rng, "glaze")
        glazes[rng.random((count, count)) < log_uniform(rng, 0.005, 0.15)] = np.maximum(accent, field * 0.8)
    spread = log_uniform(rng, 0.01, 0.13)
    tones = rng.normal(0, spread, (count, count, 1)) + rng.normal(0, spread / 5, (count, count, 3))
    return (glazes * np.exp(tones)).astype(np.float32)


def _choose_sheets(rng: Rng, bond: _Bond) -> Array:
    """Return the cells of a few sheets, with stepped or straight sides."""
    count, size = bond.count, len(bond.down)
    y, x = np.indices((count, count)) * bond.pitch_xy[::-1, None, None]
    lost = np.zeros((count, count), bool)
    for _ in range(rng.integers(1, 4)):
        (middle_x, middle_y), reach = rng.uniform(0.1, 0.9, 2) * size, log_uniform(rng, 15, size * 0.55)
        across, down = np.abs(x - middle_x) / reach, np.abs(y - middle_y) / reach * log_uniform(rng, 0.7, 2.5)
        power, ragged = rng.choice([1.5, 2, 4, 10]), smooth(rng, count, rng.uniform(2, 7))
        ragged = (ragged + rng.normal(0, 0.4, ragged.shape)) * log_uniform(rng, 0.03, 0.3)
        sheet = (across**power + down**power) ** (1 / power) + ragged < 1
        lost |= (
            sheet & (y > middle_y - reach * rng.uniform(0, 1.5)) & (x > middle_x - reach * rng.uniform(0, 3))
        )
    return np.asarray(lost)


def _remove_tiles(rng: Rng, canvas: WallCanvas, bond: _Bond, glaze: Array, stock: Stock) -> None:
    count, kind = bond.count, rng.random()
    lost = _choose_sheets(rng, bond) if kind < 0.65 else np.zeros((count, count), bool)
    if kind > 0.35:  # single tiles, which come off in clusters and in short runs
        density = log_uniform(rng, 0.008, 0.08) * np.exp(smooth(rng, count, rng.uniform(3, 12)))
        singles = rng.random((count, count)) < density
        for axis in (0, 1, 0):
            singles |= np.roll(singles, 1, axis) & (rng.random((count, count)) < rng.uniform(0, 0.45))
        lost |= singles
    _lay_bed(rng, canvas, bond.spread(lost.astype(np.float32)), bond, glaze, stock, is_dark=kind > 0.75)


def _lay_bed(
    rng: Rng, canvas: WallCanvas, lost: Array, bond: _Bond, glaze: Array, stock: Stock, is_dark: bool = False
) -> None:
    """Show mortar where ``lost`` is 1. It may be combed, or keep the print of the joints."""
    size, side_px = canvas.size, float(bond.pitch_xy.min())
    base = glaze
    while np.abs(np.log((base + 0.05) / (glaze + 0.05))).max() < _LEAST_CONTRAST:
        base = colour(rng, "cement", "cement", "cement", "stone") * (rng.uniform(0.3, 0.8) if is_dark else 1)
        base[2] *= rng.uniform(0.98, 1.1)
    gain = materials.grain(rng, size, stock) + fractal(rng, size, 60, 0.8) * log_uniform(rng, 0.01, 0.12)
    if rng.random() < 0.4:
        gain += smooth(rng, size, *rng.uniform(1.5, 5, 2)) * rng.uniform(0.02, 0.09)
    patchy = ramp(smooth(rng, size, 25) + rng.uniform(0, 1.5), 2)
    if rng.random() < 0.35:
        ribs = bond.down if rng.random() < 0.7 else bond.along
        gain += np.sin(ribs * (2 * np.pi * int(rng.integers(1, 4)))) * patchy * rng.uniform(0.02, 0.12)
    if rng.random() < 0.4:
        gain += bond.joints(rng) * patchy * rng.uniform(-0.35, 0.3)
    bed = WallCanvas.flat(tint(gain.astype(np.float32), base))
    if stock.plain and rng.random() < 0.4:
        photo = sample_crop(rng, stock.plain, size).rgb.astype(np.float32) + 8
        bed.albedo = cv2.transform(photo, np.diag(base / cv2.mean(photo)[:3]))
    alpha = blur(lost, 0.45)
    canvas.cover(alpha, bed, -side_px * log_uniform(rng, 0.02, 0.35), Label.MISSING_TILE)
    if rng.random() < 0.4:  # the dark slit behind loose tiles at the rim
        beside = np.roll(alpha, rng.integers(-2, 3, 2).tolist(), (0, 1))
        canvas.shade(1 - alpha * (1 - beside) * ramp(smooth(rng, size, 30) + 0.5) * rng.uniform(0.3, 0.85))


def _weather(rng: Rng, canvas: WallCanvas, stock: Stock) -> None:
    size = canvas.size
    gain = smooth(rng, size, size * rng.uniform(0.2, 1)) * rng.uniform(0, 0.18)
    if rng.random() < 0.5:  # runs of dirt
        runs = smooth(rng, size, log_uniform(rng, 2, 25), log_uniform(rng, 30, 200)) + smooth(rng, size, 60)
        gain -= ramp(runs - 1.2, 2.5) * rng.uniform(0.1, 0.8)
    canvas.shade(np.exp(gain) * (1 + (materials.grain(rng, size, stock) - 1) * rng.random()))
    if rng.random() < 0.25:  # glare, dust or salts
        haze = ramp(fractal(rng, size, 90, 0.55) - 0.8, 2.5) * rng.uniform(0.15, 0.55)
        canvas.paint(haze, colour(rng, "lime", "cement"))
