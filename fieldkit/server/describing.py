"""This module describes the survey and its defects to the page, in the words that the page shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from shapely import Geometry

from fieldkit.assist.photo_folder import missing_photos
from fieldkit.export import wording
from fieldkit.measure.condition import MEANINGS
from fieldkit.measure.sizes import measure_sizes
from fieldkit.review.editor import VersionedDefect
from fieldkit.server.layers import LAYERS
from fieldkit.server.pixels import encode_outlines
from fieldkit.server.session import Session
from fieldkit.store.entries import shape_of
from fieldkit.store.schema import CHOICES
from fieldkit.survey.defect import Defect, layer_name
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

Json: TypeAlias = dict[str, Any]

_ORIGINS = {"drawn": "drawn by hand", "edited": "edited by hand", "carried": "from the last survey"}
_COPIED = (
    "number", "shape", "status", "surface", "severity", "flag", "note", "element", "cause", "action",
    "urgency", "work",
)  # fmt: skip


def describe_defects(listed: Sequence[VersionedDefect], survey: Survey) -> list[Json]:
    """Describe defects, with their outlines in the pixels of their surfaces."""
    described, by_surface = [], defaultdict(list)
    for one in listed:
        defect = one.defect
        row = {name: getattr(defect, name) for name in _COPIED} | {
            "id": defect.defect_id,
            "version": one.version,
            "class": defect.class_name,
            "size": (size := _size(defect)),
            "facts": " · ".join(filter(None, [size, *_facts(defect)])),
            "close_up": defect.crop if "crop" in defect.by_hand else None,
        }
        described.append(row)
        by_surface[defect.surface or ""].append((row, defect.geometry_layer))
    for name in by_surface.keys() & survey.surfaces.keys():
        rows, outlines = zip(*by_surface[name], strict=True)
        for row, (wkb, box) in zip(rows, encode_outlines(outlines, survey.surfaces[name]), strict=True):
            row |= {"wkb": wkb, "box": box}
    return described


def describe_size(outline_layer: Geometry, on: SurveySurface, survey: Survey) -> str:
    """Say how long or large an outline is, measured as a defect would be."""
    shape = shape_of(outline_layer)
    if shape == "point":
        return ""
    draft = Defect("", "", layer_name(on.sheet, shape), on.id, outline_layer)
    size = _size(measure_sizes(draft, on, None, survey.frame.scaled))
    if shape == "line":
        return size or f"{wording.figure(outline_layer.length)} units (no scale)"
    return size or f"{wording.figure(outline_layer.area)} square units (no scale)"


def describe_survey(session: Session) -> Json:
    survey, repairs = session.survey, session.survey.catalogue.repairs
    return {
        "name": session.out.name,
        "frame": session.frame,
        "classes": [
            {"name": name, "title": kind.title, "colour": kind.colour, "shape": kind.shape}
            for name, kind in survey.catalogue.classes.items()
        ],
        "repairs": [(code, f"{code} {one.title}, by {one.unit}") for code, one in repairs.items()],
        "choices": CHOICES,
        "grades": [
            (grade, f"{grade}: {text}") for grade, text in zip(CHOICES["grade"], MEANINGS, strict=True)
        ],
        "surfaces": [_describe_surface(on, session) for on in survey.surfaces.values()],
        "missing_photos": len(missing_photos(survey)),
    }


def _describe_surface(on: SurveySurface, session: Session) -> Json:
    unlooked, looked_share = session.looked_at.remaining(session.survey, on)
    rasters = {name: path for name in LAYERS if (path := session.own_file(on.raster(name)))}
    inspected_m2, pixel_m = on.record.inspected_m2, on.record.pixel_size_m
    facts = [
        on.record.note or (f"{wording.figure(inspected_m2, 0)} m² inspected" if inspected_m2 else ""),
        f"{1000 * pixel_m:.1f} mm a pixel" if pixel_m else "no scale",
    ]
    return {name: getattr(on, name) for name in ("id", "title", "reviewed", "grade", "comment")} | {
        "label": wording.surface_title(on),
        "facts": " · ".join(filter(None, facts)),
        "size": on.grid.shape[::-1],
        "pixel_m": pixel_m,
        "layers": {name: str(path.stat().st_mtime_ns) for name, path in rasters.items()},
        "unlooked": encode_outlines([unlooked], on)[0][0] if unlooked else None,
        "looked_share": looked_share,
    }


def _size(defect: Defect) -> str:
    return "" if (size := wording.size(defect)) == wording.NONE else size


def _facts(defect: Defect) -> Iterator[str]:
    if (width := wording.width(defect)) != wording.NONE:
        yield f"width {width}"
    if defect.depth_mm is not None:
        yield f"{defect.depth_mm:.0f} mm deep"
    if defect.confidence is not None:
        yield f"score {defect.confidence:.2f}"
    if defect.views:
        yield f"confirmed in {wording.plural(defect.views, 'photo')}"
    if origin := _ORIGINS.get(defect.origin):
        yield origin
