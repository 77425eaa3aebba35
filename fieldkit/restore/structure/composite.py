"""This module fills a gap from the copies that fit its rim, as far as they can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.masks import dilate_disk, distance_to
from fieldkit.core.pixels import sum_squares
from fieldkit.restore.boxes import blur_where, ramp
from fieldkit.restore.prefill import membrane_fill
from fieldkit.restore.structure.alignment import align
from fieldkit.restore.structure.cut import choose_labels
from fieldkit.restore.structure.fitting import HYSTERESIS, SUPPLE, Fit, add_bands, shortlist
from fieldkit.restore.structure.gap import GapView, HoleFrame
from fieldkit.restore.structure.scene import Copy, SoundWall, Swatch, Window

_MIN_SHARE = 0.25  # of a hole: a copy that explains less has only met something by chance
_SEAM_WEIGHT, _DISSENT_WEIGHT = 2.0, 0.6
_FORBIDDEN, _OVERRULED = 1000.0, 100.0
_SHARPNESS = 2.0  # A copy with twice the error of another has this many halvings of its weight.
_GRAIN_PX = 1.5  # Finer detail comes from one copy alone, since averaging would blur it.
_HUE_SHARE = 0.4
_MAX_STEP = 0.05  # A greater difference at the rim is one of pattern, not of light.
_SEAM_PX = 8  # within which such a difference fades


@dataclass(frozen=True)
class Composite:
    """A composite covers a gap's box. Its ``labels`` index the ``copies``, and are -1 where none is used."""

    rgb: Array
    labels: Array
    copies: Sequence[Copy]
    matches: Sequence[float]


def compose(
    scene: SoundWall, gap: HoleFrame, copies: Sequence[Copy], skip: int | None = 0
) -> Composite | None:
    """Return what the copies explain of the gap, if anything.

    ``skip`` passes over that many of the best. With None, no bands are sought either.
    """
    fits = shortlist(scene, gap, copies, skip or 0)
    if skip is not None and not any(copy.imposed for copy in copies):
        fits = add_bands(scene, gap, fits)
    if not fits:
        return None
    view = gap.coarse
    valid, misfits, imposed = (
        np.stack(maps)
        for maps in zip(
            *((f.layer.valid, f.misfit / f.copy.max_misfit**0.5, f.imposed) for f in fits), strict=True
        )
    )
    explained = _find_explained(fits, view) | imposed.any(axis=0)
    if not (explained & view.hole).any():
        return None
    pictures = np.stack([membrane_fill(fit.layer.rgb * fit.gain, fit.layer.valid) for fit in fits])
    weights = valid * misfits**-_SHARPNESS * np.where(imposed, 1e9, 1).astype(np.float32)
    consensus = _average(pictures, weights)
    # What only one copy shows, such as a figure in a frame that repeats, is no part of the pattern.
    dissent = np.stack([cv2.blur(sum_squares(one - consensus), (5, 5)) for one in pictures]) / view.energy
    costs = misfits + _DISSENT_WEIGHT * dissent.clip(max=4) + _FORBIDDEN * ~valid
    costs += _OVERRULED * (imposed.any(axis=0) & ~imposed)
    labels = choose_labels(pictures, costs, dilate_disk(view.hole, 2), _SEAM_WEIGHT / view.energy**0.5)
    weights *= (misfits / (misfits + _DISSENT_WEIGHT * dissent)) ** _SHARPNESS
    rgb, labels = _blend(scene, gap, fits, labels, weights)
    labels[~gap.hole | (gap.enlarge(explained) < 0.5)] = -1
    return Composite(
        _join_rim(gap, rgb, labels >= 0), labels, [fit.copy for fit in fits], [fit.match for fit in fits]
    )


def _find_explained(fits: Sequence[Fit], view: GapView) -> Array:
    """Return the cells in which some copy can be trusted, if there are enough of them."""
    doubt = np.min([np.where(fit.layer.valid, fit.doubt, np.inf) for fit in fits], axis=0)
    if np.mean(doubt[view.hole] < 1) < _MIN_SHARE:
        return np.zeros_like(view.hole)
    return blur_where((doubt < HYSTERESIS).astype(np.float32), view.hole, 3)[..., 0] > 0.5


def _average(pictures: Array, weights: Array) -> Array:
    return np.einsum("nijk,nij->ijk", pictures, weights) / (weights.sum(axis=0)[..., None] + 1e-12)


def _blend(
    scene: SoundWall, gap: HoleFrame, fits: Sequence[Fit], labels: Array, weights: Array
) -> tuple[Array, Array]:
    """Return the full-size picture, and the label that leads in each pixel.

    The cut gives the shapes and the grain. The other copies are then bent onto it and averaged in, which
    keeps what they share and fades the stains and accidents of any one.
    """
    full = Window(gap.box, 0)
    shares = [
        cv2.GaussianBlur((labels == index).astype(np.float32), (0, 0), 0.6) for index in range(len(fits))
    ]
    relative = weights / (weights.sum(axis=0) + 1e-12)

    def mix(copies: Sequence[Copy], amounts: Sequence[Array]) -> tuple[Array, Array]:
        total = np.zeros((*gap.box.shape, 3), np.float32)
        count, most, leader = (
            np.zeros_like(total[..., 0]),
            np.zeros_like(total[..., 0]),
            np.full(gap.box.shape, -1),
        )
        for index, (copy, amount) in enumerate(zip(copies, amounts, strict=True)):
            if amount[gap.coarse.hole].max() > 2e-4:
                layer = scene.read(copy, full)
                weight = gap.enlarge(amount) * layer.valid
                total += layer.rgb * gap.enlarge(fits[index].gain) * weight[..., None]
                count += weight
                leader[weight > most] = index
                np.maximum(most, weight, out=most)
        return total / np.maximum(count, 1e-20)[..., None], leader

    # Where the chosen copy has a crack of its own, the others show through.
    cut, leader = mix(
        [fit.copy for fit in fits], [s + 1e-3 * r for s, r in zip(shares, relative, strict=True)]
    )
    covered, view = leader >= 0, gap.fine
    inside = view.hole & (view.window.reduce(covered) > 0.99)
    guess = Swatch(
        np.where(inside[..., None], view.window.reduce(cut), view.wall.rgb), view.wall.valid | inside
    )
    onto = replace(view, wall=guess, rim=np.maximum(view.rim, 0.5 * inside, dtype=np.float32))
    copies = [fit.copy if fit.copy.imposed else align(scene, fit.copy, onto, 2, SUPPLE) for fit in fits]
    mean, has_mean = mix(copies, list(relative))
    change = (mean - cut) * (covered & (has_mean >= 0))[..., None]
    # Strands that take turns in red and green must not all come out brown, so hue is averaged less.
    change += (1 - _HUE_SHARE) * (change.mean(axis=2, keepdims=True) - change)
    return cut + cv2.GaussianBlur(change, (0, 0), _GRAIN_PX), leader


def _join_rim(gap: HoleFrame, rgb: Array, filled: Array) -> Array:
    """Spread what still differs along the rim into the hole, as Poisson blending does."""
    touching = (gap.rgba[..., 3] == 255) & (distance_to(filled) <= 3) & rgb.any(axis=2)
    difference = blur_where(gap.rgba[..., :3] / np.float32(255) - rgb, touching, 1)
    light = difference / np.hypot(1, np.linalg.norm(difference, axis=2, keepdims=True) / _MAX_STEP)
    step = membrane_fill(difference - light, touching) * ramp(distance_to(touching), _SEAM_PX, 0)[..., None]
    return (rgb + membrane_fill(light, touching) + step).clip(0, 1)
