"""The quick search for the cameras that frame some points misses none."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fieldkit.core.camera import Camera, Lens
from fieldkit.surfaces.visibility import Visibility, find_in_view

LENSES = [
    Lens(800, 600, 2000, 2000, 300, 350),
    Lens(800, 600, 450, 450, 400, 300, (-0.2, 0.04, 0.002, 0.001, 0)),
    Lens(800, 600, 340, 340, 400, 300, fisheye=True),
]


@pytest.mark.parametrize("spread", [0, 0.5, 8])
def test_it_gives_the_same_cameras_as_projecting_into_every_one(spread):
    rng = np.random.default_rng(0)
    rotations = Rotation.from_quat(rng.normal(size=(300, 4))).as_matrix()
    cameras = [
        Camera(str(n), Path(), LENSES[n % 3], turn, rng.normal(0, 10, 3)) for n, turn in enumerate(rotations)
    ]
    visibility = Visibility(cameras, None)
    for _ in range(5):
        xyz = (rng.normal(0, 10, 3) + rng.normal(0, spread, (20, 3))).astype(np.float32)
        framing = [n for n, one in enumerate(cameras) if (one.lens.margin_px(*one.project(xyz)) > 0).any()]
        assert framing and visibility.find_framing(xyz) == framing


@pytest.mark.parametrize("lens", LENSES)
def test_the_cone_holds_every_point_in_the_photo_and_under_half_of_the_rest(lens):
    camera = Camera("", Path(), lens, np.eye(3), np.zeros(3))
    xyz = np.random.default_rng(0).normal(size=(20_000, 3)).astype(np.float32)
    own = find_in_view(camera, xyz)
    assert np.isin(np.flatnonzero(lens.margin_px(*camera.project(xyz)) > 0), own).all()
    assert len(own) < len(xyz) / 2 or lens.fisheye
