"""This module lays out a set of sheets on which every mark is numbered.

Each surface has a key sheet. If its numbers do not all fit there, they go on enlarged sheets of its bays.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.export.drawings.figures import Bounds
from fieldkit.export.drawings.labels import LABEL_HEIGHT_MM, Callout, LabelPlacer, label_width_mm
from fieldkit.export.drawings.outlines import label_anchors
from fieldkit.export.drawings.paper import Page, View, enlarge, fit_scale, overlap, pad, sides
from fieldkit.export.drawings.symbols import DefectMark, assign_symbols
from fieldkit.survey.footprints import outline_footprint
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

_OTHER_LEGEND_ENTRIES = 7  # at most, beside the classes
_KEY_MARGIN_MM = 14  # round a surface, for labels
_BAY_MARGIN_MM = 5  # by which a bay's sheet shows its neighbours
_MAX_LABELLED_SHARE = 0.13  # of a sheet's picture: more labels would hide the wall
_FEW_LABELS = 20  # so many are tried even on a tiny picture
_TRIES = 4
_LARGEST_PIXEL_MM = 2  # on paper: a larger scale would show nothing more


@dataclass(frozen=True)
class Reference:
    """This says where to look for a defect's number."""

    sheet: str
    cell: str

    def __str__(self) -> str:
        return f"{self.sheet}/{self.cell}"


@dataclass(frozen=True)
class Sheet:
    surface: SurveySurface
    page: Page
    view: View
    picture: Bounds  # the part of the view that shows the surface, in layer coordinates
    marks: Sequence[DefectMark] = ()  # all that show
    numbered: Sequence[
        tuple[DefectMark, Callout]
    ] = ()  # the marks for which the schedule refers to this sheet
    repeated: Sequence[tuple[DefectMark, Callout]] = ()  # marks that reach in from other sheets
    names: Sequence[Callout] = ()  # of the elevations, on the plan
    bay: Bounds | None = None  # None on a key sheet
    number: str = ""


class DrawingSet:
    def __init__(self, survey: Survey, marks: Mapping[str, Sequence[DefectMark]], paper: str) -> None:
        """Lay out the sheets for the ``marks`` of each surface."""
        self.survey = survey
        self.symbols = assign_symbols(mark for here in marks.values() for mark in here)
        self.sheets_of: dict[str, list[Sheet]] = {}  # a surface's key sheet, and then its bays
        for count, (name, surface) in enumerate(survey.surfaces.items(), 1):
            outlines = self.footprints if surface.sheet == "plan" else {}
            key, *bays = _SurfaceLayout(surface, marks[name], outlines, paper, survey.frame.scaled).sheets()
            bays = [replace(bay, number=f"{count}.{index}") for index, bay in enumerate(bays, 1)]
            self.sheets_of[name] = [replace(key, number=str(count)), *bays]
        self.sheets = [sheet for sheets in self.sheets_of.values() for sheet in sheets]
        self.references = {
            mark.number: Reference(sheet.number, "".join(sheet.view.square_at(*label.centre_mm)))
            for sheet in self.sheets
            for mark, label in sheet.numbered
        }

    def key_plan(self, surface: SurveySurface) -> tuple[Geometry | None, list[Geometry]]:
        """Return the footprint of an elevation, unless it is the only one, and all the footprints."""
        return self.footprints.get(surface.id) if len(self.footprints) > 1 else None, [
            *self.footprints.values()
        ]

    @cached_property
    def footprints(self) -> dict[str, Geometry]:
        """Return the outline of each elevation, seen from above."""
        return {
            name: footprint
            for name, surface in self.survey.surfaces.items()
            if surface.sheet != "plan" and (footprint := outline_footprint(surface, with_relief=False))
        }


class _SurfaceLayout:
    """Marks are named by their index here."""

    def __init__(
        self,
        surface: SurveySurface,
        marks: Sequence[DefectMark],
        outlines: Mapping[str, Geometry],
        paper: str,
        scaled: bool,
    ) -> None:
        self._surface, self._marks, self._outlines, self._scaled = surface, marks, outlines, scaled
        self._shapes = np.array([mark.geometry for mark in marks], object)
        self._tree, self._anchors = shapely.STRtree(self._shapes), label_anchors(self._shapes)
        self._texts = [str(mark.number) for mark in marks]
        self._label_mm2 = LABEL_HEIGHT_MM * np.array([label_width_mm(text) for text in self._texts])
        everything = [shapely.box(*surface.grid.bounds), *outlines.values(), *self._shapes]
        self._bounds: Bounds = tuple(shapely.total_bounds(everything).tolist())
        entries = len({mark.kind for mark in marks}) + _OTHER_LEGEND_ENTRIES
        pages = Page(paper, False, entries), Page(paper, True, entries)
        self._page = min(pages, key=lambda page: fit_scale(self._bounds, page.room, scaled))

    def sheets(self) -> list[Sheet]:
        room, everyone = self._page.room, np.arange(len(self._marks))
        scale = fit_scale(self._bounds, room, self._scaled)
        whole = View.centred(self._bounds, scale, room)
        left, top, right, bottom = overlap(pad(whole.box_mm, _KEY_MARGIN_MM), room)
        bounds = tuple(whole.to_layer(np.array([[left, bottom], [right, top]])).ravel().tolist())
        key = Sheet(self._surface, self._page, View(bounds, scale, (left, top)), self._bounds, self._marks)
        if full := self._label_all(key, everyone):
            return [full]
        scale = self._enlarge(scale) or scale
        bays = self._divide(pad(self._bounds, 2 * _BAY_MARGIN_MM * scale / 1000), everyone, scale)
        return [self._label(key, everyone[:0])[0], *bays]

    def _enlarge(self, scale: float) -> float | None:
        larger = enlarge(scale, self._scaled)
        return larger if larger and 1000 * self._surface.grid.pixel / larger <= _LARGEST_PIXEL_MM else None

    def _divide(self, region: Bounds, chosen: Array, scale: float) -> list[Sheet]:
        """Return sheets that number the chosen marks, all at one scale unless only a part is crowded."""
        larger = self._enlarge(scale)
        bays = [(self._bay_sheet(bay, scale), own) for bay, own in self._bays(region, chosen, scale)]
        if not larger:
            return [sheet for blank, own in bays for sheet in self._repeat(blank, own)]
        fitted, unfitted = {}, sum(len(own) for blank, own in bays if self._is_crowded(blank, own))
        for index, (blank, own) in enumerate(bays):
            if 2 * unfitted <= len(chosen) and not self._is_crowded(blank, own):
                if sheet := self._label_all(blank, own):
                    fitted[index] = [sheet]
                else:
                    unfitted += len(own)
        if 2 * unfitted > len(chosen):
            return self._divide(region, chosen, larger)
        return [
            sheet
            for index, (blank, own) in enumerate(bays)
            for sheet in fitted.get(index) or self._divide(blank.bay or region, own, larger)
        ]

    def _bays(self, region: Bounds, chosen: Array, scale: float) -> Iterator[tuple[Bounds, Array]]:
        """Cover the chosen marks with equal bays inside ``region``. Yield those with marks, row by row."""
        anchors, per_mm = self._anchors[chosen], scale / 1000
        largest = (sides(self._page.room) - 2 * _BAY_MARGIN_MM) * per_mm
        low, high = anchors.min(axis=0), anchors.max(axis=0)
        needed = np.minimum(high - low + 2 * _BAY_MARGIN_MM * per_mm, sides(region))
        counts = np.ceil(needed / largest).astype(int)
        size = np.minimum(largest, sides(region) / counts)
        start = np.clip((low + high - counts * size) / 2, region[:2], region[2:] - counts * size)
        places = np.clip((anchors - start) // size, 0, counts - 1)
        for place in sorted(np.unique(places, axis=0).tolist(), key=lambda place: (-place[1], place[0])):
            corner = start + size * place
            yield tuple(np.append(corner, corner + size).tolist()), chosen[(places == place).all(axis=1)]

    def _bay_sheet(self, bay: Bounds, scale: float) -> Sheet:
        view = View.centred(pad(bay, _BAY_MARGIN_MM * scale / 1000), scale, self._page.room)
        return Sheet(self._surface, self._page, view, overlap(view.bounds, self._bounds), bay=bay)

    def _repeat(self, blank: Sheet, own: Array) -> Iterator[Sheet]:
        """Draw one bay as often as it takes, for marks that are heaped too closely for any scale."""
        while len(own):
            sheet, own = self._label_most(blank, own)
            if not sheet.numbered:  # hemmed in by the others' anchors
                sheet, own = self._label(blank, own[:1], alone=True)[0], own[1:]
            yield sheet

    def _is_crowded(self, sheet: Sheet, own: Array) -> bool:
        picture_mm2 = sides(sheet.view.bounds_to_mm(sheet.picture)).prod()
        return len(own) > _FEW_LABELS and self._label_mm2[own].sum() > _MAX_LABELLED_SHARE * picture_mm2

    def _label_all(self, blank: Sheet, own: Array) -> Sheet | None:
        """Return the sheet if all of its own labels fit."""
        if self._is_crowded(blank, own):
            return None
        sheet, left_over = self._label_most(blank, own)
        return None if len(left_over) else sheet

    def _label_most(self, blank: Sheet, own: Array) -> tuple[Sheet, Array]:
        """Label a sheet, and if only a few labels found no room, try again with those first."""
        for _ in range(_TRIES):
            sheet, left_over = self._label(blank, own)
            if not 0 < len(left_over) <= _FEW_LABELS:
                break
            own = np.append(left_over, own[~np.isin(own, left_over)])
        return sheet, left_over

    def _label(self, sheet: Sheet, own: Array, alone: bool = False) -> tuple[Sheet, Array]:
        """Return the sheet with its labels, and those of its own marks for which there was no room."""
        view, window = sheet.view, shapely.box(*sheet.view.bounds)
        shown = np.sort(self._tree.query(window, "intersects"))
        anchors_mm = view.to_mm(self._anchors[own])
        outlines = {} if sheet.bay else self._outlines
        named_mm = view.to_mm(label_anchors([*outlines.values()]))
        obstacles = view.shapes_to_mm([*self._shapes[shown if len(own) else own], *outlines.values()])
        placer = LabelPlacer(sheet.page.size_mm, obstacles, np.vstack([anchors_mm, named_mm]))
        # A bay's own labels stay inside it, so that they do not meet its neighbours' in CAD's model space.
        within_mm = view.bounds_to_mm(sheet.bay) if sheet.bay and not alone else view.box_mm
        labels = placer.place([self._texts[index] for index in own], anchors_mm, within_mm)
        numbered = [(self._marks[index], label) for index, label in zip(own, labels, strict=True) if label]
        sheet = replace(sheet, marks=[self._marks[index] for index in shown], numbered=numbered)
        left_over = own[[label is None for label in labels]] if len(own) else own
        if not sheet.bay:
            names = placer.place([*outlines], named_mm, view.box_mm)
            return replace(sheet, names=[name for name in names if name]), left_over
        others = np.setdiff1d(self._tree.query(shapely.box(*sheet.bay), "intersects"), own)
        anchors_mm = view.to_mm(label_anchors(shapely.intersection(self._shapes[others], window)))
        labels = placer.place([self._texts[index] for index in others], anchors_mm, view.box_mm)
        repeated = [(self._marks[index], label) for index, label in zip(others, labels, strict=True) if label]
        return replace(sheet, repeated=repeated), left_over
