"""Cells from their joints alone, where those are too fine for YOLO to see at its few pixels a tile."""

from collections.abc import Sequence

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.tilework.periods import Guess, upright_edges
from fieldkit.tilework.views import mapped, upright_view, viewed

_GUESSES = 6
_LEAST_STRENGTH = 0.35
_LEAST_SIDE = 0.4  # of the usual strength of a cell's sides


def jointed_cells(edges: Array, scale: float, guesses: Sequence[Guess]) -> tuple[Array, Array] | None:
    """The steps of the best guess, and the centres of its cells. A pixel of ``edges`` is ``scale`` pixels."""
    tried = [(*_between_lines(edges, guess.steps / scale), guess.steps) for guess in guesses[:_GUESSES]]
    least = max([_LEAST_STRENGTH, *(0.8 * strength for strength, _, _ in tried)])
    strong = [(steps, centres * scale) for strength, centres, steps in tried if strength > least]
    return max(strong, key=lambda one: len(one[1]), default=None)  # every second joint makes a lattice too


def _between_lines(edges: Array, steps: Array) -> tuple[float, Array]:
    """How far lines at these steps stand out from the rest, and the centres of the cells between them."""
    width, height = np.ceil(np.hypot(*steps)).astype(int).tolist()
    frame, (columns, rows) = upright_view(steps / (width, height), edges.shape)
    lines = viewed(upright_edges(edges, steps), frame, (columns + -columns % width, rows + -rows % height))
    lines = cv2.GaussianBlur(lines, (0, 0), 0.7)
    level = -lines.reshape(-1, height, lines.shape[1]).mean((0, 2))
    top = level.argmax()
    courses = np.pad(lines, ((height - top, top), (0, 0))).reshape(-1, height, lines.shape[1])
    ends = courses[:, 2:-1].mean(1).reshape(len(courses), -1, width)
    lefts = ends.mean(1).argmax(1)
    sides = np.take_along_axis(ends, lefts[:, None, None], 2)[..., 0] - np.median(ends, axis=2)
    has_side = np.pad(sides > _LEAST_SIDE * np.percentile(sides, 70), ((0, 0), (1, 1)))
    course, column = np.nonzero(has_side[:, :-1] | has_side[:, 1:])
    centres = np.column_stack([lefts[course] + (column - 0.5) * width, top + (course - 0.5) * height])
    return np.sqrt(max(sides.mean(), 0) * (level[top] - np.median(level))), mapped(frame, centres + 0.5)
