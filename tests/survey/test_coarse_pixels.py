"""What a run says of surfaces whose pixels are too coarse to search."""

from types import SimpleNamespace

import pytest

from fieldkit.core.messages import collect_into
from fieldkit.detect.detector import Detector
from fieldkit.detect.settings import DetectSettings
from fieldkit.pipeline.search import warn_of_coarse_pixels

WITH_HEAD = Detector(DetectSettings(), head=object())


@pytest.mark.parametrize(
    ("detector", "is_plan", "limit"),
    [
        (WITH_HEAD, False, "50 mm (25 mm for cracks)"),
        (WITH_HEAD, True, "25 mm on the plan"),
        (Detector(DetectSettings()), False, "25 mm without the encoder"),
    ],
)
def test_the_limit_named_is_the_one_that_applies(detector, is_plan, limit):
    assert detector.describe_coarseness(0.072, is_plan).endswith(f"72 mm, and the limit is {limit}")


def test_surfaces_over_one_limit_share_one_warning():
    results, said = [], []
    for name, pixel in zip("abcde", (0.09, 0.002, 0.04, 0.072, 0.08), strict=True):
        surface = SimpleNamespace(id=name, kind="wall", grid=SimpleNamespace(pixel=pixel))
        results.append(SimpleNamespace(surface=surface, note=WITH_HEAD.describe_coarseness(pixel)))
    advice, models = SimpleNamespace(coarse_pixels="Fly closer."), SimpleNamespace(detector=WITH_HEAD)
    with collect_into(said):
        warn_of_coarse_pixels(results, SimpleNamespace(advice=advice, models=models))
    assert [message.text for message in said] == [
        "a, d and e were not searched: their pixels are 72 to 90 mm, and the limit is 50 mm "
        "(25 mm for cracks). Fly closer.",
        "c was not searched for cracks: its pixels are 40 mm, and the limit is 25 mm. Fly closer.",
    ]
