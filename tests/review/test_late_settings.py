"""A folder keeps the settings that a later profile does not set. All synthetic."""

import pytest
from review.made_site import Run, report

from fieldkit.core.messages import collect_into
from fieldkit.export.settings import profile_settings

pytestmark = pytest.mark.slow


def test_text_and_rates_may_come_from_two_profiles(out, tmp_path):
    (firm := tmp_path / "firm.toml").write_text('report.limitations = "Nothing was opened up."')
    (rates := tmp_path / "rates.toml").write_text("repairs.R1.rate = 40\nprices.access = 900")
    report(out, firm)
    assert profile_settings(report(out, rates)).limitations == "Nothing was opened up."
    catalogue = report(out, firm).catalogue
    assert (catalogue.repairs["R1"].rate, catalogue.prices.access) == (40, 900)

    rates.write_text("repairs.R2.rate = 80")
    with collect_into(messages := []):
        assert report(out, rates).catalogue.repairs["R1"].rate is None
    assert any("no longer has them: repairs.R1." in one.text for one in messages)


def test_the_stone_classes_join_a_priced_folder_and_outlive_other_profiles(out, tmp_path):
    (rates := tmp_path / "rates.toml").write_text('repairs.R1.rate = 40\nreport.client = "Trust"')
    report(out, rates)
    for survey in (Run(profile="stone").into(out), Run().into(out), report(out, rates)):
        assert "lichen" in survey.catalogue.classes
        assert "lichen" in profile_settings(survey).condition_superficial
        assert survey.catalogue.repairs["R1"].rate == 40
    assert "lichen" not in report(out, "facade").catalogue.classes


def test_inspect_takes_a_profile_with_rates(tmp_path):
    (rates := tmp_path / "rates.toml").write_text("repairs.R1.rate = 40\nprices.access = 900")
    catalogue = Run(profile=str(rates), yard=False).into(tmp_path / "out").catalogue
    assert (catalogue.repairs["R1"].rate, catalogue.prices.access) == (40, 900)
