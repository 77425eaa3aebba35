"""The surveyor's text lives in the GeoPackage, and outlives every run."""

import pytest
from review.made_site import Run

from fieldkit.core.errors import InputError
from fieldkit.export.settings import inform_of_displaced_text, report_settings
from fieldkit.review import read_results
from fieldkit.store.authored import read_authored, write_authored
from fieldkit.store.geopackage import open_geopackage


def save(out, **changes):
    with open_geopackage(out / "inspection.gpkg", write=True) as database:
        write_authored(database, changes)
        return read_authored(database)


def test_the_geopackages_text_wins_and_outlives_a_later_run(out, gis, tmp_path, caplog):
    (path := tmp_path / "job.toml").write_text(
        '[report]\nsummary = "First thoughts"\nrevision = 2\nissue_date = 2026-03-04\nweather = "Dry"'
    )
    gis.sql("UPDATE report_text SET summary = ?, weather = ' '", "Sound.\r\n\r\n- 寺\r\n")
    Run(profile=str(path)).into(out)
    text = report_settings(read_results(out))
    assert (text.summary, text.weather) == ("Sound.\n\n- 寺", "Dry")
    assert (text.revision, text.issue_date) == ("2", "2026-03-04")
    with caplog.at_level("INFO", "fieldkit"):
        inform_of_displaced_text(read_results(out))
    assert "not the profile's, for: summary." in caplog.text
    assert save(out, summary="", client="A trust") == {"client": "A trust"}
    assert report_settings(read_results(out)).summary == "First thoughts"


def test_a_row_that_was_added_in_qgis_is_read_and_can_be_changed(out, gis):
    save(out, client="A trust", revision="A")
    gis.sql("INSERT INTO report_text (revision) VALUES ('B')")
    assert save(out) == {"client": "A trust", "revision": "B"}
    assert save(out, revision=None) == {"client": "A trust"}


@pytest.mark.parametrize(("changes", "named"), [({"firm": "x" * 161}, "Firm: "), ({"sumary": "x"}, "sumary")])
def test_text_that_does_not_fit_is_refused_whole(out, changes, named):
    with pytest.raises(InputError, match=named):
        save(out, client="A trust", **changes)
    assert save(out) == {}
