"""This module estimates a crack's width from the brightness across it.

A crack is modelled as a dark slot seen through a blur. Once it is as narrow as the blur, a pale wide
crack looks much like a black narrow one. So every mix of width, darkness, blur and tone curve is
weighed by how well it fits and how usual it is, and the spread of widths left is the uncertainty.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import erf

from fieldkit.core.arrays import Array
from fieldkit.core.findings import Width
from fieldkit.core.raster_reader import GreyReader
from fieldkit.detect import lines

_STRETCH_PX = 16  # the length of crack that is averaged into one profile
_HALF_SAMPLES = 16
_BANK_SAMPLES = 3
_WIDTHS = np.geomspace(0.4, 26, 110)  # in samples
_BLURS = np.geomspace(0.8, 4.5, 14)  # Gaussian sigma, in samples
# An open crack is in shadow: its grey level is usually under this share of the wall's, and seldom far over.
_USUAL_FLOOR = 0.5
_PALING = 0.15
_PALE_ODDS = 0.03
# A lens blurs linear light (2.2); resampling and JPEG blur grey levels (1).
_GAMMAS = np.array([1.0, 1.6, 2.2], np.float32)
_GAMMA_ODDS = np.array([0.25, 0.35, 0.4])
_USUAL_BLUR_PX = 0.9
_BLUR_SPREAD = 0.45  # the standard deviation of its logarithm
_MISFIT = 0.01  # no real crack follows the model more closely than this share of its depth
_INDEPENDENT_STRETCHES = 3  # errors of the model repeat along a crack, so more add no certainty
_RESOLVED_PX = 0.75
# What the fit cannot see: ragged edges, and a centreline that cuts the corners.
_EDGE_DOUBT_PX = 0.2
_SCALE_DOUBT = 0.06


@dataclass(frozen=True)
class WidthProfile:
    """A profile measures each stretch of one branch. Nine widths in ten lie between low and high."""

    width_px: Array
    low_px: Array
    high_px: Array
    contrast: Array  # the valley's depth below its darker bank, as a share of that bank


@dataclass(frozen=True)
class CrossSections:
    """These are the mean grey levels across each stretch of a branch, as shares of the wall's."""

    greys: Array
    step_px: float
    contrast: Array

    def fit_widths(self) -> WidthProfile:
        low, width, high = _width_percentiles(self.greys, self.step_px)
        return WidthProfile(width, low, high, self.contrast)


def measure_profile(line: Array, radius_px: float, greys: GreyReader) -> WidthProfile | None:
    """Measure along a centreline whose mask reaches ``radius_px`` each way, or return None at an edge."""
    return sections.fit_widths() if (sections := sample_sections(line, radius_px, greys)) else None


def sample_sections(line: Array, radius_px: float, greys: GreyReader) -> CrossSections | None:
    step_px = 0.5 * 2 ** (max(math.ceil(3 * math.log2((1.3 * radius_px + 5) / 8)), 0) / 3)
    offsets = np.arange(-_HALF_SAMPLES, _HALF_SAMPLES + 1) * step_px
    across = lines.normals(lines.smooth(line, 2 + radius_px / 2))
    samples = greys.sample(lines.ribbon(line, across, offsets))
    # The ends run into other branches, or into sound wall.
    trim = min(int(radius_px) + 2, len(line) // 4)
    samples = samples[trim : len(line) - trim]
    samples = samples[np.isfinite(samples).all(axis=1)]
    if not len(samples):
        return None
    count = max(round(len(samples) / max(_STRETCH_PX, 3 * radius_px)), 1)
    starts = np.arange(count) * len(samples) // count
    stretches = np.add.reduceat(samples, starts) / np.diff([*starts, len(samples)])[:, None] + 1
    left, right = stretches[:, :_BANK_SAMPLES].mean(axis=1), stretches[:, -_BANK_SAMPLES:].mean(axis=1)
    wall = left[:, None] + (right - left)[:, None] * np.clip(offsets / offsets[-1] + 0.5, 0, 1)
    floor = stretches[:, _HALF_SAMPLES - 2 : _HALF_SAMPLES + 3].min(axis=1)
    return CrossSections(stretches / wall, step_px, 1 - floor / np.minimum(left, right))


@cache
def _slot_templates() -> Array:
    """Return how much of each sample, from the middle out, a slot covers, as sample x (blur, width)."""
    x, blur, width = np.ix_(np.arange(_HALF_SAMPLES + 1), _BLURS * 2**0.5, _WIDTHS / 2)
    return ((erf((x + width) / blur) - erf((x - width) / blur)) / 2).reshape(len(x), -1).astype(np.float32)


def _likelihoods(stretches: Array, step_px: float) -> Array:
    """Return how well each slot explains each profile, as stretch x gamma x blur x width."""
    halves = stretches[:, None, _HALF_SAMPLES:], stretches[:, None, _HALF_SAMPLES::-1]
    grey, gamma = ((halves[0] + halves[1]) / 2).astype(np.float32), _GAMMAS[:, None]
    # Undoing the tone curve makes the slot's depth and the wall's level a linear fit.
    light = grey**gamma
    weights = (np.maximum(grey, 0.2) ** (1 - gamma) / gamma) ** 2
    total = weights.sum(axis=2, keepdims=True)
    light -= (weights * light).sum(axis=2, keepdims=True) / total
    slots = _slot_templates()
    spread = np.maximum(weights @ slots**2 - (weights @ slots) ** 2 / total, 1e-6)
    overlap = -(weights * light) @ slots
    depth = np.clip(overlap / spread, 0, 1)
    misfit = (weights * light**2).sum(axis=2, keepdims=True) - depth * (2 * overlap - depth * spread)

    # What differs between the two sides of the crack tells the noise.
    noise = ((halves[0] - halves[1]) ** 2).sum(axis=2, keepdims=True) / 8
    leeway = (_HALF_SAMPLES + 1) * (_MISFIT * (1 - grey.min(axis=2, keepdims=True)) + 1e-3) ** 2
    misfit = np.maximum(misfit, 0) + (noise + leeway).astype(np.float32)
    independent = min(_HALF_SAMPLES * step_px * 1.2, 12)
    fit = (misfit.min(axis=(1, 2), keepdims=True) / misfit) ** (independent / 2)
    shallowest = 1 - _USUAL_FLOOR**gamma
    usual = (_PALE_ODDS + np.exp(np.minimum(depth / shallowest - 1, 0) / _PALING)) / (1 - shallowest)
    return (fit * usual / np.sqrt(spread) + 1e-20).reshape(len(stretches), len(_GAMMAS), len(_BLURS), -1)


def _width_percentiles(stretches: Array, step_px: float) -> Array:
    """Return the 5th, 50th and 95th percentile of the width of each stretch, in pixels."""
    odds = _likelihoods(stretches, step_px)
    # One camera took the whole crack, so its stretches vote together on tone curve and blur.
    support = odds.sum(axis=3)
    votes = np.log(support).mean(axis=0) * min(len(stretches), _INDEPENDENT_STRETCHES)
    unusual_blur = np.log(_BLURS * step_px / max(_USUAL_BLUR_PX, step_px)) / _BLUR_SPREAD
    votes = np.exp(votes - votes.max()) * _GAMMA_ODDS[:, None] * np.exp(-(unusual_blur**2) / 2)
    belief = np.einsum("sgbw,sgb->sw", odds, (votes / votes.sum() / support).astype(np.float32))
    half_step = math.sqrt(_WIDTHS[1] / _WIDTHS[0])
    limits_px = np.append(_WIDTHS / half_step, _WIDTHS[-1] * half_step) * step_px
    totals = np.cumsum(np.column_stack([np.zeros(len(belief)), belief]), axis=1)
    return np.array([np.interp((0.05, 0.5, 0.95), total, limits_px) for total in totals]).T


def overall_width(profiles: list[WidthProfile]) -> Width | None:
    """Return a crack's typical and greatest width, or bounds on them if it is finer than the pixels."""
    if not profiles:
        return None
    width, low, high = (
        np.concatenate([getattr(p, n) for p in profiles]) for n in ("width_px", "low_px", "high_px")
    )
    typical, least, most = (float(np.median(values)) for values in (width, low, high))
    uncertainty = math.hypot(max(most - typical, typical - least), _EDGE_DOUBT_PX, _SCALE_DOUBT * typical)
    if typical >= _RESOLVED_PX and uncertainty < typical:
        return Width(typical, max(typical, *(_widest(p.width_px) for p in profiles)), uncertainty, True)
    bound = max(most, 1.0)
    return Width(bound, max(bound, *(_widest(p.high_px) for p in profiles)), uncertainty, False)


def _widest(widths: Array) -> float:
    """Return the greatest width that two stretches in a row reach, as one alone may be a stain or a pit."""
    return float(np.minimum(widths[1:], widths[:-1]).max(initial=0))
