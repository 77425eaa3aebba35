"""The surveyor's words reach every format of the report, and fieldkit's suggestions give way to them."""

import os
import re
import shutil
import subprocess
from dataclasses import replace

import docx
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html
from report.made_survey import AWKWARD, crack, painted, patch, survey, wall
from report.test_documents import poppler

from fieldkit.export.deliverables import write_reports
from fieldkit.export.register import Register
from fieldkit.export.report.columns import merge_rows
from fieldkit.export.report.document import Bullets, Document, Headlines, ReportTable, Section, Text
from fieldkit.export.report.pdf import write_pdf
from fieldkit.export.report.prose import parse_prose
from fieldkit.export.report.sections.condition import condition_section
from fieldkit.export.report.sections.method import method_section
from fieldkit.export.report.sections.summary import summary_section

LONG_NOTE = " ".join(f"word{number}" for number in range(1200))
DEFECTS = [
    crack("C-wide", (0.5, 2), (0.5, 1), width_mm=30, status="accepted", number=7, note=LONG_NOTE),
    patch(
        "P-loose", 2.5, 1.2, 0.2, status="accepted", number=41, urgency="immediate", element="Coping",
        cause="Frost", action="Unbolt", own={"ward": "Cloister\x00"},
    ),
    patch("P-done", 1.5, 1.2, 0.3, status="accepted", number=9, urgency="urgent", work="repaired"),
    replace(
        patch("F-1", 3, 2, 0.1, "iron_fixing", status="accepted", number=12, area_m2=None, severity=None),
        layer="elevation_points", geometry_layer=shapely.MultiPoint([(3, 2)]), quantity=1, unit="each",
    ),
]  # fmt: skip
TEXT = {
    "address": "1 Example Lane\nExampleton",
    "job_number": "J-204",
    "inspection_date": "2026-03-04",
    "issue_date": "04/03/2026",
    "weather": "Drizzle",
    "revision": "B",
    "surveyor": "Nobody Real",
    "qualifications": "An example",
    "checked_by": "Nobody Else",
    "brief": "Examine the porch.",
    "summary": f"The wall is sound.\n\n{AWKWARD}",
    "recommendations": "1. Fence it off.\n2. Repoint.\n\nLater:\n\n3. Look again.",
    "limitations": "- Nothing was opened up.",
}


def marked(surface, **marks):
    return replace(surface, record=surface.record.replace(reviewed=True, **marks))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authored")
    porch = marked(wall(folder, painted(DEFECTS[:3])), title="Porch", grade="CC1", comment="Old movement.")
    made = replace(
        survey(folder, [porch], DEFECTS, summary="Displaced", firm="From the profile"), authored=TEXT
    )
    write_reports(made, folder)
    return made


@pytest.fixture(scope="module")
def word_pdf(results):
    """Return the Word file as LibreOffice prints it."""
    if not shutil.which("soffice"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("LibreOffice is not installed")
    into = results.folder / "libreoffice"
    command = ["soffice", f"-env:UserInstallation={into.as_uri()}", "--convert-to", "pdf", "--outdir", into]
    subprocess.run([*command, results.folder / "report.docx"], check=True, capture_output=True)
    return into / "report.pdf"


@pytest.fixture(params=["pdf", "docx", "html"])
def words(request, results):
    if request.param == "html":
        page = html.parse(results.folder / "report.html")
        text = " ".join(page.xpath("//body//text()[not(ancestor::script)]"))
    else:
        path = (
            results.folder / "report.pdf" if request.param == "pdf" else request.getfixturevalue("word_pdf")
        )
        text = poppler("pdftotext", "-raw", path, "-").decode()
    return " ".join(text.split())


def test_every_format_has_all_that_the_surveyor_wrote(words):
    said = [
        "1 Example Lane", "J-204", "4 March 2026", "04/03/2026", "Drizzle", "Nobody Real", "An example",
        "Nobody Else", "From the profile", "Examine the porch.", "=1+1 </script>", "Look again.",
        "Nothing was opened up.", "Old movement.", "Coping", "Frost", "Ward: Cloister", "1 each", "Repaired",
    ]  # fmt: skip
    assert [one for one in said if one not in words] == []
    assert set(LONG_NOTE.split()) <= set(words.split()) and "Displaced" not in words


def test_the_title_block_parts_the_lines_of_the_address(results):
    text = poppler("pdftotext", "-f", "2", results.folder / "report.pdf", "-").decode()
    assert "1 Example Lane, Exampleton" in text


def test_the_client_reads_a_warning_without_its_advice(results):
    warnings = ["St. Mary 1.5.jpg has no scale. Run again with --gsd-mm.", "It is rough. --crs mends it."]
    section = method_section(Register(replace(results, record=results.record.replace(warnings=warnings))))
    assert section.blocks[-1].items == ["St. Mary 1.5.jpg has no scale.", "It is rough."]


def test_the_urgent_item_leads_and_the_surveyors_class_stands(words):
    urgent, _, rest = words.partition("The wall is sound.")
    assert re.search(r"41 Immediate Porch \(wall-01\) Coping Peeling and spalling Unbolt", urgent)
    assert "Urgent Porch" not in urgent  # which has been repaired
    assert rest.index("No. 41: ") < rest.index("No. 7: Crack")
    assert "CC1 The surveyor's judgement" in rest and not re.search("[Ss]uggest[^.]*CC3", rest)


def test_the_word_file_has_real_styles_and_fields(results, word_pdf):
    file = docx.Document(results.folder / "report.docx")
    styles = {one.text: one.style.name for one in file.paragraphs}
    assert (styles["Recommendations"], styles["Repoint."]) == ("Heading 1", "List Number")
    assert styles["Table 1. Items that need immediate or urgent action"] == "Caption"
    used = set(file.element.xpath("//w:pStyle/@w:val | //w:rStyle/@w:val | //w:tblStyle/@w:val"))
    assert used <= {style.style_id for style in file.styles}
    pages = poppler("pdftotext", "-layout", word_pdf, "-").decode().split("\f")[:-1]
    assert re.search(r"3\. +Look again", "".join(pages)) and f"Page 3 of {len(pages)}" in pages[2]
    assert re.search(r"1 +Summary\.+ *2\n.*A +Schedule of defects\.+ *\d", pages[0], re.DOTALL)
    assert file.settings.element.xpath("w:updateFields")
    page = next(number for number, text in enumerate(pages) if "Defects on Porch" in text)
    assert "Sheet/grid" in pages[page + 1]  # The head repeats.


def test_a_class_from_thresholds_is_marked_as_suggested(results):
    ungraded = replace(results, surfaces={"wall-01": marked(results.surfaces["wall-01"], grade=None)})
    assert condition_section(Register(ungraded)).blocks[0].rows[0][-2] == "Suggested:\nCC3"
    assert "CC3" not in str(summary_section(Register(ungraded)))
    unwritten = survey(results.folder, ungraded.surfaces.values(), DEFECTS)
    assert "worst suggested condition is CC3" in str(summary_section(Register(unwritten)))


def test_the_headlines_count_neither_lawn_nor_joints_as_what_they_are_not(tmp_path):
    lawn = wall(tmp_path, painted([], (3, 2)), "plan")
    lawn = replace(lawn, surface=replace(lawn.surface, kind="plan"))
    lines = [
        replace(crack(name, (0, 1), (length, 1)), class_name=name)
        for name, length in (("crack", 0.5), ("open_joint", 1), ("failed_sealant", 2))
    ]
    results = survey(tmp_path, [wall(tmp_path, painted([], (2, 2))), lawn], lines)
    [figures] = [
        dict(one.figures) for one in summary_section(Register(results)).blocks if type(one) is Headlines
    ]
    assert [figures[name] for name in ("Cracks", "Open joints", "Failed sealant")] == [
        "0.50 m",
        "1.0 m",
        "2.0 m",
    ]
    assert figures["Inspected"] == "4.0 m²"


def test_typed_text_becomes_paragraphs_and_lists():
    wrapped = "This sentence was broken by an editor at the edge of its"
    assert parse_prose(f"# Roof\r\nOne.\nTwo\n{wrapped}\nWindow.\n• a\n- b\n\n2) c\n3. d\n1. e\n-5 °C") == [
        Text("Roof", "heading"), Text("One."), Text("Two"), Text(f"{wrapped} Window."), Bullets(["a", "b"]),
        Bullets(["c", "d"], 2), Bullets(["e"], 1), Text("-5 °C"),
    ]  # fmt: skip


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("abé寺 \n\r-#*.)1", max_size=200))
def test_no_letter_of_typed_text_is_lost(text):
    parts = [one for block in parse_prose(text) for one in getattr(block, "items", None) or [block.text]]
    assert re.findall("[abé寺]", "".join(parts)) == re.findall("[abé寺]", text)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("aW寺 \n", max_size=60), min_size=1, max_size=10))
def test_rows_that_share_a_cell_stay_level_and_whole(notes):
    bands = list(merge_rows([[str(n), f"{n}{note}"] for n, note in enumerate(notes)], [10, 25]))
    numbers, words = (
        [
            (i, j, line[0])
            for i, one in enumerate(column)
            for j, line in enumerate(one.split("\n"))
            if line[:1].isdigit()
        ]
        for column in zip(*bands, strict=True)
    )
    assert numbers == words and len(numbers) == len(notes)
    assert re.findall("[aW寺]", str(bands)) == re.findall("[aW寺]", "".join(notes))


def test_a_very_long_table_keeps_every_row_whole_and_level(tmp_path):
    rows = [[str(n), f"left{n}" + "\nbelow" * (n % 7 == 0), "", f"right{n}"] for n in range(2600)]
    section = Section("Schedule", [ReportTable(["No.", "One", "Two", "Three"], "rwlr", rows)])
    write_pdf(Document("Trial", "", [], None, None, [section], {}), tmp_path / "long.pdf")
    pages = poppler("pdftotext", "-layout", tmp_path / "long.pdf", "-").decode().split("\f")[1:-1]
    assert re.findall(r"(\d+) +left\1 +right\1\n", "".join(pages)) == [row[0] for row in rows]
    assert all("Three" in page for page in pages)
