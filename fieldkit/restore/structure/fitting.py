"""This module measures how well each copy fits the rim of a gap, and picks the few that are worth using.

A misfit is a copy's squared error on the rim, over that of an unrelated copy.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.masks import dilate_disk, seeded_components
from fieldkit.core.pixels import sum_squares
from fieldkit.restore.boxes import blur_where, ramp
from fieldkit.restore.prefill import membrane_fill
from fieldkit.restore.structure.alignment import align, compare
from fieldkit.restore.structure.bands import Band, find_bands
from fieldkit.restore.structure.gap import GapView, HoleFrame
from fieldkit.restore.structure.scene import Copy, SoundWall, Swatch

HYSTERESIS = 1.3  # times the misfit, up to which a pattern that has been found is carried on
SUPPLE, _STIFF = 1.5, 30.0
_BENDING_GAIN = 0.85  # of the stiff copy's misfit, which a supple one must get below
_UNSEEN_MISFIT = 0.6  # is assumed for rim that a copy cannot be checked on
_WHOLE_RIM_SHARE = 0.3  # of a cell's misfit; the rest is that of the rim near it
_SURE_DOUBT = 0.3  # A repeat as good as this is right, whatever becomes of a band.
_CARRIED_MISFIT = 0.25  # at both ends of a band
_MIN_COVER = 0.35  # of the hole, for a copy to count as carrying a band
_KEPT = 8
_MAX_TINT = 0.06  # The light may vary in strength, but hardly in colour.
_BLACK = 0.1  # is added before colours are divided


@dataclass(frozen=True)
class Fit:
    """This is a copy at the coarse level, in the light of the hole."""

    copy: Copy
    layer: Swatch
    gain: Array
    misfit: Array  # to be expected in each cell
    match: float  # on as much of the rim as it covers: 1 is exact, and 0 no better than chance
    imposed: Array

    @property
    def doubt(self) -> Array:
        """Return the misfit over the most that is allowed. The copy is trusted where this is below 1."""
        return self.misfit / self.copy.max_misfit


def shortlist(scene: SoundWall, gap: HoleFrame, copies: Sequence[Copy], skip: int) -> list[Fit]:
    """Align the copies, and return those that a guide imposes and those that are best somewhere."""
    view = gap.coarse
    fits = [_fit(scene, align(scene, copy, view, 5, _STIFF), view) for copy in copies if not copy.imposed]
    fits = sorted(fits, key=lambda fit: np.where(fit.layer.valid, fit.doubt, 2)[view.hole].mean())[skip:]
    kept: list[Fit] = []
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
        kept.append(
            snapped if snapped.doubt[view.hole].mean() < 1 else _light_evenly(_fit(scene, copy, view), view)
        )
    return kept


def _light_evenly(fit: Fit, view: GapView) -> Fit:
    """A copy that is unlike the rim says nothing of how the light varies, so it gets the rim's mean."""
    weight = view.rim * fit.layer.valid
    ours, theirs = (
        float((weight * (rgb + _BLACK).sum(axis=2)).sum()) + 1e-6 for rgb in (view.wall.rgb, fit.layer.rgb)
    )
    return replace(fit, gain=np.full_like(fit.gain, ours / theirs))


def add_bands(scene: SoundWall, gap: HoleFrame, fits: list[Fit]) -> list[Fit]:
    """Return the fits, or else bands in their place if a strong line enters that none of them carries on."""
    view = gap.coarse
    useful = [fit for fit in fits if fit.layer.valid[view.hole].mean() >= _MIN_COVER]
    doubts = [fit.doubt[view.hole].mean() for fit in useful]
    if min(doubts, default=1) < _SURE_DOUBT or not (bands := find_bands(gap)):
        return fits
    comparisons = [
        compare(f.layer, view, f.gain) for f, doubt in zip(useful, doubts, strict=True) if doubt < HYSTERESIS
    ]

    def is_carried(band: Band) -> bool:
        return any(
            all(
                weight[end].sum() > 0.85 * view.rim[end].sum()
                and (weight * error)[end].sum() < _CARRIED_MISFIT * (weight * unrelated)[end].sum()
                for end in band.ends
            )
            for error, unrelated, weight in comparisons
        )

    if all(map(is_carried, bands)):
        return fits
    return [_fit(scene, copy, view) for band in bands for copy in band.copies]


def _refine(scene: SoundWall, gap: HoleFrame, copy: Copy) -> Fit:
    """Fit the copy closely. It may bend only if that fits clearly better, since masons build straight."""
    view = gap.coarse
    stiff, bent = (
        _fit(scene, align(scene, start, gap.fine, 2, stiffness), view)
        for start, stiffness in ((copy, _STIFF), (align(scene, copy, view, 4, SUPPLE), SUPPLE))
    )
    return bent if bent.misfit[view.hole].mean() < _BENDING_GAIN * stiff.misfit[view.hole].mean() else stiff


def _match_light(layer: Swatch, view: GapView) -> Array:
    """Return the gain that puts a copy in the light of the rim."""
    if not (shared := layer.valid & view.wall.valid & (view.rim > 0)).any():
        return np.ones_like(layer.rgb)
    # The light is read from the stretches of rim on which the patterns agree.
    local = blur_where(np.dstack(compare(layer, view)[:2]), shared, view.light_cells / 2)
    agreement = ramp(local[..., 0] / (local[..., 1] + 0.2 * view.energy), 0.8, 0.3)
    shared &= agreement >= min(0.3, agreement[shared].max())
    ours, theirs = (
        blur_where(rgb, view.rim * shared, view.light_cells) for rgb in (view.wall.rgb, layer.rgb)
    )
    ratio = (ours + _BLACK) / (theirs + _BLACK)
    strength = ((ours + _BLACK).sum(axis=2) / (theirs + _BLACK).sum(axis=2))[..., None]
    return membrane_fill(ratio.clip((1 - _MAX_TINT) * strength, (1 + _MAX_TINT) * strength), shared)


def _find_intruders(layer: Swatch, gain: Array, view: GapView) -> Array:
    """Return what a copy shows of sky, a plant or a margin: foreign colours that run on over the rim.

    A feature that lies wholly within the hole, such as a window in plain wall, may have any colours.
    """
    foreign = view.palette.find_foreign(layer.rgb * gain, layer.valid, speck_px=1)
    return dilate_disk(seeded_components(foreign, foreign & (view.rim > 0)), 2)


def _fit(scene: SoundWall, copy: Copy, view: GapView) -> Fit:
    """Light the copy like the rim, and spread its error on the rim over the hole."""
    layer = scene.read(copy, view.window)
    gain = _match_light(layer, view)
    if not copy.imposed and (intruders := _find_intruders(layer, gain, view)).any():
        layer = Swatch(layer.rgb, layer.valid & ~intruders)
        gain = _match_light(layer, view)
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
    match = 1 - float((weight * error).sum() + 1e-9) / float((weight * unrelated).sum() + 1e-9)
    return Fit(copy, layer, gain, misfit, max(match, 0), imposed)
