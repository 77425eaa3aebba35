"""This module adds the wall's grain to large fills, by image quilting from patches of the intact wall."""

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.kernels import kernel
from fieldkit.core.masks import dilate_disk, distance_to, seeded_components
from fieldkit.core.pixels import repeat_band
from fieldkit.restore.boxes import hole_depth, ramp
from fieldkit.restore.prefill import membrane_fill

PATCH_PX = 48
_REACH_PX = 110  # from a wide part of a hole, over which its narrow arms get grain too
_TRIES, _REFINEMENTS = 500, 120
_GUIDE_WEIGHT = 0.25  # of the smooth fill, against the pixels that are settled
_ENERGY_WEIGHT = 3.0  # Without this term smooth patches would win, since they never differ much.
_RECOLOURING = 0.4  # the share of a patch's difference in mean colour that is corrected
_SEAM_PX = 4.0
_TONE_PX = 36  # Above this scale, the colours stay those of the smooth fill.


def select_wide_holes(holes: Array, from_px: int) -> Array:
    """Return the mask of holes that are more than ``from_px`` across, with their nearby narrow arms."""
    wide = np.zeros(holes.shape, bool)
    if holes.any():
        at = Box.around(holes).slices
        if (cores := hole_depth(holes[at]) > from_px / 2).any():
            wide[at] = seeded_components(holes[at], cores) & dilate_disk(cores, from_px / 2 + _REACH_PX)
    return wide


def add_grain(
    smooth: Array, known: Array, targets: Array, donor: Array, intact: Array, random: np.random.Generator
) -> Array:
    """Return ``smooth`` (RGB in 0..1) with ``targets`` quilted from the ``intact`` pixels of ``donor``."""
    side = min(PATCH_PX, *intact.shape, *known.shape)
    intact_share = cv2.blur(intact.astype(np.float32), (side, side), anchor=(0, 0))
    intact_share = intact_share[: len(intact) - side + 1, : intact.shape[1] - side + 1]
    usable = intact_share >= 0.97 * intact_share.max()
    donor_energy = _texture_energy(donor, intact)
    energy = (
        _texture_energy(smooth, known)
        if known.any()
        else np.full(known.shape, np.median(donor_energy[intact]))
    )
    quilt, depth = smooth.copy(), distance_to(known) * targets
    _quilt_patches(
        quilt, energy, targets, _place_patches(depth, side), side, donor, donor_energy, usable, random
    )
    # The low frequencies of the smooth fill are put back, more fully with depth.
    share = np.maximum(_box_blur(targets.astype(np.float32), _TONE_PX), 1e-6)
    quilt += _box_blur(smooth - quilt, _TONE_PX) * repeat_band(ramp(depth, 0, _TONE_PX) / share, quilt)
    # At the rim itself, the network's fill continues the wall best.
    inside = repeat_band(ramp(depth, 0, _SEAM_PX - 1), quilt)
    quilt = smooth + inside * (quilt - smooth)
    # Seams and a poor choice of patches both lose contrast, so the fine detail is amplified to match.
    gain = (energy / np.maximum(_texture_energy(quilt, targets), 1e-4)).clip(0.7, 1.8)
    return quilt + inside * repeat_band(gain - 1, quilt) * (quilt - cv2.GaussianBlur(quilt, (0, 0), 3))


def _texture_energy(rgb: Array, where: Array) -> Array:
    """Return the local RMS of fine detail, measured where ``where`` is true and interpolated elsewhere."""
    grey, weight = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), where.astype(np.float32)
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 1.5)
    total, share = (_box_blur(part, 12) for part in (detail**2 * weight, weight))
    size = -(-where.shape[1] // 4), -(-where.shape[0] // 4)
    total, share = (cv2.resize(part, size, interpolation=cv2.INTER_AREA) for part in (total, share))
    power = membrane_fill((total / np.maximum(share, 1e-6))[..., None], share >= 0.4 * share.max())
    return cv2.resize(np.sqrt(power.clip(min=0)), where.shape[::-1])


def _box_blur(values: Array, sigma_px: int) -> Array:
    """Approximate a Gaussian blur with three box filters, in a time that does not grow with ``sigma_px``."""
    for _ in range(3):
        values = cv2.blur(values, (2 * sigma_px + 1,) * 2)
    return values


def _place_patches(depth: Array, side: int) -> Array:
    """Return the corners of overlapping patches over the holes, rim first so that patterns continue."""
    step = max(side // 3, 1)
    deepest = cv2.dilate(depth, np.ones((step + 1, step + 1), np.uint8))
    rows, columns = (np.unique(np.r_[0:size:step, size - 1]) for size in depth.shape)
    centres = np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=2)[deepest[np.ix_(rows, columns)] > 0]
    centres = centres[np.argsort(deepest[tuple(centres.T)], kind="stable")]
    return (centres - side // 2).clip(0, np.subtract(depth.shape, side))


def _quilt_patches(
    quilt: Array, energy: Array, targets: Array, corners: Array, side: int,
    donor: Array, donor_energy: Array, usable: Array, random: np.random.Generator,
) -> None:  # fmt: skip
    """Blend in the donor's best patch at each corner. A pixel goes to the patch with the nearest centre."""
    places, blurred = np.argwhere(usable), cv2.GaussianBlur(donor, (0, 0), 3)
    # Each pixel keeps its distance from its patch's centre: huge if it has none, negative if it is fixed.
    from_middle = np.where(targets, np.float32(1e6), np.float32(-1e6))
    in_patch = np.hypot(*(np.indices((side, side), np.float32) - (side - 1) / 2))
    patch_energy, shifts = donor_energy[side // 2 :, side // 2 :].copy(), np.zeros_like(corners)
    for number, corner in enumerate(corners):
        at = np.s_[corner[0] : corner[0] + side, corner[1] : corner[1] + side]
        target, distances, tint = quilt[at].copy(), from_middle[at].copy(), np.zeros(3, np.float32)
        # As in PatchMatch, the neighbours' offsets are tried first, which keeps bricks and figures whole.
        is_near = np.abs(corners[:number] - corner).sum(axis=1) <= 2 * side
        tries = np.vstack(
            [corner + shifts[:number][is_near], places[random.integers(len(places), size=_TRIES)]]
        )
        steps = (1.5 + 24 * random.random((_REFINEMENTS, 1)) ** 3) * random.uniform(-1, 1, (_REFINEMENTS, 2))
        wanted_energy = float(energy[tuple(corner + side // 2)])
        top, left = _find_patch(
            target,
            distances,
            wanted_energy,
            donor,
            blurred,
            patch_energy,
            usable,
            tries,
            steps.astype(np.int64),
            tint,
        )
        shifts[number] = (top, left) - corner
        share = (0.5 + (distances - in_patch) / (2 * _SEAM_PX)).clip(0, 1)[..., None]
        quilt[at] += share * (donor[top : top + side, left : left + side] + _RECOLOURING * tint - target)
        np.minimum(distances, in_patch, out=from_middle[at])


@kernel(
    "f4[:,:,::1], f4[:,::1], f8, f4[:,:,::1], f4[:,:,::1], f4[:,::1], b1[:,::1], i8[:,::1], i8[:,::1], "
    "f4[::1]",
    fastmath=True,
)
def _find_patch(
    target: Array, distances: Array, wanted_energy: float, donor: Array, blurred: Array, energy: Array,
    usable: Array, tries: Array, steps: Array, tint: Array,
) -> tuple[int, int]:  # fmt: skip
    """Return the corner of the best of the ``tries``, moved by each of the ``steps`` that improves it.

    Its difference in mean colour goes into ``tint``.
    """
    least, top, left = 1e9, tries[-1, 0], tries[-1, 1]
    for attempt in range(len(tries) + len(steps)):
        if attempt < len(tries):
            row, column = tries[attempt, 0], tries[attempt, 1]
        else:
            row, column = top + steps[attempt - len(tries), 0], left + steps[attempt - len(tries), 1]
        if 0 <= row < usable.shape[0] and 0 <= column < usable.shape[1] and usable[row, column]:
            gap = energy[row, column] - wanted_energy
            cost = 3 * _ENERGY_WEIGHT * gap * gap
            if cost < least:
                mismatch, red, green, blue = _compare_patch(target, distances, donor, blurred, row, column)
                cost += mismatch
                if cost < least:
                    least, top, left = cost, row, column
                    tint[0], tint[1], tint[2] = red, green, blue
    return top, left


@kernel(fastmath=True)
def _compare_patch(
    target: Array, distances: Array, donor: Array, blurred: Array, top: int, left: int
) -> tuple[float, float, float, float]:
    """Return the mean squared difference, less part of the mean colour offset, and then that offset."""
    squares, weights, red, green, blue = 0.0, 0.0, 0.0, 0.0, 0.0
    for row in range(0, len(distances), 2):
        for column in range(row // 2 % 3, len(distances), 3):
            is_settled = distances[row, column] < len(distances)
            source, weight = (donor, 1.0) if is_settled else (blurred, _GUIDE_WEIGHT)
            r = target[row, column, 0] - source[top + row, left + column, 0]
            g = target[row, column, 1] - source[top + row, left + column, 1]
            b = target[row, column, 2] - source[top + row, left + column, 2]
            squares += weight * (r * r + g * g + b * b)
            weights += weight
            red, green, blue = red + weight * r, green + weight * g, blue + weight * b
    red, green, blue = red / weights, green / weights, blue / weights
    return squares / weights - _RECOLOURING * (red * red + green * green + blue * blue), red, green, blue
