"""Structure from motion with pycolmap: from matched photos to cameras in a frame of their own."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pycolmap

from fieldkit.align.block import SEED, Block, colmap_camera, is_factory_calibrated
from fieldkit.align.features import Features, match
from fieldkit.core.cache import delegated, remembered, run_delegating
from fieldkit.core.files import scratch_beside
from fieldkit.core.progress import step
from fieldkit.read.flight import MIN_PHOTOS
from fieldkit.read.photos import Photo

pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)

MIN_MATCHES = 20
_MODEL_FILES = ("cameras.bin", "frames.bin", "images.bin", "points3D.bin", "rigs.bin")
_GUESSED_FOCAL = 1.0  # times the longer side, for photos that state none


def solve_blocks(
    photos: Sequence[Photo],
    features: Sequence[Features],
    pairs: Sequence[tuple[int, int]],
    matched_px: int,
    scratch: Path,
    workers: int | None,
) -> list[Block]:
    """The blocks of photos that hold together, largest first."""
    unplaced = [replace(photo, position=None) for photo in photos]  # new positions change no match
    blocks = []
    for files in remembered(_models, unplaced, features, pairs, matched_px, scratch=scratch, workers=workers):
        with scratch_beside(scratch / "model") as folder:
            for name in _MODEL_FILES:
                (folder / name).write_bytes(files[name])
            blocks.append(Block(pycolmap.Reconstruction(folder), photos, _coarseness(photos, matched_px)))
    return sorted((b for b in blocks if len(b.solved) >= MIN_PHOTOS), key=lambda block: -len(block.solved))


def _models(
    photos: Sequence[Photo],
    features: Sequence[Features],
    pairs: Sequence[tuple[int, int]],
    matched_px: int,
    *,
    scratch: Path,
    workers: int | None,
) -> list[dict[str, bytes]]:
    """Each as the files that COLMAP keeps it in."""
    database_path = scratch / "matches.db"
    database_path.unlink(missing_ok=True)
    with pycolmap.Database.open(database_path) as database:
        lenses = _write_photos(database, photos, features)

        def verify(pair: tuple[int, int]) -> pycolmap.TwoViewGeometry:
            i, j = pair
            options = pycolmap.TwoViewGeometryOptions(min_num_inliers=MIN_MATCHES)
            options.ransac.random_seed = SEED
            options.ransac.max_error = 4 * _coarseness([photos[i], photos[j]], matched_px)
            options.ransac.max_num_trials = 2000
            found = delegated(match, features[i], features[j])
            return pycolmap.estimate_two_view_geometry(
                lenses[i], features[i].pixels, lenses[j], features[j].pixels, found, options
            )

        geometries = run_delegating(verify, pairs, "Matching photos", workers)
        for (i, j), geometry in zip(pairs, geometries, strict=True):
            database.write_two_view_geometry(i + 1, j + 1, geometry)
    with step("Solving cameras", len(photos)) as advance:
        models = pycolmap.incremental_mapping(
            database_path,
            scratch,
            scratch,
            _mapping_options(photos, _coarseness(photos, matched_px)),
            initial_image_pair_callback=lambda: advance(2),
            next_image_callback=lambda: advance(1),
        )
    return [{name: (scratch / str(number) / name).read_bytes() for name in _MODEL_FILES} for number in models]


def _coarseness(photos: Sequence[Photo], matched_px: int) -> float:
    """Full-size pixels to a matched one, by which every tolerance grows."""
    return max(1.0, *(max(photo.width, photo.height) / matched_px for photo in photos))


def _write_photos(
    database: pycolmap.Database, photos: Sequence[Photo], features: Sequence[Features]
) -> list[pycolmap.Camera]:
    """Enter the photos, and return the lens of each. Photos alike in model, size and zoom share one."""
    lenses: dict[object, pycolmap.Camera] = {}
    of_photo = []
    for image_id, (photo, found) in enumerate(zip(photos, features, strict=True), 1):
        key = photo.model, photo.width, photo.height, photo.focal_px, photo.factory_lens
        if key not in lenses:
            focal_px = photo.focal_px or _GUESSED_FOCAL * max(photo.width, photo.height)
            lens = colmap_camera(len(lenses) + 1, photo, focal_px, is_factory_calibrated(photos))
            database.write_camera(lens, use_camera_id=True)
            rig = pycolmap.Rig(rig_id=lens.camera_id)
            rig.add_ref_sensor(lens.sensor_id)
            database.write_rig(rig, use_rig_id=True)
            lenses[key] = lens
        lens = lenses[key]
        image = pycolmap.Image(name=str(image_id), camera_id=lens.camera_id, image_id=image_id)
        database.write_image(image, use_image_id=True)
        frame = pycolmap.Frame(frame_id=image_id, rig_id=lens.camera_id)
        frame.add_data_id(image.data_id)
        database.write_frame(frame, use_frame_id=True)
        database.write_keypoints(image_id, found.pixels.astype(np.float32))
        of_photo.append(lens)
    return of_photo


def _mapping_options(photos: Sequence[Photo], coarseness: float) -> pycolmap.IncrementalPipelineOptions:
    options = pycolmap.IncrementalPipelineOptions(
        num_threads=1,  # with more, sums are taken in varying order, and the same photos give other defects
        random_seed=SEED,
        extract_colors=False,
        min_model_size=MIN_PHOTOS,
        structure_less_registration_fallback=False,
        ba_refine_focal_length=not all(photo.focal_px for photo in photos),
        ba_refine_extra_params=not is_factory_calibrated(photos),
        ba_global_frames_ratio=1.4,
        ba_global_points_ratio=1.4,
        # These adjustments need only keep the block in shape. A thorough one follows.
        ba_global_max_refinements=1,
        ba_global_max_num_iterations=12,
        ba_local_max_num_iterations=8,
        ba_global_function_tolerance=1e-4,
        ba_local_max_refinements=1,
        ba_local_function_tolerance=1e-3,
    )
    options.mapper.init_min_tri_angle = 8
    options.triangulation.ignore_two_view_tracks = False  # at the edge of a flight there are no others
    for name in ("init_max_error", "abs_pose_max_error", "filter_max_reproj_error"):
        setattr(options.mapper, name, getattr(options.mapper, name) * coarseness)
    options.triangulation.merge_max_reproj_error *= coarseness
    options.triangulation.complete_max_reproj_error *= coarseness
    return options
