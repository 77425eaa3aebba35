"""This module fills a gap from the copies that fit its rim, as far as they can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.masks import dilate_disk
from fieldkit.restore.boxes import blur_where, distance_to
from fieldkit.restore.prefill import membrane_fill
from fieldkit.restore.structure.alignment import align, compare
from fieldkit.restore.structure.cut import choose_labels
from fieldkit.restore.structure.gap import Gap, GapView
from fieldkit.restore.structure.scene import Copy, Layer, Scene, Window, sum_squares

# A misfit is a copy's squared error on the rim, over that of an unrelated copy.
_MIN_SHARE = 0.25  # of a hole: a copy that explains less has only met something by chance
_UNSEEN_MISFIT = 0.6  # is assumed for rim that a copy cannot be checked on
_WHOLE_RIM_SHARE = 0.3  # of a cell's misfit; the rest is that of the rim near it
_KEPT = 8
_STIFF, _SUPPLE, _BENDING_GAIN = 30.0, 1.5, 0.85
_SEAM_WEIGHT, _DISSENT_WEIGHT = 2.0, 0.6
_FORBIDDEN, _OVERRULED = 100.0, 10.0
_SHARPNESS = 2.0  # A copy with twice the error of another has this many halvings of its weight.
_GRAIN_PX = 1.5  # Finer detail comes from one copy alone, since averaging would blur it.
_HUE_SHARE = 0.4
_BLACK = 0.1  # is added before colours are divided


@dataclass(frozen=True)
class Composite:
    """A composite covers a gap's box. Its ``labels`` index the ``copies``, and are -1 where none is used."""

    rgb: Array
    labels: Array
    copies: Sequence[Copy]
    misfits: Sequence[float]


@dataclass(frozen=True)
class _Fit:
    """This is a copy at the coarse level, in the light of the hole."""

    copy: Copy
    layer: Layer
    gain: Array
    misfit: Array  # to be expected in each cell
    imposed: Array

    @property
    def doubt(self) -> Array:
        """Return the misfit over the most that is allowed. The copy is trusted where this is below 1."""
        return self.misfit / self.copy.max_misfit


def compose(scene: Scene, gap: Gap, copies: Sequence[Copy], skip: int = 0) -> Composite | None:
    """Return what the copies explain of the gap, if anything. ``skip`` passes over that many of the best."""
    fits = _shortlist(scene, gap, copies, skip)
    if not fits:
        return None
    view = gap.coarse
    valid, misfits, imposed = (
        np.stack(maps)
        for maps in zip(
            *((f.layer.valid, f.misfit / f.copy.max_misfit**0.5, f.imposed) for f in fits), strict=True
        )
    )
    trusted = np.any([fit.layer.valid & (fit.doubt < 1) for fit in fits], axis=0)
    explained = blur_where(trusted.astype(np.float32), view.hole, 3)[..., 0] > 0.5
    explained = explained & (explained[view.hole].mean() >= _MIN_SHARE) | imposed.any(axis=0)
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
    means = [float(fit.misfit[view.hole].mean()) for fit in fits]
    return Composite(_join_rim(gap, rgb, labels >= 0), labels, [fit.copy for fit in fits], means)


def _shortlist(scene: Scene, gap: Gap, copies: Sequence[Copy], skip: int) -> list[_Fit]:
    """Align the copies, and return those that a guide imposes and those that are best somewhere."""
    view = gap.coarse
    fits = [_fit(scene, align(scene, copy, view, 5, _STIFF), view) for copy in copies if not copy.imposed]
    fits = sorted(fits, key=lambda fit: np.where(fit.layer.valid, fit.doubt, 2)[view.hole].mean())[skip:]
    kept = []
    if fits and min(np.quantile(fit.doubt[view.hole], 0.1) for fit in fits) < 1.15:
        # Each pick lowers the harmonic mean of the misfits the most, so it is good where the others are not.
        merits = np.stack([(fit.layer.valid / fit.doubt**2)[view.hole] for fit in fits])
        places = [fit.copy.locate(view.window)[::8, ::8] for fit in fits]
        total, left = np.full(merits.shape[1], 0.25), list(range(len(fits)))
        while left and len(kept) < _KEPT:
            best = min(left, key=lambda index: (1 / (total + merits[index])).sum())
            total += merits[best]
            kept.append(_refine(scene, gap, fits[best].copy))
            left = [one for one in left if np.abs(places[one] - places[best]).mean() > view.window.step]
    for copy in (copy for copy in copies if copy.imposed):
        # A guide is drawn by hand, so it snaps to the pattern if there is one, and otherwise stays as drawn.
        snapped = _refine(scene, gap, align(scene, copy, view, 5, _STIFF))
        kept.append(snapped if snapped.doubt[view.hole].mean() < 1 else _fit(scene, copy, view))
    return kept


def _refine(scene: Scene, gap: Gap, copy: Copy) -> _Fit:
    """Fit the copy closely. It may bend only if that fits clearly better, since masons build straight."""
    view = gap.coarse
    stiff, bent = (
        _fit(scene, align(scene, start, gap.fine, 2, stiffness), view)
        for start, stiffness in ((copy, _STIFF), (align(scene, copy, view, 4, _SUPPLE), _SUPPLE))
    )
    return bent if bent.misfit[view.hole].mean() < _BENDING_GAIN * stiff.misfit[view.hole].mean() else stiff


def _fit(scene: Scene, copy: Copy, view: GapView) -> _Fit:
    """Light the copy like the rim, and spread its error on the rim over the hole."""
    layer = scene.read(copy, view.window)
    shared = layer.valid & view.wall.valid & (view.rim > 0)
    gain = np.ones_like(layer.rgb)
    if shared.any():
        ours, theirs = (
            blur_where(rgb, view.rim * shared, view.light_cells) for rgb in (view.wall.rgb, layer.rgb)
        )
        gain = membrane_fill((ours + _BLACK) / (theirs + _BLACK), shared)
    error, unrelated, weight = compare(layer, view, gain)
    unseen = 2 * np.maximum(sum_squares(view.wall_pattern), view.energy / 2)
    both = np.where(
        (weight > 0)[..., None], np.dstack([error, unrelated]), unseen[..., None] * [_UNSEEN_MISFIT, 1]
    )
    both = both.astype(np.float32)
    whole = np.tensordot(view.rim, both, 2) / max(view.rim.sum(), 1e-6)
    near = membrane_fill(blur_where(both, view.rim, 1.5 * view.light_cells), view.rim > 0.5)
    mixed = _WHOLE_RIM_SHARE * whole + (1 - _WHOLE_RIM_SHARE) * near
    # Next to a plain stretch of rim there is little to get wrong, so the whole rim sets the measure.
    squares, scale = mixed[..., 0] + 1e-5, mixed[..., 1] + 1e-5
    discounted = np.maximum(squares / np.maximum(scale, whole[1]), (whole[0] + 1e-5) / (whole[1] + 1e-5))
    misfit = np.minimum(squares / scale, discounted) + 0.005
    imposed = layer.valid & (copy.imposed(view.window.colrow) if copy.imposed else False)
    return _Fit(copy, layer, gain, misfit, imposed)


def _average(pictures: Array, weights: Array) -> Array:
    return np.einsum("nijk,nij->ijk", pictures, weights) / (weights.sum(axis=0)[..., None] + 1e-12)


def _blend(
    scene: Scene, gap: Gap, fits: Sequence[_Fit], labels: Array, weights: Array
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
    guess = Layer(
        np.where(inside[..., None], view.window.reduce(cut), view.wall.rgb), view.wall.valid | inside
    )
    onto = replace(view, wall=guess, rim=np.maximum(view.rim, 0.5 * inside, dtype=np.float32))
    copies = [fit.copy if fit.copy.imposed else align(scene, fit.copy, onto, 2, _SUPPLE) for fit in fits]
    mean, has_mean = mix(copies, list(relative))
    change = (mean - cut) * (covered & (has_mean >= 0))[..., None]
    # Strands that take turns in red and green must not all come out brown, so hue is averaged less.
    change += (1 - _HUE_SHARE) * (change.mean(axis=2, keepdims=True) - change)
    return cut + cv2.GaussianBlur(change, (0, 0), _GRAIN_PX), leader


def _join_rim(gap: Gap, rgb: Array, filled: Array) -> Array:
    """Spread what still differs along the rim into the hole, as Poisson blending does."""
    touching = (gap.rgba[..., 3] == 255) & (distance_to(filled) <= 3) & rgb.any(axis=2)
    difference = blur_where(gap.rgba[..., :3] / np.float32(255) - rgb, touching, 1)
    return (rgb + membrane_fill(difference, touching)).clip(0, 1)
