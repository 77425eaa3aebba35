"""These tests cover condition classes, scales and wording, and the profile that sets them."""

import pytest
from PIL import Image
from report.made_survey import crack, patch

from fieldkit.core.errors import InputError
from fieldkit.export.settings import ReportSettings
from fieldkit.export.wording import figure, percent
from fieldkit.measure.condition import suggest_condition
from fieldkit.pipeline import load_profile


def metre(width_mm, status="accepted", **changes):
    return crack("C", (0, 0), (0, 1), width_mm=width_mm, status=status, **changes)


@pytest.mark.parametrize(
    ("defects", "inspected_m2", "expected"),
    [
        ([], 20, "CC0"),
        ([], 9, "Not assessed"),
        ([metre(2)], 20, "CC1"),
        ([metre(2)] * 4, 20, "CC2"),
        ([metre(2)], 1, "Not assessed"),
        ([metre(5)], 20, "CC2"),
        ([metre(5)], 1, "CC2 or worse"),
        ([metre(15)], 1, "CC3"),
        ([metre(None, width_bound_mm=30)], 20, "CC1 or worse"),
        ([metre(None)], 20, "CC1 or worse"),
        ([metre(2, max_width_mm=22)], 20, "CC3"),
        ([metre(5), metre(6, "proposed")], 20, "CC2"),
        ([metre(5), patch("P", 0, 0, 1.5)], 20, "CC3, if confirmed"),
        ([patch("S", 0, 0, 4, "stain", status="accepted")], 20, "CC1"),
        ([metre(2, urgency="immediate")], 20, "CC2 or worse"),
        ([metre(15, urgency="urgent")], 20, "CC3"),
        ([metre(2, urgency="urgent", work="repaired"), metre(2, urgency="necessary")], 20, "CC1"),
    ],
)
def test_the_class_of_a_wall_of_20_m2(defects, inspected_m2, expected):
    assert suggest_condition(defects, inspected_m2, 20 - inspected_m2, ReportSettings()).label == expected


def test_a_profile_sets_the_thresholds_and_finds_the_logo_beside_it(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "firm.png")
    (tmp_path / "p.toml").write_text('[report]\nlogo = "firm.png"\ncondition_crack_width_mm = [0.5, 1]')
    settings = load_profile(tmp_path / "p.toml").report
    assert settings.logo == (tmp_path / "firm.png").resolve()
    assert suggest_condition([metre(2)], 20, 0, settings).grade == 3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('logo = "gone.png"', "gone.png is missing"),
        ('logo = "p.toml"', "not a PNG or JPEG"),
        ("condition_area_percent = [10, 2]", "smaller first"),
    ],
)
def test_a_faulty_profile_is_refused_before_the_run(tmp_path, line, cause):
    (tmp_path / "p.toml").write_text(f"[report]\n{line}")
    with pytest.raises(InputError, match=cause):
        load_profile(tmp_path / "p.toml")


def test_rounding_hides_neither_a_small_defect_nor_a_small_gap():
    assert [figure(value) for value in (0.0004, 0, 1234.5)] == ["0.00040", "0.00", "1,234.50"]
    assert [percent(share) for share in (0, 0.001, 0.999, 1)] == ["0%", "1%", "99%", "100%"]
