"""This module writes the first look: one page that a surveyor can read while the rest of the job runs.

It lies beside the draft, so it can replace no file of the user's. It goes when the run succeeds.
"""

import base64
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import jinja2
import numpy as np
import scipy.ndimage

from fieldkit.align.alignment import Alignment
from fieldkit.core.arrays import Array
from fieldkit.core.files import scratch_beside
from fieldkit.core.raster import Grid, resample
from fieldkit.export import wording
from fieldkit.export.report.pictures import encode_jpeg, on_white
from fieldkit.ortho.from_cloud import draw_cloud
from fieldkit.pipeline.first_look_plan import draw_plan
from fieldkit.pipeline.job import Job
from fieldkit.pipeline.results import SurfaceResult
from fieldkit.store.transaction import FIRST_LOOK, FIRST_LOOK_READY
from fieldkit.surfaces.site import Site
from fieldkit.survey.record import SubjectRecord

_log = logging.getLogger(__name__)

_PICTURE_PX = 1200
_MOST_PARTS = 8  # of those left out, which come largest first
_GAP_TINT = np.array([255, 0, 200])

_Search = Literal["full", "no cracks", "too coarse", "unseen", "not asked"]


@dataclass(frozen=True)
class _Figure:
    id: str
    title: str
    rgb: Array
    search: _Search
    pixel_mm: float | None  # of the orthophoto. This and the size are None without a scale.
    size_m: tuple[float, float] | None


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
    plan = draw_plan(alignment.points_local, alignment.frame, alignment)
    _write_page("which photos joined", job, alignment, plan=plan, figures=[], unplaced=[])


@_sparing_the_job()
def show_surfaces(
    site: Site,
    surfaces: Sequence[SurfaceResult],
    subject: SubjectRecord,
    alignment: Alignment | None,
    job: Job,
) -> None:
    """Show what will be searched, what is left out, and each surface in the colours of the cloud."""
    unplaced, xyz_local = subject.unplaced[:_MOST_PARTS], site.surfels.xyz_local[site.observed.subject]
    _write_page(
        "the surfaces and the coverage",
        job,
        alignment,
        plan=draw_plan(xyz_local, site.frame, alignment, surfaces, unplaced),
        figures=[_draw_surface(one, site, job) for one in surfaces],
        unplaced=unplaced,
        coverage=wording.subject_coverage(subject.replace(unplaced=[])),
        limit_mm=1000 * job.models.detector.settings.max_gsd_m,
    )
    # A page on the disk can load a picture, but cannot ask whether its own file is newer, or has gone.
    (job.draft.parent / FIRST_LOOK_READY).write_text('<svg xmlns="http://www.w3.org/2000/svg"/>', "utf-8")


def _write_page(news: str, job: Job, alignment: Alignment | None, **content: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fieldkit", "pipeline"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {"jpeg": _encode, "plural": wording.plural, "join_names": wording.join_names}
    used = {camera.name for camera in alignment.cameras} if alignment else set()
    page = templates.get_template("first_look.html").render(
        source=Path(job.journal.inputs["source"] or "").resolve(),
        written=f"{datetime.now():%H:%M}",
        photos_used=len(used),
        unused={name: why for name, why in sorted(alignment.notes.items()) if name not in used}
        if alignment
        else {},
        warnings=job.journal.warnings,
        options=job.options,
        ready=FIRST_LOOK_READY.name,
        **content,
    )
    path = (job.draft.parent / FIRST_LOOK).absolute()
    path.parent.mkdir(exist_ok=True)
    with scratch_beside(job.draft) as scratch:  # A run that is stopped here must not leave half a page.
        (scratch / path.name).write_text(page, encoding="utf-8", errors="replace")
        (scratch / path.name).replace(path)
    _log.info("First look at %s: %s", news, path.as_uri())


def _foresee_search(result: SurfaceResult, gsd_m: float | None, job: Job) -> _Search:
    """Return what ``detect_defects`` will do with a surface, as far as is known before it is drawn."""
    detector = job.models.detector
    is_coarse = detector.settings.too_coarse(gsd_m)
    if is_coarse and not detector.narrow(gsd_m, result.surface.kind == "plan").settings.classes:
        return "too coarse"
    if not result.inspected.any():
        return "unseen"
    if not job.options.reaches("detect"):
        return "not asked"
    return "no cracks" if is_coarse else "full"


def _draw_surface(result: SurfaceResult, site: Site, job: Job) -> _Figure:
    surface, relief, cloud = result.surface, result.relief, site.cloud
    left, bottom, right, top = surface.grid.bounds
    pixel = max(site.point_spacing, surface.grid.pixel, max(right - left, top - bottom) / _PICTURE_PX)
    grid = Grid.covering(left, bottom, right, top, pixel)
    if cloud.rgb is None:  # Shading by the slope shows the openings and the mouldings.
        slope = site.surfels.normal @ np.array([0.5, 0.3, 0.81])
        cloud = replace(cloud, rgb=(70 + 160 * np.abs(slope)).astype(np.uint8)[site.surfels.of_point, None])
    rgba = draw_cloud(surface, relief, cloud, grid)
    expected = scipy.ndimage.binary_fill_holes(relief.own) & job.scope.covers(surface, relief, site.frame)
    rgb, gaps = on_white(rgba), resample(expected, relief.grid, grid) & (rgba[..., 3] == 0)
    rgb[gaps] = (rgb[gaps] + _GAP_TINT) // 2
    gsd_m = surface.grid.pixel if site.frame.scaled else None
    size_m = (right - left, top - bottom) if gsd_m else None
    search = _foresee_search(result, gsd_m, job)
    return _Figure(surface.id, str(result.title), rgb, search, gsd_m and 1000 * gsd_m, size_m)


def _encode(rgb: Array) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(encode_jpeg(rgb)).decode()}"
