"""This module finds where the rim of a hole occurs again: shifted, mirrored or turned.

One masked cross-correlation, by FFT, scores every offset of one orientation of the rim.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.pixels import sum_squares
from fieldkit.restore.boxes import intersect, pad
from fieldkit.restore.structure.gap import GapView, HoleFrame
from fieldkit.restore.structure.scene import Copy, SoundWall, Swatch, Window, affine_map

_FAR_PX = 2048  # the furthest that a copy is sought
_NEAR_SIZES, _FAR_SIZES = 2.0, 8.0  # how far to look, in sizes of the gap's box
_TURN_STEP_DEG = 10
_MISSING_COST = 0.6  # of rim or hole that a copy does not cover, against that of a mismatch
_MIN_SCORE = 0.2
_UPRIGHT = [np.diag(signs).astype(float) for signs in ((1, 1), (-1, 1), (1, -1), (-1, -1))]
# These are how many copies are kept of each sort.
_IN_LINE, _SHIFTS, _SIDE_SHIFTS, _MIRRORS, _FAR, _TURNED = 3, 7, 1, 2, 5, 6
# The more copies of a sort there are, the better the best of them fits by chance.
_MANY_FEATURES = 60  # A rim with fewer matches by chance more often, so it is held to less misfit.
_MAX_MISFITS = {"in line": 0.58, "shift": 0.46, "mirror": 0.41, "rotation": 0.35}

_Match = tuple[float, Array, Array]  # the score, the linear part, and the source of the gap's centre


@dataclass(frozen=True)
class Search:
    """A search says which copies are tried, and how well they must fit."""

    is_wide: bool  # whether far and turned copies are tried too
    leniency: float  # scales the misfit that each is allowed

    @property
    def reach_sizes(self) -> float:
        return _FAR_SIZES if self.is_wide else _NEAR_SIZES


FOR_ORNAMENT = Search(is_wide=True, leniency=1.0)
# New render follows clear courses and mouldings nearby, but not the marks of old render.
FOR_RENDER = Search(is_wide=False, leniency=0.5)


def search_box(box: Box, sizes: float) -> Box:
    """Return the box in which copies are sought for a gap that has this one."""
    return pad(box, int(min(sizes * np.sqrt(np.prod(box.shape)), _FAR_PX)))


class _Correlator:
    """This holds the spectra of the wall within some reach of a gap."""

    def __init__(self, scene: SoundWall, gap: HoleFrame, view: GapView, sizes: float) -> None:
        step, near = view.window.step, intersect(search_box(gap.box, sizes), scene.box)
        top, left = (start // step * step for start in (near.top, near.left))
        rows, columns = max((near.bottom - top) // step, 1), max((near.right - left) // step, 1)
        self._window = Window(Box(top, left, top + rows * step, left + columns * step), view.window.level)
        self._gap, self._view, self._sources = gap, view, self._window.colrow + step / 2
        self._side = int(np.hypot(*view.window.shape)) // 2 * 2
        self._size = [
            fft.next_fast_len(max(size + self._side // 2, self._side), True) for size in (rows, columns)
        ]
        wall = Swatch.from_rgba(scene.sample(self._window.colrow, view.window.level))
        pattern = view.pattern(wall.rgb, wall.valid) * wall.valid[..., None]
        self._spectra = self._transform(np.dstack([pattern, sum_squares(pattern), wall.valid]))

    def _transform(self, bands: Array) -> Array:
        return fft.rfft2(np.moveaxis(bands, 2, 0), self._size)

    def score(self, linear: Array, part: Array | float = 1.0) -> Array:
        """Return the score of each place for one orientation of the rim, or of a ``part`` of it.

        The score is twice the covariance over the sum of the variances, so 1 is an exact repeat.
        """
        view, side = self._view, self._side
        rim, hole = view.rim * part, view.hole * part
        energy = rim * sum_squares(view.wall_pattern)
        missing = _MISSING_COST * (energy + hole * energy.sum() / max(np.sum(hole), 1))
        bands = np.dstack([view.wall_pattern * rim[..., None], rim, energy - missing]).astype(np.float32)
        middle, centre = np.full(2, (side - 1) / 2), (np.array(view.window.shape[::-1]) - 1) / 2
        turn = np.column_stack([linear, middle - linear @ centre])
        turned = np.dstack(
            [cv2.warpAffine(some, turn, (side, side)) for some in (bands[..., :3], bands[..., 3:])]
        )
        products = self._spectra * self._transform(turned[::-1, ::-1])
        shared, total = fft.irfft2(np.stack([products[:3].sum(axis=0), products[3:].sum(axis=0)]), self._size)
        rows, columns = self._window.shape
        return (2 * shared / (total + missing.sum() + 1e-6))[side // 2 :, side // 2 :][:rows, :columns]

    def match(self, linear: Array, count: int, part: Array | float = 1.0) -> list[_Match]:
        return self._peaks(self.score(linear, part), self._sources, linear, count)

    def match_in_line(self, linear: Array, count: int) -> list[_Match]:
        """Return the best places that are level with the gap, or plumb above or below it."""
        scores, sources, matches = self.score(linear), self._sources, []
        for axis in (0, 1):
            away = np.abs(sources[..., axis] - self._gap.centre[axis])
            exact = np.where(np.arange(2) == axis, self._gap.centre, sources)
            matches += self._peaks(scores * (away <= self._window.step / 2), exact, linear, count)
        return _best(matches, count)

    def _peaks(self, scores: Array, sources: Array, linear: Array, count: int) -> list[_Match]:
        is_peak = (scores >= cv2.dilate(scores, np.ones((5, 5), np.uint8))) & (scores > _MIN_SCORE)
        scores, sources = scores[is_peak], sources[is_peak]
        if min(linear.diagonal()) > 0.95:  # The rim matches itself, but that fills nothing.
            scores = scores * (np.linalg.norm(sources - self._gap.centre, axis=1) > self._gap.rim_px)
        best = np.argsort(-scores, kind="stable")[:count]
        return [(float(scores[index]), linear, sources[index]) for index in best if scores[index]]


def find_copies(scene: SoundWall, gap: HoleFrame, search: Search) -> list[Copy]:
    """Return the likeliest copies, roughly placed."""
    near = _Correlator(scene, gap, gap.coarse, _NEAR_SIZES)
    matches = near.match_in_line(_UPRIGHT[0], _IN_LINE) + near.match(_UPRIGHT[0], _SHIFTS)
    for linear in _UPRIGHT[1:]:
        matches += near.match(linear, _MIRRORS)
    # A band that crosses only one side of the hole has a repeat of its own.
    for half in _halves(gap.coarse.window.shape):
        matches += near.match(_UPRIGHT[0], _SIDE_SHIFTS, half)
    if search.is_wide:
        matches += _match_far_and_turned(scene, gap)

    distinct: list[_Match] = []
    for match in matches:
        if not any(
            np.allclose(match[1], linear) and np.abs(match[2] - source).max() <= 3 << gap.level
            for _, linear, source in distinct
        ):
            distinct.append(match)
    share = float(np.clip(gap.features / _MANY_FEATURES, 1e-6, 1))  # A sliver of rim has none.
    return [_make_copy(gap, linear, source, search.leniency * share**0.5) for _, linear, source in distinct]


def _match_far_and_turned(scene: SoundWall, gap: HoleFrame) -> list[_Match]:
    rough = gap.view(gap.level + 1)
    far, about = (_Correlator(scene, gap, rough, sizes) for sizes in (_FAR_SIZES, _NEAR_SIZES))
    quarter_turns = [_rotation(90) @ linear for linear in _UPRIGHT]
    distant = [one for linear in _UPRIGHT + quarter_turns for one in far.match(linear, 4)]
    turns = [_rotation(angle) for angle in range(0, 360, _TURN_STEP_DEG) if angle % 90]
    turned = [one for turn in turns for linear in _UPRIGHT[:2] for one in about.match(turn @ linear, 1)]
    return _best(distant, _FAR) + _best(turned, _TURNED)


def _best(matches: Sequence[_Match], count: int) -> list[_Match]:
    return sorted(matches, key=lambda match: -match[0])[:count]


def _halves(shape: tuple[int, int]) -> list[Array]:
    rows, columns = np.indices(shape)
    upper, left = rows < shape[0] / 2, columns < shape[1] / 2
    return [upper, ~upper, left, ~left]


def _rotation(angle_deg: float) -> Array:
    return cv2.getRotationMatrix2D((0, 0), angle_deg, 1)[:, :2]


def _make_copy(gap: HoleFrame, linear: Array, source: Array, leniency: float) -> Copy:
    kind = (
        "mirror" if np.linalg.det(linear) < 0 else "shift" if np.allclose(linear, np.eye(2)) else "rotation"
    )
    # Courses are level and piers are plumb, and so are the axes of most symmetries.
    offset_px = np.abs(source - gap.centre)[np.isclose(linear.diagonal(), 1)]
    sort = "in line" if (offset_px <= 1 << gap.level).any() else kind if len(offset_px) else "rotation"
    return Copy(kind, affine_map(linear, gap.centre, source), leniency * _MAX_MISFITS[sort])
