"""This module georeferences a solved block by its GNSS positions, or only levels it if there are none."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from fieldkit.align.alignment import PLUMB_DEG, Accuracy, Alignment
from fieldkit.align.block import Block
from fieldkit.align.gnss import GnssPositions
from fieldkit.align.gnss_fit import CONSUMER_SIGMA_M, GnssFit, fit_to_gnss
from fieldkit.align.vertical import VerticalPrior, estimate_vertical, levelling_rotation, refine_with_edges
from fieldkit.core.errors import InputError
from fieldkit.core.similarity import Similarity

UNSCALED_DEPTH = 10.0  # units from camera to subject, in a survey with no scale
_MAX_TILT_DEG = 75
_MIN_SEARCH_DEG, _MAX_SEARCH_DEG = 8, 35


def georeference_block(block: Block, gnss: GnssPositions, source: Path, workers: int | None) -> Alignment:
    """Bundle-adjust and georeference a block. ``source`` is the file or folder that gave the positions."""
    block.adjust()
    alignment = block.alignment()
    prior = estimate_vertical(alignment, {photo.name: photo for photo in block.photos}, workers)
    gnss_fit = _fit_solved_cameras(alignment, prior, gnss, block.solved)
    if gnss_fit and gnss_fit.precise.any():
        indices = np.array(block.solved)[gnss_fit.precise]
        block.adjust_to_gnss(indices, gnss.xyz_local[indices], gnss_fit.sigma_m[gnss_fit.precise])
        before, alignment = alignment.cameras[0].rotation, block.alignment()
        prior = prior.rotate(alignment.cameras[0].rotation.T @ before)
        gnss_fit = _fit_solved_cameras(alignment, prior, gnss, block.solved)
    if gnss_fit is None or gnss.frame is None:
        return level_alignment(alignment, prior, workers)
    up = gnss_fit.similarity.rotation[2]
    # Swapping east and north mirrors the positions, which a level flight fits best upside down.
    if up @ prior.up < (np.cos(np.radians(_MAX_TILT_DEG)) if prior.measured else 0):
        raise InputError(
            f"{source}: these positions put the site on its side or upside down. "
            "Check that east (or longitude) comes before north (or latitude), and that heights go up."
        )
    if gnss_fit.tilt_error_deg > PLUMB_DEG:
        search_deg = float(np.clip(4 * gnss_fit.tilt_error_deg, _MIN_SEARCH_DEG, _MAX_SEARCH_DEG))
        prior = refine_with_edges(prior, alignment.cameras, up, search_deg, workers)
        gnss_fit = _fit_solved_cameras(alignment, prior, gnss, block.solved) or gnss_fit
    off_m = np.sqrt(np.nansum(gnss_fit.residuals_m**2, axis=1))
    notes = {
        alignment.cameras[index].name: f"its position is {off_m[index]:.1f} m off and was ignored"
        for index in np.flatnonzero(gnss_fit.outliers)
    }
    accuracy = _estimate_accuracy(alignment.accuracy, gnss_fit, gnss, source)
    return replace(alignment.transform(gnss_fit.similarity), frame=gnss.frame, accuracy=accuracy, notes=notes)


def level_alignment(alignment: Alignment, prior: VerticalPrior, workers: int | None) -> Alignment:
    """Stand the alignment upright about its centre, and give it a standard size if it has no scale."""
    refined = refine_with_edges(prior, alignment.cameras, prior.up, _MIN_SEARCH_DEG, workers)
    rotation = levelling_rotation(refined.up, alignment.cameras)
    scale = 1.0 if alignment.frame.scaled else UNSCALED_DEPTH / alignment.median_depth
    centre = np.median(alignment.points_local, axis=0)
    moved = alignment.transform(Similarity(scale, rotation, -scale * rotation @ centre))
    return moved if alignment.frame.scaled else _round_coordinates(moved)


def _round_coordinates(alignment: Alignment) -> Alignment:
    """Round to a fiftieth of a pixel, so that the units which a model came in leave no trace.

    Later stages make many close decisions, which even the last digits can tip.
    """
    cameras = []
    for camera in alignment.cameras:
        rotation = Rotation.from_rotvec(Rotation.from_matrix(camera.rotation).as_rotvec().round(5))
        cameras.append(replace(camera, rotation=rotation.as_matrix(), centre=camera.centre.round(4)))
    return replace(alignment, cameras=cameras, points_local=alignment.points_local.round(4))


def _fit_solved_cameras(
    alignment: Alignment, prior: VerticalPrior, gnss: GnssPositions, rows: list[int]
) -> GnssFit | None:
    xyz_local, sigma_m, takeoffs = gnss.xyz_local[rows], gnss.sigma_m[rows], gnss.takeoffs[rows]
    return fit_to_gnss(alignment.centres, prior, xyz_local, sigma_m, takeoffs)


def _estimate_accuracy(solved: Accuracy, gnss_fit: GnssFit, gnss: GnssPositions, source: Path) -> Accuracy:
    residuals_m = gnss_fit.residuals_m[np.isfinite(gnss_fit.residuals_m[:, 0]) & ~gnss_fit.outliers]
    stated_m = gnss.sigma_m[np.isfinite(gnss.xyz_local[:, 0])]
    absolute_m = np.median(np.where(np.isnan(stated_m), CONSUMER_SIGMA_M, stated_m), axis=0)
    absolute_m = np.maximum(absolute_m, np.sqrt(np.mean(np.nan_to_num(residuals_m) ** 2, axis=0)))
    operation, shift_m = gnss.datum_shift or (None, 0.0)
    placed_by = source.name if source.is_file() else "the photos' GPS"
    if np.isnan(stated_m).all():
        placed_by += ", of no stated accuracy"
    return replace(
        solved,
        placed_by=placed_by,
        height_reference=gnss.height_reference,
        position_rms_m=float(np.sqrt(np.nansum(residuals_m**2) / len(residuals_m))),
        horizontal_m=float(np.hypot(absolute_m[:2].max(), shift_m)),
        transformation=operation and f"{operation}, good to {shift_m:g} m",
        vertical_m=float(absolute_m[2]),
        scale_percent=100 * gnss_fit.scale_error,
        surveyed_level=gnss_fit.tilt_error_deg <= PLUMB_DEG,
        rigid=bool(gnss_fit.precise.any()),
    )
