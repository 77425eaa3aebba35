"""This module runs the align stage, from a flight to georeferenced cameras."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pyproj import CRS
from scipy.spatial.transform import Rotation

from fieldkit.align.alignment import Alignment
from fieldkit.align.block import Block
from fieldkit.align.control import apply_ground_control
from fieldkit.align.control_validation import require_enough_marks
from fieldkit.align.features import extract_features
from fieldkit.align.georeference import georeference_block
from fieldkit.align.gnss import gnss_positions
from fieldkit.align.heading import correct_heading
from fieldkit.align.imported import adopt_poses
from fieldkit.align.joining import join_photos
from fieldkit.align.matching import MIN_MATCHES
from fieldkit.align.settings import AlignSettings
from fieldkit.align.targets import control_frame
from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.progress import step
from fieldkit.core.similarity import Similarity
from fieldkit.read.control import Control, read_control, split_control
from fieldkit.read.flight import Flight, require_enough_photos
from fieldkit.read.photos import Photo
from fieldkit.read.poses import Poses


def align_flight(
    flight: Flight,
    settings: AlignSettings,
    crs: CRS | None = None,
    poses: Poses | None = None,
    *,
    workers: int | None = None,
) -> Alignment:
    """Solve the cameras or take them from ``poses``, and georeference them by ground control or GNSS."""
    control, check_points = _read_control_and_checks(flight, crs, poses)
    block = None
    if poses:
        alignment = adopt_poses(flight, poses, settings, workers)
    else:
        site_crs = control_frame(control, crs).crs if control else crs
        alignment, block = _solve_cameras(flight, settings, site_crs, workers)
    if control:
        alignment = apply_ground_control(alignment, control, block, crs)
    return replace(alignment, check_points=check_points)


def rescale_alignment(alignment: Alignment, metres_per_unit: float) -> Alignment:
    """Give a survey its scale, or a better one, about the middle of the site."""
    scaled = alignment.transform(Similarity(metres_per_unit, np.eye(3), np.zeros(3)))
    accuracy = alignment.accuracy
    placed_by = accuracy.placed_by if alignment.frame.scaled else "no position"
    accuracy = replace(accuracy, placed_by=f"{placed_by}; scaled by a known distance", scale_percent=None)
    return replace(scaled, frame=replace(alignment.frame, scaled=True), accuracy=accuracy)


def rotation_to_vertical(up: Array) -> Similarity:
    """Return the least rotation about the middle of the site that makes this direction point up."""
    return Similarity(1.0, Rotation.align_vectors((0, 0, 1), up)[0].as_matrix(), np.zeros(3))


def _read_control_and_checks(
    flight: Flight, crs: CRS | None, poses: Poses | None
) -> tuple[Control | None, Control | None]:
    """Read the control and the check points, and refuse unusable ones before the long work starts."""
    lists = [read_control(p, flight.photos, crs) if p else None for p in (flight.gcp, flight.check_points)]
    control, checks = split_control(*lists)
    on_a_map = bool(poses.frame.crs) if poses else any(photo.position for photo in flight.photos)
    if control:
        require_enough_marks(control, 1 if on_a_map and control.crs else 2)
    if checks:
        require_enough_marks(checks, 1)
        survey_has_crs = bool(control.crs if control else on_a_map)
        if not (control or poses or on_a_map) or survey_has_crs != bool(checks.crs):
            raise InputError(f"{checks.path}: the survey is not in the coordinate system of these points.")
    return control, checks


def _solve_cameras(
    flight: Flight, settings: AlignSettings, crs: CRS | None, workers: int | None
) -> tuple[Alignment, Block]:
    notes = dict(flight.skipped)
    photos, features = extract_features(flight.photos, settings, notes, workers, MIN_MATCHES)
    require_enough_photos(flight.folder, len(photos))
    gnss = gnss_positions(photos, crs)
    if not (blocks := join_photos(photos, features, gnss, settings, workers)):
        raise InputError(
            f"{flight.folder}: the photos do not overlap enough to be matched. Fly again so that each photo "
            "shares two thirds of its view with the next, moving between shots, not turning on the spot. "
            "For a schedule of loose pictures, give --close-ups."
        )
    source = flight.geo or flight.folder
    with step("Adjusting cameras"):
        alignment = georeference_block(blocks[0], gnss, source, workers)
        # Blocks placed by a consumer receiver would lie metres apart, and show each wall twice.
        for other in blocks[1:] if alignment.accuracy.rigid else []:
            if (placed := georeference_block(other, gnss, source, workers)).accuracy.rigid:
                alignment = alignment.merge(placed)
    alignment = correct_heading(alignment, photos, gnss)
    if gnss.frame and not alignment.frame.scaled:
        warn("The photos' positions are too few, too close together or too noisy to give a scale.")
    for name, note in alignment.notes.items():
        warn(f"{name}: {note}.")
    notes |= alignment.notes | _warn_of_unused_photos(photos, alignment, blocks[1:])
    measured = dict(zip((photo.name for photo in photos), gnss.xyz_local, strict=True))
    return replace(alignment, notes=notes, gnss_local=measured if alignment.frame.scaled else {}), blocks[0]


def _warn_of_unused_photos(
    photos: Sequence[Photo], alignment: Alignment, others: Sequence[Block]
) -> dict[str, str]:
    used = {camera.name for camera in alignment.cameras}
    if 2 * len(used) < len(photos):
        warn("Most of the photos could not be aligned. For a schedule of loose pictures, give --close-ups.")
    detached = "in a block that shares no view with the main one; inspect it on its own"
    groups = [({photos[index].name for index in block.solved} - used, detached) for block in others]
    alone = {photo.name for photo in photos}.difference(used, *(names for names, _ in groups))
    notes: dict[str, str] = {}
    for names, reason in [*groups, (alone, "too little overlap with the other photos")]:
        if names:
            warn(f"Left out {', '.join(sorted(names))}: {reason}.")
            notes |= dict.fromkeys(names, reason)
    return notes
