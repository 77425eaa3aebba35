"""Measuring every defect as it now stands, and flagging what a person should check."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import shapely

from fieldkit.core.classes import Label
from fieldkit.core.findings import Width
from fieldkit.core.progress import track
from fieldkit.deliver.grading import graded, with_typed_sizes
from fieldkit.deliver.results import UNCLASSIFIED, Defect, Results
from fieldkit.deliver.sizes import measured, points_on
from fieldkit.deliver.stored import Cover, StoredSurface
from fieldkit.detect import Greys, Picture, drawn_width
from fieldkit.read.images import ImageFile
from fieldkit.review.entries import DOUBTED, STRANDED, Entry, covered_share, size
from fieldkit.review.ornament import with_ornament

_MIN_INSIDE = 0.9
_TWICE_LINE, _TWICE_AREA = 0.5, 0.1  # the share of a defect that another must cover, to be the same damage
_WIDE_PX, _WIDE_DOUBT = 6, 0.3  # a crack this wide can be read to within this share of its width
_WIDEST_M = 0.05
_SAME_LINE_PX = 3


def remeasured(entries: Sequence[Entry], folder: Results) -> list[Entry]:
    entries = list(entries)
    for surface in folder.surfaces.values():
        for index, width in _widths(entries, surface):
            width = width if width and _credible(width, surface.grid.pixel * folder.frame.scaled) else None
            entries[index] = replace(entries[index], width=width or entries[index].width, needs_width=False)
    defects = [_measured(entry, folder) for entry in track(entries, "Measuring defects", len(entries))]
    defects = with_ornament(defects, folder)
    twins, done = _twins(defects, folder), []
    for entry, defect in zip(entries, defects, strict=True):
        flags = [*_flags(entry, defect, folder), *twins.get(defect.defect_id, ())]
        done.append(replace(entry, defect=replace(defect, flag="; ".join(flags) or None)))
    return done


def _credible(width: Width, pixel_m: float) -> bool:
    """Beside a line on which no crack shows, the darkest valley may be a shadow or a painted band."""
    vague = width.typical_px > _WIDE_PX and width.uncertainty_px > _WIDE_DOUBT * width.typical_px
    return not (width.resolved and (vague or width.typical_px * pixel_m > _WIDEST_M))


def _widths(entries: Sequence[Entry], on: StoredSurface) -> list[tuple[int, Width | None]]:
    lines = {
        index: shapely.transform(defect.geometry_layer, on.grid.to_colrow)
        for index, entry in enumerate(entries)
        if entry.needs_width and (defect := entry.defect).surface == on.id
        if defect.is_line and defect.class_name == Label.CRACK.key
    }
    if not lines or not on.attributes["ortho"]:
        return []
    if not (path := on.raster("ortho")):
        raise on.missing("ortho")
    order = sorted(lines, key=lambda index: (lines[index].bounds[1] // 1024, lines[index].bounds[0]))
    with ImageFile(path) as file:
        greys = Greys(Picture(file.shape, file.read))
        return [
            (index, drawn_width(shapely.multilinestrings(shapely.get_parts(inside)), greys))
            for index in track(order, f"Measuring cracks on {on.id}", len(order))
            if (inside := shapely.clip_by_rect(lines[index], 0, 0, *on.grid.shape[::-1])).length
        ]


def _measured(entry: Entry, folder: Results) -> Defect:
    defect, geometry, scaled = entry.defect, entry.defect.geometry_layer, folder.frame.scaled
    if defect.surface:
        defect = measured(defect, folder.surfaces[defect.surface], entry.width, scaled)
    elif geometry and scaled and not (entry.stranded and (defect.length_m or defect.area_m2)):
        flat = (
            {"length_m": round(geometry.length, 3)}
            if defect.is_line
            else {"area_m2": round(geometry.area, 5)}
        )
        defect = replace(defect, **flat)
    return graded(with_typed_sizes(defect, entry.defect), folder.catalogue)


def _flags(entry: Entry, defect: Defect, folder: Results) -> Iterator[str]:
    geometry, catalogue = defect.geometry_layer, folder.catalogue
    if entry.stranded:
        yield STRANDED
    elif not geometry:
        yield f"it has no {'line' if defect.is_line else 'polygon'} that can be measured"
    elif not defect.surface:
        yield "it lies on no surface"
    elif entry.reviewed:
        if entry.outline and not entry.outline.is_valid and not defect.is_line:
            yield "its outline crosses itself"
        if covered_share(geometry, shapely.box(*folder.surfaces[defect.surface].grid.bounds)) < _MIN_INSIDE:
            yield f"it runs past the edge of {defect.surface}"
        on = folder.surfaces[defect.surface]
        if defect.origin == "drawn" and (on.cover_at(points_on(geometry)) == Cover.OTHERS).mean() > 0.5:
            yield f"it lies on a part of {on.id} that is another surface's, or out of scope"
    if entry.doubted:
        yield DOUBTED
    yield from entry.faults
    if defect.status == "rejected":
        return
    if defect.class_name == UNCLASSIFIED:
        yield "it has no class"
    elif defect.class_name not in catalogue.classes:
        yield "its class is not in the profile"
    elif (catalogue.classes[defect.class_name].shape == "line") != defect.is_line:
        yield f"its class is drawn as {catalogue.classes[defect.class_name].shape}s"
    if defect.repair and not defect.unit:
        yield "its repair is not in the profile"
    elif defect.unit and defect.quantity is None and defect.surface and folder.frame.scaled:
        yield f"it has no size in {defect.unit}, which its repair needs"


def _twins(defects: Sequence[Defect], folder: Results) -> dict[str, list[str]]:
    """Those that a person drew over another of the same class, so that the damage is counted twice."""
    counted = [defect for defect in defects if defect.counted]
    tree, twins = shapely.STRtree([defect.geometry_layer for defect in counted]), {}
    for defect in counted:
        if defect.origin == "detected" or not (geometry := defect.geometry_layer):
            continue
        reach = defect.is_line * _SAME_LINE_PX * folder.surfaces[str(defect.surface)].grid.pixel
        twice = _TWICE_LINE if defect.is_line else _TWICE_AREA
        others = [counted[index] for index in sorted(tree.query(geometry, "dwithin", reach))]
        for other in others:
            if other is defect or (other.layer, other.class_name) != (defect.layer, defect.class_name):
                continue
            small, large = sorted((geometry, other.geometry_layer), key=size)
            if small.length > 4 * reach and covered_share(small, large.buffer(reach)) > twice:
                twins[defect.defect_id] = [f"it overlaps {other.defect_id}, and both are counted"]
    return twins
