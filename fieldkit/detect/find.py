"""This module runs the segmenter on a raster and turns its scores into measured defects."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.classes import Label
from fieldkit.core.findings import Finding, ViewSource
from fieldkit.core.raster import ignore_georeferencing_warnings
from fieldkit.core.raster_reader import RasterReader
from fieldkit.core.tasks import run_tasks
from fieldkit.detect.area_map import AreaMap
from fieldkit.detect.areas import find_areas
from fieldkit.detect.candidates import find_rim_shadows
from fieldkit.detect.confirm import confirm_in_views
from fieldkit.detect.crack_head import shipped_crack_head
from fieldkit.detect.cracks import CrackGraph, find_cracks
from fieldkit.detect.detector import Detector
from fieldkit.detect.line_context import LineContext
from fieldkit.detect.score_map import ScoreMap, compute_score_map
from fieldkit.features.grid import PatchGrid, encode_windows
from fieldkit.read.images import ImageFile


@dataclass(frozen=True)
class Detection:
    score_map: ScoreMap
    cracks: list[CrackGraph]
    areas: list[Finding]
    patch_px: float = 0  # of the area head, if it ran

    @property
    def findings(self) -> list[Finding]:
        return [crack.finding for crack in self.cracks] + self.areas


def detect(
    picture: RasterReader,
    detector: Detector,
    gsd_m: float | None,
    workers: int | None = None,
    description: str = "Finding defects",
    relief_px: Callable[[Box], Array] | None = None,
) -> Detection:
    """Find the cracks and areas that ``picture`` shows, without checking other views."""
    detector = detector.narrow(gsd_m)
    if not (settings := detector.settings).classes:
        return Detection(ScoreMap(()), [], [])
    score_map = compute_score_map(picture, detector, gsd_m, workers, description)
    area_map, context = (
        _apply_heads(picture, detector, gsd_m, workers, description) if detector.head else (None, None)
    )
    cracks = find_cracks(picture, score_map, settings, gsd_m, workers, context)
    areas = find_areas(picture, score_map, area_map, settings, gsd_m, workers, relief_px)
    rims = find_rim_shadows([crack.finding for crack in cracks], areas)
    cracks = [crack for crack, rim in zip(cracks, rims, strict=True) if not rim]
    return Detection(score_map, cracks, areas, area_map.grid.mean_patch_px if area_map else 0)


def _apply_heads(
    picture: RasterReader, detector: Detector, gsd_m: float | None, workers: int | None, description: str
) -> tuple[AreaMap, LineContext]:
    assert detector.head
    grid = PatchGrid.over(picture.shape, gsd_m)
    windows = encode_windows(picture, grid, detector.encoder, workers, description)
    # A head that has learned a site's areas may have forgotten what an open joint is.
    as_shipped = [replace(detector.head, adaptation=None)] if detector.head.adaptation else []
    cracks, *areas = AreaMap.predict_each(grid, windows, [shipped_crack_head(), detector.head, *as_shipped])
    return areas[0], LineContext(
        grid, cracks.planes[Label.CRACK.key], areas[-1].total([Label.OPEN_JOINT.key], spread=2)
    )


def find_defects(
    image: Path,
    detector: Detector,
    gsd_m: float | None,
    views: ViewSource | None = None,
    workers: int | None = None,
    description: str = "Finding defects",
) -> list[Finding]:
    """Return the defects on a raster with pixels of ``gsd_m``, by class and then from the top down.

    ``views`` is called from several threads.
    """
    with ImageFile(image) as file, ignore_georeferencing_warnings():
        picture = RasterReader(file.shape, file.read, views.inspectable if views else None)
        relief_px = views.relief_px if views else None
        detection = detect(picture, detector, gsd_m, workers, description, relief_px)
        findings = detection.findings
        if views:
            task = partial(
                confirm_in_views,
                picture=picture,
                score_map=detection.score_map,
                patch_px=detection.patch_px,
                views=views,
                detector=detector,
                gsd_m=gsd_m,
            )
            findings = [f for f in run_tasks(task, findings, "Checking other photos", workers) if f]
    return sorted(findings, key=lambda f: (f.label, f.geometry_px.bounds[1], f.geometry_px.bounds))
