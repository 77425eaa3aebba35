"""This module finds polygonal towers and apses: rows of like facets, each turned a little from the last."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.shapes import Prism
from fieldkit.surfaces.growing import Face, OrientedSurfels, grow_face

_TURNS_DEG = (20, 76)  # from a pentagon on. The sides of a square tower are elevations
_MAX_WIDTH_RATIO = 2.5
_SLENDER = 3  # two facets are a tower if they are this many times as high as wide; else it takes three
_MIN_SUPPORT = 0.2  # of a predicted facet, over that of its twin
_STEP_M = 0.4
_BANDS = 7


@dataclass(frozen=True, eq=False)
class _Facet:
    members: Array
    left: Array  # east and north of its left end, as seen from outside
    right: Array  # the direction of its other end
    width: float
    heights: Array  # of its foot and its top

    @classmethod
    def from_face(cls, face: Face, surfels: OrientedSurfels) -> "_Facet":
        origin, right = face.shape.origin_local, face.shape.axes[0, :2]
        uv = face.shape.to_uvw(surfels.xyz_local[face.members])[:, :2]
        # Its ends are where most of its height has them, since eaves or a parapet may run on in its plane.
        bands = np.array_split(uv[np.argsort(uv[:, 1]), 0], min(_BANDS, len(uv)))
        u = np.median([np.quantile(band, (0.01, 0.99)) for band in bands], axis=0)
        v = np.quantile(uv[:, 1], (0.01, 0.99))
        return cls(face.members, origin[:2] + u[0] * right, right, float(u[1] - u[0]), v + origin[2])

    def corner(self, other: "_Facet") -> Array:
        along = np.linalg.solve(np.column_stack([self.right, -other.right]), other.left - self.left)[0]
        return self.left + along * self.right

    def leads_to(self, other: "_Facet", spacing: float) -> bool:
        """Return whether ``other`` is the next facet to the right."""
        sine = self.right[0] * other.right[1] - self.right[1] * other.right[0]
        narrow, wide = sorted((self.width, other.width))
        shared = min(self.heights[1], other.heights[1]) - max(self.heights[0], other.heights[0])
        if (
            not _TURNS_DEG[0] < np.degrees(np.arctan2(sine, self.right @ other.right)) < _TURNS_DEG[1]
            or wide > _MAX_WIDTH_RATIO * narrow
            or shared < 0.5 * max(np.ptp(self.heights), np.ptp(other.heights))
        ):
            return False
        ends = np.array([self.left + self.width * self.right, other.left])
        return bool(np.linalg.norm(ends - self.corner(other), axis=1).max() < max(0.3 * narrow, 4 * spacing))


def find_prism_faces(walls: list[Face], surfels: OrientedSurfels, free: Array) -> Iterator[Face]:
    """Yield the prisms that these facets form. The caller updates ``free`` between one and the next."""
    facets = [_Facet.from_face(wall, surfels) for wall in walls]
    for first in facets:
        unused = [facet for facet in facets if free[facet.members].mean() > 0.5]
        if first not in unused:
            continue
        row = [first]
        while after := [f for f in unused if f not in row and row[-1].leads_to(f, surfels.spacing)]:
            row.append(after[0])
        while before := [f for f in unused if f not in row and f.leads_to(row[0], surfels.spacing)]:
            row.insert(0, before[0])
        if len(row) > 1 and not row[-1].leads_to(row[0], surfels.spacing):
            row = _extend_by_symmetry(row, surfels, free & surfels.loose)
        slender = all(np.ptp(facet.heights) > _SLENDER * facet.width for facet in row)
        if len(row) >= (2 if slender else 3):
            prism, core = _join_facets(row, surfels.spacing), np.concatenate([facet.members for facet in row])
            step = max(_STEP_M, 3 * surfels.spacing)
            yield Face("tower", prism, grow_face(prism, core[free[core]], surfels, free, step, 0))


def _extend_by_symmetry(row: list[_Facet], surfels: OrientedSurfels, loose: Array) -> list[_Facet]:
    """Add, at each end, the facet that symmetry predicts, if enough of these surfels lie on it.

    A narrow facet of plain plaster gives too few to be found by itself.
    """
    added: list[list[_Facet]] = []
    for end, inner in ((row[0], row[1]), (row[-1], row[-2])):
        middle, far = end.left + end.width / 2 * end.right, inner.left + inner.width * inner.right
        left, right = (xy - 2 * ((xy - middle) @ end.right) * end.right for xy in (far, inner.left))
        way, offset = (right - left) / inner.width, surfels.xyz_local[:, :2] - left
        outward, height = np.array([way[1], -way[0]]), surfels.xyz_local[:, 2]
        on = loose & (np.abs(offset @ way - inner.width / 2) < inner.width / 2)
        on &= (np.abs(offset @ outward) < 2 * surfels.tolerance) & (surfels.normal[:, :2] @ outward > 0.8)
        on &= (height > inner.heights[0]) & (height < inner.heights[1])
        facet = _Facet(np.flatnonzero(on), left, way, inner.width, inner.heights)
        added.append([facet] if on.sum() > _MIN_SUPPORT * len(inner.members) else [])
    before, after = added
    if before and after and before[0].right @ after[0].right > 0.99:  # both close the same ring
        before = []
    return [*before, *row, *after]


def _join_facets(row: list[_Facet], spacing: float) -> Prism:
    ends = [row[0].left, row[-1].left + row[-1].width * row[-1].right]
    if row[-1].leads_to(row[0], spacing):  # a whole ring is cut open at its most northerly corner
        cut = int(np.argmax([facet.left @ (0.1, 1) for facet in row]))
        row = row[cut:] + row[:cut]
        ends = [row[-1].corner(row[0])] * 2
    corners = np.array([ends[0], *(one.corner(other) for one, other in pairwise(row)), ends[1]])
    middle = corners.mean(0)
    return Prism(np.array([*middle, row[0].heights.mean()]), corners - middle)
