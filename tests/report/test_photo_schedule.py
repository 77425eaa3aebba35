"""A survey of close-ups is reported as a photo schedule."""

from dataclasses import replace

import openpyxl
from report.made_survey import crack, painted, survey, wall
from report.test_documents import text_of

from fieldkit.export.deliverables import write_reports
from fieldkit.survey.record import PictureRecord

UNMEASURED = dict.fromkeys(("length_m", "width_mm", "width_uncertainty_mm", "severity", "quantity"))
DEFECTS = [
    crack("C-1", (0.5, 0.9), (0.5, 0.2), surface="photo-01", number=4, cause="Settlement"),
    crack("C-2", (2.2, 0.9), (2.7, 0.2), surface="photo-02", number=9, **UNMEASURED),
]


def close_up(folder, number, *, pixel_size_m=None, **picture):
    surface = wall(folder, painted([], (1.2, 1)), f"photo-0{number}", left=2 * number - 2, scaled=False)
    picture = PictureRecord(name=f"{number}.jpg", digest="", shape=(250, 300), is_close_up=True, **picture)
    record = surface.record.replace(picture=picture, pixel_size_m=pixel_size_m, default_title=picture.name)
    return replace(surface, record=record)


def test_every_picture_is_shown_with_sizes_only_where_it_has_a_scale(browser, tmp_path):
    placed = close_up(tmp_path, 1, pixel_size_m=0.004, lonlat=(-1.5, 52.25), taken="2026-03-04T10:00:00")
    results = survey(tmp_path, [placed, close_up(tmp_path, 2), close_up(tmp_path, 3)], DEFECTS, scaled=False)
    settings = results.record.settings.replace(close_ups=True)
    written = write_reports(replace(results, record=results.record.replace(settings=settings)), tmp_path)
    assert ".dxf" not in {path.suffix for path in written}
    rows = openpyxl.load_workbook(tmp_path / "defects.xlsx")["Defects"].values
    assert [row[:2] for row in rows] == [("No.", "Picture"), (4, "photo-01"), (9, "photo-02")]

    text = text_of(tmp_path)
    first, second, sound = (
        text.rpartition(f" {number}.jpg (photo-0{number}) Scale")[2] for number in (1, 2, 3)
    )
    assert "4 March 2026" in first and "52.25000° N, 1.50000° W" in first
    assert (
        "4 Crack 0.70 m 8.0 ± 1.5 Medium* R1 Proposed Cause: Settlement" in first
        and "9 Crack R1 Proposed" in second
    )
    assert sound.startswith(" None Findings None recorded") and "in 2 pictures with no scale" in text
    assert not [word for word in ("Sheet/grid", "elevation", "Inspected", "Drawings") if word in text]

    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    page.click("#list button[data-show='9']")
    assert "2.jpg" in page.input_value("#drawing") and page.locator("#window .bar").is_hidden()
    assert "C-2" in page.text_content("#card")
