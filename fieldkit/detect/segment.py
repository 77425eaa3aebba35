"""This module writes the masks of ``fieldkit segment``."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import rasterio.features
import shapely
from pyproj import CRS
from rasterio.transform import Affine

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.classes import AREA_DEFECTS, Label
from fieldkit.core.crs import NO_SCALE
from fieldkit.core.errors import InputError
from fieldkit.core.findings import Finding
from fieldkit.core.messages import warn
from fieldkit.core.raster import ignore_georeferencing_warnings
from fieldkit.core.raster_reader import RasterReader
from fieldkit.core.tasks import worker_count
from fieldkit.detect.area_head import AreaHead
from fieldkit.detect.find import Detection
from fieldkit.detect.hinted_areas import HintedAreas
from fieldkit.detect.hinted_mask import HintedDrawing, drop_marked
from fieldkit.detect.hinted_scores import encode_near_hints, score_hinted_areas
from fieldkit.detect.hints import Hints, match_hint_files, read_hints
from fieldkit.detect.score_map import MAX_BLOCKS_AT_ONCE
from fieldkit.detect.settings import DetectSettings
from fieldkit.detect.skeleton import RADIUS, crack_mask
from fieldkit.detect.stages import DetectionModels, run_detection
from fieldkit.features.encoder import load_encoder, weights_path
from fieldkit.features.grid import PatchGrid
from fieldkit.ortho.legibility import NOTABLE_SHARE, assess_file_legibility
from fieldkit.read.images import ImageFile, list_images
from fieldkit.write.batch import convert_pictures
from fieldkit.write.pictures import write_picture_like

_EARTH_RADIUS_M = 6_371_000
_HALO_PX = 16
_LINE_PX = 3  # the width at which an open joint is drawn, since it has none


def segment_files(
    source: Path,
    folder: Path,
    models: DetectionModels,
    gsd_m: float | None = None,
    workers: int | None = None,
    *,
    hints: Path | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a mask into ``folder`` for an image, or for each in a folder: all of them, or none.

    Without ``gsd_m``, a georeferenced image gives its own pixel size. The folder of ``hints`` holds hint
    masks, named as their images. Returns the masks written. Each has an overlay in ``folder/overlays``.
    """
    hint_files = match_hint_files(list_images(source), hints) if hints else {}
    for image, hint_file in hint_files.items():  # A bad mask is refused before the long work.
        if read_hints(hint_file, image).labels.intersection(AREA_DEFECTS) and not weights_path().exists():
            raise InputError(f"{hint_file} marks an area, which needs the encoder. Run 'fieldkit setup'.")

    def write(path: Path, output: Path, threads: int) -> None:
        marks = read_hints(hint_files[path], path) if path in hint_files else None
        segment_file(path, output, models, gsd_m, threads, marks)
        if (
            legibility := assess_file_legibility(path, gsd_m, workers=threads)
        ).illegible_share() > NOTABLE_SHARE:
            warn(
                f"{100 * legibility.illegible_share():.0f}% of {path} is {legibility.main_cause()}. A 0 "
                "in its mask there does not mean that the wall is sound."
            )

    with ignore_georeferencing_warnings():
        return convert_pictures(
            "segment",
            source,
            folder,
            write,
            description="Segmenting images",
            threads=min(worker_count(workers), MAX_BLOCKS_AT_ONCE),
            overwrite=overwrite,
            other_inputs=list(hint_files.values()),
            overlays=True,
        )


def segment_file(
    path: Path,
    output: Path,
    models: DetectionModels,
    gsd_m: float | None,
    workers: int | None,
    hints: Hints | None = None,
) -> None:
    """Write the mask of one image to ``output``, replacing any file there."""
    settings = models.detector.settings
    with ImageFile(path) as image:
        gsd_m = gsd_m or read_gsd_m(image)
        if note := models.detector.describe_coarseness(gsd_m):
            warn(f"{path} was {note}.")
        result = run_detection(path, models, gsd_m, workers=workers)
        assert result.detection
        picture = RasterReader(image.shape, image.read)
        findings = drop_marked(result.findings, hints) if hints else result.findings
        blocks = draw_masks(picture, result.detection, findings, settings)
        if hints:
            blocks = _draw_hints(picture, blocks, hints, models, gsd_m, workers)
        write_picture_like(output, image, blocks, categorical=True)


def _draw_hints(
    picture: RasterReader,
    blocks: Iterator[tuple[Box, Array]],
    hints: Hints,
    models: DetectionModels,
    gsd_m: float | None,
    workers: int | None,
) -> Iterator[tuple[Box, Array]]:
    areas = None
    if hints.labels.intersection(AREA_DEFECTS):
        encoder, head = models.encoder or load_encoder(), models.head or AreaHead()
        grid = PatchGrid.over(picture.shape, gsd_m)
        with tempfile.TemporaryFile() as store:
            encoded = encode_near_hints(picture, grid, hints, encoder, store, workers)
            areas = HintedAreas(grid, score_hinted_areas(encoded, hints, head))
            del encoded  # Windows cannot close a file that is still mapped.
    drawing = HintedDrawing.trace(picture, hints, areas)
    return ((box, drawing.draw(box, classes)) for box, classes in blocks)


def read_gsd_m(image: ImageFile) -> float | None:
    if not image.transform or not image.crs_wkt:
        return None
    crs = CRS(image.crs_wkt)
    if NO_SCALE in crs.name:
        return None
    row_step = math.hypot(image.transform.b, image.transform.e) * crs.axis_info[0].unit_conversion_factor
    return row_step * _EARTH_RADIUS_M if crs.is_geographic else row_step


def draw_masks(
    picture: RasterReader, detection: Detection, findings: Sequence[Finding], settings: DetectSettings
) -> Iterator[tuple[Box, Array]]:
    """Yield each block with the class indices of ``findings``. Cracks are drawn on top."""
    outlined = sorted(
        (one for one in findings if one.label != Label.CRACK), key=lambda one: one.label.is_line
    )
    outlines = [
        one.geometry_px.buffer(_LINE_PX / 2) if one.label.is_line else one.geometry_px for one in outlined
    ]
    areas = shapely.STRtree(outlines)
    kept = {finding for finding in findings if finding.label == Label.CRACK}
    cracks = [crack for crack in detection.cracks if crack.finding in kept]
    tracks = [track for crack in cracks for _, _, track in crack.graph.edges(data="track")]
    reaches = shapely.STRtree([_track_bounds(track) for track in tracks])
    for core in block_grid(picture.shape, settings.tile_px):
        frame = shapely.box(core.left - 1, core.top - 1, core.right, core.bottom)
        classes = np.zeros(core.shape, np.uint8)
        if shapes := [(outlines[index], outlined[index].label) for index in sorted(areas.query(frame))]:
            corner = Affine.translation(core.left - 0.5, core.top - 0.5)
            rasterio.features.rasterize(shapes, out=classes, transform=corner)
        if crossing := [tracks[index] for index in reaches.query(frame)]:
            box = core.expand(_HALO_PX, picture.shape)
            cracked = _crack_pixels(picture, detection, settings, crossing, box)
            classes[cracked[core.within(box).slices]] = Label.CRACK
        yield core, classes


def _track_bounds(track: Array) -> shapely.Polygon:
    margin = track[:, RADIUS].max() + 2
    return shapely.box(*(track[:, :2].min(axis=0) - margin), *(track[:, :2].max(axis=0) + margin))


def _crack_pixels(
    picture: RasterReader, detection: Detection, settings: DetectSettings, tracks: list[Array], box: Box
) -> Array:
    """Return the pixels that ``tracks`` were thinned from, and the tracks themselves across gaps."""
    near = np.zeros(box.shape, np.uint8)
    local = [(track[:, :3] + (-box.left, -box.top, 2)).astype(np.int32) for track in tracks]
    for column, row, radius in np.concatenate(local).tolist():
        cv2.circle(near, (column, row), radius, 1, cv2.FILLED)
    scores = detection.score_map.read(Label.CRACK, box)
    near &= crack_mask(picture, scores, box, settings) if scores is not None else False
    cv2.polylines(near, [np.ascontiguousarray(track[:, :2]) for track in local], False, 1)
    return near.view(bool)
