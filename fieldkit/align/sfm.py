"""This module runs incremental structure from motion with pycolmap, in a frame of no position or scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pycolmap

from fieldkit.align.block import SEED, Block
from fieldkit.align.bundle_adjustment import bundle_adjust
from fieldkit.align.features import Features
from fieldkit.align.matching import MIN_MATCHES, Matches
from fieldkit.align.self_calibration import estimate_focal_lengths, find_upside_down_images
from fieldkit.align.sensor import (
    downscale_factor,
    initial_lenses,
    initial_turns,
    is_factory_calibrated,
    to_sensor,
)
from fieldkit.align.sparse import SparseModel
from fieldkit.align.tracks import select_tracks
from fieldkit.core.arrays import Array
from fieldkit.core.cache import cached
from fieldkit.core.progress import step
from fieldkit.read.card import MAX_PHOTOS, MIN_PHOTOS
from fieldkit.read.photos import Photo

pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)

_GROWTH = 1.4  # of a model, between global adjustments
_LARGE_MODEL = 1000  # photos
_NEVER = 10**9
_WRONG_FOCAL = 0.15  # a tag further off than this has bent the block and cost it points


def solve_blocks(
    photos: Sequence[Photo], features: Sequence[Features], matches: Matches, matched_px: int
) -> list[Block]:
    """Return the connected blocks of photos, largest first."""
    unplaced = [replace(photo, position=None) for photo in photos]  # new positions change no match
    downscale = downscale_factor(photos, matched_px)
    solved, free_focal = cached(_reconstruct, unplaced, features, matches, downscale)
    blocks = [Block(model.to_colmap(), photos, downscale, turns, free_focal) for model, turns in solved]
    return sorted((b for b in blocks if len(b.solved) >= MIN_PHOTOS), key=lambda block: -len(block.solved))


def _reconstruct(
    photos: Sequence[Photo], features: Sequence[Features], matches: Matches, downscale: float
) -> tuple[list[tuple[SparseModel, list[int]]], bool]:
    """Return each model with its photos' quarter turns, and whether the focal lengths are free."""
    turns, factory = list(map(initial_turns, photos)), is_factory_calibrated(photos)
    pixels, matches = select_tracks([found.pixels for found in features], matches)
    # The database stays in memory: on Windows, COLMAP opens only paths that fit the system's code page.
    with pycolmap.Database.open(":memory:") as database:
        _write_photos(database, initial_lenses(photos), list(map(to_sensor, pixels, photos, turns)))
        verified = pycolmap.TwoViewGeometryConfiguration.UNCALIBRATED  # the mapper reads only the matches
        for (i, j), inliers in matches.items():
            geometry = pycolmap.TwoViewGeometry(config=verified, inlier_matches=inliers)
            database.write_two_view_geometry(i + 1, j + 1, geometry)
        models, free_focal = _map_and_test_focals(database, downscale, factory)
    solutions = []
    for model in models:
        upside_down = find_upside_down_images(model, downscale, factory=factory)
        corrected = [own + 2 * (image_id in upside_down) for image_id, own in enumerate(turns, 1)]
        solutions.append((model.turn_upside_down(upside_down), corrected))
    return solutions, free_focal


def _map_and_test_focals(
    database: pycolmap.Database, downscale: float, factory: bool
) -> tuple[list[SparseModel], bool]:
    """Return the models, and whether their focal lengths are free. A tag holds until the photos refute it."""
    lenses = database.read_all_cameras()
    free = not all(lens.has_prior_focal_length for lens in lenses)
    models = _run_mapper(database, _mapper_options(downscale, free, factory))
    if free:
        return models, True
    if models:
        if not (focals_px := estimate_focal_lengths(models[0], downscale, factory=factory)):
            return models, False
        ratios = [focals_px.get(lens.camera_id, 0) / lens.mean_focal_length() or 1 for lens in lenses]
        if np.abs(np.log(ratios)).max() < _WRONG_FOCAL:
            return models, True
        for lens, ratio in zip(lenses, ratios, strict=True):
            lens.params[lens.focal_length_idxs()] *= ratio
            database.update_camera(lens)
    return _run_mapper(database, _mapper_options(downscale, True, factory)) or models, True


def _run_mapper(
    database: pycolmap.Database, options: pycolmap.IncrementalPipelineOptions
) -> list[SparseModel]:
    """Run the incremental mapper, and return its models, largest first."""
    found, events = pycolmap.ReconstructionManager(), pycolmap.IncrementalPipelineCallback
    with step("Solving cameras", database.num_images()) as advance:
        pipeline = pycolmap.IncrementalPipeline(options, database, found)
        pipeline.add_callback(events.INITIAL_IMAGE_PAIR_REG_CALLBACK, lambda: advance(2))
        pipeline.add_callback(events.NEXT_IMAGE_REG_CALLBACK, lambda: advance(1))
        pipeline.add_callback(events.NEXT_IMAGE_REG_CALLBACK, lambda: _adjust_if_large(found, options))
        pipeline.run()
    models = [SparseModel.from_colmap(found.get(number)) for number in range(found.size())]
    return sorted((m for m in models if len(m.images) >= MIN_PHOTOS), key=lambda model: -len(model.images))


def _adjust_if_large(
    found: pycolmap.ReconstructionManager, options: pycolmap.IncrementalPipelineOptions
) -> None:
    """Take over the mapper's global adjustments, once the model is so large that it picks a slow solver."""
    model = found.get(found.size() - 1)
    options.ba_global_max_refinements = int(model.num_reg_images() < _LARGE_MODEL)
    if model.num_reg_images() in (round(_LARGE_MODEL * _GROWTH**times) for times in range(1, 6)):
        adjustment = options.get_global_bundle_adjustment()
        adjustment.ceres.max_num_images_direct_sparse_cpu_solver = MAX_PHOTOS
        bundle_adjust(model, adjustment)


def _write_photos(
    database: pycolmap.Database, lenses: Sequence[pycolmap.Camera], pixels: Sequence[Array]
) -> None:
    for image_id, (lens, keypoints) in enumerate(zip(lenses, pixels, strict=True), 1):
        if not database.exists_camera(lens.camera_id):
            database.write_camera(lens, use_camera_id=True)
            rig = pycolmap.Rig(rig_id=lens.camera_id)
            rig.add_ref_sensor(lens.sensor_id)
            database.write_rig(rig, use_rig_id=True)
        image = pycolmap.Image(name=str(image_id), camera_id=lens.camera_id, image_id=image_id)
        database.write_image(image, use_image_id=True)
        frame = pycolmap.Frame(frame_id=image_id, rig_id=lens.camera_id)
        frame.add_data_id(image.data_id)
        database.write_frame(frame, use_frame_id=True)
        database.write_keypoints(image_id, keypoints.astype(np.float32))


def _mapper_options(downscale: float, free_focal: bool, factory: bool) -> pycolmap.IncrementalPipelineOptions:
    options = pycolmap.IncrementalPipelineOptions(
        num_threads=1,  # with more, sums are taken in varying order, and the same photos give other defects
        random_seed=SEED,
        extract_colors=False,
        min_model_size=MIN_PHOTOS,
        structure_less_registration_fallback=False,
        ba_refine_focal_length=free_focal,
        ba_refine_extra_params=not factory,
        ba_global_frames_ratio=_GROWTH,
        ba_global_points_ratio=_GROWTH,
        # Adjusting everything at fixed intervals too would take time as the square of the flight.
        ba_global_frames_freq=_NEVER,
        ba_global_points_freq=_NEVER,
        # These adjustments need only keep the block in shape. A thorough one follows.
        ba_global_max_refinements=1,
        ba_global_max_num_iterations=12,
        ba_local_max_num_iterations=8,
        ba_global_function_tolerance=1e-4,
        ba_local_max_refinements=1,
        ba_local_function_tolerance=1e-3,
    )
    options.mapper.init_min_tri_angle = 8
    options.mapper.abs_pose_min_num_inliers = MIN_MATCHES  # bridges a photo that is missing from an orbit
    options.triangulation.ignore_two_view_tracks = False  # at the edge of a flight there are no others
    for name in ("init_max_error", "abs_pose_max_error", "filter_max_reproj_error"):
        setattr(options.mapper, name, getattr(options.mapper, name) * downscale)
    options.triangulation.merge_max_reproj_error *= downscale
    options.triangulation.complete_max_reproj_error *= downscale
    return options
