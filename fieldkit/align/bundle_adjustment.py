"""This module sets up and runs bundle adjustment in pycolmap."""

import numpy as np
import pycolmap

from fieldkit.read.card import MAX_PHOTOS

_VARIED_VIEWS_DEG = 12
_PHOTOS_PER_LENS = 8  # the fewest that fix its principal point


def adjustment_options(
    model: pycolmap.Reconstruction, downscale: float, *, free_focal: bool, factory: bool
) -> pycolmap.BundleAdjustmentOptions:
    """Return options that free the lens as far as the flight can determine it, or ``free_focal`` asks."""
    # Seen all from one direction, a longer lens and a deeper scene look the same.
    forward = np.array([model.image(i).viewing_direction() for i in model.reg_image_ids()])
    varied = bool(np.linalg.norm(forward.mean(0)) < np.cos(np.radians(_VARIED_VIEWS_DEG)))
    options = pycolmap.BundleAdjustmentOptions(
        refine_focal_length=varied or free_focal,
        refine_principal_point=varied and model.num_reg_images() >= _PHOTOS_PER_LENS * model.num_cameras(),
        refine_extra_params=not factory,
        print_summary=False,
    )
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = 0.5 * downscale
    # COLMAP's choice for large blocks, conjugate gradients, is slower, as a flight's equations are sparse.
    options.ceres.max_num_images_direct_sparse_cpu_solver = MAX_PHOTOS
    options.ceres.solver_options.num_threads = 1
    options.ceres.solver_options.function_tolerance = 1e-5
    options.ceres.solver_options.max_num_iterations = 30
    return options


def adjustment_config(model: pycolmap.Reconstruction) -> pycolmap.BundleAdjustmentConfig:
    config = pycolmap.BundleAdjustmentConfig()
    for image_id in model.reg_image_ids():
        config.add_image(image_id)
    return config


def bundle_adjust(model: pycolmap.Reconstruction, options: pycolmap.BundleAdjustmentOptions) -> None:
    config = adjustment_config(model)
    config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    pycolmap.create_default_bundle_adjuster(options, config, model).solve()
    model.update_point_3d_errors()
