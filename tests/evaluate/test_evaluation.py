import json

import cv2
import numpy as np
import pytest
from PIL import Image
from tilework.drawn_walls import tiled

from fieldkit.core.classes import DEFECTS, Label
from fieldkit.core.errors import InputError
from fieldkit.detect.settings import DetectSettings
from fieldkit.detect.stages import DetectionModels
from fieldkit.evaluate.evaluation import choose_split, leave_one_area_out
from fieldkit.evaluate.labels import read_labelled_set
from fieldkit.evaluate.scores import Tally, tally

# id: area, parent photo, whether a crack is drawn, whether one is labelled
WALLS = {
    "found": ("north", "p1", True, True),
    "missed": ("north", "p2", False, True),
    "quiet": ("south", "p2", False, False),
    "alarm": ("south", "p3", True, False),
    "quiet too": ("west", "p4", False, False),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("site"), np.random.default_rng(0)
    course = np.c_[np.arange(20, 240, 12), 128 + random.normal(0, 5, 19).cumsum()].astype(np.int32)
    crack = cv2.polylines(np.zeros((256, 256), np.uint8), [course], False, 1, 2)
    rows = ["id,area,group,split"]
    for name, (area, photo, drawn, labelled) in WALLS.items():
        wall = random.normal(cv2.GaussianBlur(180 - 120.0 * crack * drawn, (0, 0), 0.7), 2).astype(np.uint8)
        for folder, pixels in (("images", wall), ("masks", crack * labelled)):
            (root / folder).mkdir(exist_ok=True)
            Image.fromarray(pixels).save(root / folder / f"{name}.png")
        rows.append(f"{name},{area},{photo},test")
    (root / "index.csv").write_text("\n".join(rows))
    return root


@pytest.fixture(scope="module")
def scored(fieldkit_here, site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    done = fieldkit_here("evaluate", site, "--method", "classic", "--json", "--by-area", "-o", folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), folder


def test_one_hit_one_miss_and_one_false_alarm(scored):
    scores, _ = scored
    assert scores["image_level"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5}
    assert scores["false_alarm_rate"] == pytest.approx(1 / 3)
    assert scores["line"]["f1"] == pytest.approx(0.5, abs=0.03)
    assert [area["false_alarm_rate"] for area in scores["areas"].values()] == [None, 0.5, 0]


def test_the_mistakes_head_the_sheet(scored):
    scores, folder = scored
    assert set(scores["worst"][:2]) == {"missed", "alarm"}
    assert "quiet" not in scores["worst"]
    assert json.loads((folder / "scores.json").read_text()) == scores
    sheet = np.asarray(Image.open(folder / "worst.png"))[40:].astype(int)
    assert (sheet[..., 0] > sheet[..., 1] + 100).sum() > 1000


def test_the_scores_are_those_of_the_masks_that_segment_writes(fieldkit_here, site, scored, tmp_path):
    fieldkit_here("segment", site / "images", "--method", "classic", "-o", tmp_path)
    total = Tally()
    for sample in read_labelled_set(site).samples:
        total += tally(np.asarray(Image.open(tmp_path / f"{sample.name}.png")), sample.load()[1])
    assert (total.kappa, total.line_f1) == (scored[0]["kappa"], scored[0]["line"]["f1"])


@pytest.mark.parametrize("profile", [(), ("--profile", "tiles")], ids=["default", "tiles"])
def test_a_profile_is_scored_on_exactly_the_masks_that_segment_writes(fieldkit_here, tmp_path, profile):
    wall = tiled(lost=((2, 3), (4, 5)))
    (tmp_path / "images").mkdir()
    Image.fromarray(wall.rgb).save(tmp_path / "images" / "wall.png")
    (tmp_path / "SOURCE.md").write_text(f"Labelled classes: {', '.join(label.key for label in DEFECTS)}")
    done = fieldkit_here("segment", tmp_path / "images", "-o", tmp_path / "masks", *profile)
    assert done.returncode == 0, done.stderr
    mask = np.asarray(Image.open(tmp_path / "masks" / "wall.png"))
    found_share = np.mean(mask[wall.mask(wall.lost)] == Label.MISSING_TILE)
    assert (found_share > 0.95) == bool(profile), "the two profiles give different masks"

    done = fieldkit_here("evaluate", tmp_path, "--json", *profile)
    assert json.loads(done.stdout)["accuracy"] == 1, "the masks are the labels, so no pixel differs"


def test_no_fold_trains_on_its_own_area_or_on_other_crops_of_its_photos(site):
    trained_on = []

    def train(labels, _folder):
        trained_on.append({sample.name for sample in labels.split("train")})
        return DetectionModels(DetectSettings(method="classic"))

    result = leave_one_area_out(read_labelled_set(site), train)
    assert trained_on == [{"alarm", "quiet too"}, {"found", "quiet too"}, set(WALLS) - {"quiet too"}]
    assert sorted(sample.name for sample, _ in result.images) == sorted(WALLS)


def test_an_empty_split_is_refused(site):
    with pytest.raises(InputError, match="no 'val' images"):
        choose_split(read_labelled_set(site), "val")


def test_results_are_not_written_among_the_labels(fieldkit_here, site):
    done = fieldkit_here("evaluate", site, "--method", "classic", "-o", site / "masks")
    assert done.returncode == 2
    assert "inside the labelled set" in done.stderr
