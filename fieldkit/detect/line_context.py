"""This module weighs candidate lines by what the heads see round them, and tells open joints from cracks."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fieldkit.core.arrays import Array
from fieldkit.core.classes import Label
from fieldkit.detect.stretches import Stretches
from fieldkit.features.grid import PatchGrid

_CLASSIFIER_WEIGHT = 0.7
_REACH_PX = 16
_AMONG_JOINTS = 0.08  # Real cracks in brickwork, render and concrete score under 0.01.
_TINY = 1e-4


@dataclass(frozen=True)
class LineContext:
    grid: PatchGrid
    crack: Array  # the crack head's output for each patch
    open_joint: Array  # the area head's, spread over a few patches

    def weigh(
        self, stretches: Stretches, probabilities: Array, with_joints: bool = True
    ) -> dict[Label, Array]:
        """Turn the classifier's probabilities into those of a crack and of an open joint.

        Unless the search is ``with_joints``, a joint that looks like a crack stays a crack.
        """
        opinions = self.grid.interpolate(_log_odds(self.crack), stretches.centres)
        crack = expit(prior_log_odds(probabilities) + stretches.diffuse(opinions[:, None], _REACH_PX)[:, 0])
        odds = np.square(self.grid.interpolate(self.open_joint, stretches.centres) / _AMONG_JOINTS)
        joint = odds / (1 + odds) * _follows_courses(stretches)
        # A likely line is given whole to one class, or doubt between the two would lose it.
        is_joint = joint > 0.5
        as_joint = np.where(is_joint, np.maximum(joint, crack), joint * (1 - crack))
        return {Label.CRACK: crack * ~(is_joint & with_joints), Label.OPEN_JOINT: as_joint}


def prior_log_odds(probabilities: Array) -> Array:
    """Return what the crack classifier's probabilities add to the crack head's log odds."""
    return _CLASSIFIER_WEIGHT * _log_odds(probabilities)


def _follows_courses(stretches: Stretches) -> Array:
    """Return 1 for a level or plumb stretch, and 0 for a diagonal. What runs across stones is a crack."""
    steps = np.concatenate([np.gradient(path[:, :2], axis=0) @ (1, 1j) for path in stretches.paths])
    doubled = stretches.average(np.column_stack([(steps**2).real, (steps**2).imag]))
    upright, diagonal = stretches.diffuse(doubled, _REACH_PX).T
    return 1 - np.sin(np.arctan2(diagonal, upright)) ** 4


def _log_odds(probabilities: Array) -> Array:
    return logit(probabilities.clip(_TINY, 1 - _TINY))
