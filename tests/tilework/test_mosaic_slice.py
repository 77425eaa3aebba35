import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fieldkit.tilework.mosaic_slice import ARRANGEMENTS, arrangements, mix, mixes

FRAME = (70, 40, 30)


def tile_of(letters, clay=(190, 120, 80)):
    tile = np.full((72, 96, 3), FRAME, np.uint8)
    tile[6:-6, 6:-6] = clay
    for letter, left in zip(letters, (15, 57), strict=True):
        cv2.putText(
            tile, letter, (left, 48), cv2.FONT_HERSHEY_SIMPLEX, 1.2, np.multiply(clay, 0.5).tolist(), 3
        )
    return tile


def test_the_eight_arrangements_are_those_that_their_names_say():
    tile = tile_of("FR")
    figures = {"A": tile[:, 6:48], "B": tile[:, 48:-6]}
    for name, arranged in zip(ARRANGEMENTS, arrangements(tile), strict=True):
        pair = [figures[c][:, :: -1 if f"{c}'" in name else 1] for c in name.replace("'", "")]
        np.testing.assert_array_equal(arranged, np.hstack([tile[:, :6], *pair, tile[:, -6:]]))


def test_no_join_shows_on_a_tile_lit_from_one_side():
    tile = np.broadcast_to(np.linspace(60, 220, 128)[:, None], (128, 128, 3)).astype(np.uint8)
    # Set in with no blend, a mirrored half would step by 80 grey levels.
    assert max(np.abs(np.diff(one.astype(int), axis=1)).max() for one in arrangements(tile)) < 18


def test_a_figure_from_another_tile_takes_on_the_colours_and_size_of_this_one():
    other = cv2.resize(tile_of("LP", clay=(150, 150, 110)), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    mixed, wanted = mix(tile_of("FR"), other), tile_of("FP")
    np.testing.assert_array_equal(mixed[:, :48], wanted[:, :48])
    error, unmatched = (
        np.abs(one.astype(int) - wanted)[10:-10, 52:-10].mean() for one in (mixed, other[::2, ::2])
    )
    assert error < 0.3 * unmatched
    assert np.corrcoef(mixed[10:-10, 52:-10, 0].ravel(), wanted[10:-10, 52:-10, 0].ravel())[0, 1] > 0.98


@given(
    st.lists(st.tuples(st.integers(4, 40), st.integers(4, 40)), min_size=1, max_size=3), st.integers(0, 99)
)
def test_mixes_of_any_tiles_say_where_they_came_from(shapes, seed):
    tiles = [np.random.default_rng(seed).integers(256, size=(*shape, 3), dtype=np.uint8) for shape in shapes]
    for made in mixes(tiles, 4, seed):
        first, *second = (tiles[index] for index in made.sources)
        within = arrangements(first)[ARRANGEMENTS.index(made.arrangement)]
        np.testing.assert_array_equal(made.rgb, mix(first, *second, made.arrangement) if second else within)
        assert made.rgb.shape == first.shape
