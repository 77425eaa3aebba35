"""The stages share each decoding of a photo."""

import os

import numpy as np
import pytest
from ortho.made_wall import photograph
from PIL import Image

from fieldkit.read import photo_cache
from fieldkit.read.photo_cache import forget_photos, load_photo
from fieldkit.read.photos import decode_photo


@pytest.fixture
def decodings(monkeypatch):
    calls = []

    def count(path, *size, **options):
        calls.append(path)
        return decode_photo(path, *size, **options)

    forget_photos()
    monkeypatch.setattr(photo_cache, "decode_photo", count)
    return calls


def test_every_small_size_comes_from_one_decoding_and_fits_the_reduced_lens(tmp_path, decodings):
    camera = photograph(tmp_path, 0)
    for side, grey in ((1000, True), (333, False), (256, False)):
        pixels, plain = load_photo(camera, side, grey=grey), decode_photo(camera.path, side, grey=grey)
        assert pixels.shape == plain.shape and np.abs(pixels - plain.astype(int)).mean() < 2
    assert len(decodings) == 1


def test_a_photo_is_decoded_again_only_if_it_was_replaced_or_pushed_out(tmp_path, decodings, monkeypatch):
    first, second = photograph(tmp_path, 0), photograph(tmp_path, 1)
    assert load_photo(first) is load_photo(first)
    Image.new("RGB", (first.lens.width, first.lens.height)).save(first.path)
    os.utime(first.path, (1, 1))
    assert not load_photo(first).any()
    monkeypatch.setattr(photo_cache, "_MAX_BYTES", 1)
    load_photo(second), load_photo(first)
    assert decodings == [first.path, first.path, second.path, first.path]
