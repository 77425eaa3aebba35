"""This module writes the first look: one page that a surveyor can read while the rest of the job runs.

It lies beside the draft. So it can replace no file of the user's, and it goes with the draft.
"""

import base64
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from fieldkit.align.alignment import Alignment
from fieldkit.core.arrays import Array
from fieldkit.core.crs import SiteFrame
from fieldkit.core.raster import Grid, resample
from fieldkit.export import wording
from fieldkit.export.report.pictures import encode_jpeg, on_white
from fieldkit.ortho.from_cloud import draw_cloud
from fieldkit.pipeline.job import Job
from fieldkit.pipeline.results import SurfaceResult
from fieldkit.store.transaction import FIRST_LOOK
from fieldkit.surfaces.site import Site
from fieldkit.survey.record import SubjectRecord

_log = logging.getLogger(__name__)

_PICTURE_PX, _PLAN_PX = 1200, 640
_PLAN_POINTS = 100_000
_MOST_PARTS = 8  # of those left out, which come largest first
_MOST_ZOOM = 3
_STRAY_SIDES = 4  # of the plan. A position that is further from it is a fault of the receiver.
_GAP_TINT = np.array([255, 0, 200])


@dataclass(frozen=True)
class _Figure:
    title: str
    caption: str
    jpeg: str
    most_width_px: int


@dataclass(frozen=True)
class _Plan:
    """Its marks are in the pixels of its picture."""

    jpeg: str
    shape: tuple[int, int]
    cameras: list[tuple[float, float, float]]  # the column, the row and the bearing
    unused: list[tuple[float, float]]
    unplaced: list[tuple[float, float]]
    width: str


@contextmanager
def _sparing_the_job() -> Iterator[None]:
    """Log any error and go on, since the job needs no first look. The line is no message about the survey."""
    try:
        yield
    except Exception as error:
        _log.info("The first look cannot be written (%s: %s).", type(error).__name__, error)


@_sparing_the_job()
def show_alignment(alignment: Alignment, job: Job) -> None:
    """Show which photos have joined, and where they were taken."""
    plan = _draw_plan(alignment.points_local, alignment.frame, alignment, None)
    _write_page("which photos joined", job, alignment, plan=plan, coverage=None, unplaced=[], figures=[])


@_sparing_the_job()
def show_surfaces(
    site: Site,
    surfaces: Sequence[SurfaceResult],
    subject: SubjectRecord,
    alignment: Alignment | None,
    job: Job,
) -> None:
    """Show the coverage, and each surface in the colours of the cloud."""
    subject = subject.replace(unplaced=subject.unplaced[:_MOST_PARTS])
    _write_page(
        "the surfaces and the coverage",
        job,
        alignment,
        plan=_draw_plan(site.surfels.xyz_local[site.observed.subject], site.frame, alignment, subject),
        coverage=wording.subject_coverage(subject.replace(unplaced=[])),
        unplaced=subject.unplaced,
        figures=[_draw_surface(one, site, job) for one in surfaces],
    )


def _write_page(news: str, job: Job, alignment: Alignment | None, **content: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fieldkit", "pipeline"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    used = {camera.name for camera in alignment.cameras} if alignment else set()
    page = templates.get_template("first_look.html").render(
        source=Path(job.journal.inputs["source"] or "").resolve(),
        written=f"{datetime.now():%H:%M}",
        photos_used=len(used),
        unused={name: why for name, why in sorted(alignment.notes.items()) if name not in used}
        if alignment
        else {},
        warnings=job.journal.warnings,
        **content,
    )
    path = (job.draft.parent / FIRST_LOOK).absolute()
    path.parent.mkdir(exist_ok=True)
    path.write_text(page, encoding="utf-8", errors="replace")
    _log.info("First look at %s: %s", news, path.as_uri())


def _draw_surface(result: SurfaceResult, site: Site, job: Job) -> _Figure:
    surface, relief, cloud = result.surface, result.relief, site.cloud
    left, bottom, right, top = surface.grid.bounds
    pixel = max(site.point_spacing, surface.grid.pixel, max(right - left, top - bottom) / _PICTURE_PX)
    grid = Grid.covering(left, bottom, right, top, pixel)
    if cloud.rgb is None:  # Shading by the slope shows the openings and the mouldings.
        slope = site.surfels.normal @ np.array([0.5, 0.3, 0.81])
        cloud = replace(cloud, rgb=(70 + 160 * np.abs(slope)).astype(np.uint8)[site.surfels.of_point, None])
    rgba = draw_cloud(surface, relief, cloud, grid)
    rgb, gaps = on_white(rgba), resample(relief.own, relief.grid, grid) & (rgba[..., 3] == 0)
    rgb[gaps] = (rgb[gaps] + _GAP_TINT) // 2
    caption = "The survey has no scale."
    if site.frame.scaled:
        pixel_m, size = surface.grid.pixel, f"{right - left:.1f} by {top - bottom:.1f} m"
        caption = f"{size}. The orthophoto will have {1000 * pixel_m:.1f} mm pixels."
        if coarse := job.models.detector.describe_coarseness(pixel_m, surface.kind == "plan"):
            caption += f" It is {coarse}."
    return _Figure(f"{result.title} ({surface.id})", caption, _encode(rgb), _MOST_ZOOM * grid.shape[1])


def _draw_plan(
    xyz_local: Array, frame: SiteFrame, alignment: Alignment | None, subject: SubjectRecord | None
) -> _Plan:
    """Draw the points from above. They pile up at a wall, which so shows as a dark line."""
    cameras = alignment.cameras if alignment else []
    names = {camera.name for camera in cameras}
    positions = alignment.gnss_local if alignment else {}
    unused = [xyz for name, xyz in positions.items() if name not in names and np.isfinite(xyz).all()]
    unplaced = [np.subtract(part.centre, frame.origin) for part in subject.unplaced] if subject else []
    xy = xyz_local[:: len(xyz_local) // _PLAN_POINTS + 1, :2]
    marks = [xyz[:2] for xyz in (*(camera.centre for camera in cameras), *unplaced)]
    shown = np.vstack([np.quantile(xy, (0.02, 0.98), axis=0), *marks])
    reach = _STRAY_SIDES * np.ptp(shown, axis=0).max()
    unused = [xyz for xyz in unused if np.linalg.norm(xyz[:2] - shown.mean(0)) < reach]
    shown = np.vstack([shown, *(xyz[:2] for xyz in unused)])
    side = float(np.ptp(shown, axis=0).max())
    (left, bottom), (right, top) = shown.min(0) - side / 12, shown.max(0) + side / 12
    grid = Grid.covering(left, bottom, right, top, side / _PLAN_PX)
    count = np.bincount(grid.cells(xy)[0], minlength=math.prod(grid.shape)).reshape(grid.shape)
    density = cv2.GaussianBlur(count.astype(np.float32), (0, 0), 0.8)
    grey = cv2.convertScaleAbs(255 / (1 + density / np.quantile(density[count > 0], 0.6)))

    def place(xyz: Array) -> tuple[float, float]:
        column, row = grid.to_colrow(xyz[:2]).round(1).tolist()
        return column, row

    return _Plan(
        _encode(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)),
        grid.shape,
        [(*place(one.centre), round(math.degrees(math.atan2(*one.rotation[2, :2])))) for one in cameras],
        [*map(place, unused)],
        [*map(place, unplaced)],
        f"It is {grid.pixel * grid.shape[1]:.0f} m across." * frame.scaled
        + " North is up." * bool(frame.crs),
    )


def _encode(rgb: Array) -> str:
    return base64.b64encode(encode_jpeg(rgb)).decode()
