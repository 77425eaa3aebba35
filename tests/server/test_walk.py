"""The walk over a surface ends, and leaves nothing out."""

import shapely
from hypothesis import given
from hypothesis import strategies as st

from fieldkit.server.looking import choose_next_view

BOUNDS = (0, 100, 12, 105)
_CORNER = st.tuples(st.integers(0, 12), st.integers(100, 105))


@given(st.lists(_CORNER, min_size=3, max_size=8), st.floats(1.5, 20), st.floats(1, 8))
def test_each_view_shows_something_new_until_all_is_seen(corners, width, height):
    unlooked = shapely.MultiPoint(corners).convex_hull.buffer(0.2) & shapely.box(*BOUNDS)
    for _ in range(9 * 6 + 1):  # as many as the smallest views need to cover the bounds
        if not (centre := choose_next_view(unlooked, BOUNDS, (width, height))):
            break
        x, y = centre
        view = shapely.box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        assert (unlooked & view).area > 0
        unlooked -= view
    assert unlooked.is_empty
