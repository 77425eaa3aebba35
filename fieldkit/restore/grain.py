"""Bringing the wall's own grain into large fills, by quilting them from patches of the surviving wall."""

import cv2
import numba
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.masks import touching
from fieldkit.restore.boxes import distance_to, half_width, ramp
from fieldkit.restore.prefill import membrane

PATCH_PX = 48
_REACH_PX = 110  # from a wide part of a hole, over which its narrow arms get grain too
_TRIES, _REFINEMENTS = 500, 120
_GUIDE_WEIGHT = 0.25  # of the smooth fill, against the pixels that are settled
_ENERGY_WEIGHT = 3.0  # without it smooth patches would win, since they never disagree much
_RECOLOURING = 0.4  # the share of a patch's difference in mean colour that is made good
_SEAM_PX = 4.0
_TONE_PX = 36  # above this scale the colours stay those of the smooth fill


def needing_grain(holes: Array, from_px: int) -> Array:
    """The holes that are more than ``from_px`` across."""
    cores = half_width(holes) > from_px / 2
    return touching(holes, cores) & (distance_to(cores) < from_px / 2 + _REACH_PX) if cores.any() else cores


def with_grain(
    smooth: Array, known: Array, targets: Array, donor: Array, sound: Array, random: np.random.Generator
) -> Array:
    """``smooth`` (RGB in 0..1) with ``targets`` quilted from where the picture ``donor`` is ``sound``."""
    side = min(PATCH_PX, *sound.shape, *known.shape)
    intact = cv2.blur(sound.astype(np.float32), (side, side), anchor=(0, 0))
    intact = intact[: len(sound) - side + 1, : sound.shape[1] - side + 1]
    usable = intact >= 0.97 * intact.max()
    donor_energy = _energy(donor, sound)
    energy = _energy(smooth, known) if known.any() else np.full(known.shape, np.median(donor_energy[sound]))
    canvas, depth = smooth.copy(), distance_to(known) * targets
    _quilt(
        canvas, energy.astype(np.float32), targets, _corners(depth, side), side,
        donor, cv2.GaussianBlur(donor, (0, 0), 3), donor_energy, usable, random,
    )  # fmt: skip
    share = np.maximum(_broad(targets.astype(np.float32), _TONE_PX), 1e-6)
    canvas += _broad(smooth - canvas, _TONE_PX) * (ramp(depth, 0, _TONE_PX) / share)[..., None]
    # At the very rim the network knows best how the wall goes on.
    inside = ramp(depth, 0, _SEAM_PX - 1)[..., None]
    canvas = smooth + inside * (canvas - smooth)
    # Seams and a poor choice of patches both lose contrast, so measure what is there, and make it up.
    gain = (energy / np.maximum(_energy(canvas, targets), 1e-4)).clip(0.7, 1.8)
    return canvas + inside * (gain[..., None] - 1) * (canvas - cv2.GaussianBlur(canvas, (0, 0), 3))


def _fine_detail(rgb: Array) -> Array:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return grey - cv2.GaussianBlur(grey, (0, 0), 1.5)


def _energy(rgb: Array, where: Array) -> Array:
    """The RMS of the fine detail near each pixel, measured ``where`` true and spread over the rest."""
    weight = where.astype(np.float32)
    total, share = (_broad(part, 12) for part in (_fine_detail(rgb) ** 2 * weight, weight))
    size = -(-where.shape[1] // 4), -(-where.shape[0] // 4)
    total, share = (cv2.resize(part, size, interpolation=cv2.INTER_AREA) for part in (total, share))
    power = membrane((total / np.maximum(share, 1e-6))[..., None], share >= 0.4 * share.max())
    return cv2.resize(np.sqrt(power.clip(min=0)), where.shape[::-1])


def _broad(values: Array, sigma_px: int) -> Array:
    """Much like a Gaussian blur, in a time that does not grow with ``sigma_px``."""
    for _ in range(3):
        values = cv2.blur(values, (2 * sigma_px + 1,) * 2)
    return values


def _corners(depth: Array, side: int) -> Array:
    """Of overlapping patches that cover the holes, from the rim inwards, so that patterns carry on."""
    step = max(side // 3, 1)
    deepest = cv2.dilate(depth, np.ones((step + 1, step + 1), np.uint8))
    rows, columns = (np.unique(np.r_[0:size:step, size - 1]) for size in depth.shape)
    centres = np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=2)[deepest[np.ix_(rows, columns)] > 0]
    centres = centres[np.argsort(deepest[tuple(centres.T)], kind="stable")]
    return (centres - side // 2).clip(0, np.subtract(depth.shape, side))


@numba.njit(nogil=True, cache=True, fastmath=True)
def _quilt(
    canvas: Array, energy: Array, targets: Array, corners: Array, side: int,
    donor: Array, blurred: Array, donor_energy: Array, usable: Array, random: np.random.Generator,
) -> None:  # fmt: skip
    """Lay at each corner the donor's patch that best fits. A pixel goes to the nearest patch."""
    tops, lefts = np.nonzero(usable)
    from_middle = np.where(targets, np.float32(1e6), np.float32(-1e6))  # of its patch; unclaimed, or fixed
    shifts, tint = np.zeros_like(corners), np.zeros(3, np.float32)
    for number, (top, left) in enumerate(corners):
        here = canvas[top : top + side, left : left + side]
        claims = from_middle[top : top + side, left : left + side]
        wanted_energy = energy[top + side // 2, left + side // 2]
        # Going on as a neighbour did keeps whole bricks and figures together.
        neighbours = [
            n for n in range(number) if abs(corners[n, 0] - top) + abs(corners[n, 1] - left) <= 2 * side
        ]
        least, best = 1e9, (0, 0)
        for attempt in range(len(neighbours) + _TRIES + _REFINEMENTS):
            if attempt < len(neighbours):
                row, column = top + shifts[neighbours[attempt], 0], left + shifts[neighbours[attempt], 1]
            elif attempt < len(neighbours) + _TRIES:
                pick = int(random.random() * len(tops))
                row, column = tops[pick], lefts[pick]
            else:
                radius = 1.5 + 24 * random.random() ** 3
                row = best[0] + int(radius * (2 * random.random() - 1))
                column = best[1] + int(radius * (2 * random.random() - 1))
            if 0 <= row < usable.shape[0] and 0 <= column < usable.shape[1] and usable[row, column]:
                cost = (
                    3
                    * _ENERGY_WEIGHT
                    * (donor_energy[row + side // 2, column + side // 2] - wanted_energy) ** 2
                )
                if cost < least:
                    cost += _misfit(here, claims, donor, blurred, row, column, tint)
                    if cost < least:
                        least, best = cost, (row, column)
        shifts[number, 0], shifts[number, 1] = best[0] - top, best[1] - left
        _misfit(here, claims, donor, blurred, best[0], best[1], tint)
        _lay(here, claims, donor[best[0] : best[0] + side, best[1] : best[1] + side], tint)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _misfit(
    here: Array, claims: Array, donor: Array, blurred: Array, top: int, left: int, tint: Array
) -> float:
    """The mean squared difference, in part forgiving the mean one, which is written to ``tint``."""
    squares, weights, red, green, blue = 0.0, 0.0, 0.0, 0.0, 0.0
    for row in range(0, len(claims), 2):
        for column in range(row // 2 % 3, len(claims), 3):
            is_settled = claims[row, column] < len(claims)
            source, weight = (donor, 1.0) if is_settled else (blurred, _GUIDE_WEIGHT)
            r = here[row, column, 0] - source[top + row, left + column, 0]
            g = here[row, column, 1] - source[top + row, left + column, 1]
            b = here[row, column, 2] - source[top + row, left + column, 2]
            squares += weight * (r * r + g * g + b * b)
            weights, red, green, blue = (
                weights + weight,
                red + weight * r,
                green + weight * g,
                blue + weight * b,
            )
    tint[0], tint[1], tint[2] = red / weights, green / weights, blue / weights
    return squares / weights - _RECOLOURING * (tint[0] ** 2 + tint[1] ** 2 + tint[2] ** 2)


@numba.njit(nogil=True, cache=True)
def _lay(here: Array, claims: Array, patch: Array, tint: Array) -> None:
    middle = (len(claims) - 1) / 2
    for row in range(len(claims)):
        for column in range(len(claims)):
            away = np.hypot(row - middle, column - middle)
            share = min(max(0.5 + (claims[row, column] - away) / (2 * _SEAM_PX), 0), 1)
            for band in range(3):
                laid = patch[row, column, band] + _RECOLOURING * tint[band]
                here[row, column, band] += share * (laid - here[row, column, band])
            claims[row, column] = min(claims[row, column], away)
