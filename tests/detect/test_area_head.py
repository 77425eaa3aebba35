"""The area head's part in detection. Most tests stand a known map in for the encoder."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
import rasterio.features
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import fieldkit
from fieldkit.core.boxes import Box
from fieldkit.core.classes import Label
from fieldkit.core.findings import Patch
from fieldkit.core.raster_reader import RasterReader
from fieldkit.detect.area_head import HEAD_CLASSES
from fieldkit.detect.area_map import AreaMap
from fieldkit.detect.areas import find_areas
from fieldkit.detect.confirm import confirm_in_views
from fieldkit.detect.detector import Detector
from fieldkit.detect.line_context import LineContext
from fieldkit.detect.score_map import ScoreLevel, ScoreMap
from fieldkit.detect.settings import DetectSettings
from fieldkit.detect.stages import DetectionModels, run_detection
from fieldkit.detect.stretches import Stretches
from fieldkit.evaluate.labels import read_labelled_set
from fieldkit.export.register import Register
from fieldkit.features.encoder import PATCH_PX
from fieldkit.features.grid import PatchGrid

SHAPE, RADIUS, NO_SCORES = (600, 1200), 110, ScoreMap((ScoreLevel(1),))
GRID = PatchGrid.of_patches(SHAPE, 30)


def disc(radius=RADIUS, centre=(1000, 300)):  # It lies across the border of two blocks.
    return cv2.circle(np.zeros(SHAPE, np.uint8), centre, radius, 1, cv2.FILLED).view(bool)


def wall(moss):
    noise = np.random.default_rng(0).normal(0, 5, (*SHAPE, 3))
    return (np.where(moss[..., None], (70, 95, 45), (180, 170, 160)) + noise).astype(np.uint8)


def area_map(**masks):
    planes = {name: np.zeros(GRID.shape, np.float32) for name in HEAD_CLASSES}
    for name, mask in masks.items():
        planes[name] = 0.97 * cv2.resize(np.float32(mask), GRID.shape[::-1], interpolation=cv2.INTER_AREA)
    return AreaMap(GRID, planes)


def areas(rgb, known, scores=NO_SCORES, inspectable=None):
    raster = RasterReader(SHAPE, RasterReader.of(rgb).read, inspectable)
    return find_areas(raster, scores, known, DetectSettings(), None, 1)


@given(st.integers(1, 6000), st.integers(1, 6000), st.sampled_from([None, 0.0005, 0.007, 0.025]))
def test_windows_cover_every_pixel_once(rows, columns, gsd_m):
    grid = PatchGrid.over((rows, columns), gsd_m)
    boxes = [grid.pixels(window) for window in grid.windows()]
    assert sum(box.shape[0] * box.shape[1] for box in boxes) == rows * columns
    assert (boxes[-1].bottom, boxes[-1].right) == (rows, columns) and min(min(box.shape) for box in boxes) > 0


def test_an_area_is_measured_by_its_colours_though_the_head_spills_over():
    [moss] = areas(wall(disc()), area_map(growth=disc(RADIUS + 12)))
    assert moss.label == Label.GROWTH and moss.geometry_px.area == pytest.approx(np.pi * RADIUS**2, rel=0.03)


def test_one_odd_patch_is_no_defect():
    assert not areas(wall(disc(18)), area_map(growth=disc(18)))


def test_a_faint_tail_in_the_next_block_stays_with_the_area_that_is_sure():
    head, tail = disc(60, (700, 300)), np.zeros(SHAPE, bool)
    tail[250:350, 700:1150] = True
    [moss] = areas(wall(head | tail), area_map(growth=np.maximum(head, 0.45 * tail)))
    assert moss.geometry_px.area == pytest.approx((head | tail).sum(), rel=0.05)


def test_only_what_is_inspected_is_outlined():
    def left(box):
        return np.broadcast_to(np.arange(box.left, box.right) < 1000, box.shape)

    [moss] = areas(wall(disc()), area_map(growth=disc()), inspectable=left)
    assert moss.geometry_px.area == pytest.approx(np.pi * RADIUS**2 / 2, rel=0.03)


def test_the_head_names_or_vetoes_what_the_segmenter_calls_a_loss():
    scores = ScoreMap((level := ScoreLevel(1),))
    level.add(Label.PEELING, Box(0, 0, *SHAPE), disc() * np.uint8(250))
    rgb = cv2.cvtColor(wall(disc())[..., 0].copy(), cv2.COLOR_GRAY2RGB)
    assert [one.label for one in areas(rgb, None, scores)] == [Label.PEELING]
    assert [one.label for one in areas(rgb, area_map(stain=disc()), scores)] == [Label.STAIN]
    assert not areas(rgb, area_map(ornament=disc()), scores)


def test_a_spall_smaller_than_a_patch_is_left_to_the_segmenter_unless_it_is_not_on_wall():
    scores = ScoreMap((level := ScoreLevel(1),))
    level.add(Label.PEELING, Box(0, 0, *SHAPE), disc(14) * np.uint8(250))
    rgb = cv2.cvtColor(wall(disc(14))[..., 0].copy(), cv2.COLOR_GRAY2RGB)
    [spall] = areas(rgb, area_map(), scores)
    assert spall.geometry_px.area == pytest.approx(np.pi * 14**2, rel=0.05)
    assert not areas(rgb, area_map(other=disc()), scores)


def weigh_line(end, classifier=0.9, crack=0.5, open_joint=0.0):
    """Return the mean probability of each class along a line, where the heads say the same everywhere."""
    track = np.column_stack([np.linspace((200, 200), end, 150), np.ones((150, 2))])
    stretches = Stretches.of([track])
    context = LineContext(GRID, np.full(GRID.shape, crack), np.full(GRID.shape, open_joint))
    return {k: p.mean() for k, p in context.weigh(stretches, np.full(len(stretches), classifier)).items()}


@pytest.mark.parametrize(
    ("end", "label"), [((350, 205), "open_joint"), ((195, 350), "open_joint"), ((300, 300), "crack")]
)
def test_among_open_joints_only_a_line_across_the_stones_is_a_crack(end, label):
    likely = [one.key for one, p in weigh_line(end, open_joint=0.3).items() if p > 0.3]
    assert likely == [label]


@given(st.floats(0, 1))
def test_a_sure_line_is_a_crack_or_an_open_joint_but_never_both_or_neither(open_joint):
    probabilities = weigh_line((350, 200), 0.95, 0.9, open_joint).values()
    assert sum(p > DetectSettings().min_crack_confidence for p in probabilities) == 1


def test_the_crack_head_can_overrule_the_classifier_either_way():
    assert (
        weigh_line((350, 205), 0.9, 0.02)[Label.CRACK]
        < 0.3
        < 0.7
        < weigh_line((350, 205), 0.4, 0.9)[Label.CRACK]
    )


def test_a_hollow_makes_a_doubtful_loss_a_defect_but_a_groove_does_not():
    pit, groove = disc(40), np.zeros(SHAPE, bool)
    groove[260:340] = True
    rgb, known = (
        cv2.cvtColor(wall(pit)[..., 0].copy(), cv2.COLOR_GRAY2RGB),
        area_map(brick_damage=0.2 * disc(60)),
    )

    def find(relief_px):
        return find_areas(
            RasterReader.of(rgb),
            NO_SCORES,
            known,
            DetectSettings(),
            0.005,
            1,
            lambda box: relief_px[box.slices],
        )

    [loss] = find(-12.0 * pit)
    assert loss.label == Label.BRICK_DAMAGE and loss.geometry_px.area == pytest.approx(pit.sum(), rel=0.1)
    assert not find(-12.0 * groove) and not find(12.0 * pit)


def test_a_coarse_wall_is_searched_for_areas_but_not_for_cracks(tmp_path, encoder, data):
    sample = max(
        read_labelled_set(data / "defects/mdmcs-mini").split("val"),
        key=lambda one: (one.load()[1] == Label.PEELING).mean(),
    )
    Image.fromarray(sample.load()[0]).resize((200, 200)).save(picture := tmp_path / "wall.png")
    survey = fieldkit.inspect(picture, tmp_path / "out", fieldkit.Options(gsd_mm=40, until="detect"))
    [surface] = survey.surfaces.values()
    assert surface.record.note == "not searched for cracks: its pixels are 40 mm, and the limit is 25 mm"
    assert "peeling" in survey.searched_on(surface) and "crack" not in survey.searched_on(surface)
    assert {defect.class_name for defect in survey.defects} & {"peeling", "brick_damage"}
    assert not any(defect.is_line for defect in survey.defects)
    sound = Register(replace(survey, defects=[]))
    assert (sound.suggestions[surface.id].grade, "crack" in sound.sought) == (None, False)


def test_inspect_searches_again_once_the_encoder_is_installed(tmp_path, request):
    Image.fromarray(wall(disc())[270:330, 860:920]).save(picture := tmp_path / "wall.png")
    arguments = picture, tmp_path / "out", fieldkit.Options(gsd_mm=4, until="detect")
    assert "growth" not in fieldkit.inspect(*arguments).searched_classes
    request.getfixturevalue("encoder")
    assert "growth" in fieldkit.inspect(*arguments).searched_classes


class Greenness:
    """This stands in for the encoder and the head, and takes whatever is dark for growth."""

    classes = HEAD_CLASSES

    def embed(self, rgb, wanted=None):
        return cv2.resize(rgb, None, fx=1 / PATCH_PX, fy=1 / PATCH_PX, interpolation=cv2.INTER_AREA)

    def probabilities(self, features):
        return np.eye(len(HEAD_CLASSES))[np.where(features[..., 0] < 120, HEAD_CLASSES.index("growth"), 0)]


@dataclass
class Views:
    photos: dict

    def patches(self, box):
        return (Patch(name, rgb[box.slices], self.inspectable(box)) for name, rgb in self.photos.items())

    def inspectable(self, box):
        return np.ones(box.shape, bool)


def test_an_area_that_no_photo_shows_is_dropped():
    mossy, clean = wall(disc()), wall(disc(0))
    [moss] = areas(mossy, area_map(growth=disc()))
    detector = Detector(DetectSettings(), head=Greenness(), encoder=Greenness())

    def confirm(**photos):
        return confirm_in_views(moss, RasterReader.of(mossy), NO_SCORES, 30, Views(photos), detector, None)

    assert confirm(a=clean, b=clean) is None
    assert (confirm(a=clean, b=mossy).photo, confirm().views) == ("b", 0)


def test_without_the_encoder_a_warning_says_what_is_missed(caplog):
    assert DetectionModels(DetectSettings()).head is None and "Run 'fieldkit setup'" in caplog.text


def test_a_real_spall_is_outlined_and_is_no_moss(data, encoder):
    folder = data / "defects/mdmcs-mini"
    samples = read_labelled_set(folder).split("val")
    sample = max(samples, key=lambda one: (one.load()[1] == Label.PEELING).mean())
    truth = sample.load()[1]
    findings = run_detection(sample.image_path, DetectionModels(DetectSettings()), None).findings
    losses = [one.geometry_px for one in findings if one.label in (Label.PEELING, Label.BRICK_DAMAGE)]
    found = rasterio.features.rasterize(losses, truth.shape) > 0
    spall = truth == Label.PEELING
    assert (found & spall).sum() / (found | spall).sum() > 0.6
    assert Label.GROWTH not in {one.label for one in findings}
