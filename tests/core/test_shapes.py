import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldkit.core.shapes import Plane, Prism, Round, parse_shape

angles = st.floats(0, 2 * np.pi)
axes = angles.map(lambda turn: Plane.facing(np.array([np.cos(turn), np.sin(turn), 0]), np.zeros(3)).axes)
tapers = st.sampled_from([0, 0.2, -0.3, 0.8])
rounds = st.builds(Round, st.just(np.array([3.0, -2, 1])), axes, st.floats(2, 20), tapers, st.booleans())
places = st.tuples(st.floats(-2, 2), st.floats(-1, 1), st.floats(-0.3, 0.3)).map(np.array)


@given(rounds, places)
def test_a_point_comes_back_from_the_sheet(shape, uvw):
    assert shape.to_uvw(shape.to_local(uvw)) == pytest.approx(uvw, abs=1e-9)


@given(rounds, places, angles)
def test_unrolling_neither_stretches_nor_mirrors(shape, uvw, direction):
    uvw[2], step = 0, 1e-4
    here = shape.to_local(uvw)
    right, up = (shape.to_local(uvw + step * axis) - here for axis in np.eye(3)[:2])
    along = np.cos(direction) * right + np.sin(direction) * up
    assert np.linalg.norm(along) == pytest.approx(step, rel=1e-3)
    assert np.cross(right, up) @ shape.outward(uvw[:2]) == pytest.approx(step**2, rel=1e-2)


@given(st.integers(5, 12), angles, st.floats(0.01, 0.99), st.floats(0, 0.3))
def test_a_prism_unrolls_facet_by_facet_and_survives_its_description(sides, turn, share, w):
    turns = turn + 2 * np.pi * np.arange(4) / sides
    prism = Prism(np.array([3.0, -2, 1]), 4 * np.column_stack([np.cos(turns), np.sin(turns)]))
    assert prism.girth == pytest.approx(3 * 8 * np.sin(np.pi / sides))
    xyz = prism.to_local(uvw := np.array([[share * prism.girth, 2, w]]))
    assert parse_shape(prism.describe(np.zeros(3))).to_uvw(xyz) == pytest.approx(uvw, abs=1e-9)
    assert prism.outward(uvw[:, :2])[0] @ (xyz[0] - prism.origin_local) == pytest.approx(
        4 * np.cos(np.pi / sides) + w
    )


def test_the_first_and_last_points_of_a_ring_stay_the_same_to_the_last_bit():
    rng = np.random.default_rng(0)
    for count in range(2, 70):
        plane, ring = Plane.facing(rng.normal(size=3), rng.normal(size=3)), np.tile(rng.random(3), (count, 1))
        assert len(np.unique(plane.to_uvw(plane.to_local(ring)), axis=0)) == 1
