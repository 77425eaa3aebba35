"""This module ranks candidates by no-reference image quality, and draws them on a contact sheet."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.masks import distance_to
from fieldkit.restore import niqe
from fieldkit.restore.boxes import intersect, masked_mean
from fieldkit.restore.candidate import Candidate
from fieldkit.restore.damage import DamageMap

_SCORED_CROPS, _SHOWN_CROPS = 8, 3
_MIN_CROP_PX, _MAX_CROP_PX = 320, 1536
_EDGE_PX = 3
_PATTERN_WEIGHT = 2
_CELL_PX, _GAP_PX, _HEAD_PX = 400, 8, 56


@dataclass(frozen=True)
class Score:
    candidate: int
    niqe: float | None  # None where too little of the wall survives to fit it
    edge: float  # the step in colour across the rim of the fills, in CIELAB units
    pattern: float = 0.0  # the share of the widest fills that continues a pattern

    def __str__(self) -> str:
        parts = [f"pattern {self.pattern:.0%}"] * bool(self.pattern)
        parts += [] if self.niqe is None else [f"NIQE {self.niqe:.2f}"]
        return ", ".join([*parts, f"edge {self.edge:.2f}"])


def select_crops(damage: DamageMap) -> list[Box]:
    """Return crops around the widest holes that do not overlap each other."""
    chosen: list[Box] = []
    for hole in damage.find_holes()[:200]:
        half = min(max(3 * hole.across_px, _MIN_CROP_PX), _MAX_CROP_PX) // 2
        row, column = (
            max(min(at, size - half), half)
            for at, size in zip((hole.row, hole.column), damage.shape, strict=True)
        )
        box = Box(row, column, row, column).expand(half, damage.shape)
        if not any(min(intersect(box, other).shape) for other in chosen):
            chosen.append(box)
    return chosen[:_SCORED_CROPS]


def rank_candidates(candidates: Sequence[Candidate], boxes: Sequence[Box]) -> list[Score]:
    """Return the scores, best first. NIQE and the edge are divided by their means, to count equally.

    Neither can see a broken pattern, so continuing one outweighs them.
    """
    scores = [_score_candidate(candidate, boxes) for candidate in candidates]
    measures = np.array([(score.niqe or 0, score.edge) for score in scores])
    costs = (measures / np.maximum(measures.mean(axis=0), 1e-9)).sum(axis=1)
    costs -= _PATTERN_WEIGHT * np.array([score.pattern for score in scores])
    return [scores[index] for index in np.argsort(costs, kind="stable")]


def _score_candidate(candidate: Candidate, boxes: Sequence[Box]) -> Score:
    reference, filled, steps, repeated = [], [], [], []
    for box in boxes:
        rgb, invented = candidate.read_picture(box), candidate.damage.read_mask(box)
        known = candidate.wall.image.read(box)[1] & ~invented
        features, filled_share = niqe.extract_features(rgb), niqe.patch_shares(invented)
        intact_share = niqe.patch_shares(known & ~candidate.wall.spared(box))
        reference.append(features[intact_share >= 0.95])
        filled.append(features[filled_share > filled_share.max(initial=0) / 2])
        steps.append(_edge_steps(rgb, invented, known))
        repeated.append(candidate.repeated_mask(box)[invented])
    step = np.concatenate(steps)
    score = niqe.niqe(np.vstack(reference), np.vstack(filled))
    edge, pattern = (float(part.sum()) / max(len(part), 1) for part in (step, np.concatenate(repeated)))
    return Score(candidate.number, score and round(score, 2), round(edge, 2), round(pattern, 2))


def _edge_steps(rgb: Array, invented: Array, known: Array) -> Array:
    """Return the CIELAB difference between the fill and the wall at each pixel of the rim."""
    lab = cv2.cvtColor(rgb * np.float32(1 / 255), cv2.COLOR_RGB2Lab)
    inside, outside = (masked_mean(lab, side, 2 * _EDGE_PX + 1) for side in (invented, known))
    return np.linalg.norm(inside - outside, axis=2)[invented & (distance_to(known) <= 1)]


def write_contact_sheet(
    path: Path, candidates: Sequence[Candidate], scores: Sequence[Score], boxes: Sequence[Box], comment: str
) -> None:
    """Draw one column for the damaged wall, and then one for each candidate in order of rank."""
    by_number, shown = {candidate.number: candidate for candidate in candidates}, boxes[:_SHOWN_CROPS]
    columns = [("Before", [candidates[0].wall.image.read(box)[0] for box in shown])]
    for rank, score in enumerate(scores, 1):
        title = f"--pick {score.candidate}   SYNTHETIC\nRank {rank}: {score}"
        columns.append((title, [by_number[score.candidate].read_picture(box) for box in shown]))
    pitch = _CELL_PX + _GAP_PX
    sheet = Image.new("RGB", (_GAP_PX + pitch * len(columns), _HEAD_PX + pitch * len(shown)), "white")
    for column, (title, pictures) in enumerate(columns):
        left = _GAP_PX + pitch * column
        ImageDraw.Draw(sheet).text((left, _GAP_PX), title, "black", ImageFont.load_default(17))
        for row, rgb in enumerate(pictures):
            thumbnail = ImageOps.contain(Image.fromarray(rgb), (_CELL_PX, _CELL_PX))
            sheet.paste(thumbnail, (left, _HEAD_PX + pitch * row))
    sheet.save(path, "JPEG", quality=92, comment=comment)
