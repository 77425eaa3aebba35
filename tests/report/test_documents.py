"""These tests read back the PDF, the workbook and the DXF, as their users would."""

import os
import re
import shutil
import subprocess
from dataclasses import replace

import cv2
import ezdxf
import numpy as np
import openpyxl
import pytest
from PIL import Image
from report.made_survey import AWKWARD, crack, painted, patch, survey, wall

from fieldkit.export.deliverables import write_reports

DEFECTS = [
    crack("C-accepted", (0.5, 2), (0.5, 1), status="accepted", note=AWKWARD, photo="=cmd #1 寺.jpg"),
    crack("C-proposed", (1, 0.3), (3, 0.3), own={"=rate": "@SUM(A1)", "cost": 12.5}),
    crack("C-fine", (2, 2), (2.5, 2), width_mm=None, width_bound_mm=6.01, severity=None),
    crack("C-rejected", (1, 2), (1, 0.5), width_mm=44, status="rejected"),
    patch("P-proposed", 2.5, 1.2, 0.5),
    patch("P-adrift", 50, 50, 3, surface=None, flag="lies on no surface"),
]
TOO_COARSE = "not searched: its pixels are 40 mm, and the limit is 25 mm"


def poppler(program, *arguments):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("poppler-utils is not installed")
    return subprocess.run([program, *map(str, arguments)], capture_output=True, check=True).stdout


def text_of(folder):
    return " ".join(poppler("pdftotext", "-layout", folder / "report.pdf", "-").decode().split())


def rows_of(folder, sheet):
    head, *rows = openpyxl.load_workbook(folder / "defects.xlsx")[sheet].values
    return [dict(zip(head, row, strict=True)) for row in rows]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rapport é 寺")
    rgb = painted(DEFECTS[:5])
    rgb[40:60, 100:850] = (0, 0, 255)  # a staff 3 m long
    seen = wall(folder, rgb, unseen=(3.5, 0, 4, 2.4))
    coarse = wall(folder, painted([], (1, 2)), "wall-02", left=6, normal=(1, 0, 0), note=TOO_COARSE)
    shutil.copy(seen.raster("ortho"), seen.folder / "restored.tif")
    write_reports(
        survey(folder, [seen, coarse], DEFECTS, title="Temple #import <b>", client="寺庙 Trust"), folder
    )
    return folder


def test_three_metres_of_wall_print_at_the_stated_scale(out):
    scale = int(re.search(r"Scale 1:(\d+) on A4", text_of(out))[1])
    pages = poppler("pdftotext", out / "report.pdf", "-").decode().split("\f")
    sheet = next(number for number, text in enumerate(pages, 1) if "Scale 1:" in text)
    ppm = poppler("pdftoppm", "-f", sheet, "-l", sheet, "-r", 127, out / "report.pdf")  # 5 pixels a mm
    page = cv2.imdecode(np.frombuffer(ppm, np.uint8), cv2.IMREAD_COLOR_RGB)
    columns = np.flatnonzero(((page[..., 2] > 225) & (page[..., 0] < 160)).any(axis=0))
    assert page.shape[:2] == pytest.approx((1050, 1485), abs=1)
    assert len(columns) / 5 == pytest.approx(3000 / scale, abs=0.4)
    # The first crack is 0.1 m along the staff, and its mark must be too.
    red = np.flatnonzero(((page[..., 0] > 200) & (page[..., 1] < 60))[150:450].any(axis=0))
    assert (red[0] + 1 - columns[0]) / 5 == pytest.approx(100 / scale, abs=0.4)


def test_quantities_tell_accepted_from_proposed_and_leave_out_the_rejected(out):
    [cracks, peeling] = rows_of(out, "By repair code")
    assert [*cracks.values()][2:] == ["m", 1, 1.0, 2, 2.5, 3, 3.5]
    assert [*peeling.values()][2:] == ["m²", 0, None, 1, 0.25, 1, 0.25]
    assert {row["Identifier"] for row in rows_of(out, "Not counted")} == {"C-rejected", "P-adrift"}
    text = text_of(out)
    assert (
        "R1 Fill or stitch crack m 1 1.00 2 2.50 3 3.50" in text
        and "Provisional: 1 accepted, 3 proposed" in text
    )
    assert (
        "C-rejected" not in text and "44.0" not in text and "P-adrift Peeling and spalling lies on no" in text
    )


def test_a_bound_is_not_given_as_a_width(out):
    assert re.search(r"Crack 0\.50 m at most 6\.1 R1 Proposed", text_of(out))
    [fine] = [row for row in rows_of(out, "Defects") if row["Identifier"] == "C-fine"]
    assert (fine["Width (mm)"], fine["Width at most (mm)"]) == (None, 6.01)


def test_what_was_not_searched_is_not_called_sound(out):
    text = text_of(out)
    assert "Not searched for defects: its pixels are 40 mm" in text and "at all: Elevation (wall-02)" in text
    seen, coarse = rows_of(out, "Surfaces")
    assert seen["Not inspected\nm²"] == pytest.approx(1.2)
    assert (coarse["Defects"], coarse["Suggested\nclass"]) == (None, "Not assessed")


def test_a_preview_is_marked_as_synthetic(out):
    assert text_of(out).count("After: a synthetic preview, not a photograph") == 4  # the defects on its wall


def test_peoples_text_stays_text(out):
    text = text_of(out)
    assert (
        AWKWARD in text and "Temple #import <b>" in text and "寺庙 Trust" in text and "=cmd #1 寺.jpg" in text
    )
    book = openpyxl.load_workbook(out / "defects.xlsx")
    assert {cell.data_type for row in book["Defects"] for cell in row} == {"s", "n"}
    first, second, *_ = rows_of(out, "Defects")
    assert (first["Note"], second["=rate"], second["cost"]) == (AWKWARD, "@SUM(A1)", 12.5)
    [note] = ezdxf.readfile(out / "elevations.dxf").query("MTEXT[layer=='NOTE']")
    assert note.plain_text(fast=False) == f"No. 1: {AWKWARD}"


def test_the_surveyors_folders_are_not_disclosed(out):
    assert "flight/7.jpg is cut short" in text_of(out)
    assert "someone" not in text_of(out) + (out / "report.html").read_text(encoding="utf-8")


def test_the_dxf_is_full_size_in_metres_over_its_orthophoto(out):
    drawing = ezdxf.readfile(out / "elevations.dxf")
    assert drawing.units == ezdxf.units.M and not drawing.audit().has_errors
    [accepted] = drawing.query("LWPOLYLINE[layer=='CRACK-ACCEPTED']")
    assert accepted.get_points("xy") == [(0.5, 2), (0.5, 1)]
    assert accepted.get_xdata("FIELDKIT")[0].value == "C-accepted"
    assert len(drawing.query("LWPOLYLINE[layer ? 'CRACK-.*']")) == 3
    assert len(drawing.query("HATCH[layer=='NOT_INSPECTED']")) == 2
    image = drawing.query("IMAGE").first
    assert (out / image.image_def.dxf.filename).is_file() and image.dxf.u_pixel.x == pytest.approx(0.004)


def test_an_unscaled_survey_has_no_metres(tmp_path):
    sizes = dict.fromkeys(("length_m", "area_m2", "width_mm", "width_uncertainty_mm", "severity", "quantity"))
    defects = [replace(defect, **sizes) for defect in (DEFECTS[1], DEFECTS[4])]
    write_reports(
        survey(tmp_path, [wall(tmp_path, painted(defects), scaled=False)], defects, scaled=False), tmp_path
    )
    text = text_of(tmp_path)
    assert "Not to scale" in text and "has no scale" in text and "Not assessed" in text
    assert not re.search(r"\d (m|mm|m²)\b|Scale 1:|metres", text)
    assert ezdxf.readfile(tmp_path / "elevations.dxf").units == 0


@pytest.mark.parametrize(
    ("note", "said", "unsaid"),
    [
        (None, "No defect is recorded on the inspected parts", "says nothing"),
        (TOO_COARSE, "says nothing", "No defect"),
    ],
)
def test_no_defects_means_sound_only_where_there_was_a_search(tmp_path, note, said, unsaid):
    write_reports(survey(tmp_path, [wall(tmp_path, painted([], (1, 1)), note=note)], []), tmp_path)
    text = text_of(tmp_path)
    assert said in text and unsaid not in text and "Quantities" not in text


def test_the_report_claims_no_more_than_one_photo_and_the_classic_method_give(tmp_path):
    results = survey(tmp_path, [wall(tmp_path, painted([], (1, 1)))], [])
    results = replace(
        results, record=results.record.replace(settings=results.record.settings.replace(gsd_mm=4))
    )
    results.record.settings.tables["detect"]["method"] = "classic"
    write_reports(results, tmp_path)
    text = text_of(tmp_path)
    assert "Nominal scale 1:" in text and "Scale 1:" not in text and "searched for: crack. The" in text


def test_a_run_that_found_no_surface_has_a_report(tmp_path):
    written = write_reports(survey(tmp_path, [], []), tmp_path)
    assert [path.name for path in written] == ["report.pdf", "report.docx", "defects.xlsx", "report.html"]
    assert "stopped before any surface" in text_of(tmp_path)


def test_the_logo_outlives_its_file(tmp_path):
    Image.new("CMYK", (90, 30), (255, 0, 0, 0)).save(logo := tmp_path / "firm.jpg")
    results = survey(tmp_path, [], [], logo=str(logo))
    assert tmp_path / "report-logo.png" in write_reports(results, tmp_path)
    logo.unlink()
    (later := tmp_path / "later").mkdir()
    write_reports(results, later)
    assert re.search(rb"image +90 +30 ", poppler("pdfimages", "-list", later / "report.pdf"))
