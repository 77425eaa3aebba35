"""This module tells a wall's fills apart, gives each its treatment, and records how each was made."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import get_args

import numpy as np
import rasterio.features
import shapely
from rasterio.transform import Affine
from scipy import ndimage

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.restore import rim
from fieldkit.restore.boxes import spread_labels
from fieldkit.restore.damage import DamageMap
from fieldkit.restore.method import DamagedWall
from fieldkit.restore.settings import Treatment
from fieldkit.restore.tones import Tones

# These are the means by which a pixel is made, with the words for them in a report.
MEANS = {
    "shift": "a repeat of the pattern",
    "mirror": "a mirror image",
    "rotation": "a rotated repeat",
    "band": "a band carried across",
    "copy guide": "a copy that the conservator chose",
    "mirror guide": "a mirror that the conservator chose",
    "follow guide": "a line that the conservator drew",
    "tile": "a tile put back",
    "network": "interpolation from its edge",
    "texture": "texture from sound wall nearby",
    "diffusion": "a diffusion model",
    "tone": "the colour of the sound wall round it",
    "own detail": "its own detail, in the colour of the sound wall",
}
TREATMENT_TITLES: dict[Treatment, str] = {
    "reconstruction": "Reconstruction",
    "tratteggio": "Tratteggio",
    "neutral": "Neutral infill",
    "render": "New render",
    "matching_render": "New render, to match",
    "repointing": "Repointing",
    "cleaning": "Cleaning",
}
_LEAST_SHARE = 0.02  # of a fill: lesser means and origins are not recorded
_KEPT_BLOCKS = 48  # of fills' numbers, since each window also reads the blocks round it


@dataclass(frozen=True)
class Origin:
    """An origin is a place that was copied from."""

    kind: str  # one of MEANS
    column: int
    row: int
    match: float  # with the wall round the hole: 1 is exact, and 0 no better than chance


@dataclass(frozen=True)
class Piece:
    """A piece is what repeats explain of a hole. Its ``labels`` index its origins, and are -1 elsewhere."""

    box: Box
    rgb: Array  # 8-bit
    labels: Array
    origins: Sequence[Origin]


@dataclass(frozen=True)
class FillRecord:
    """A fill is one defect of a survey, or one hole in a mask."""

    defect_id: str | None
    column: int  # of a pixel in it
    row: int
    treatment: Treatment
    pixels: int
    made_by: dict[str, float]  # the share of each of the MEANS, the largest first
    origins: list[Origin]

    def describe_means(self) -> str:
        if len(self.made_by) == 1:
            return MEANS[next(iter(self.made_by))]
        return ", ".join(f"{MEANS[means]} ({share:.0%})" for means, share in self.made_by.items())


class TreatmentMap:
    """This numbers a wall's fills: its outlines, and then any other connected parts of its damage."""

    def __init__(self, wall: DamagedWall, damage: DamageMap, otherwise: Treatment) -> None:
        self.wall, self.damage, self.tones = wall, damage, Tones(damage)
        self._areas = shapely.STRtree([outline.area_px for outline in wall.outlines])
        count = int(damage.parts.max(initial=0))
        self.treatments = np.array([outline.treatment for outline in wall.outlines] + [otherwise] * count)
        smallest = np.min_scalar_type(-len(self.treatments) - 1)
        self._read_block = lru_cache(_KEPT_BLOCKS)(lambda block: self._number_block(block).astype(smallest))

    def read(self, box: Box) -> Array:
        """Return the number of each pixel's fill, or -1 where nothing is filled."""
        return self.damage.assemble(box, self._read_block, np.int32(-1))

    def _number_block(self, box: Box) -> Array:
        marked, outer = self.damage.read_mask(box), box.expand(rim.REACH_PX // 2, self.damage.shape)
        near = self._areas.query(shapely.box(outer.left, outer.top, outer.right, outer.bottom)).tolist()
        if not near:
            return np.where(
                marked, self.damage.expand_cells(self.damage.parts, box) + len(self.wall.outlines) - 1, -1
            )
        order, outlines = get_args(Treatment), self.wall.outlines
        near.sort(
            key=lambda index: (order.index(outlines[index].treatment), -outlines[index].area_px.area, index)
        )
        areas = [(outlines[index].area_px, index + 1) for index in near]
        place = Affine.translation(outer.left, outer.top)
        drawn = rasterio.features.rasterize(
            areas, outer.shape, transform=place, all_touched=True, dtype="int32"
        )
        # The discoloured rim that a mask has grown over goes with the nearest outline.
        fills = drawn[box.within(outer).slices]
        if drawn.any() and not fills[marked].all():
            fills = spread_labels(drawn)[box.within(outer).slices]
        return np.where(marked, np.where(fills > 0, fills - 1, near[0]), -1)

    def may_hold(self, box: Box, *treatments: str) -> bool:
        """Return False if the outlines show that nothing in the box gets any of these treatments."""
        near = self._areas.query(shapely.box(box.left, box.top, box.right, box.bottom))
        return not len(near) or bool(self.select(near, *treatments).any())

    def select(self, fills: Array, *treatments: str) -> Array:
        """Return the mask of the ``fills`` that get any of these treatments."""
        return np.append(np.isin(self.treatments, treatments), False).take(fills)


@dataclass(frozen=True)
class FillTally:
    """A tally counts the pixels of one block that each means or origin gave to one fill."""

    fill: int
    column: int
    row: int
    pixels: Mapping[str | Origin, int]


def tally_block(block: Box, fills: Array, made: Array, legend: Sequence[str | Origin]) -> list[FillTally]:
    """Count the pixels of each fill. ``made`` holds each pixel's index in the ``legend``."""
    tallies = []
    for fill, (rows, columns) in ndimage.value_indices(fills, ignore_value=-1).items():
        counts: Counter[str | Origin] = Counter()
        for index, count in zip(*np.unique(made[rows, columns], return_counts=True), strict=True):
            counts[legend[index]] += int(count)
        middle = np.hypot(rows - rows.mean(), columns - columns.mean()).argmin()
        tallies.append(
            FillTally(int(fill), block.left + int(columns[middle]), block.top + int(rows[middle]), counts)
        )
    return tallies


def summarise_fills(plan: TreatmentMap, tallies: Iterable[FillTally]) -> list[FillRecord]:
    """Return the record of each fill, the largest first."""
    by_fill: dict[int, list[FillTally]] = {}
    for tally in tallies:
        by_fill.setdefault(tally.fill, []).append(tally)
    fills = []
    for index, parts in by_fill.items():
        counts, means = sum((Counter(part.pixels) for part in parts), Counter()), Counter[str]()
        for key, count in counts.items():
            means[key.kind if isinstance(key, Origin) else key] += count
        total, main = counts.total(), max(parts, key=lambda part: sum(part.pixels.values()))
        made_by = {key: round(n / total, 2) for key, n in means.most_common() if n >= _LEAST_SHARE * total}
        origins = [
            key for key, n in counts.most_common() if isinstance(key, Origin) and n >= _LEAST_SHARE * total
        ]
        defect_id = plan.wall.outlines[index].defect_id if index < len(plan.wall.outlines) else None
        fills.append(
            FillRecord(
                defect_id, main.column, main.row, plan.treatments[index].item(), total, made_by, origins
            )
        )
    return sorted(fills, key=lambda fill: -fill.pixels)
