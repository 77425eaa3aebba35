"""This module carries a person's work from the surfaces of one run to those of the next, through 3D."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PureWindowsPath

import cv2
import numpy as np
import shapely
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.findings import Width
from fieldkit.core.raster import Grid
from fieldkit.core.similarity import IDENTITY, Similarity
from fieldkit.measure.sizes import sample_points
from fieldkit.registration.reruns import has_same_pixels, is_identical, register_by_orthophotos
from fieldkit.store.entries import Anchor, DismissedOutline, Entry, make_measurable
from fieldkit.survey.defect import layer_name
from fieldkit.survey.orthophotos import Orthophotos, grid_around, high_pass
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

MIN_FACING = 0.6  # the cosine between two surfaces that can show the same fabric
_DEPTH_M, _DEPTH_PX = 0.3, 40  # the larger of the two is how far from a surface its fabric may lie
_WORTH = np.array([0.3, 0.6, 1, 1])  # of a place on a surface, by its Cover
_LOYALTY = 0.45  # enough to stay on the same surface for as long as it draws the place at all
_MIN_SHARE = 0.25
_MAX_STRETCH = 1.7  # with more, the outline was torn at the seam of a round surface
_SEARCH_PX = 32
_ALIKE, _SURE = 0.25, 0.45  # correlations at which a place is recognised, and corrected


@dataclass(frozen=True)
class _Landing:
    surface: SurveySurface
    outline: Geometry
    recognised: bool


@dataclass(frozen=True)
class ReviewTransfer:
    before: Survey
    now: Survey
    orthos: Orthophotos
    guess: Similarity  # of how the site moved, for when the orthophotos cannot tell
    is_later: bool  # whether the new run is of other imagery, in which damage may have grown

    def move_entry(self, entry: Entry, *, same_layer: bool = False) -> Entry:
        """Return the entry on the surface that now shows its place; or else as it was, and stranded.

        With ``same_layer`` it never passes between the plan and the sheet, which would give it a new row.
        """
        defect, outline = replace(entry.defect, outline_site=None, point_site=None), entry.outline
        old = self.before.surfaces.get(defect.surface or "")
        anchor = Anchor.on(old, outline) if old and outline else entry.stranded
        landing = anchor and self._land(anchor)
        if same_layer and landing and not defect.layer.startswith(landing.surface.sheet):
            landing = None
        # A stranded defect has no orthophoto, so its width is held in metres.
        old_pixel = (old.grid.pixel if old else 1) * self.motion.scale if entry.width else 0
        if not landing:
            if outline and defect.layer.startswith("plan") and not self._still:  # it must stay on the map
                entry = _with_outline(entry, self._moved_on_plan(outline, anchor))
            stranded = anchor and self._strand(anchor)
            defect = replace(defect, surface=None, geometry_layer=entry.defect.geometry_layer)
            entry = replace(entry, outdated=entry.outdated or (self.is_later and defect.status != "rejected"))
            return replace(entry, defect=defect, stranded=stranded, width=_scaled(entry.width, old_pixel))
        new, layer = landing.surface, layer_name(landing.surface.sheet, defect.shape)
        entry = replace(
            entry, defect=replace(defect.without_crop(), surface=new.id, layer=layer), stranded=None
        )
        # Less than a pixel is no reason to touch what a person drew.
        if layer != defect.layer or not shapely.equals_exact(outline, landing.outline, 0.7 * new.grid.pixel):
            entry = _with_outline(entry, landing.outline)
        if defect.status != "rejected" and (self.shows_anew(new.id) or (entry.outdated and not old)):
            doubted = entry.doubted or not landing.recognised
            return replace(entry, width=None, needs_width=True, doubted=doubted, outdated=True)
        if old and old.id == new.id and old.id in self._unchanged:
            return entry
        if old and self._same_picture(old):  # Its photo has been squared up anew, which changes every width.
            return replace(
                entry, width=None, needs_width=True, doubted=entry.doubted or not landing.recognised
            )
        # A width that a person has seen and let stand is not changed. A mere bound may be bettered.
        width = _scaled(entry.width, old_pixel / new.grid.pixel)
        needs_width = not width or (not width.resolved and new.grid.pixel < 0.9 * old_pixel)
        return replace(
            entry, width=width, needs_width=needs_width, doubted=entry.doubted or not landing.recognised
        )

    def dismissed(self, one: DismissedOutline) -> DismissedOutline:
        if landing := self._land(one.anchor):
            return replace(one, anchor=Anchor.on(landing.surface, landing.outline))
        return replace(one, anchor=self._strand(one.anchor))

    def move_drawing(self, surface_id: str, drawing: Geometry) -> tuple[str, Geometry] | None:
        """Return the surface that now shows what was drawn on an earlier one, and where, if any does."""
        if not (landing := self._land(Anchor.on(self.before.surfaces[surface_id], drawing))):
            return None
        is_still = shapely.equals_exact(drawing, landing.outline, 0.7 * landing.surface.grid.pixel)
        return landing.surface.id, drawing if is_still else landing.outline

    def shows_anew(self, name: str) -> bool:
        """Return whether the surface of this id is drawn from other imagery than it was."""
        return self.is_later and name not in self._identical

    @property
    def recognises_site(self) -> bool:
        """Return whether the orthophotos of the two runs show any of the same fabric."""
        return any(map(self._same_picture, self.before.surfaces.values())) or self._by_appearance is not None

    @cached_property
    def motion(self) -> Similarity:
        return (
            IDENTITY
            if self._still or self.now.record.settings.close_ups
            else self._by_appearance or self.guess
        )

    @cached_property
    def _by_appearance(self) -> Similarity | None:
        return register_by_orthophotos(self.before, self.now, self.orthos)

    @cached_property
    def _identical(self) -> set[str]:
        old, new = self.before.surfaces, self.now.surfaces
        return {name for name in self._unchanged if is_identical(old[name], new[name], self.orthos)}

    @cached_property
    def _unchanged(self) -> set[str]:
        """Return the surfaces whose pixels are the same."""
        old, new = self.before.surfaces, self.now.surfaces
        return {
            name for name in old.keys() & new.keys() if has_same_pixels(old[name], new[name], self.orthos)
        }

    @cached_property
    def _still(self) -> bool:
        old, new = self.before.surfaces, self.now.surfaces
        return any(old[name].record.frame == new[name].record.frame for name in self._unchanged)

    def _moved_on_plan(self, outline: Geometry, anchor: Anchor | None) -> Geometry:
        site = anchor.geometry_site if anchor else shapely.force_3d(outline)
        return shapely.force_2d(shapely.transform(site, self.motion.apply, include_z=True))

    def _strand(self, anchor: Anchor) -> Anchor:
        return (
            anchor if self.now.record.settings.close_ups else replace(anchor.moved(self.motion), surface=None)
        )

    def _same_picture(self, old: SurveySurface) -> SurveySurface | None:
        """Return the surface that shows the same photo. In format 1, only its name and its size tell it."""
        new, was = self.now.surfaces.get(old.id), old.record.picture
        if not (new and (picture := new.record.picture)):
            return None
        if was:
            return new if was.digest == picture.digest else None
        name = PureWindowsPath(self.before.record.inputs["source"]).name
        return new if picture.to_ortho and (name, old.grid.shape) == (picture.name, picture.shape) else None

    def _land(self, anchor: Anchor) -> _Landing | None:
        old = self.before.surfaces.get(anchor.surface or "")
        if old and old.id in self._unchanged:
            new = self.now.surfaces[old.id]
            outline = shapely.transform(
                anchor.flat_on(old), lambda xy: new.grid.to_xy(old.grid.to_colrow(xy))
            )
            return _Landing(new, outline, True)
        if old and (squared := self._same_picture(old)):
            return _land_through_picture(anchor.flat_on(old), old, squared)
        if self.now.record.settings.close_ups:  # A picture that has come back is the only one to show it.
            back = None if old else self.now.surfaces.get(anchor.surface or "")
            return _Landing(back, anchor.flat_on(back), False) if back else None
        moved = anchor.moved(self.motion)
        worth = {
            surface: share + _LOYALTY * (surface.id == anchor.surface)
            for surface in self.now.surfaces.values()
            if (share := shown_share(moved, surface, self.now.frame.scaled)) >= _MIN_SHARE
        }
        if not worth:
            return None
        new = max(worth, key=lambda surface: worth[surface])
        outline = moved.flat_on(new)
        if not (old and old.raster("ortho") and new.raster("ortho")):
            return _Landing(new, outline, True)
        if outline.length > _MAX_STRETCH * self.motion.scale * anchor.flat_on(old).length:
            return None
        likeness, shift = self._match(outline, old, new)
        return _Landing(
            new, shapely.transform(outline, lambda xy: xy + shift * (likeness >= _SURE)), likeness >= _ALIKE
        )

    def _match(self, outline: Geometry, old: SurveySurface, new: SurveySurface) -> tuple[float, Array]:
        """Return how well the two orthophotos correlate here, and the shift at which they do so best."""
        finest = max(new.grid.pixel, old.grid.pixel * self.motion.scale)
        grid = grid_around(outline.bounds, finest, 64, 192)
        reach = max(round(_SEARCH_PX * finest / grid.pixel), 4)
        wider = grid.part(Box(-reach, -reach, grid.shape[0] + reach, grid.shape[1] + reach))
        was, now = self.orthos.at(old, self._in_old(grid, old, new)), self.orthos.at(new, wider.centres())
        scores = cv2.matchTemplate(high_pass(now), high_pass(was), cv2.TM_CCORR_NORMED)
        # Of two bricks that fit equally well, the nearer is the right one.
        away = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]) / reach
        row, column = np.add(
            np.unravel_index((scores - 0.1 * away)[1:-1, 1:-1].argmax(), (2 * reach - 1,) * 2), 1
        )
        fine = (
            _refine_peak(scores[row, column - 1 : column + 2]),
            _refine_peak(scores[row - 1 : row + 2, column]),
        )
        return float(scores[row, column]), (np.add((column, row), fine) - reach) * (grid.pixel, -grid.pixel)

    def _in_old(self, grid: Grid, old: SurveySurface, new: SurveySurface) -> Array:
        """Return the pixel centres of a small grid on ``new``, in the layer coordinates of ``old``."""
        motion, centres = self.motion, grid.centres()
        middle = centres.mean(axis=(0, 1))
        probes = middle + grid.pixel * np.array([(0, 0), (1, 0), (0, 1)])
        xyz_site = new.surface.to_local(probes, new.w_at(probes[:1]).repeat(3))
        there = old.to_layer((xyz_site - motion.shift) @ motion.rotation / motion.scale)[0]
        return there[0] + (centres - middle) @ (there[1:] - there[0]) / grid.pixel


def _land_through_picture(outline: Geometry, old: SurveySurface, new: SurveySurface) -> _Landing | None:
    """Carry an outline through the pixels of a photo. A far part of one may be cut off by squaring it up."""
    was, picture = old.record.picture, new.record.picture
    assert picture
    colrow = old.grid.to_colrow(shapely.get_coordinates(outline))
    xy_layer = new.grid.to_xy(picture.in_ortho(was.in_photo(colrow) if was else colrow))
    if not (np.isfinite(xy_layer).all() and new.cover_at(xy_layer).any()):
        return None
    return _Landing(new, shapely.transform(outline, lambda _: xy_layer), True)


def shown_share(anchor: Anchor, surface: SurveySurface, scaled: bool) -> float:
    """Return how much of an outline a surface shows. What it draws but does not count is worth less."""
    if surface.is_close_up:  # Pictures that were taken at one place show different things.
        return float(anchor.surface == surface.id)
    xyz_site = shapely.get_coordinates(anchor.geometry_site, include_z=True)
    xy_layer, off = surface.to_layer(xyz_site[:: len(xyz_site) // 32 + 1])
    if np.median(surface.outward(xy_layer) @ anchor.outward) < MIN_FACING:
        return 0
    on_plan_again = surface.sheet == "plan" and anchor.outward[2] > 0.99  # an orthophoto alone has no heights
    near = on_plan_again | (np.abs(off) < depth_tolerance(surface.grid, scaled))
    if not near.any() or not (flat := make_measurable(anchor.flat_on(surface))):
        return 0
    xy_layer = sample_points(flat, 16)
    worth = np.zeros(len(xy_layer))
    inside = surface.grid.cells(xy_layer)[1]
    worth[inside] = _WORTH[surface.cover_at(xy_layer[inside])]
    return float(worth.mean())


def depth_tolerance(grid: Grid, scaled: bool) -> float:
    return max(_DEPTH_M * scaled, _DEPTH_PX * grid.pixel)


def _with_outline(entry: Entry, outline: Geometry) -> Entry:
    defect = replace(entry.defect, geometry_layer=make_measurable(outline))
    return replace(entry, defect=defect, outline=outline, moved=True)


def _scaled(width: Width | None, ratio: float) -> Width | None:
    return width and Width(
        width.typical_px * ratio, width.max_px * ratio, width.uncertainty_px * ratio, width.resolved
    )


def _refine_peak(three: Array) -> float:
    """Return the offset from the middle of three values to the peak of their parabola."""
    bend = three[0] - 2 * three[1] + three[2]
    return float(np.clip((three[0] - three[2]) / (2 * bend), -1, 1)) if bend < 0 else 0.0
