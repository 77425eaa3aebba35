"""This module takes an elevation's relief and outline from the cloud, and refines them against the photos."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from fieldkit.core.arrays import Array
from fieldkit.core.masks import close_disk, dilate_disk, open_disk
from fieldkit.core.raster import Grid, resample
from fieldkit.core.surface import Surface
from fieldkit.surfaces.gridding import FrontLayer, find_steps
from fieldkit.surfaces.outline import trace_outline
from fieldkit.surfaces.refine import refine_relief
from fieldkit.surfaces.relief import Relief
from fieldkit.surfaces.relief_occluder import ReliefOccluder
from fieldkit.surfaces.site import Site
from fieldkit.surfaces.sky import Sky

_MISMATCH, _PLAIN, _MATCH = 0.13, 0.2, 0.4  # likeness of the photos; plain plaster has about 0.25
_POLE_M, _POLE_OFF_M = 0.2, 0.35  # scaffolding is thinner than the one, and stands further off than the other
_MIN_SCAFFOLD_M = 3  # across. Less is a railing, a bracket or a lamp
_MAX_VIEW_DEG = 72
_ROOF_SLOPE = 0.5  # run over rise
_MIN_GLIMPSED, _MIN_RIM = 0.1, 0.4  # of an opening's area, and of its border
_GLIMPSE_REACH = 8  # patches: an opening extends no further than this from where something is seen through it
_PROBES = 60_000
_PATCH_SPACINGS = 3  # patches of less than twice this across are noise


def match_elevation(
    surface: Surface, layer: FrontLayer, site: Site, workers: int | None
) -> tuple[Array, Array]:
    """Return an elevation's depths, refined from the cloud's front ``layer``, and the photos' likeness."""
    if not site.photographed:
        return layer.w, np.full(layer.grid.shape, np.nan, np.float32)
    patch = _patch_cells(layer, site)
    wanted = close_disk(dilate_disk(layer.covered & ~layer.others, patch), 10 * patch)
    return refine_relief(surface, layer.grid, layer.w, layer.covered, wanted, site.visibility, workers)


def build_elevation_relief(
    surface: Surface, layer: FrontLayer, w: Array, likeness: Array, site: Site, sky: Sky
) -> Relief:
    """Return the relief and outline of an elevation, from what ``match_elevation`` gave."""
    grid, patch, has_photos = layer.grid, _patch_cells(layer, site), site.photographed
    similarity = cv2.blur(np.nan_to_num(likeness, nan=_PLAIN if has_photos else 1), (5, 5))
    probe = _Probe(surface, grid, w, site, sky)
    measured = layer.covered | ((similarity > _MATCH) & has_photos)
    through, glimpsed = probe.sees_through(~measured & ((similarity < _PLAIN) | (not has_photos)))
    rules = [
        (probe.is_unseen() & ~layer.foliage, -1),
        # A roof may rise behind a wall's top, but it is no part of that wall.
        (_find_receding_slopes(layer, patch) & (surface.kind != "roof"), -0.6),
        (through, -0.5),
        (layer.covered & layer.others, -0.3),
        (layer.covered & layer.own & (similarity > _MATCH), 1),
        (layer.covered & (layer.foliage | (layer.own & (similarity > _MISMATCH))), 0.4),
        (similarity < _MISMATCH, -0.2),
        (measured, 0.05),
    ]
    masks, weights = zip(*rules, strict=True)
    evidence = np.select(masks, weights, -0.03).astype(np.float32)
    extent = trace_outline(grid, evidence, site.surfels.spacing, probe.is_sky)
    # Twigs, nets and water have no depth on which the photos agree, and neither has an open gateway.
    vague = open_disk(cv2.blur(similarity, (int(patch) | 1,) * 2) < _MISMATCH, patch)
    openings = find_openings(vague & extent & ~layer.foliage, glimpsed, similarity, patch)
    openings |= close_disk(through, patch) & ~measured
    own = extent & ~open_disk(openings, patch / 2) & ~open_disk(layer.others, patch / 2)
    obstacles = layer.foliage | vague
    if site.frame.scaled:
        obstacles |= find_scaffolding(w, measured & extent, grid.pixel)
    return Relief(grid, w, w, measured, extent, own, find_steps(w, grid) | dilate_disk(~extent, 2), obstacles)


def _patch_cells(layer: FrontLayer, site: Site) -> float:
    return _PATCH_SPACINGS * site.surfels.spacing / layer.grid.pixel


@dataclass(frozen=True)
class _Probe:
    """A probe tests what the photos show at places on a relief."""

    surface: Surface
    grid: Grid
    w: Array
    site: Site
    sky: Sky

    def is_sky(self, cells: Grid, asked: Array) -> Array:
        answer = np.zeros(cells.shape, bool)
        if self.site.photographed and asked.any():
            answer[asked] = self.sky.shows_at(self._places(cells, asked)[1])
        return answer

    def sees_through(self, asked: Array) -> list[Array]:
        """Return where the photos surely see something well behind the relief, and where any one does."""
        cells, answers = resample(asked, self.grid, self._coarse), np.zeros((2, *self._coarse.shape), bool)
        answers[:, cells] = self.site.visibility.sees_through(self._places(self._coarse, cells)[1])
        return [resample(answer, self._coarse, self.grid) & asked for answer in answers]

    def is_unseen(self) -> Array:
        if not self.site.photographed:
            return np.zeros(self.grid.shape, bool)
        xy_layer, xyz_local = self._places(self._coarse, np.ones(self._coarse.shape, bool))
        occluder = ReliefOccluder(self.surface, self.grid, self.w)
        seen = self.site.visibility.sees_squarely(
            xyz_local,
            self.surface.outward(xy_layer),
            _MAX_VIEW_DEG,
            lambda places, towards: occluder.visible_share(xy_layer[places], towards) > 0,
        )
        return resample(~seen.reshape(self._coarse.shape), self._coarse, self.grid)

    @property
    def _coarse(self) -> Grid:
        factor = max(self.site.surfels.spacing / self.grid.pixel, math.sqrt(self.w.size / _PROBES))
        return self.grid.coarser(int(factor) | 1)

    def _places(self, cells: Grid, asked: Array) -> tuple[Array, Array]:
        xy_layer = cells.to_xy(np.argwhere(asked)[:, ::-1])
        w = resample(self.w, self.grid, cells)[asked]
        return xy_layer, self.surface.to_local(xy_layer, w, np.float32)


def find_openings(vague: Array, glimpsed: Array, similarity: Array, patch: float) -> Array:
    """Return the ``vague`` patches, where the photos do not match, that are open doors, gates or arches.

    Stereo finds little in a dark passage, so each patch is judged whole: something behind it is ``glimpsed``
    here and there, and it has a rim on which the photos match. Twigs before a plain wall have no such rim.
    """
    # A net or a creeper beside a gateway is no part of it.
    vague = ndimage.binary_dilation(glimpsed & vague, iterations=round(_GLIMPSE_REACH * patch), mask=vague)
    parts = ndimage.label(dilate_disk(vague, patch))[0]

    def share_of(mask: Array, among: Array) -> Array:
        total, count = (np.bincount(parts.ravel(), one.ravel()) for one in (mask & among, among))
        return total / np.maximum(count, 1)

    border = vague & dilate_disk(~vague, 2)
    is_open = share_of(glimpsed, vague) > _MIN_GLIMPSED
    is_open &= share_of(dilate_disk(similarity > _MATCH, patch), border) > _MIN_RIM
    return is_open[parts] & (vague | (similarity < _PLAIN))


def _find_receding_slopes(layer: FrontLayer, patch: float) -> Array:
    """Return the broad slopes that lean back from the sheet, and lie behind it."""
    slope = np.gradient(cv2.blur(layer.w, (int(patch) | 1,) * 2), layer.grid.pixel, axis=0)
    return open_disk((slope > _ROOF_SLOPE) & (layer.w < 0), patch / 2)


def find_scaffolding(w: Array, measured: Array, cell_m: float) -> Array:
    """Return large frameworks of poles and boards, with the wall behind them. A downpipe stands closer."""
    side = np.ones((int(_POLE_M / cell_m) + 4 | 1,) * 2)
    thin = (cv2.morphologyEx(w, cv2.MORPH_TOPHAT, side) > _POLE_OFF_M) & measured
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(close_disk(thin, 3).view(np.uint8))
    large = boxes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].min(1) * cell_m > _MIN_SCAFFOLD_M / 2
    # The rim of an arch is thin too, but it runs only one way at a time.
    run = int(_MIN_SCAFFOLD_M / 3 / cell_m)
    widened = dilate_disk(thin, 1).view(np.uint8)
    level, plumb = (parts[cv2.erode(widened, np.ones(shape)) > 0] for shape in ((1, run), (run, 1)))
    return dilate_disk(large[parts] & np.isin(parts, np.intersect1d(level, plumb)) & thin, 2)
