"""A block is a set of photos that were solved together. This module adjusts one and reads it out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pycolmap
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from fieldkit.align.alignment import Accuracy, Alignment
from fieldkit.align.bundle_adjustment import adjustment_config, adjustment_options, bundle_adjust
from fieldkit.align.sensor import is_factory_calibrated, to_sensor, to_stored
from fieldkit.align.targets import Target
from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera, Lens
from fieldkit.core.crs import SiteFrame
from fieldkit.read.photos import Photo

SEED = 0
_MIN_TIE_POINTS = 20
_VARIED_RANGE = 0.1  # of the distance to the subject
_STRONG_PHOTO, _STRONG_PAIR = 150, 30  # tie points that are seen three times or more
_CONTROL_WEIGHT = 10  # a surveyed target counts as this many tie points


@dataclass(frozen=True)
class Block:
    model: pycolmap.Reconstruction  # in which photo ``i`` is the image with id ``i + 1``
    photos: Sequence[Photo]  # of the whole flight
    downscale: float  # full-size pixels to a matched one, by which every tolerance grows
    turns: Sequence[int]  # for each photo, clockwise quarter turns from its stored pixels to the model's
    free_focal: bool  # the headers give no focal length, or one that the photos refute

    @property
    def solved(self) -> list[int]:
        """Return the indices of the photos that are registered with enough tie points."""
        model = self.model
        return sorted(i - 1 for i in model.reg_image_ids() if model.image(i).num_points3D >= _MIN_TIE_POINTS)

    def alignment(self) -> Alignment:
        """Return the cameras and tie points as they stand, in the block's own frame."""
        model, point_ids = self.model, np.array(sorted(self.model.point3D_ids()))
        cameras, seen = [], []
        for index in self.solved:
            image, photo = model.image(index + 1), self.photos[index]
            lens = _lens_from_colmap(model.camera(image.camera_id))
            rotation = image.cam_from_world().rotation.matrix()
            camera = Camera(photo.name, photo.path, lens, rotation, image.projection_center())
            cameras.append(to_stored(camera, self.turns[index]))
            observed = [point.point3D_id for point in image.get_observation_points2D()]
            seen.append(np.unique(np.searchsorted(point_ids, observed)))
        points = np.array([model.point3D(point_id).xyz for point_id in point_ids])
        accuracy = Accuracy("no position and no scale", "arbitrary", model.compute_mean_reprojection_error())
        return Alignment(SiteFrame(None, np.zeros(3), scaled=False), cameras, points, seen, accuracy)

    def adjust(self) -> None:
        """Run a free-network bundle adjustment, on the tie points alone."""
        options = self._options()
        options.ceres.solver_options.function_tolerance = 1e-4  # Past this, cameras barely move.
        with _excluding_points(self.model, _find_redundant_two_view_points(self.model)):
            bundle_adjust(self.model, options)
        self._filter_points()

    def adjust_to_gnss(self, indices: Array, xyz_local: Array, sigma_m: Array) -> None:
        """Run a bundle adjustment with GNSS position priors on the photos with these indices."""
        options = pycolmap.PosePriorBundleAdjustmentOptions()
        options.alignment_ransac.random_seed = SEED
        options.ceres.prior_position_loss_function_type = pycolmap.LossFunctionType.CAUCHY
        priors = [
            pycolmap.PosePrior(
                corr_data_id=self.model.image(index + 1).data_id,
                position=position,
                position_covariance=np.diag(sigma**2),
                coordinate_system=pycolmap.PosePriorCoordinateSystem.CARTESIAN,
            )
            for index, position, sigma in zip(indices.tolist(), xyz_local, sigma_m, strict=True)
        ]
        adjustment, config = self._options(), adjustment_config(self.model)
        adjustment.refine_focal_length |= self._has_varied_range(indices)
        pycolmap.create_pose_prior_bundle_adjuster(adjustment, options, config, priors, self.model).solve()
        self._filter_points()

    def adjust_to_control(self, placed: Alignment, targets: Sequence[Target]) -> None:
        """Move the block to where ``placed`` has it, then bundle-adjust it with fixed control points."""
        model, config = self.model, adjustment_config(self.model)
        if moved := pycolmap.estimate_sim3d(self.alignment().points_local, placed.points_local):
            model.transform(moved)
        if _are_well_spread(targets):
            for camera in model.cameras.values():
                _free_aspect_and_decentring(camera)
        indices = {self.photos[index].name: index for index in self.solved}
        for target in list(targets) * _CONTROL_WEIGHT:
            track = pycolmap.Track()
            for name, pixel in target.marks.items():
                image = model.image((index := indices[name]) + 1)
                [turned] = to_sensor(np.add([pixel], 0.5), self.photos[index], self.turns[index])
                image.points2D.append(pycolmap.Point2D(turned))
                track.add_element(image.image_id, image.num_points2D() - 1)
            config.add_constant_point(model.add_point3D(target.xyz_surveyed, track))
        options = self._options()
        options.ceres.loss_function_type = pycolmap.LossFunctionType.SOFT_L1  # the control may start far off
        pycolmap.create_default_bundle_adjuster(options, config, model).solve()
        self._filter_points()

    def _options(self) -> pycolmap.BundleAdjustmentOptions:
        factory = is_factory_calibrated(self.photos)
        return adjustment_options(self.model, self.downscale, free_focal=self.free_focal, factory=factory)

    def _has_varied_range(self, indices: Array) -> bool:
        """Positions at several distances from the subject give the focal length, even from one side."""
        images = [self.model.image(index + 1) for index in indices.tolist()]
        forward = np.mean([image.viewing_direction() for image in images], axis=0)
        along = np.array([image.projection_center() for image in images]) @ forward
        distance = self.model.compute_centroid() @ forward - np.median(along)
        return bool(along.std() > _VARIED_RANGE * abs(distance))

    def _filter_points(self) -> None:
        pycolmap.ObservationManager(self.model).filter_all_points3D(2 * self.downscale, 1.5)
        self.model.update_point_3d_errors()


@contextmanager
def _excluding_points(model: pycolmap.Reconstruction, point_ids: Sequence[int]) -> Iterator[None]:
    """Take these two-view points out of the model, and afterwards triangulate them again."""
    tracks = []
    for point_id in point_ids:
        tracks.append([(seen.image_id, seen.point2D_idx) for seen in model.point3D(point_id).track.elements])
        model.delete_point3D(point_id)
    yield
    images = {image_id: model.image(image_id) for image_id in model.reg_image_ids()}
    poses = {image_id: image.cam_from_world().matrix() for image_id, image in images.items()}
    rays = {
        i: model.camera(image.camera_id).cam_from_img(np.reshape([p.xy for p in image.points2D], (-1, 2)))
        for i, image in images.items()
    }
    for track in tracks:
        (i, first), (j, second) = track
        xyz = pycolmap.triangulate_point(poses[i], poses[j], rays[i][first], rays[j][second])
        if xyz is not None:
            model.add_point3D(xyz, pycolmap.Track([pycolmap.TrackElement(*seen) for seen in track]))


def _find_redundant_two_view_points(model: pycolmap.Reconstruction) -> list[int]:
    """Return the points that only two photos see, where better points hold those photos together.

    A window that is matched to its neighbour fits two views well enough to pass, and bends the block.
    """
    images = [model.image(image_id) for image_id in model.reg_image_ids()]
    seen = ((n, p.point3D_id) for n, image in enumerate(images) for p in image.get_observation_points2D())
    rows, point_ids = np.fromiter(seen, (np.int32, 2)).T
    shape = len(images), point_ids.max(initial=0) + 1
    visibility = csr_array((np.ones(len(rows)), (rows, point_ids)), shape)
    views = np.bincount(point_ids, minlength=visibility.shape[1])
    shared = visibility[:, views > 2] @ visibility[:, views > 2].T
    count, group = connected_components(shared >= _STRONG_PAIR, directed=False)
    group = np.where(shared.diagonal() >= _STRONG_PHOTO, group, count + np.arange(len(images)))
    twice = np.flatnonzero(views[point_ids] == 2)
    first, second = twice[np.argsort(point_ids[twice], kind="stable")].reshape(-1, 2).T
    return point_ids[first][group[rows[first]] == group[rows[second]]].tolist()


def _are_well_spread(targets: Sequence[Target]) -> bool:
    xyz = np.array([target.xyz_surveyed for target in targets])
    length, breadth, _ = np.linalg.svd(xyz - xyz.mean(0), compute_uv=False)
    return len(targets) >= 5 and bool(breadth > 0.15 * length)


def _free_aspect_and_decentring(camera: pycolmap.Camera) -> None:
    """Free these parameters, which photos alone barely fix. At zero they bend the block to its control."""
    if camera.model == pycolmap.CameraModelId.RADIAL:
        focal, *centre_and_radial = camera.params
        camera.model, camera.params = pycolmap.CameraModelId.OPENCV, [focal, focal, *centre_and_radial, 0, 0]


def _lens_from_colmap(camera: pycolmap.Camera) -> Lens:
    k1, k2, p1, p2, k3 = [*map(float, camera.params[camera.extra_params_idxs()]), 0, 0, 0][:5]
    fx, fy = camera.focal_length_x, camera.focal_length_y
    cx, cy = camera.principal_point_x - 0.5, camera.principal_point_y - 0.5
    return Lens(camera.width, camera.height, fx, fy, cx, cy, (k1, k2, p1, p2, k3))
