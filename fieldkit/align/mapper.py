"""This module runs pycolmap's incremental mapper, on one core so that its result repeats."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pycolmap

from fieldkit.align.block import SEED
from fieldkit.align.bundle_adjustment import adjustment_options, bundle_adjust
from fieldkit.align.matching import MIN_MATCHES
from fieldkit.align.sparse import SparseModel
from fieldkit.align.view_graph import ViewGraph
from fieldkit.core.progress import step
from fieldkit.core.tasks import raise_if_cancelled
from fieldkit.read.card import MAX_PHOTOS, MIN_PHOTOS

pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)

_GROWTH = 1.4  # of a model, between global adjustments
_LARGE_MODEL = 1000  # photos
_NEVER = 10**9
_SEAM_PX = 8


@dataclass(frozen=True)
class MapperSetup:
    downscale: float  # full-size pixels to a matched one, by which every tolerance grows
    free_focal: bool
    factory: bool  # the maker has calibrated the distortion


def map_photos(
    graph: ViewGraph, setup: MapperSetup, after_each_photo: Callable[[], None] = lambda: None
) -> list[SparseModel]:
    """Return the models that the photos make, largest first.

    They are calibrated too, since a focal tag that is 4% off would leave a loop 14 degrees open.
    """
    pipeline = _create_pipeline(graph, setup)
    _run(pipeline, after_each_photo)
    return [adjust_roughly(model, setup) for model in _read_models(pipeline)]


def complete_model(graph: ViewGraph, start: SparseModel | None, setup: MapperSetup) -> list[SparseModel]:
    """Triangulate all tracks from the cameras of ``start``, then map the photos that it lacks."""
    with step("Placing tie points", len(graph.pixels)) as advance:
        pipeline = _create_pipeline(graph, setup)
        if start:
            _triangulate(pipeline, start, lambda: advance(1))
        if not start or len(start.images) < pipeline.database_cache.num_images():
            _run(pipeline, lambda: advance(1))
        return _read_models(pipeline)


def adjust_roughly(sparse: SparseModel, setup: MapperSetup) -> SparseModel:
    """Adjust a model and, if its views allow, its focal lengths. Even points that are far off pull on it."""
    model = sparse.to_colmap()
    options = adjustment_options(model, setup.downscale, free_focal=setup.free_focal, factory=setup.factory)
    options.refine_principal_point = False  # some photos may still be upside down
    options.ceres.loss_function_scale = _SEAM_PX * setup.downscale
    options.ceres.solver_options.function_tolerance = 1e-3
    bundle_adjust(model, options)
    return SparseModel.from_colmap(model)


def _create_pipeline(graph: ViewGraph, setup: MapperSetup) -> pycolmap.IncrementalPipeline:
    pycolmap.set_random_seed(SEED)  # Each thread has its own state, which an earlier task may have moved.
    # The database stays in memory: on Windows, COLMAP opens only paths that fit the system's code page.
    with pycolmap.Database.open(":memory:") as database:
        _write_photos(database, graph)
        verified = pycolmap.TwoViewGeometryConfiguration.UNCALIBRATED  # the mapper reads only the matches
        for (i, j), inliers in graph.matches.items():
            geometry = pycolmap.TwoViewGeometry(config=verified, inlier_matches=inliers)
            database.write_two_view_geometry(i + 1, j + 1, geometry)
        return pycolmap.IncrementalPipeline(
            _mapper_options(setup), database, pycolmap.ReconstructionManager()
        )


def _run(pipeline: pycolmap.IncrementalPipeline, after_each_photo: Callable[[], None]) -> None:
    # A callback that held the pipeline would keep it in memory for ever.
    found, options = pipeline.reconstruction_manager, pipeline.options
    event = pycolmap.IncrementalPipelineCallback.NEXT_IMAGE_REG_CALLBACK
    pipeline.add_callback(event, raise_if_cancelled)
    pipeline.add_callback(event, after_each_photo)
    pipeline.add_callback(event, lambda: _adjust_if_large(found, options))
    if found.size():
        _adjust_if_large(found, options)
    pipeline.run()


def _read_models(pipeline: pycolmap.IncrementalPipeline) -> list[SparseModel]:
    found = pipeline.reconstruction_manager
    models = [SparseModel.from_colmap(found.get(number)) for number in range(found.size())]
    return sorted((m for m in models if len(m.images) >= MIN_PHOTOS), key=lambda model: -len(model.images))


def _triangulate(
    pipeline: pycolmap.IncrementalPipeline, start: SparseModel, after_each_photo: Callable[[], None]
) -> None:
    """Give the pipeline a model to go on from, with these cameras and the tie points that fit them."""
    found, options = pipeline.reconstruction_manager, pipeline.options
    model, mapper = found.get(found.add()), pycolmap.IncrementalMapper(pipeline.database_cache)
    model.load(pipeline.database_cache)
    for camera_id, (*_, params) in start.lenses.items():
        model.camera(camera_id).params = params.tolist()
    for image_id, (_, pose) in start.images.items():
        model.frame(image_id).rig_from_world = pycolmap.Rigid3d(pose)
        model.register_frame(image_id)
    mapper.begin_reconstruction(model)
    for image_id in start.images:
        mapper.triangulate_image(options.get_triangulation(), image_id)
        after_each_photo()
    mapper.complete_and_merge_tracks(options.get_triangulation())
    mapper.filter_points(options.get_mapper())
    mapper.end_reconstruction(discard=False)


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


def _write_photos(database: pycolmap.Database, graph: ViewGraph) -> None:
    for index, keypoints in graph.pixels.items():
        image_id, lens = index + 1, pycolmap.Camera(**graph.lenses[index])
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


def _mapper_options(setup: MapperSetup) -> pycolmap.IncrementalPipelineOptions:
    options = pycolmap.IncrementalPipelineOptions(
        num_threads=1,  # with more, sums are taken in varying order, and the same photos give other defects
        random_seed=SEED,
        extract_colors=False,
        min_model_size=MIN_PHOTOS,
        structure_less_registration_fallback=False,
        ba_refine_focal_length=setup.free_focal,
        ba_refine_extra_params=not setup.factory,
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
        setattr(options.mapper, name, getattr(options.mapper, name) * setup.downscale)
    options.triangulation.merge_max_reproj_error *= setup.downscale
    options.triangulation.complete_max_reproj_error *= setup.downscale
    return options
