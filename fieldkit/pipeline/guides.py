"""This module keeps a survey's guides for its previews, in a CSV file that QGIS can open."""

import csv
import hashlib
import re
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from fieldkit.core.errors import FieldkitError, InputError
from fieldkit.core.files import replacing
from fieldkit.core.messages import warn
from fieldkit.restore import RestoreSettings
from fieldkit.restore.guide_checks import check_guide
from fieldkit.restore.guide_files import MAX_GUIDES, GuideRow, read_guide_rows
from fieldkit.restore.guides import GUIDE_KINDS, PixelGuide
from fieldkit.restore.previews import defects_to_fill, open_wall
from fieldkit.review.transfer import ReviewTransfer
from fieldkit.survey.survey import Survey

__all__ = ["GUIDE_KINDS", "Guide", "add_guide", "import_guides", "list_guides", "remove_guide"]

GUIDES_FILE = "guides.csv"
_FROM_FILE = "file:"  # begins the cell that says which file a guide was taken from
_CHANGING = threading.Lock()


@dataclass(frozen=True)
class Guide:
    """A guide's points are in the coordinates of its surface's layers."""

    id: str
    surface: str
    kind: str
    points: tuple[tuple[float, float], ...]
    source: str = ""  # It is empty unless the guide was imported.
    where: str = "The guide"

    def in_pixels(self, survey: Survey) -> PixelGuide:
        colrow = survey.surfaces[self.surface].grid.to_colrow(np.reshape(self.points, (-1, 2)))
        return PixelGuide(self.kind, tuple(map(tuple, colrow.tolist())), self.where)


def list_guides(survey: Survey, surface_id: str | None = None) -> list[Guide]:
    """Return the stored guides of one surface, or of all, even of a surface that has since gone."""
    path = survey.out / GUIDES_FILE
    guides = []
    for row in read_guide_rows(path) if path.is_file() else []:
        source = next((word for word in row.words if word.startswith(_FROM_FILE)), "")
        named = sorted(
            (word for word in row.words if word != source), key=lambda word: word not in survey.surfaces
        )
        surface = named[0] if named else _find_surface(survey, row, ())
        guides.append(replace(_make_guide(surface, row.kind, row.xy), source=source, where=row.where))
    return [guide for guide in guides if surface_id in (None, guide.surface)]


def add_guide(survey: Survey, surface_id: str, kind: str, points: Sequence[Sequence[float]]) -> Guide:
    """Check a guide against the survey's defects, and store it."""
    check_guides(survey, [guide := _make_guide(surface_id, kind, points)])
    with _CHANGING:
        _store(survey, [*list_guides(survey), guide])
    return guide


def remove_guide(survey: Survey, guide_id: str) -> None:
    with _CHANGING:
        guides = list_guides(survey)
        if all(guide.id != guide_id for guide in guides):
            raise InputError(f"{survey.out / GUIDES_FILE} no longer holds that guide.")
        _store(survey, [guide for guide in guides if guide.id != guide_id])


def import_guides(survey: Survey, path: Path, surfaces: Collection[str] = ()) -> None:
    """Check a file's guides, and store them in place of any that came from a file of the same name."""
    if path.resolve() == (survey.out / GUIDES_FILE).resolve():
        return
    source, guides = _FROM_FILE + re.sub(r"[^\w.-]", "_", path.name.lower()), []
    for row in read_guide_rows(path):
        if row.layer and not row.layer.on_sheet:
            [line] = replace(row.layer, parts=[shapely.LineString(row.xy)]).in_site(survey.frame)
            row = replace(row, xy=shapely.get_coordinates(line))
        guide = _make_guide(_find_surface(survey, row, surfaces), row.kind, row.xy)
        guides.append(replace(guide, source=source, where=row.where))
    if not guides:
        raise InputError(f"{path} holds no guide.")
    check_guides(survey, guides)
    with _CHANGING:
        _store(survey, [*(guide for guide in list_guides(survey) if guide.source != source), *guides])


def move_guides(transfer: ReviewTransfer) -> list[Guide] | None:
    """Return the stored guides on the surfaces of a new run, or None if their file is to stay as it is."""
    try:
        stored = list_guides(transfer.before)
    except InputError:  # The previews warn of this.
        return None
    moved = [_move_guide(guide, transfer) for guide in stored]
    return None if [one.id for one in moved] == [one.id for one in stored] else moved


def _move_guide(guide: Guide, transfer: ReviewTransfer) -> Guide:
    if guide.surface not in transfer.before.surfaces:
        return guide
    try:
        guide.in_pixels(transfer.before)
    except InputError:
        return guide
    if not (landing := transfer.move_drawing(guide.surface, shapely.MultiLineString([guide.points]))):
        warn(f"{guide.where} lies on no surface of this run, so it was not moved. Draw it again.")
        return guide
    moved = _make_guide(landing[0], guide.kind, shapely.get_coordinates(landing[1]))
    return replace(moved, source=guide.source, where=guide.where)


def store_moved_guides(survey: Survey, guides: Sequence[Guide]) -> None:
    """The run is already in place, so a file that a spreadsheet holds open only gets a warning."""
    try:
        _store(survey, guides)
    except (OSError, FieldkitError) as error:
        warn(f"The guides in {survey.out / GUIDES_FILE} could not be moved ({error}). Draw them again.")


def check_guides(survey: Survey, guides: Sequence[Guide]) -> None:
    for name in dict.fromkeys(guide.surface for guide in guides):
        here = [guide for guide in guides if guide.surface == name]
        if name not in survey.surfaces or not survey.surfaces[name].raster("ortho"):
            raise InputError(f"{here[0].where} is on '{name}', of which this survey has no orthophoto.")
        with open_wall(survey.surfaces[name], defects_to_fill(survey, name), RestoreSettings()) as wall:
            for guide in here:
                check_guide(guide.in_pixels(survey), wall)


def _make_guide(surface: str, kind: str, points: Sequence[Sequence[float]] | np.ndarray) -> Guide:
    xy = tuple((round(float(x), 5), round(float(y), 5)) for x, y in points)
    return Guide(hashlib.sha256(repr((surface, kind, xy)).encode()).hexdigest()[:12], surface, kind, xy)


def _find_surface(survey: Survey, row: GuideRow, among: Collection[str]) -> str:
    """Return the surface that a row names, or else the only one on which it begins."""
    if named := [word for word in row.words if word in survey.surfaces]:
        return named[0]
    if row.is_typed and row.words:
        raise InputError(f"{row.where} names no surface of this survey. Use {', '.join(survey.surfaces)}.")
    sheet = ("elevation" if row.layer.on_sheet else "plan") if row.layer and row.layer.crs else None
    found = [
        name
        for name, one in survey.surfaces.items()
        if (name in among or not among)
        and sheet in (None, one.sheet)
        and shapely.intersects_xy(shapely.box(*one.grid.bounds), *row.xy.T).any()
    ]
    if not found:
        raise InputError(f"{row.where} lies off every orthophoto. Give it in the coordinates of the defects.")
    if len(found) > 1:
        raise InputError(f"{row.where} could be on {' or '.join(found)}. Say which with --surface.")
    return found[0]


def _store(survey: Survey, guides: Sequence[Guide]) -> None:
    distinct = {guide.id: guide for guide in guides}.values()
    if len(distinct) > MAX_GUIDES:
        raise InputError(
            f"A survey can hold {MAX_GUIDES} guides. Remove some from {survey.out / GUIDES_FILE}."
        )
    with replacing(survey.out / GUIDES_FILE) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        rows = ((one.surface, one.kind, shapely.LineString(one.points).wkt, one.source) for one in distinct)
        csv.writer(file).writerows([("surface", "kind", "WKT", "source"), *rows])
