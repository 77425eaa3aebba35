"""Judge a flight while the pilot is still on site."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fieldkit.align.fixes import photo_fixes
from fieldkit.check import findings
from fieldkit.check.distance import subject_distances_m
from fieldkit.check.focal import with_focal
from fieldkit.check.gaps import find_gaps
from fieldkit.check.links import Links, blocks, find_links
from fieldkit.check.look import Look, look_at
from fieldkit.check.report import Finding, PhotoFigures, Report, Topic
from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.core.tasks import run_tasks
from fieldkit.read.card import skip
from fieldkit.read.flight import Companion, is_flight, read_flight
from fieldkit.read.photos import Photo, UnusablePhotoError

_MAX_BLUR_PX = 1.9  # in photos up to 4000 px; larger sensors outresolve their lenses, and get more
_MAX_BLOWN = 0.2
_MAX_DARK = 0.5


def check_flight(
    folder: Path, geo: Companion = "auto", crack_mm: float | None = None, workers: int | None = None
) -> Report:
    """Read headers and reduced images only. With ``crack_mm``, a flight too coarse to show that fails."""
    if not (folder.is_dir() or (folder.is_file() and is_flight(folder))):
        raise InputError(f"{folder}: not a folder or a video. Give the folder that you copied the card to.")
    if crack_mm is not None and not 0 < crack_mm < math.inf:
        raise InputError(f"--crack-mm: {crack_mm} is not a width in millimetres.")
    flight = read_flight(folder, geo=geo, cloud=None, min_photos=1)
    photos, skipped = flight.photos, dict(flight.skipped)
    looks = _readable(photos, skipped, workers)
    blurred = [_is_blurred(look) for look in looks]
    blown, dark = [look.blown > _MAX_BLOWN for look in looks], [look.dark > _MAX_DARK for look in looks]
    good = with_focal(
        [look for look, *faults in zip(looks, blurred, blown, dark, strict=True) if not any(faults)]
    )
    kept = [look.photo for look in good]
    fixes = photo_fixes(kept, None)
    links = find_links(good, fixes.xyz_local, workers)
    best = _best_overlaps(links, len(good))
    focals_px = np.array([photo.focal_px for photo in kept], float)
    distances_m = np.where(np.isnan(focals_px), np.nan, subject_distances_m(links, fixes))
    gsds_mm = 1000 * distances_m / focals_px
    # A crack narrower than a pixel, or than the blur, fades into the texture of the wall.
    finest_mm = _median(gsds_mm * [max(look.blur_px or 1, 1) for look in good])
    distance_m, gsd_mm = _median(distances_m), _median(gsds_mm)
    gaps = find_gaps(kept, fixes.xyz_local, links)
    found: dict[Topic, Finding] = {
        "files": findings.files(len(looks), skipped),
        "blur": findings.blur(looks, blurred),
        "exposure": findings.exposure(looks, blown, dark),
        "overlap": findings.overlap(kept, best),
        "gaps": findings.gaps(kept, fixes.xyz_local, gaps, blocks(links, len(good))),
        "rtk": findings.rtk(photos, flight.geo.name if flight.geo else None),
        "detail": findings.detail(finest_mm, gsd_mm, distance_m, crack_mm, kept),
    }
    places = [place for finding in found.values() for place in finding.fly_again]
    measured = dict(
        zip((photo.name for photo in kept), np.array([best, distances_m, gsds_mm]).T, strict=True)
    )
    return Report(
        verdict="fly again" if places else "good",
        fly_again=places,
        findings=found,
        overlap=_median(best),
        distance_m=distance_m,
        gsd_mm=gsd_mm,
        finest_crack_mm=finest_mm,
        photos=[_figures(look, measured.get(look.photo.name, np.full(3, np.nan))) for look in looks],
        skipped=skipped,
    )


def _readable(photos: Sequence[Photo], skipped: dict[str, str], workers: int | None) -> list[Look]:
    def attempt(photo: Photo) -> Look | UnusablePhotoError:
        try:
            return look_at(photo)
        except UnusablePhotoError as reason:
            return reason

    looks = []
    for photo, result in zip(photos, run_tasks(attempt, photos, "Reading photos", workers), strict=True):
        if isinstance(result, Look):
            looks.append(result)
        else:
            skip(skipped, photo.name, result)
    return looks


def _is_blurred(look: Look) -> bool:
    limit_px = _MAX_BLUR_PX * max(look.photo.width / 4000, look.photo.height / 4000, 1)
    return look.streaked or (look.blur_px or 0) > limit_px


def _best_overlaps(links: Links, count: int) -> Array:
    best = np.zeros(count)
    for pair, link in links.items():
        np.maximum.at(best, list(pair), link.overlap)
    return best


def _figures(look: Look, measured: Array) -> PhotoFigures:
    blur_px, overlap, distance_m, gsd_mm = (_median(np.array([v], float)) for v in (look.blur_px, *measured))
    blown, dark = round(look.blown, 3), round(look.dark, 3)
    return PhotoFigures(look.photo.name, blur_px, blown, dark, overlap, distance_m, gsd_mm, look.photo.rtk)


def _median(values: Array) -> float | None:
    return round(float(np.nanmedian(values)), 2) if np.isfinite(values).any() else None
