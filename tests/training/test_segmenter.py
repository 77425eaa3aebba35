import json
import subprocess
import sys

import cv2
import numpy as np
import onnxruntime
import pytest

torch = pytest.importorskip("torch")

from fieldkit.core.classes import IGNORE, SEGMENTER_LABELS, Label  # noqa: E402
from fieldkit.core.errors import InputError  # noqa: E402
from fieldkit.detect.network import SHIPPED_MODEL  # noqa: E402
from fieldkit.evaluate.labels import read_labelled_set  # noqa: E402
from fieldkit.synth.walls.cracks import crack_path  # noqa: E402
from fieldkit.synth.walls.photos import LabelledPhoto, Stock, random_crop  # noqa: E402
from fieldkit.training.segmenter.batches import (  # noqa: E402
    ReplayBuffer,
    SceneDataset,
)
from fieldkit.training.segmenter.datasets import Corpus, PhotoSource, read_sites  # noqa: E402
from fieldkit.training.segmenter.losses import partial_loss  # noqa: E402
from fieldkit.training.segmenter.networks import Segmenter  # noqa: E402
from fieldkit.training.segmenter.onnx_file import read_weights  # noqa: E402
from fieldkit.training.segmenter.options import Architecture, SegmenterOptions  # noqa: E402
from fieldkit.training.segmenter.prediction import mine_hard_negatives  # noqa: E402
from fieldkit.training.segmenter.train import train_segmenter  # noqa: E402

QUICK = ("--crop", 128, "--batch", 4, "--synthetic", 0)


def write_site(folder):
    """A site where a blue disc counts as a stain, which the shipped model has never been told."""
    rng = np.random.default_rng(0)
    for photo in range(5):
        mask = cv2.circle(np.zeros((128, 128), np.uint8), rng.integers(40, 88, 2).tolist(), 30, 6, -1)
        bgr = np.where(mask[..., None], (230, 60, 30), (190, 200, 205)) + rng.normal(0, 3, (128, 128, 3))
        for kind, pixels in (("images", bgr.astype(np.uint8)), ("masks", mask)):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            cv2.imencode(".png", pixels)[1].tofile(folder / kind / f"wall{photo}.png")
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return write_site(tmp_path_factory.mktemp("église"))


@pytest.fixture(scope="module")
def tuned(site, fieldkit_here, tmp_path_factory):
    model = tmp_path_factory.mktemp("model") / "site.onnx"
    done = fieldkit_here(
        "train", "segmenter", site, "-o", model, "--steps", 40, "--learning-rate", 3e-4, *QUICK
    )
    assert done.returncode == 0, done.stderr
    return model, done.stdout


def probabilities(model, pictures):
    return onnxruntime.InferenceSession(model).run(None, {"image": pictures})[0]


def test_fine_tuning_learns_a_sites_own_damage(tuned):
    assert float(tuned[1].split("stain IoU")[1].split(",")[0]) > 0.7


def test_the_model_names_its_classes_for_deepness_and_no_path(tuned):
    metadata = onnxruntime.InferenceSession(tuned[0]).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["class_names"]) == {str(int(label)): label.key for label in SEGMENTER_LABELS}
    assert json.loads(metadata["model_type"]) == "Segmentor"
    assert b"networks.py" not in tuned[0].read_bytes()


def test_the_file_computes_what_the_network_does_at_any_size(tuned):
    network = Segmenter(Architecture.LIGHT).eval()
    bias = read_weights(network, tuned[0])
    assert bias == read_weights(Segmenter(Architecture.LIGHT), SHIPPED_MODEL)
    offsets = torch.tensor(list(bias.values())).view(-1, 1, 1)
    pictures = np.random.default_rng(0).random((3, 3, 32, 96), np.float32)
    expected = network.probabilities(torch.from_numpy(pictures), offsets).detach().numpy()
    assert probabilities(tuned[0], pictures) == pytest.approx(expected, abs=1e-4)


def test_resuming_carries_on_from_the_checkpoint_and_a_bias_shifts_the_odds(tuned, site, tmp_path):
    model = tmp_path / "site.onnx"
    model.with_suffix(".checkpoint").write_bytes(tuned[0].with_suffix(".checkpoint").read_bytes())
    options = SegmenterOptions(steps=41, batch=2, crop_px=128, bias={Label.STAIN: -50})
    with pytest.raises(InputError, match="--resume"):
        train_segmenter([read_labelled_set(site)], model, options)
    trained = train_segmenter([read_labelled_set(site)], model, options, resume=True)
    assert trained.steps == 41
    state = torch.load(trained.checkpoint)
    assert state["adam"]["state"][0]["step"] == 41
    assert probabilities(model, np.full((1, 3, 64, 64), 0.5, np.float32))[0, Label.STAIN].max() < 1e-12


def test_bad_calls_name_the_file_and_write_nothing(site, tmp_path):
    sets, model, junk = [read_labelled_set(site)], tmp_path / "new.onnx", tmp_path / "junk.onnx"
    junk.write_text("not a model", encoding="utf-8")
    for output, options, resume, named in [
        (model, SegmenterOptions(start=str(junk)), False, "junk.onnx"),
        (model, SegmenterOptions(), True, "new.checkpoint"),
        (junk, SegmenterOptions(start=str(junk)), False, "would replace"),
        (SHIPPED_MODEL, SegmenterOptions(), False, "would replace"),
        (tmp_path / "photo.jpg", SegmenterOptions(), False, "photo.jpg"),
    ]:
        with pytest.raises(InputError, match=named):
            train_segmenter(sets, output, options, resume=resume)
    assert list(tmp_path.iterdir()) == [junk]


def test_without_torch_the_command_says_what_to_install(site, tmp_path):
    program = "import sys; sys.modules['torch'] = None; from fieldkit.cli.app import main; main()"
    command = [sys.executable, "-c", program, "train", "segmenter", site, "-o", tmp_path / "m.onnx"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "[train]" in done.stderr


def test_val_photos_are_never_trained_on(site):
    labelled_set = read_labelled_set(site)
    held = labelled_set.split("val")[0].load()[0]
    photos = read_sites([labelled_set]).sources[0].photos
    assert len(photos) == 4
    assert not any(np.array_equal(photo.rgb, held) for photo in photos)


def test_growth_is_learnt_as_a_stain_and_an_open_joint_as_a_joint(tmp_path):
    mask = np.repeat(np.uint8([0, Label.GROWTH, Label.OPEN_JOINT, IGNORE]), 1024).reshape(64, 64)
    for folder, pixels in (("images", np.full((64, 64, 3), 128, np.uint8)), ("masks", mask)):
        (tmp_path / folder).mkdir()
        cv2.imwrite(str(tmp_path / folder / "wall.png"), pixels)
    (tmp_path / "index.csv").write_text("id,group,split\nwall,wall,train\n")
    [photo] = read_sites([read_labelled_set(tmp_path)]).sources[0].photos
    assert photo.mask[::16, 0].tolist() == [0, Label.STAIN, Label.JOINT, IGNORE]


def test_a_real_scene_hides_the_classes_that_its_set_does_not_label(site):
    corpus = read_sites([read_labelled_set(site)])
    assert np.flatnonzero(~SceneDataset(corpus, SegmenterOptions(synthetic_share=0))[0][1]).tolist() == [
        Label.STAIN
    ]
    assert np.flatnonzero(SceneDataset(corpus, SegmenterOptions(synthetic_share=1))[0][1]).tolist() == [
        Label.BACKGROUND
    ]


def test_views_of_a_sound_photo_seek_out_what_the_network_takes_for_damage():
    rgb = np.full((512, 512, 3), 190, np.uint8)
    drawn = crack_path(np.random.default_rng(0), np.array([380.0, 60.0]), 1.2, 110, 0.4)
    cv2.polylines(rgb, [drawn.astype(np.int32)], False, (40, 40, 40), 2)
    sound = PhotoSource([LabelledPhoto(rgb, np.zeros((512, 512), np.uint8))], frozenset({Label.CRACK}), 1)
    network = Segmenter(Architecture.LIGHT).eval()
    read_weights(network, SHIPPED_MODEL)
    marked = mine_hard_negatives(Corpus([sound], Stock(), []), network).sources[0]

    def share_showing_it(source):
        views = [random_crop(np.random.default_rng(seed), source.photos[0], 96) for seed in range(60)]
        return np.mean([seen.rgb.min() < 120 for seen in views])

    assert share_showing_it(sound) < 0.3 < 0.5 < share_showing_it(marked)


def loss_of(predicted, label, labelled):
    logits = torch.zeros(1, len(SEGMENTER_LABELS), 32, 32)
    logits[:, predicted] = 20
    hidden = torch.tensor([[each not in labelled for each in SEGMENTER_LABELS]])
    return partial_loss(logits, torch.full((1, 32, 32), label, dtype=torch.uint8), hidden).item()


def test_the_loss_is_blind_to_what_a_set_does_not_label():
    assert loss_of(Label.PEELING, 0, {Label.CRACK}) == pytest.approx(0, abs=1e-3)
    assert loss_of(Label.CRACK, IGNORE, {Label.CRACK}) == pytest.approx(0, abs=1e-3)
    assert loss_of(Label.PEELING, 0, {Label.CRACK, Label.PEELING}) > 1
    assert loss_of(Label.PEELING, Label.CRACK, {Label.CRACK}) > 1


def test_crops_keep_labels_on_their_pixels():
    torch.manual_seed(0)
    scene = torch.full((1, 96, 96, 4), 200, dtype=torch.uint8)
    scene[..., 3] = 0
    scene[0, 35:60, 40:50] = torch.tensor([20, 20, 20, 1], dtype=torch.uint8)
    pool = ReplayBuffer(4, 96, torch.device("cpu"))
    pool.add(scene, torch.ones(1, len(SEGMENTER_LABELS), dtype=torch.bool))
    pictures, masks, _ = pool.draw(16, 64)
    for grey, mask in zip(pictures.mean(1), masks == 1, strict=True):
        assert ((grey < (grey[mask].mean() + grey[~mask].mean()) / 2) != mask).sum() < 10


@pytest.mark.parametrize("architecture", Architecture)
def test_every_architecture_gives_each_class_at_each_pixel(architecture):
    with torch.inference_mode():
        chances = Segmenter(architecture).eval().probabilities(torch.zeros(1, 3, 64, 96))
    assert chances.shape == (1, len(SEGMENTER_LABELS), 64, 96)
