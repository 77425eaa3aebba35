"""The shortcuts of binary morphology give what the plain definitions give."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from fieldkit.core.masks import dilate_disk, distance_to, seeded_components

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40))


@given(MASKS, st.floats(0, 20))
def test_a_disk_reaches_every_pixel_within_its_radius(mask, radius):
    grown, distance = dilate_disk(mask, radius), distance_to(mask)
    assert grown[distance < radius - 1e-3].all()
    assert not grown[distance > radius + 1e-3].any()


@given(st.data(), MASKS)
def test_seeds_spread_through_their_components_alone(data, mask):
    seeds = data.draw(arrays(bool, mask.shape))
    spread = ndimage.binary_propagation(seeds & mask, np.ones((3, 3)), mask)
    assert np.array_equal(seeded_components(mask, seeds), spread)
