import io

import cv2
import numpy as np
import pytest
from PIL import Image

torch = pytest.importorskip("torch")

import onnx  # noqa: E402

from fieldkit.core.errors import InputError  # noqa: E402
from fieldkit.enhance.denoiser import SHIPPED_MODEL, Denoiser  # noqa: E402
from fieldkit.training.common.files import training_photos  # noqa: E402
from fieldkit.training.common.loop import training_progress  # noqa: E402
from fieldkit.training.common.onnx_file import load_weights  # noqa: E402
from fieldkit.training.denoiser import noise  # noqa: E402
from fieldkit.training.denoiser.networks import DenoisingUNet  # noqa: E402
from fieldkit.training.denoiser.train import (  # noqa: E402
    fit,
    start_from,
    train_denoiser,
)


def texture(side=128, blur_px=2.0):
    field = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(side, side)), (0, 0), blur_px)
    return (128 + np.multiply.outer(field / field.std(), (30, 25, 15))).clip(0, 255).astype(np.uint8)


def batch(rgb, copies=1):
    return torch.tensor(rgb).permute(2, 0, 1).repeat(copies, 1, 1, 1) / 255


def test_simulated_compression_is_that_of_a_real_jpeg():
    rgb, file = texture(blur_px=0.7), io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=75)
    real = batch(np.asarray(Image.open(file)))
    simulated = noise.compress_jpeg(batch(rgb), torch.full((1, 1, 1, 1), 75.0), torch.tensor(True))
    assert (simulated - real).std() < 0.3 * (real - batch(rgb)).std()


def test_camera_noise_is_shared_between_neighbours():
    torch.manual_seed(0)
    grain = noise.camera_noise(torch.full((16, 3, 64, 64), 0.4))
    assert np.corrcoef(grain[..., 1:].flatten(), grain[..., :-1].flatten())[0, 1] > 0.3


def test_some_pairs_teach_that_a_clean_picture_stays_as_it_is():
    torch.manual_seed(0)
    noisy, clean = noise.make_pairs(batch(texture(32), 400))
    assert (noisy == clean).flatten(1).all(dim=1).float().mean() == pytest.approx(noise.CLEAN_SHARE, abs=0.05)


def test_training_mends_a_model_that_has_lost_its_last_layer():
    torch.manual_seed(0)
    generator = DenoisingUNet()
    load_weights(generator, SHIPPED_MODEL, "")
    torch.nn.init.zeros_(generator.decode_fine[1].weight)
    fit(generator, texture(64)[None], training_progress(0, 80), 2e-3)
    clean = batch(texture(64))
    photo = clean + 0.1 * torch.randn_like(clean)
    assert (generator(photo)[0] - clean).std() < 0.085


def test_the_command_writes_a_small_new_model_that_removes_noise(fieldkit_here, tmp_path):
    Image.fromarray(texture(200)).save(tmp_path / "wall.png")
    model = tmp_path / "site.onnx"
    done = fieldkit_here("train", "denoiser", tmp_path, "-o", model, "--steps", 6)
    assert done.returncode == 0, done.stderr
    clean = texture(96)
    photo = np.random.default_rng(1).normal(clean, 25).clip(0, 255).astype(np.uint8)
    restored = Denoiser(model).denoise(photo)
    assert cv2.PSNR(restored, clean) > cv2.PSNR(photo, clean) + 8
    assert (restored != Denoiser().denoise(photo)).any()
    assert model.stat().st_size < 1_500_000


def test_training_starts_from_a_model_that_has_no_survey_but_from_no_other_network(tmp_path):
    model = onnx.load(SHIPPED_MODEL)
    for tensor in [tensor for tensor in model.graph.initializer if tensor.name.startswith("survey.")]:
        model.graph.initializer.remove(tensor)
    onnx.save(model, tmp_path / "earlier.onnx")
    earlier, shipped = DenoisingUNet(), DenoisingUNet()
    start_from(tmp_path / "earlier.onnx", earlier)
    start_from(SHIPPED_MODEL, shipped)
    assert torch.equal(earlier.decode_fine[1].weight, shipped.decode_fine[1].weight)
    assert shipped.survey.conclude.weight.any()
    assert not earlier.survey.conclude.weight.any()
    with pytest.raises(InputError, match=r"upscaler\.onnx"):
        start_from(SHIPPED_MODEL.with_name("upscaler.onnx"), earlier)


def test_only_train_rows_are_learned_from(tmp_path):
    (tmp_path / "images").mkdir()
    for name in "abc":
        Image.fromarray(texture()).save(tmp_path / f"images/{name}.png")
    (tmp_path / "index.csv").write_text("id,group,split\na,a,train\nb,b,val\nc,c,test\n")
    assert [photo.stem for photo in training_photos(tmp_path)] == ["a"]


def test_the_shipped_model_is_never_overwritten(tmp_path):
    with pytest.raises(InputError, match="shipped"):
        train_denoiser([tmp_path], SHIPPED_MODEL, minutes=1)
