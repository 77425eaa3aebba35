"""Pictures and masks as people have them: what is kept, and what is refused."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image, ImageCms, ImageOps
from rasterio.transform import Affine
from restore.made_walls import QUICK, holes, invented, plaster, restored, saved
from rio_cogeo import cog_validate

from fieldkit.core.errors import InputError
from fieldkit.enhance import denoiser
from fieldkit.restore import Method, Request, restore_image

WALL, HOLES = plaster(), holes()
PLACE = {"crs": "EPSG:32644", "transform": Affine(0.002, 0, 400_000, 0, -0.002, 1_400_000)}
ALPHA = np.linspace(40, 255, 128, dtype=np.uint8) * np.ones((96, 1), np.uint8)


def restore(image, output, mask=None):
    return restore_image(
        image, mask or saved(image.with_name("m.png"), HOLES), output, Request(QUICK, workers=1)
    )


def geotiff(path, bands, **more):
    with rasterio.open(
        path, "w", "GTiff", 128, 96, bands.shape[2], dtype=bands.dtype, **PLACE, **more
    ) as file:
        file.write(np.moveaxis(bands, 2, 0))
    return path


@pytest.mark.parametrize(
    ("dtype", "white"), [("uint8", 255), ("uint16", 65535), ("uint16", 4095), ("float32", 1)]
)
@pytest.mark.parametrize("colours", [1, 3])
def test_a_geotiff_keeps_its_place_its_alpha_and_every_bit_outside_the_mask(tmp_path, dtype, white, colours):
    fine = np.random.default_rng(0).random((96, 128, 1))  # bits that 8 could not hold
    bands = (np.dstack([WALL[..., :colours] + fine, ALPHA]) / 255 * white).astype(dtype)
    kind = {"photometric": "RGB" if colours == 3 else "MINISBLACK", "alpha": "yes"}
    restore(geotiff(tmp_path / "in.tif", bands, **kind), tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as out, rasterio.open(tmp_path / "out.invented.tif") as mask:
        filled = np.moveaxis(out.read(), 0, 2)
        assert out.crs == mask.crs == PLACE["crs"] and out.transform == mask.transform == PLACE["transform"]
        assert out.tags()["SYNTHETIC"] == "yes" and out.colorinterp[-1].name == "alpha"
        assert np.array_equal(mask.read(1), 255 * HOLES)
    assert filled.dtype == dtype and np.array_equal(filled[~HOLES], bands[~HOLES])
    assert np.array_equal(filled[..., -1], bands[..., -1]) and not np.array_equal(filled, bands)
    assert filled[HOLES].mean(axis=0) == pytest.approx(bands[HOLES].mean(axis=0), rel=0.05)
    assert cog_validate(tmp_path / "out.tif", quiet=True)[0]


def test_gaps_stay_gaps_whether_by_a_nodata_value_or_a_mask(tmp_path):
    bands = WALL.copy()
    bands[:, 100:] = 0
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(geotiff(tmp_path / "a.tif", bands), "r+") as file,
    ):
        file.write_mask(bands.any(axis=2))
    for image in (tmp_path / "a.tif", geotiff(tmp_path / "b.tif", bands, nodata=0)):
        restore(image, tmp_path / "out.tif")
        with rasterio.open(tmp_path / "out.tif") as out:
            assert np.array_equal(out.dataset_mask() > 0, bands.any(axis=2))


def test_a_sixteen_bit_png_stays_one(tmp_path):
    bgra = np.dstack([WALL, ALPHA]) * np.uint16(256) + np.uint16(77)
    cv2.imwrite(tmp_path / "in.png", bgra)
    restore(tmp_path / "in.png", tmp_path / "out.png")
    filled = cv2.imread(tmp_path / "out.png", cv2.IMREAD_UNCHANGED)
    assert np.array_equal(filled[~HOLES], bgra[~HOLES]) and np.array_equal(filled[..., 3], bgra[..., 3])


@pytest.mark.parametrize(
    ("name", "mode", "orientation"),
    [("in.jpg", "RGB", 6), ("in.jpg", "L", 1), ("in.png", "P", 1), ("in.png", "LA", 7), ("in.tif", "RGB", 8)],
)
def test_a_picture_comes_back_as_a_viewer_shows_it(tmp_path, name, mode, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(WALL) if orientation > 4 else WALL).convert(mode).save(
        tmp_path / name, exif=exif
    )
    restore(tmp_path / name, tmp_path / "é 寺" / "out.png")
    with (tmp_path / name).open("rb") as file:
        shown = np.asarray(ImageOps.exif_transpose(Image.open(file)).convert("RGB" if mode == "P" else mode))
    out = Image.open(tmp_path / "é 寺" / "out.png")
    assert np.array_equal(np.asarray(ImageOps.exif_transpose(out))[~HOLES], shown[~HOLES])
    assert "SYNTHETIC" in out.text["Description"]
    written = sorted(path.name for path in (tmp_path / "é 寺").glob("[!.]*"))
    assert written == ["out.fills.json", "out.invented.png", "out.png"]


@pytest.mark.parametrize("output", ["out.png", "out.tif"])
def test_a_colour_profile_is_kept(tmp_path, output):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    restore(saved(tmp_path / "in.jpg", WALL, icc_profile=profile), tmp_path / output)
    assert Image.open(tmp_path / output).info["icc_profile"] == profile


@pytest.mark.parametrize("output", ["out.png", "out.tif"])
@pytest.mark.parametrize("name", ["in.jpg", "in.png", "in.tif"])
def test_a_scan_keeps_its_scale_and_its_owner(tmp_path, name, output):
    exif = Image.Exif()
    exif.update({0x8298: "(c) The museum", 0x013B: "A. Painter"})
    restore(saved(tmp_path / name, WALL, dpi=(600, 300), exif=exif), tmp_path / output)
    with Image.open(tmp_path / output) as out:
        credit = out.info if output == "out.png" else out.tag_v2.named()
        assert out.info["dpi"] == pytest.approx((600, 300), abs=0.02)
        assert (credit["Copyright"], credit.get("Author") or credit["Artist"]) == (
            "(c) The museum",
            "A. Painter",
        )
        assert np.asarray(out).shape == WALL.shape


@pytest.mark.parametrize("writer", ["a scanner", "GDAL", "GDAL in 16 bits"])
def test_a_tiff_whose_zero_is_white_looks_the_same_restored_and_as_a_mask(tmp_path, writer):
    grey = WALL[..., 0] * (np.uint16(257) if "16" in writer else np.uint8(1))
    for name, pixels in (("in.tif", grey), ("mask.tif", HOLES * np.uint8(255))):
        if writer == "a scanner":
            saved(tmp_path / name, pixels, tiffinfo={262: 0})  # Pillow inverts them as it writes
        else:
            geotiff(tmp_path / name, ~pixels[..., None], photometric="miniswhite")
    assert (
        restore(tmp_path / "in.tif", tmp_path / "out.tif", tmp_path / "mask.tif").invented_px == HOLES.sum()
    )
    out = cv2.imread(tmp_path / "out.tif", cv2.IMREAD_UNCHANGED)
    assert np.array_equal(out[~HOLES], grey[~HOLES])
    assert out[HOLES].mean() == pytest.approx(grey[HOLES].mean(), rel=0.05)


def test_damage_painted_white_does_not_dim_a_ten_bit_wall(tmp_path):
    fills = []
    for paint in (0, 65535):
        cv2.imwrite(tmp_path / "in.png", np.where(HOLES[..., None], np.uint16(paint), WALL * np.uint16(4)))
        restore(tmp_path / "in.png", tmp_path / "out.png")
        fills.append(cv2.imread(tmp_path / "out.png", cv2.IMREAD_UNCHANGED))
    assert np.array_equal(*fills)


def test_marked_pixels_that_are_transparent_are_counted_aloud(tmp_path, caplog):
    erased = np.dstack([WALL, np.full_like(ALPHA, 255)])
    erased[20:30, 25:40, 3] = 0
    assert restored(tmp_path, erased, HOLES)[1].invented_px == HOLES.sum() - 100
    assert "100 px that" in caplog.text and "were not filled" in caplog.text


def test_a_users_files_beside_the_output_outlast_it(tmp_path):
    (tmp_path / "out.sources.json").write_bytes(b'[{"box": "of letters"}]')
    saved(tmp_path / "out.candidates.jpg", WALL)
    theirs = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for _ in range(2):
        restored(tmp_path, WALL, HOLES)
    for request in ({"candidates": 2}, {"method": Method("laid", inlay=lambda _wall, _seed: [])}):
        with pytest.raises(InputError, match="is in the way"):
            restored(tmp_path, WALL, HOLES, **request)
    assert all(path.read_bytes() == content for path, content in theirs.items())


def _palette():
    image = Image.fromarray((~HOLES).view(np.uint8)).convert("P")
    image.putpalette([255, 255, 255, 0, 0, 0])
    return image


def _painted(on, off):
    return Image.fromarray(np.where(HOLES[..., None], on, off).astype(np.uint8))


MASKS = {
    "0 and 1": Image.fromarray(HOLES.view(np.uint8)),
    "0 and 1 in 16 bits": Image.fromarray(HOLES.astype(np.uint16)),
    "blue on black": _painted((0, 0, 1), (0, 0, 0)),
    "a palette that starts with white": _palette(),
    "opaque white on black": _painted((255, 255, 255, 255), (0, 0, 0, 255)),
    "red on a clear layer": _painted((255, 0, 0, 128), (255, 255, 255, 0)),
    "black on a clear layer": _painted((0, 0, 0, 255), (0, 0, 0, 0)),
}


@pytest.mark.parametrize(("kind", "suffix"), [*((kind, "png") for kind in MASKS), ("hazy", "jpg")])
def test_a_mask_means_the_same_however_it_was_saved(tmp_path, kind, suffix):
    MASKS.get(kind, _painted((255,) * 3, (0,) * 3)).save(mask := tmp_path / f"mask.{suffix}")
    restore(saved(tmp_path / "in.png", WALL), tmp_path / "out.png", mask)
    assert np.array_equal(invented(tmp_path), HOLES)


@pytest.mark.parametrize("shape", [(1, 2), (3, 40), (17, 5)])
def test_a_tiny_picture_is_filled(tmp_path, shape):
    mask = np.zeros(shape, bool)
    mask[0, 0] = True
    fill = restored(tmp_path, np.full((*shape, 3), 90, np.uint8), mask, candidates=2)[0]
    assert fill[0, 0] == pytest.approx([90] * 3, abs=3)


def test_an_empty_mask_changes_nothing_and_says_so(tmp_path, caplog):
    assert np.array_equal(restored(tmp_path, WALL, np.zeros_like(HOLES), candidates=2)[0], WALL)
    assert "unchanged" in caplog.text


@pytest.mark.parametrize(
    ("image", "mask", "output", "words"),
    [
        ("in.png", "small.png", "out.png", "64 x 96 px, but .*in.png is 128 x 96 px. Draw the mask"),
        ("in.png", "full.png", "out.png", "nothing to restore it from"),
        ("in.png", None, "out.png", "with --mask"),
        ("in.png", "gone.png", "out.png", "gone.png: no such file"),
        ("in.png", "mask.png", "out.JPG", "JPEG would change the sound pixels"),
        ("in.png", "mask.png", "in.png", "would overwrite"),
        ("in.png", "my.invented.png", "my.png", "would overwrite"),
        ("in.png", "mask.png", "small.png", "small.png is in the way"),
        ("in.png", "mask.png", "geo.tif", "geo.tif is in the way"),
        ("in.png", "mask.png", "cut.png", "cut.png is in the way"),
        ("in.png", "mask.png", "my.png", "my.invented.png is in the way"),
        ("CMYK.tif", "mask.png", "out.tif", "CMYK colours.*Convert it to RGB"),
        ("LAB.tif", "mask.png", "out.tif", "CIELAB colours"),
        ("geo.tif", "mask.png", "out.png", "georeferenced.*Write a .tif"),
        ("cut.png", "mask.png", "out.png", "cut.png is cut off"),
    ],
)
def test_a_bad_call_says_what_to_do_and_writes_nothing(tmp_path, image, mask, output, words):
    made = {"in": WALL, "mask": HOLES, "my.invented": HOLES, "small": HOLES[:, :64], "full": HOLES | True}
    for name, pixels in made.items():
        saved(tmp_path / f"{name}.png", pixels)
    geotiff(tmp_path / "geo.tif", WALL)
    for mode in ("CMYK", "LAB"):
        Image.new(mode, (128, 96)).save(tmp_path / f"{mode}.tif")
    (tmp_path / "cut.png").write_bytes((tmp_path / "in.png").read_bytes()[:4000])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=words):
        restore_image(tmp_path / image, mask and tmp_path / mask, tmp_path / output)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_another_kind_of_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a fieldkit inpainter"):
        restored(tmp_path, WALL, HOLES, method=Method(model=denoiser.SHIPPED_MODEL))


def test_the_command_restores_a_picture_without_torch(tmp_path):
    call = [
        saved(tmp_path / "in.png", WALL),
        "--mask",
        saved(tmp_path / "m.png", HOLES),
        "-o",
        tmp_path / "out.png",
    ]
    plain = "import sys; sys.modules['diffusers'] = None; from fieldkit.cli.app import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", plain, "restore", *call]
    done, refused = (
        subprocess.run([*command, *more], capture_output=True, text=True)
        for more in ([], ["--method", "diffusion"])
    )
    assert done.returncode == 0 and f"{HOLES.sum()} px invented" in done.stdout
    assert " onnxruntime\n" in done.stderr and " torch\n" not in done.stderr
    assert refused.returncode == 2 and 'pip install ".[diffusion]"' in refused.stderr
