"""A polygonal tower, from made facets."""

import numpy as np

from fieldkit.core.shapes import Plane
from fieldkit.surfaces.growing import Face, OrientedSurfels
from fieldkit.surfaces.prisms import find_prism_faces


def test_a_turret_is_found_although_one_facet_runs_on_into_a_parapet():
    shaft, parapet = np.mgrid[-0.7:0.71:0.1, 0:15:0.1, 0:1], np.mgrid[-3:3:0.1, 15:15.5:0.1, 0:1]
    shaft, parapet = (one.reshape(3, -1).T for one in (shaft, parapet))
    facets, xyz, normals = [], np.empty((0, 3)), np.empty((0, 3))
    for turn, uvw in zip(np.radians([-45, 0, 45]), (shaft, np.vstack([shaft, parapet]), shaft), strict=True):
        normal = np.array([np.sin(turn), -np.cos(turn), 0])
        plane = Plane.facing(normal, 0.7 / np.tan(np.pi / 8) * normal)
        facets.append(Face("wall", plane, len(xyz) + np.arange(len(uvw))))
        xyz, normals = np.vstack([xyz, plane.to_local(uvw)]), np.vstack([normals, [normal] * len(uvw)])
    every = np.ones(len(xyz), bool)
    tower = next(find_prism_faces(facets, OrientedSurfels(xyz, normals, every, 0.1, ~every), every))
    assert np.allclose(np.linalg.norm(np.diff(tower.shape.corners, axis=0), axis=1), [1.4] * 3, atol=0.02)
