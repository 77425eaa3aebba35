"""This module measures every defect as it now stands, and flags what a person should check."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from fieldkit.core.classes import Label
from fieldkit.core.findings import Width
from fieldkit.core.progress import track
from fieldkit.core.raster_reader import GreyReader, RasterReader
from fieldkit.core.tasks import run_tasks
from fieldkit.measure.deductions import find_deductions
from fieldkit.measure.grading import apply_overrides, grade_defect
from fieldkit.measure.ornament import measure_ornament
from fieldkit.measure.sizes import mean_by_owner, measure_together, sample_together
from fieldkit.read.images import ImageFile
from fieldkit.store.entries import Entry, covered_share
from fieldkit.store.schema import DOUBTED, OUTDATED, STRANDED, WITHDRAWN
from fieldkit.survey.defect import UNCLASSIFIED, Defect
from fieldkit.survey.surface import Cover, SurveySurface
from fieldkit.survey.survey import Survey

_MIN_INSIDE = 0.9
_WORKERS = 2  # About half of the work on a short line holds the GIL, so more would only wait.
_BATCH = 200
_WIDE_PX, _WIDE_DOUBT = 6, 0.3  # a crack this wide can be read to within this share of its width
_WIDEST_M = 0.05  # a dark band that is wider may well be a shadow or paint


def measure_defects(entries: Sequence[Entry], survey: Survey, *, ornament: bool = True) -> list[Entry]:
    """Return the entries measured. ``ornament`` needs all of a surface's defects, and is otherwise kept."""
    entries = list(entries)
    for surface in survey.surfaces.values():
        for index, width in _measure_widths(entries, surface):
            width = width if width and _is_credible(width) else None
            entries[index] = replace(entries[index], width=width or entries[index].width, needs_width=False)
    batches = [entries[start : start + _BATCH] for start in range(0, len(entries), _BATCH)]
    measured = [
        one
        for batch in track(batches, "Measuring defects", len(batches))
        for one in _measure_batch(survey, batch)
    ]
    defects = [defect for defect, _ in measured]
    defects = measure_ornament(defects, survey) if ornament else defects
    less, done = find_deductions(entries, survey), []
    for index, (entry, defect) in enumerate(zip(entries, defects, strict=True)):
        flags = list(_flags(entry, defect, measured[index][1], survey))
        if deduction := less.get(index):
            defect, flags = deduction.apply(defect), [*deduction.flags, *flags]
        done.append(replace(entry, defect=replace(defect, flag="; ".join(flags) or None)))
    return done


def _is_credible(width: Width) -> bool:
    """Beside a line on which no crack shows, the darkest valley may be a shadow or a painted band."""
    vague = width.typical_px > _WIDE_PX and width.uncertainty_px > _WIDE_DOUBT * width.typical_px
    return not (width.resolved and vague)


def _measure_widths(entries: Sequence[Entry], on: SurveySurface) -> list[tuple[int, Width | None]]:
    lines = {
        index: shapely.transform(defect.geometry_layer, on.grid.to_colrow)
        for index, entry in enumerate(entries)
        if entry.needs_width and not entry.withdrawn and (defect := entry.defect).surface == on.id
        if defect.is_line and defect.class_name == Label.CRACK.key
    }
    if not lines or not on.record.ortho:
        return []
    if not (path := on.raster("ortho")):
        raise on.missing("ortho")
    from fieldkit.detect.drawn import measure_drawn_width  # It loads the whole detector.

    order = sorted(lines, key=lambda index: (lines[index].bounds[1] // 1024, lines[index].bounds[0]))
    inside = {
        index: shapely.multilinestrings(shapely.get_parts(line))
        for index in order
        if (line := shapely.clip_by_rect(lines[index], 0, 0, *on.grid.shape[::-1])).length
    }
    with ImageFile(path) as file:
        measure = partial(measure_drawn_width, greys=GreyReader(RasterReader(file.shape, file.read)))
        widths = run_tasks(measure, [*inside.values()], f"Measuring cracks on {on.id}", _WORKERS)
        return list(zip(inside, widths, strict=True))


def _measure_batch(survey: Survey, entries: Sequence[Entry]) -> list[tuple[Defect, list[str]]]:
    """Return each defect measured and graded, with what is wrong with its place on its surface."""
    placed, sized = defaultdict(list), {}
    flags: dict[int, list[str]] = {}
    for index, entry in enumerate(entries):
        if entry.defect.surface and not entry.withdrawn:
            placed[survey.surfaces[entry.defect.surface]].append(index)
    for on, indices in placed.items():
        some = {index: entries[index] for index in indices if not entries[index].is_measured}
        defects, widths = [one.defect for one in some.values()], [one.width for one in some.values()]
        # A close-up may have a scale or a position that others lack.
        scaled = survey.frame.scaled or bool(on.record.pixel_size_m)
        for index, defect in zip(
            some, measure_together(defects, on, widths, scaled) if some else (), strict=True
        ):
            sized[index] = defect if on.is_placed else replace(defect, outline_site=None, point_site=None)
        reviewed = {index: entries[index].defect for index in indices if entries[index].reviewed}
        flags |= dict(zip(reviewed, _placement_flags([*reviewed.values()], on), strict=True))
    return [
        (_grade(entry, sized.get(index, entry.defect), survey), flags.get(index, []))
        for index, entry in enumerate(entries)
    ]


def _grade(entry: Entry, defect: Defect, survey: Survey) -> Defect:
    geometry, scaled = defect.geometry_layer, survey.frame.scaled
    if entry.withdrawn:
        return replace(
            defect, surface=None, length_m=None, area_m2=None, volume_m3=None, quantity=None, crop=None
        )
    if entry.is_measured:
        return grade_defect(defect, survey.catalogue)
    # One that is stranded may be in other units.
    if not defect.surface and geometry and geometry.length and scaled and not entry.stranded:
        flat = (
            {"length_m": round(geometry.length, 3)}
            if defect.is_line
            else {"area_m2": round(geometry.area, 5)}
        )
        defect = replace(defect, **flat)
    return grade_defect(apply_overrides(defect, entry.defect), survey.catalogue)


def _flags(entry: Entry, defect: Defect, misplaced: list[str], survey: Survey) -> Iterator[str]:
    geometry, catalogue = defect.geometry_layer, survey.catalogue
    if entry.withdrawn:
        yield from [WITHDRAWN, *[STRANDED] * bool(entry.stranded)]
        return
    if entry.stranded:
        yield STRANDED
    elif not geometry:
        yield f"it has no {'polygon' if defect.shape == 'area' else defect.shape} that can be measured"
    elif not defect.surface:
        yield "it lies on no surface"
    elif entry.reviewed:
        if entry.outline and not entry.outline.is_valid and defect.shape == "area":
            yield "its outline crosses itself"
        yield from misplaced
        is_read = defect.origin == "drawn" and "width_mm" not in defect.by_hand
        if is_read and (defect.width_mm or 0) > 1000 * _WIDEST_M:
            yield "its width, read from the picture, is very great: check it"
    if defect.is_presumed:
        yield "it is carried from the earlier survey: accept it if it is still there"
    if entry.doubted:
        yield DOUBTED
    if entry.outdated:
        yield OUTDATED
    if "crop" in defect.by_hand and not _is_within(survey.crop_file(defect), survey.out):
        yield "its photo is not in this folder"
    yield from entry.faults
    if defect.status == "rejected":
        return
    if defect.class_name == UNCLASSIFIED:
        yield "it has no class"
    elif defect.class_name not in catalogue.classes:
        yield "its class is not in the profile"
    elif catalogue.classes[defect.class_name].shape != defect.shape:
        yield f"its class is drawn as {catalogue.classes[defect.class_name].shape}s"
    if defect.repair and not defect.unit:
        yield "its repair is not in the profile"
    elif defect.unit and defect.quantity is None and defect.surface and survey.frame.scaled:
        yield f"it has no size in {defect.unit}, which its repair needs"


def _is_within(path: Path | None, folder: Path) -> bool:
    return bool(path and path.resolve().is_relative_to(folder.resolve()))


def _placement_flags(defects: Sequence[Defect], on: SurveySurface) -> Iterator[list[str]]:
    frame = shapely.box(*on.grid.bounds)
    made = [index for index, defect in enumerate(defects) if defect.origin != "detected"]
    off_picture, on_others = np.zeros((2, len(defects)))
    if made:
        xy_layer, owners = sample_together(
            np.array([defects[index].geometry_layer for index in made], object)
        )
        cover = on.cover_at(xy_layer)
        is_others = cover == Cover.OTHERS
        is_others[is_others] = ~shapely.contains_xy(on.out_of_scope, xy_layer[is_others])
        off_picture[made], on_others[made] = (
            mean_by_owner(one, owners) for one in (cover == Cover.OUTSIDE, is_others)
        )
    for defect, off, others in zip(defects, off_picture, on_others, strict=True):
        geometry, flags = defect.geometry_layer, []
        if not frame.covers(geometry) and covered_share(geometry, frame) < _MIN_INSIDE:
            flags.append(f"it runs past the edge of {on.id}")
        elif off > 0.5:
            flags.append(f"it lies mostly where {on.id} has no picture")
        if defect.origin == "drawn" and others > 0.5:
            flags.append(f"it lies on a part of {on.id} that is another surface's, or an opening")
        yield flags
