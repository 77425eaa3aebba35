"""This module stores what a person says of a survey by clicking on it. The next run applies it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import TypeAlias

import numpy as np
import shapely

from fieldkit.assist.pixels import Points, parse_points, require_on_surface
from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.ortho.rectification import Rectangle, Rectification
from fieldkit.pipeline.corrections import RunFrame, has_precise_scale, has_surveyed_level
from fieldkit.pipeline.job import Journal
from fieldkit.read.images import SUFFIXES
from fieldkit.store.corrections import delete_corrections, insert_correction, read_corrections
from fieldkit.store.geopackage import Database, open_geopackage
from fieldkit.store.manifest import read_survey
from fieldkit.store.paths import Locations
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.store.transaction import require_finished
from fieldkit.survey.correction import CorrectionKind, CorrectionRecord
from fieldkit.survey.photo import camera_centres
from fieldkit.survey.record import PictureRecord
from fieldkit.survey.surface import Cover, SurveySurface
from fieldkit.survey.survey import Survey

Place: TypeAlias = tuple[str, Sequence[float]]  # the id of a surface, and a point in its layer coordinates

_LEAST_PX = 30  # Between closer points, a click that is a pixel off is a large error.
_DISTANCE_M = (0.005, 1000)
_MOST_RESCALE = 1.5  # of a flight that GPS has scaled
_OUTLINE_VERTICES = 100
_NOT_OFFERED = {
    "distance": "This survey has a better scale than a taped distance would give.",
    "up": "Only a flight whose vertical was not surveyed can be levelled.",
    "wall": "A wall can be added only to a flight or a cloud.",
    "drop": "A survey's only surface cannot be dropped.",
    "corners": "Only a photo with no coordinates can be squared up.",
}


@dataclass(frozen=True)
class Correction:
    """This is a stored correction, as it lies on the survey's present surfaces."""

    id: int
    kind: CorrectionKind
    description: str
    applied: bool  # by the last run
    surface: str | None
    points: list[list[float]]  # in layer coordinates


def offered_corrections(survey: Survey) -> list[CorrectionKind]:
    """Return the kinds of correction that this survey can take."""
    record, surfaces = survey.record, survey.surfaces.values()
    is_photo = _is_old_photo(survey) or any(on.record.picture for on in surfaces)
    is_solid = any(on.record.relief for on in surfaces)
    is_flight = any(photo.lens for photo in survey.photos)
    evidence = record.accuracy, record.inputs, survey.frame
    takes_tape = "cloud" not in record.inputs and (record.scaled_by or not has_precise_scale(*evidence))
    offered: dict[CorrectionKind, object] = {
        "distance": takes_tape if is_flight else is_photo or (is_solid and not survey.frame.crs),
        "up": is_flight and not has_surveyed_level(*evidence),
        "wall": is_solid,
        "drop": len(surfaces) > 1,
        "exclude": True,
        "corners": is_photo,
    }
    return [kind for kind, is_offered in offered.items() if is_offered]


def add_distance(out: str | Path, first: Place, second: Place, metres: float) -> Correction:
    """Store the taped distance between two points. Several distances are fitted together."""
    if not _DISTANCE_M[0] <= metres <= _DISTANCE_M[1]:
        raise InputError(f"The distance {metres:g} is impossible. Give it in metres, from 0.005 to 1,000.")
    with _open(out, "distance") as folder:
        points, on = folder.locate_apart([first, second]), folder.surface(first[0])
        if on.record.picture and on.record.picture.to_ortho:
            raise InputError(f"{on.title} is squared up by a rectangle, which gives its scale.")
        now_m = math.dist(*points)
        if (
            folder.survey.frame.crs
            and on.record.relief
            and not 1 / _MOST_RESCALE < metres / now_m < _MOST_RESCALE
        ):
            raise InputError(
                f"GPS puts these points {now_m:.2f} m apart, and cannot be so wrong. Check both."
            )
        return folder.add(
            "distance", f"A distance on {on.id} was taped as {metres:g} m.", on, points, [metres]
        )


def add_up(out: str | Path, lower: Place, upper: Place) -> Correction:
    """Store two points of which the second is plumb above the first, in the place of any earlier pair."""
    with _open(out, "up") as folder:
        points, on = folder.locate_apart([lower, upper]), folder.surface(lower[0])
        folder.remove_earlier("up")
        return folder.add("up", f"Two points on {on.id} show which way is up.", on, points)


def add_wall(out: str | Path, places: Sequence[Place]) -> Correction:
    """Store a line along a wall, as ``--walls`` would give it. Only its course on the plan counts."""
    with _open(out, "wall") as folder:
        points, on = folder.locate_apart(places), folder.surface(places[0][0])
        if np.linalg.norm(np.diff(points[:, :2], axis=0), axis=1).min() < _LEAST_PX * on.grid.pixel:
            raise InputError("Seen from above, two of these points are at one place. Click along the wall.")
        return folder.add("wall", f"A wall is added along a line that was drawn on {on.id}.", on, points)


def drop_surface(out: str | Path, surface_id: str) -> Correction:
    """Leave out a surface, as ``--drop`` would."""
    with _open(out, "drop") as folder:
        on = folder.surface(surface_id)
        dropped = {one.surface for one in read_corrections(folder.database) if one.kind == "drop"}
        if folder.survey.surfaces.keys() <= dropped | {on.id}:
            raise InputError(f"{on.id} is the last surface of the survey, so it cannot be dropped.")
        folder.remove_earlier("drop", on)
        middle = np.reshape(on.grid.bounds, (2, 2)).mean(axis=0, keepdims=True)
        return folder.add("drop", f"{on.id} is left out.", on, folder.lift(on, middle))


def leave_out(out: str | Path, surface_id: str, points: Points) -> Correction:
    """Leave out an area of one surface, as ``--exclude`` would."""
    with _open(out, "exclude") as folder:
        on, xy_layer = folder.surface(surface_id), parse_points(points)
        if len(xy_layer) < 3 or not (area := shapely.Polygon(xy_layer)).is_valid:
            raise InputError("An area needs at least three points, and its outline must not cross itself.")
        area = shapely.clip_by_rect(area, *on.grid.bounds)
        if not isinstance(area, shapely.Polygon) or area.is_empty:
            raise InputError(f"The area must lie on {on.id}, in one piece.")
        grid, cover = on.coverage
        if (
            len(folder.survey.surfaces) == 1
            and shapely.contains_xy(area, grid.centres()[cover >= Cover.UNSEEN]).all()
        ):
            raise InputError("This area would leave nothing to inspect.")
        # On a round or folded surface, a straight side is not straight in the site.
        ring = shapely.get_coordinates(area.exterior.segmentize(area.length / _OUTLINE_VERTICES))
        return folder.add("exclude", f"An area of {on.id} is left out.", on, folder.lift(on, ring))


def set_corners(
    out: str | Path, surface_id: str, corners: Points, width_m: float, height_m: float
) -> Correction:
    """Square up a photo, as ``--corners`` would. This replaces its earlier corners and distances."""
    with _open(out, "corners") as folder:
        on, xy_layer = folder.surface(surface_id), parse_points(corners)
        if len(xy_layer) != 4:
            raise InputError("Click four corners, clockwise from the top left.")
        require_on_surface(xy_layer, on)
        picture, colrow = on.record.picture, folder.lift(on, xy_layer)
        assert picture
        Rectification.fit(Rectangle(colrow, (width_m, height_m)), picture.shape, picture.name)
        folder.remove_earlier("corners", on)
        folder.remove_earlier("distance", on)
        description = f"{picture.name} is squared up by a rectangle of {width_m:g} x {height_m:g} m."
        return folder.add("corners", description, on, colrow, [width_m, height_m])


def list_corrections(out: str | Path) -> list[Correction]:
    with _open(out, write=False) as folder:
        return [folder.show(one) for one in read_corrections(folder.database)]


def remove_correction(out: str | Path, correction_id: int) -> None:
    with _open(out) as folder:
        if correction_id not in (one.id for one in read_corrections(folder.database)):
            raise InputError(f"{out} has no correction {correction_id}.")
        delete_corrections(folder.database, [correction_id])


def needs_redo(out: str | Path) -> bool:
    """Return whether a correction has been added or removed since the last run."""
    with _open(out, write=False) as folder:
        stored = {str(one.id) for one in read_corrections(folder.database)}
        return stored != folder.survey.record.given_corrections


def _is_old_photo(survey: Survey) -> bool:
    """Return whether it is the survey of one photo from before such a surface had a record of its picture."""
    record = survey.record
    is_picture = PureWindowsPath(record.inputs["source"]).suffix.lower() in SUFFIXES
    return is_picture and "plan" not in survey.surfaces and "corrections" not in record.model_fields_set


def _add_picture_record(survey: Survey) -> Survey:
    source, [on] = survey.record.inputs["source"], survey.surfaces.values()
    if not (path := Locations(survey.out, survey.record.id).find(source)):
        raise InputError(f"{source}, from which this survey was made, has been moved. Say where it is now.")
    picture = PictureRecord(name=path.name, digest=Journal().digest(path), shape=on.grid.shape)
    return replace(survey, surfaces={on.id: replace(on, record=on.record.replace(picture=picture))})


@dataclass(frozen=True)
class _Folder:
    """This is an output folder during one transaction."""

    database: Database
    survey: Survey
    run: RunFrame

    def surface(self, surface_id: str) -> SurveySurface:
        if not (on := self.survey.surfaces.get(surface_id)):
            raise InputError(
                f"There is no surface {surface_id}. This run has {', '.join(self.survey.surfaces)}."
            )
        return on

    def lift(self, on: SurveySurface, xy_layer: Array) -> Array:
        """Return points as a correction holds them: in the pixels of a photo, or else in the site."""
        picture = on.record.picture
        points = picture.in_photo(on.grid.to_colrow(xy_layer)) if picture else on.to_site(xy_layer)
        return points[np.isfinite(points).all(axis=1)]

    def locate_apart(self, places: Sequence[Place]) -> Array:
        """Return two or more places as ``lift`` does. Each must be on the fabric, and well from the last."""
        if len(places) < 2:
            raise InputError("Click at least two points.")
        points = []
        for surface_id, xy in places:
            on, xy_layer = self.surface(surface_id), parse_points([xy])
            require_on_surface(xy_layer, on)
            if on.cover_at(xy_layer)[0] == Cover.OUTSIDE:
                raise InputError(f"A point lies where {on.id} has no picture. Click on the building.")
            if on.is_close_up and surface_id != places[0][0]:
                raise InputError("Click both points on one picture.")
            points.append(self.lift(on, xy_layer)[0])
        pixel = 1 if on.record.picture else on.grid.pixel
        if np.linalg.norm(np.diff(points, axis=0), axis=1).min() < _LEAST_PX * pixel:
            raise InputError(
                f"The points are too close together. Click points at least {_LEAST_PX} px apart."
            )
        return np.array(points)

    def remove_earlier(self, kind: CorrectionKind, on: SurveySurface | None = None) -> None:
        alike = (one for one in read_corrections(self.database) if one.kind == kind)
        delete_corrections(self.database, [one.id for one in alike if not on or one.surface == on.id])

    def add(
        self,
        kind: CorrectionKind,
        description: str,
        on: SurveySurface,
        points: Array,
        metres: Sequence[float] = (),
    ) -> Correction:
        correction = CorrectionRecord(
            kind=kind, description=description, surface=on.id, points=points.tolist(), metres=list(metres)
        )
        if picture := on.record.picture:
            correction = correction.model_copy(update={"picture": picture.digest})
        else:
            correction = correction.model_copy(update={"reference": self.run.reference()})
        return self.show(insert_correction(self.database, correction))

    def show(self, one: CorrectionRecord) -> Correction:
        on, xy_layer = self.survey.surfaces.get(one.surface), np.empty((0, 2))
        if on and (picture := on.record.picture):
            if one.picture == picture.digest:
                xy_layer = on.grid.to_xy(picture.in_ortho(np.array(one.points)))
        elif on and (xyz_site := self.run.locate(one)) is not None:
            xy_layer = on.to_layer(xyz_site)[0]
        points = xy_layer[np.isfinite(xy_layer).all(axis=1)].tolist() if one.kind != "drop" else []
        applied = str(one.id) in self.survey.record.corrections
        return Correction(one.id, one.kind, one.description, applied, one.surface if points else None, points)


@contextmanager
def _open(out: str | Path, kind: CorrectionKind | None = None, *, write: bool = True) -> Iterator[_Folder]:
    require_finished(out := Path(out))
    with open_geopackage(out / GEOPACKAGE, write=write) as database:
        survey, manifest = read_survey(database, out)
        if kind and kind not in offered_corrections(survey):
            raise InputError(_NOT_OFFERED[kind])
        survey = _add_picture_record(survey) if kind and _is_old_photo(survey) else survey
        centres = camera_centres(survey.photos)
        yield _Folder(
            database, survey, RunFrame(survey.frame, centres, manifest.imagery, survey.record.rescaling)
        )
