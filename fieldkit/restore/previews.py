"""This module makes an output folder's previews from the reviewed defects, and finds the stale ones."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import shapely
from pydantic import TypeAdapter
from shapely import Geometry

from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.raster import ignore_georeferencing_warnings
from fieldkit.read.native_image import NativeImage
from fieldkit.restore.guide_checks import check_guide
from fieldkit.restore.guides import PixelGuide
from fieldkit.restore.inpainter import Inpainter
from fieldkit.restore.job import Restoration, restore_wall
from fieldkit.restore.masks import mask_from_outlines
from fieldkit.restore.method import DamagedWall, DefectOutline, Request
from fieldkit.restore.outputs import Outputs
from fieldkit.restore.settings import RENDERS, RestoreSettings
from fieldkit.survey.defect import Defect
from fieldkit.survey.record import PreviewRecord
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

FILLS_FILE = "fills.json"
_HAIRLINE_PX = 2  # the width given to a crack that has none


def preview_files(folder: Path, surface_id: str) -> Outputs:
    names = ("restored.tif", "invented.tif", "candidates.jpg", "sources.json", FILLS_FILE)
    return Outputs(*(folder / "surfaces" / surface_id / name for name in names))


def preview_names(surface_id: str) -> list[str]:
    """Return the paths of a preview's files, as ``run.json`` lists them."""
    return [path.as_posix() for path in preview_files(Path(), surface_id).paths()]


def select_defects(defects: Sequence[Defect], classes: Sequence[str]) -> list[Defect]:
    return [defect for defect in defects if not classes or defect.class_name in classes]


def defects_to_fill(survey: Survey, surface_id: str) -> list[Defect]:
    return [
        one for one in survey.defects if one.counted and one.surface == surface_id and one.shape != "point"
    ]


def is_current(preview: PreviewRecord, defects: Sequence[Defect], guides: Sequence[PixelGuide]) -> bool:
    """Return whether a recorded preview was made from these ``defects`` and ``guides`` of its surface."""
    same_repairs = preview.repairs in (None, _repairs_digest(defects, preview.classes))
    same_guides = preview.guides == _guides_digest(guides)
    return preview.defects == _defects_digest(defects, preview.classes) and same_repairs and same_guides


def _repairs_digest(defects: Sequence[Defect], classes: Sequence[str]) -> str:
    repairs = sorted(
        (one.defect_id, one.class_name, one.repair or "") for one in select_defects(defects, classes)
    )
    return hashlib.sha256(repr(repairs).encode()).hexdigest()


def _guides_digest(guides: Sequence[PixelGuide]) -> str | None:
    drawn = sorted((guide.kind, guide.points) for guide in guides)
    return hashlib.sha256(repr(drawn).encode()).hexdigest() if drawn else None


def _defects_digest(defects: Sequence[Defect], classes: Sequence[str]) -> str:
    shapes = sorted(shapely.to_wkb(defect.geometry_layer) for defect in select_defects(defects, classes))
    return hashlib.sha256(b"".join(shapes)).hexdigest()


@contextmanager
def open_wall(
    surface: SurveySurface, defects: Sequence[Defect], settings: RestoreSettings
) -> Iterator[DamagedWall]:
    """Yield the orthophoto with the ``defects`` of the requested classes to fill, and the others spared."""
    filled = select_defects(defects, settings.classes)
    outlines = [
        DefectOutline(
            one.defect_id, one.class_name, defect_outline_px(one, surface),
            settings.choose_treatment(one.class_name, one.repair),
        )
        for one in filled
    ]  # fmt: skip
    others = [one for one in defects if settings.classes and one.class_name not in settings.classes]
    marks = mask_from_outlines([outline.area_px for outline in outlines])
    spared = mask_from_outlines([defect_outline_px(one, surface) for one in others])
    rendered = mask_from_outlines([one.area_px for one in outlines if one.treatment in RENDERS])
    with NativeImage(surface.folder / "ortho.tif") as ortho:
        yield DamagedWall(
            ortho, marks, spared, grow=True, rendered=rendered, pixel_m=surface.grid.pixel, outlines=outlines
        )


def write_preview(
    outputs: Outputs,
    surface: SurveySurface,
    defects: Sequence[Defect],
    guides: Sequence[PixelGuide],
    request: Request,
    inpainter: Inpainter,
    earlier_sheet: Path,
) -> PreviewRecord:
    """Fill the surface's ``defects`` of the requested classes, and return the entry for ``run.json``."""
    classes, usable = request.settings.classes, []
    with open_wall(surface, defects, request.settings) as wall, ignore_georeferencing_warnings():
        for guide in guides:
            try:
                check_guide(guide, wall)
                usable.append(guide)
            except InputError as error:  # The defects may have changed since it was drawn.
                warn(f"{error} The preview of {surface.id} was made without it.")
        restoration = restore_wall(outputs, replace(wall, guides=usable), request, inpainter, earlier_sheet)
    provenance: dict[str, Any] = {
        "synthetic": True,
        "details": dict(request.method.details),
        "classes": list(classes),
        "repairs": _repairs_digest(defects, classes),
        "guides": _guides_digest(guides),
    }
    return PreviewRecord(**asdict(restoration) | provenance, defects=_defects_digest(defects, classes))


def restoration_from_record(preview: PreviewRecord) -> Restoration:
    """Return the restoration that an entry of ``run.json`` records."""
    return TypeAdapter(Restoration).validate_python(preview.to_json())


def defect_outline_px(defect: Defect, surface: SurveySurface) -> Geometry:
    """Return the area that the defect covers, in the pixel-corner coordinates of the orthophoto."""
    shape = shapely.transform(defect.geometry_layer, lambda xy: surface.grid.to_colrow(xy) + 0.5)
    if not defect.is_line:
        return shape
    width_px = (defect.width_mm or 0) / 1000 / surface.grid.pixel
    return shape.buffer(max(width_px, _HAIRLINE_PX) / 2, quad_segs=2)
