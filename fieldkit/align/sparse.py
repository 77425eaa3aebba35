"""This module holds a sparse model as plain arrays, since on Windows COLMAP cannot open every path."""

from dataclasses import dataclass, replace

import numpy as np
import pycolmap

from fieldkit.core.arrays import Array


@dataclass(frozen=True)
class SparseModel:
    lenses: dict[int, tuple[str, int, int, Array]]  # COLMAP's model, width, height and parameters, by id
    images: dict[int, tuple[int, Array]]  # the lens's id and the 3 x 4 camera-from-world, by id
    xyz: Array
    # These have one row for each observation, in the order of the points.
    point: Array
    image: Array
    pixel: Array

    @classmethod
    def from_colmap(cls, model: pycolmap.Reconstruction) -> "SparseModel":
        images = [model.image(image_id) for image_id in sorted(model.reg_image_ids())]
        lenses = [model.camera(camera_id) for camera_id in sorted({image.camera_id for image in images})]
        seen = ((p.point3D_id, i.image_id, *p.xy) for i in images for p in i.get_observation_points2D())
        rows = np.fromiter(seen, (float, 4))
        rows = rows[np.lexsort(rows.T[::-1])]
        point_ids, point = np.unique(rows[:, 0].astype(int), return_inverse=True)
        return cls(
            {c.camera_id: (c.model.name, c.width, c.height, np.array(c.params)) for c in lenses},
            {i.image_id: (i.camera_id, i.cam_from_world().matrix()) for i in images},
            np.reshape([model.point3D(point_id).xyz for point_id in point_ids], (-1, 3)),
            point,
            rows[:, 1].astype(int),
            rows[:, 2:],
        )

    def to_colmap(self) -> pycolmap.Reconstruction:
        model, keypoint = pycolmap.Reconstruction(), np.zeros(len(self.image), int)
        for camera_id, (kind, width, height, params) in self.lenses.items():
            lens = pycolmap.Camera(camera_id=camera_id, model=kind, width=width, height=height, params=params)
            model.add_camera_with_trivial_rig(lens)
        for image_id, own in self._rows_by_image().items():
            (camera_id, pose), keypoint[own] = self.images[image_id], np.arange(len(own))
            image = pycolmap.Image(str(image_id), self.pixel[own], camera_id, image_id)
            model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(pose))
        elements = list(map(pycolmap.TrackElement, self.image.tolist(), keypoint.tolist()))
        starts = np.searchsorted(self.point, np.arange(len(self.xyz) + 1)).tolist()
        for xyz, start, end in zip(self.xyz, starts, starts[1:], strict=False):
            model.add_point3D(xyz, pycolmap.Track(elements[start:end]))
        return model

    def subsample(self, points_per_photo: int) -> "SparseModel":
        """Keep about that many points in each photo, preferring those seen three times or more."""
        rank = (np.bincount(self.point) < 3) + np.random.default_rng(0).random(len(self.xyz))
        kept = np.zeros(len(self.xyz), bool)
        for own in map(self.point.take, self._rows_by_image().values()):
            kept[own[np.argsort(rank[own])[:points_per_photo]]] = True
        rows = kept[self.point]
        point = (np.cumsum(kept) - 1)[self.point[rows]]
        return replace(self, xyz=self.xyz[kept], point=point, image=self.image[rows], pixel=self.pixel[rows])

    def turn_upside_down(self, image_ids: list[int]) -> "SparseModel":
        """Return the model with the pixels and the poses of these images turned by 180 degrees."""
        images, pixel, rows = dict(self.images), self.pixel.copy(), self._rows_by_image()
        for image_id in image_ids:
            camera_id, pose = images[image_id]
            images[image_id] = camera_id, np.diag([-1, -1, 1]) @ pose
            own = rows[image_id]
            pixel[own] = self.lenses[camera_id][1:3] - pixel[own]
        return replace(self, images=images, pixel=pixel)

    def _rows_by_image(self) -> dict[int, Array]:
        order, ids = np.argsort(self.image, kind="stable"), sorted(self.images)
        return dict(zip(ids, np.split(order, np.searchsorted(self.image[order], ids[1:])), strict=True))
