"""This module tests occlusion by casting rays at a mesh, for carving that surfels cover too coarsely."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera
from fieldkit.core.crs import SiteFrame
from fieldkit.core.errors import InputError
from fieldkit.core.extras import import_open3d
from fieldkit.dense.cloud import Cloud
from fieldkit.dense.stereo import pixel_rays
from fieldkit.dense.surfels import Surfels

_BUFFER_PX = 960
_SUFFIXES = (".ply", ".obj", ".stl", ".off")


@dataclass(frozen=True)
class MeshOccluder:
    vertices_local: Array
    triangles: Array
    slack: float

    @cached_property
    def _scene(self) -> Any:
        scene = import_open3d().t.geometry.RaycastingScene()
        scene.add_triangles(self.vertices_local.astype(np.float32), self.triangles.astype(np.uint32))
        return scene

    def depth_buffer(self, camera: Camera) -> Array:
        lens = camera.lens.shrink(_BUFFER_PX)
        directions = pixel_rays(lens) @ camera.rotation
        rays = np.dstack([np.broadcast_to(camera.centre, directions.shape), directions]).astype(np.float32)
        return self._scene.cast_rays(rays)["t_hit"].numpy()  # with z = 1 along the view, t is the depth

    def distance(self, xyz_local: Array) -> Array:
        return self._scene.compute_distance(np.ascontiguousarray(xyz_local, np.float32)).numpy()


def load_mesh(path: Path, frame: SiteFrame, surfels: Surfels) -> MeshOccluder:
    """Load the user's mesh, which must be in site coordinates and lie on the cloud."""
    if not path.is_file() or path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: give an existing mesh, as PLY, OBJ, STL or OFF.")
    mesh = import_open3d().io.read_triangle_mesh(path)
    if not mesh.has_triangles():
        raise InputError(f"{path} holds no triangles, or is damaged.")
    vertices_local = np.asarray(mesh.vertices) - frame.origin
    occluder = MeshOccluder(vertices_local, np.asarray(mesh.triangles), surfels.spacing)
    if np.mean(occluder.distance(surfels.xyz_local[::20]) < surfels.spacing) < 0.2:
        raise InputError(
            f"{path} does not lie on the site. Export it in the site's coordinates, with no shift, as a PLY "
            "in double precision."
        )
    return occluder


def reconstruct_mesh(cloud: Cloud, surfels: Surfels, normal: Array) -> MeshOccluder:
    """Reconstruct a Poisson mesh of the cloud, and trim what the method invents far from any point."""
    o3d = import_open3d()
    points = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(cloud.xyz_local.astype(float)))
    points.normals = o3d.utility.Vector3dVector(normal[surfels.of_point].astype(float))
    depth = int(np.clip(np.ceil(np.log2(np.ptp(cloud.xyz_local, axis=0).max() / surfels.spacing)), 5, 11))
    mesh = o3d.geometry.TriangleMesh.create_from_point_cloud_poisson(points, depth=depth, n_threads=1)[0]
    gap = np.asarray(o3d.geometry.PointCloud(mesh.vertices).compute_point_cloud_distance(points))
    mesh.remove_vertices_by_mask(gap > 1.5 * surfels.spacing)
    return MeshOccluder(np.asarray(mesh.vertices), np.asarray(mesh.triangles), surfels.spacing)
