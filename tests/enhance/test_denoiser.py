import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fieldkit.core.boxes import Box
from fieldkit.core.errors import InputError
from fieldkit.enhance.denoiser import SHIPPED_MODEL, Denoiser
from fieldkit.enhance.enhancement import denoise_files, enhance_reader
from fieldkit.evaluate.samples import read_rgb


@pytest.fixture(scope="module")
def denoiser():
    return Denoiser()


def noisy(rgb, sigma):
    return np.random.default_rng(0).normal(rgb, sigma).round().clip(0, 255).astype(np.uint8)


def bricks(rows=160, columns=200):
    row, column = np.mgrid[:rows, :columns]
    joint = (row % 32 < 5) | ((column + row // 32 * 35) % 70 < 5)
    return cv2.GaussianBlur(
        np.where(joint[..., None], np.uint8([180, 175, 165]), np.uint8([150, 85, 65])), (0, 0), 0.8
    )


@pytest.fixture(scope="module")
def mosaic(data):
    return read_rgb(data / "art/getty-mosaics/images/cat14.jpg")[600:856, 600:856].copy()


@pytest.mark.parametrize(("sigma", "gain_db"), [(5, 5), (15, 8), (30, 8)])
def test_noise_is_gauged_and_most_of_it_removed(denoiser, sigma, gain_db):
    photo = noisy(bricks(), sigma)
    assert np.median(denoiser.noise_level(photo)) == pytest.approx(sigma, rel=0.15, abs=1.5)
    assert cv2.PSNR(denoiser.denoise(photo), bricks()) > cv2.PSNR(photo, bricks()) + gain_db


def test_a_clean_picture_is_left_alone(denoiser, mosaic):
    for clean in (bricks(), mosaic):
        assert cv2.PSNR(denoiser.denoise(clean), clean) > 55


def test_it_beats_non_local_means_on_a_real_mosaic(denoiser, mosaic):
    photo = noisy(mosaic, 25)
    peer = max(cv2.PSNR(cv2.fastNlMeansDenoising(photo, h=h), mosaic) for h in (10, 13, 16, 20))
    assert cv2.PSNR(denoiser.denoise(photo), mosaic) > peer + 1.5


def test_a_hairline_three_times_as_deep_as_the_noise_keeps_most_of_its_depth(denoiser):
    wall = np.full((96, 240, 3), 150, np.uint8)
    columns = np.arange(240)
    rows = np.rint(48 + 15 * np.sin(columns / 25)).astype(int)
    wall[rows, columns] -= 30
    restored = denoiser.denoise(noisy(wall, 10))
    assert np.median(restored) - restored[rows, columns].mean() > 0.6 * 30


def test_heavy_noise_leaves_a_faint_grain_with_no_colour(denoiser):
    wall = np.full((96, 96, 3), 128, np.uint8)
    left = denoiser.denoise(noisy(wall, 20)).astype(float) - wall
    brightness = left.mean(axis=2, keepdims=True)
    assert 2.5 < brightness.std() < 5
    assert (left - brightness).std() < 1.5


def test_a_black_gap_does_not_hide_the_noise_beside_it(denoiser):
    photo = noisy(bricks(), 10)
    photo[:, :120] = 0
    assert np.median(denoiser.noise_level(photo)[:, 120:]) == pytest.approx(10, rel=0.25)


@pytest.fixture(scope="module")
def by_box(denoiser):
    # The noise fades out to the left, so that the decision to leave pixels alone is tested too.
    photo = noisy(bricks(301, 603), np.linspace(0, 12, 603)[:, None])
    valid = np.ones(photo.shape[:2], bool)
    valid[100:140, 150:260] = False
    read = enhance_reader(
        lambda box: (photo[box.slices], valid[box.slices]), valid.shape, denoiser, flatten=True
    )
    return read, read(Box(0, 0, *valid.shape))[0]


@settings(max_examples=10)
@given(st.integers(0, 260), st.integers(0, 560), st.integers(1, 41))
def test_a_pixel_is_the_same_in_any_tile(by_box, top, left, size):
    read, whole = by_box
    box = Box(top, left, top + size, left + size)
    difference = np.abs(read(box)[0].astype(int) - whole[box.slices])
    assert difference.max() <= 2  # one rounding, times the gain of flattening
    assert difference.mean() < 0.01


def test_the_command_keeps_size_position_and_gaps(fieldkit_here, tmp_path):
    Image.fromarray(noisy(bricks(), 15)).save(tmp_path / "église.png")
    Image.new("L", (1, 1), 90).save(tmp_path / "dot.png")
    ortho = noisy(bricks(), 15).clip(min=1)
    ortho[:30] = 0
    place = rasterio.Affine(0.01, 0, 500_000, 0, -0.01, 5_000_000)
    with rasterio.open(
        tmp_path / "ortho.tif", "w", "GTiff", 200, 160, 3, "EPSG:32632", place, "uint8", 0
    ) as file:
        file.write(np.moveaxis(ortho, 2, 0))

    assert fieldkit_here("denoise", tmp_path, "-o", tmp_path / "out").returncode == 0
    assert cv2.PSNR(read_rgb(tmp_path / "out/église.png"), bricks()) > 33
    assert read_rgb(tmp_path / "out/dot.png").shape == (1, 1, 3)
    with rasterio.open(tmp_path / "out/ortho.tif") as file:
        assert (file.transform, file.crs.to_epsg()) == (place, 32632)
        assert ((file.dataset_mask() > 0) == ortho.any(axis=2)).all()


def test_flattening_a_file_keeps_its_brightness(denoiser, tmp_path):
    Image.fromarray(np.tile(np.linspace(140, 220, 300).astype(np.uint8), (100, 1))).save(tmp_path / "a.png")
    (output,) = denoise_files(tmp_path / "a.png", tmp_path / "out", denoiser, flatten=True)
    assert np.abs(read_rgb(output).astype(int) - 180).max() <= 3


def test_one_damaged_photo_leaves_no_output(denoiser, tmp_path):
    for name in ("a.jpg", "b.jpg"):
        Image.fromarray(noisy(bricks(), 15)).save(tmp_path / name)
    (tmp_path / "b.jpg").write_bytes((tmp_path / "b.jpg").read_bytes()[:3000])
    with pytest.raises(InputError, match=r"b\.jpg"):
        denoise_files(tmp_path, tmp_path / "out", denoiser)
    assert not list(tmp_path.glob("out/*"))


def test_a_file_that_is_no_denoiser_is_named(tmp_path):
    (tmp_path / "half.onnx").write_bytes(SHIPPED_MODEL.read_bytes()[:100_000])
    with pytest.raises(InputError, match=r"half\.onnx"):
        Denoiser(tmp_path / "half.onnx")
