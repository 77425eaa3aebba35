"""This module joins the two ends of a band or an edge that runs into a hole, where no repeat does so."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import cv2
import numpy as np
from scipy.interpolate import CubicHermiteSpline
from skimage.feature import peak_local_max

from fieldkit.core.arrays import Array
from fieldkit.core.masks import distance_to
from fieldkit.core.pixels import dot, sum_squares
from fieldkit.restore.boxes import blur_where
from fieldkit.restore.guides import CORRIDOR_PX, Curve
from fieldkit.restore.structure.gap import HoleFrame
from fieldkit.restore.structure.guided import tabulate
from fieldkit.restore.structure.scene import Copy

_STUB_PX = 20  # the length of band, just outside the hole, that is measured and copied
_MAX_ENTRIES = 6
_MIN_COHERENCE = 0.5  # of the gradients' directions
_MIN_EVENNESS = 0.5  # the share of a stub's variance that its cross-section explains
_MIN_ENERGY_SHARE = 0.25  # of the rim's pattern, in the two ends: lesser lines are left to the network
_MAX_TURN_DEG = 45  # between the band and the straight line to its other end
_MAX_SECTION_MISFIT = 0.2
_SLACK_PX = 8  # by which an end may be moved sideways to match the other
_NEVER_TRUSTED = 0.003  # The stubs say nothing of the wall beside the band.


@dataclass(frozen=True)
class _Entry:
    colrow: Array  # the middle of the stub
    inward: Array
    section: Array  # its mean colours, from left to right as seen looking inward


@dataclass(frozen=True)
class Band:
    """A band has the coarse cells of each of its two ends, and the copies that draw it from them."""

    ends: Sequence[Array]
    copies: Sequence[Copy]


def find_bands(gap: HoleFrame) -> list[Band]:
    """Pair the ends that look alike and face each other, the best first."""
    entries, pairs = _find_entries(gap), []
    for (one, first), (other, second) in combinations(enumerate(entries), 2):
        chord = (second.colrow - first.colrow) / np.linalg.norm(second.colrow - first.colrow)
        facing = min(first.inward @ chord, -second.inward @ chord)
        misfit, offset_px = _match_sections(first.section, second.section[::-1])
        if facing > np.cos(np.radians(_MAX_TURN_DEG)) and misfit < _MAX_SECTION_MISFIT:
            moved = replace(second, colrow=second.colrow - offset_px * _right_of(second.inward))
            pairs.append((misfit + 1 - facing, one, other, moved))
    bands, taken = [], set[int]()
    energy = gap.coarse.rim * sum_squares(gap.coarse.wall_pattern)
    for _, one, other, moved in sorted(pairs, key=lambda pair: pair[0]):
        if not taken & {one, other}:
            band = _join(gap, entries[one], moved)
            if energy[band.ends[0] | band.ends[1]].sum() >= _MIN_ENERGY_SHARE * energy.sum():
                bands.append(band)
                taken |= {one, other}
    return bands


def _right_of(direction: Array) -> Array:
    return np.array([-direction[1], direction[0]])


def _find_entries(gap: HoleFrame) -> list[_Entry]:
    """Return the strongest straight features that end at the hole, by the structure tensor."""
    view, entries = gap.coarse, []
    step, inner = view.window.step, cv2.erode(view.wall.valid.view(np.uint8), np.ones((3, 3), np.uint8))
    x, y = (cv2.Sobel(view.wall.rgb, -1, *order) for order in ((1, 0), (0, 1)))
    xx, xy, yy = cv2.split(blur_where(cv2.merge([dot(x, x), dot(x, y), dot(y, y)]), inner, 10 / step))
    strength, away = np.hypot(xx - yy, 2 * xy), distance_to(view.hole)
    ring = (np.abs(away - 0.7 * _STUB_PX / step) <= 0.75) & (strength > _MIN_COHERENCE * (xx + yy))
    outward = np.dstack([np.gradient(away, axis=axis) for axis in (1, 0)])
    peaks = peak_local_max(
        strength * ring * inner, CORRIDOR_PX // step + 1, threshold_rel=0.1, exclude_border=False
    )
    for cell in map(tuple, peaks[:_MAX_ENTRIES]):
        angle = np.arctan2(2 * xy[cell], xx[cell] - yy[cell]) / 2 + np.pi / 2
        along = np.array([np.cos(angle), np.sin(angle)])
        inward, colrow = -along * np.sign(along @ outward[cell]), view.window.colrow[cell]
        if (section := _read_section(gap, colrow, inward)) is not None:
            entries.append(_Entry(colrow, inward, section))
    return entries


def _read_section(gap: HoleFrame, colrow: Array, inward: Array) -> Array | None:
    """Return the cross-section of a stub, unless it is cut off or changes along its length."""
    across, along = (
        np.arange(-CORRIDOR_PX - _SLACK_PX, CORRIDOR_PX + _SLACK_PX + 1),
        np.arange(_STUB_PX) - _STUB_PX / 2,
    )
    at = (
        colrow
        - (gap.box.left, gap.box.top)
        + along[:, None, None] * inward
        + across[:, None] * _right_of(inward)
    )
    stub = cv2.GaussianBlur(
        cv2.remap(gap.rgba, at.astype(np.float32), None, cv2.INTER_LINEAR) / 255, (0, 0), 2
    )
    if not inward.any() or (shown := stub[..., 3:].mean(axis=0)).min() < 0.2:
        return None
    section = stub[..., :3].mean(axis=0) / shown
    changing = np.square(stub[..., :3] - section * stub[..., 3:]).mean()
    return section if section.var(axis=0).mean() * (1 - _MIN_EVENNESS) > _MIN_EVENNESS * changing else None


def _match_sections(first: Array, second: Array) -> tuple[float, int]:
    """Return the least misfit of two cross-sections, and how far to the right the second then lies."""
    middle, fits = first[_SLACK_PX:-_SLACK_PX], []
    for start in range(2 * _SLACK_PX + 1):
        other = second[start : start + len(middle)]
        other = other * np.clip(middle.mean() / (other.mean() + 1e-6), 0.7, 1.4)
        misfit = np.square(middle - other).mean() / ((middle.var(axis=0) + other.var(axis=0)).mean() + 1e-6)
        fits.append((float(misfit), start - _SLACK_PX))
    return min(fits)


def _join(gap: HoleFrame, first: _Entry, second: _Entry) -> Band:
    """Draw the smoothest curve between two ends, and lay each one's stub to and fro along it."""
    length_px = float(np.linalg.norm(second.colrow - first.colrow))
    spline = CubicHermiteSpline([0, length_px], [first.colrow, second.colrow], [first.inward, -second.inward])
    points, colrow = spline(np.linspace(0, length_px, 24)), gap.coarse.window.colrow
    copies = []
    for curve in (Curve(points), Curve(points[::-1])):
        source_of = tabulate(partial(curve.fold, reach_px=_STUB_PX // 2), gap)
        copies.append(Copy("band", source_of, max_misfit=_NEVER_TRUSTED, imposed=curve.is_near))
    ends = [np.linalg.norm(colrow - end.colrow, axis=2) <= CORRIDOR_PX + _SLACK_PX for end in (first, second)]
    return Band(ends, copies)
