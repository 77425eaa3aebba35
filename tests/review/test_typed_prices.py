"""Prices that are typed in the review live in the GeoPackage, and outlive every run."""

from decimal import Decimal

import pytest
from review.made_site import Run, report

from fieldkit.core.errors import InputError
from fieldkit.core.messages import collect_into
from fieldkit.pipeline import load_profile
from fieldkit.review import read_results
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.manifest import read_survey
from fieldkit.store.prices import write_prices


def type_prices(out, changes):
    with open_geopackage(out / "inspection.gpkg", write=True) as database:
        return write_prices(database, read_survey(database, out)[0], changes).catalogue


def test_typed_prices_and_the_profiles_both_outlive_a_run(out, tmp_path):
    (firm := tmp_path / "firm.toml").write_text(
        "repairs.R1.rate = 40\nrepairs.R2.rate = 80\nprices.access = 900"
    )
    report(out, load_profile(firm))
    type_prices(out, {"repairs.R1.rate": " 45.50", "prices.tax_percent": 20})
    with collect_into(messages := []):
        catalogue = Run().into(out).catalogue
    assert [catalogue.repairs[code].rate for code in ("R1", "R2", "R3")] == [Decimal("45.5"), 80, None]
    assert (catalogue.prices.access, catalogue.prices.tax_percent) == (900, 20)
    assert any("in place of the profile's: repairs.R1.rate." in one.text for one in messages)
    type_prices(out, {"repairs.R1.rate": ""})
    assert read_results(out).catalogue.repairs["R1"].rate == 40


def test_a_rate_by_area_is_not_taken_for_a_rate_by_the_tile(out):
    type_prices(out, {"repairs.R4.rate": 300})
    assert report(out, load_profile("tiles")).catalogue.repairs["R4"].rate is None
    assert report(out, load_profile("stone")).catalogue.repairs["R4"].rate == 300


def test_a_bad_rate_is_named_and_nothing_is_saved(out, gis):
    with pytest.raises(InputError, match=r"repairs\.R2\.rate: '12,50' is not a number"):
        type_prices(out, {"repairs.R1.rate": "10", "repairs.R2.rate": "12,50"})
    assert read_results(out).catalogue.repairs["R1"].rate is None
    type_prices(out, {"repairs.R1.rate": "10"})
    gis.sql("UPDATE report_prices SET value = 'ten'")
    with pytest.raises(InputError, match=r"its table report_prices\. repairs\.R1\.rate: 'ten'"):
        report(out)
