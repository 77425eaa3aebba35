"""These tests read the contract drawings as a contractor would: from the schedule, and without colour."""

import re
from dataclasses import replace
from itertools import combinations

import cv2
import ezdxf
import numpy as np
import pypdfium2
import pytest
import shapely
import typst
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from report.made_survey import crack, painted, patch, survey, wall

from fieldkit.export.drawings.figures import LINE_HEIGHT, fit_text, text_width
from fieldkit.export.drawings.layout import DrawingSet
from fieldkit.export.drawings.outlines import hatch_lines
from fieldkit.export.drawings.paper import Page, View, fit_scale
from fieldkit.export.drawings.symbols import DefectMark, assign_symbols
from fieldkit.export.dxf import write_dxf
from fieldkit.export.register import Register
from fieldkit.export.report.build import build_document
from fieldkit.export.report.pdf import write_pdf
from fieldkit.export.report.sections.drawings import drawings_section
from fieldkit.export.report.sections.schedule import schedule_section
from fieldkit.export.report.svg import linework_svg

PARTICULARS = {
    "title": "Survey <b>& repairs", "address": "14 Church Lane", "client": "Trust {\\H9;A} 5%%d",
    "surveyor": "A. Mason", "job_number": "27-014", "revision": "P2", "issue_date": "3 May 2027",
}  # fmt: skip
CODES = "{\\fWingdings;a} \\P \\U+0041 50%%d ^J %<\\AcVar Date>% 寺 " + "and a long tail " * 30 + "\\"
PT_PER_MM = 72 / 25.4


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blank")
    return survey(folder, [wall(folder, painted([]), unseen=(3.8, 0, 4, 0.4))], [], **PARTICULARS)


@pytest.fixture(scope="module")
def crowded(blank):
    places = np.random.default_rng(0).uniform((0.1, 0.1), (3.8, 2.3), (800, 2))
    defects = [
        crack(f"C-{n}", (x, y), (x + 0.05, y + 0.03)) if n % 2 else patch(f"P-{n}", x, y, 0.05)
        for n, (x, y) in enumerate(places)
    ]
    defects[0] = replace(defects[0], note=f"{CODES}\r\nsecond line", status="accepted")
    point = shapely.MultiPoint([(2, 2)])
    defects[1] = replace(defects[1], class_name="cramp", layer="elevation_points", geometry_layer=point)
    defects[3] = replace(defects[3], class_name="open_joint", work="repaired")
    numbered = [replace(defect, number=1000 + 3 * n) for n, defect in enumerate(defects)]
    return Register(replace(blank, defects=numbered))


@pytest.fixture(scope="module")
def pages(crowded):
    """Return the text of the schedule, and the text page of each drawing by its number."""
    path, sections = (
        crowded.survey.folder / "report.pdf",
        [schedule_section(crowded), drawings_section(crowded)],
    )
    write_pdf(build_document(crowded, "", {}, sections, {}), path)
    file = pypdfium2.PdfDocument(path)
    sheets = {one.get_title().split()[0]: one.get_dest().get_index() for one in file.get_toc() if one.level}
    schedule = " ".join(file[index].get_textpage().get_text_range() for index in range(sheets["1"]))
    return schedule, {number: file[index].get_textpage() for number, index in sheets.items()}


def words_on(page):
    """Return each word with its centre, in millimetres from the page's bottom left corner."""
    boxes = np.array([page.get_charbox(index) for index in range(page.count_chars())]) / PT_PER_MM
    return [
        (word[0], boxes[word.start() : word.end()].reshape(-1, 2).mean(axis=0))
        for word in re.finditer(r"\S+", page.get_text_range())
    ]


def test_each_of_800_defects_is_found_from_the_schedule(crowded, pages):
    schedule, sheets = pages
    words = {number: words_on(page) for number, page in sheets.items()}
    for defect in crowded.defects:
        reference = crowded.reference(defect)
        row = schedule[re.search(rf"\s{defect.number}\s", schedule).start() :]
        assert re.search(r"1\.\d+/[A-Z]\d+", row)[0] == str(reference)
        on_sheet = words[reference.sheet]
        [(x, y)] = [at for word, at in on_sheet if word == str(defect.number)]
        # The letters stand above the middles of their columns, and so the nearest is at most one out.
        [column_x] = [at[0] for word, at in on_sheet if word == reference.cell[0] and at[1] > y]
        row_y = min((at for word, at in on_sheet if word == reference.cell[1:]), key=lambda at: at[0])[1]
        assert max(abs(x - column_x), abs(y - row_y)) <= 31


def test_every_sheet_has_a_whole_title_block_and_a_true_bar(crowded, pages):
    for sheet in crowded.drawings.sheets:
        text = " ".join(pages[1][sheet.number].get_text_range().split())
        wanted = [*PARTICULARS.values(), "Elevation (wall-01)", "Provisional", f"1:{sheet.view.scale} on A4"]
        assert [one for one in wanted if one not in text] == []
    bay = crowded.drawings.sheets[1]
    assert bay.view.scale in (5, 10, 20) and "Repaired" in pages[1]["1"].get_text_range()
    length, unit = re.search(r'page"\.\s+0\s+(\d+) (m+)', pages[1][bay.number].get_text_range()).groups()
    grey = pages[1][bay.number].page.render(10 / PT_PER_MM, grayscale=True).to_numpy()
    bar = np.flatnonzero(grey[1855:1872, 2305:2860].min(axis=0) < 128)
    assert np.ptp(bar) / 10 * bay.view.scale == pytest.approx(
        int(length) * {"mm": 1, "m": 1000}[unit], rel=0.01
    )


@settings(max_examples=12, deadline=None, derandomize=True, phases=[Phase.explicit, Phase.generate])
@given(st.integers(0, 99), st.integers(1, 250), st.sampled_from([0.02, 0.3, 3]), st.booleans())
@example(seed=0, count=60, spread=0, scaled=True)
def test_labels_never_collide(blank, seed, count, spread, scaled):
    rng = np.random.default_rng(seed)
    places = np.clip(rng.uniform(0, 2.4, 2) + rng.normal(0, spread, (count, 2)), 0, (4, 2.4))
    sizes = rng.exponential(0.05, count) + 0.002
    shapes = [
        (shapely.Point(xy), shapely.LineString([xy - size, xy + size]), shapely.Point(xy).buffer(size))[n % 3]
        for n, (xy, size) in enumerate(zip(places, sizes, strict=True))
    ]
    marks = [DefectMark(n**2 + 1, shape, "#ff0000", "Mark", False) for n, shape in enumerate(shapes)]
    drawings = DrawingSet(replace(blank, frame=replace(blank.frame, scaled=scaled)), {"wall-01": marks}, "A4")
    assert sorted(mark.number for sheet in drawings.sheets for mark, _ in sheet.numbered) == [
        mark.number for mark in marks
    ]
    for sheet in drawings.sheets:
        pairs = [*sheet.numbered, *sheet.repeated]
        boxes = [shapely.box(*label.box_mm) for _, label in pairs]
        leaders = [shapely.LineString([label.anchor_mm, label.end_mm]) for _, label in pairs]
        assert shapely.covers(shapely.box(*sheet.page.room).buffer(1e-6), boxes).all()
        if pairs:
            assert np.equal(*shapely.STRtree(boxes).query(boxes, "intersects")).all()
            assert np.equal(*shapely.STRtree(boxes).query(leaders, "intersects")).all()
        for (mark, label), box, leader in zip(pairs, boxes, leaders, strict=True):
            anchor = shapely.Point(sheet.view.to_layer(np.array(label.anchor_mm)))
            assert mark.geometry.distance(anchor) < 1e-6 and box.distance(leader) < 0.02


@given(st.floats(0.01, 3000), st.floats(0.01, 3000), st.sampled_from(["A4", "A3"]))
def test_any_surface_fits_its_page_and_its_grid_is_true(width, height, paper):
    bounds, room = (456000, 5421000, 456000 + width, 5421000 + height), Page(paper, False, 12).room
    view = View.centred(bounds, fit_scale(bounds, room, scaled=True), room)
    left, top, right, bottom = view.box_mm
    assert shapely.box(*room).buffer(1e-3).covers(shapely.box(*view.box_mm))
    assert (right - left, bottom - top) == pytest.approx(
        np.multiply((width, height), 1000 / view.scale), abs=1e-3
    )
    for x_mm, text in view.grid_lines[0]:
        assert 456000 + (x_mm - left) * view.scale / 1000 == pytest.approx(float(text), abs=1e-6)


@settings(max_examples=30)
@given(st.text(st.sampled_from("mi W寺é."), max_size=330), st.floats(12, 90))
def test_text_is_shrunk_into_its_box_and_never_cut(text, width):
    lines = fit_text(text, (0, 0, width, 5), 3)
    assert "".join(line.text for line in lines).replace(" ", "") == "".join(text.split())
    for line in lines:
        assert text_width(line.text) * line.size_mm <= width + 1e-6
        assert abs(line.y - 2.5) + LINE_HEIGHT * line.size_mm / 2 <= 2.5 + 1e-6


@given(st.floats(0, 180))
def test_hatching_fills_an_area_but_not_its_hole(angle_deg):
    ring = shapely.Point(3, 4).buffer(20).difference(shapely.box(0.13, 0.13, 9, 9))
    lines = shapely.linestrings(hatch_lines([ring], angle_deg, 0.2))
    assert shapely.length(lines).sum() * 0.2 == pytest.approx(ring.area, rel=0.005)
    assert shapely.covers(ring.buffer(1e-6), lines).all()


@pytest.mark.parametrize(
    ("shape", "count"),
    [(shapely.box(2, 2, 14, 10), 45), (shapely.LineString([(2, 6), (14, 6)]), 16), (shapely.Point(8, 6), 14)],
)
def test_classes_of_one_colour_differ_in_black_and_white(shape, count):
    marks = [DefectMark(n, shape, "#ffe040", f"Own {n}", False) for n in range(count)]
    figures = []
    for index, symbol in enumerate(assign_symbols(marks).values()):
        for proposed in (False, True):
            drawn = symbol.figures([shape], proposed)
            shift = (16 * index, 12 * proposed)
            figures += [
                replace(
                    one, shapes=shapely.transform(shapely.get_parts(one.shapes), lambda xy, by=shift: xy + by)
                )
                for one in drawn
            ]
    svg = linework_svg("1", (16 * count, 24), (0, 0, 1, 1), [], figures).encode()
    page = b'#set page(width: auto, height: auto, margin: 0mm)\n#image("a.svg")'
    png = typst.compile({"main.typ": page, "a.svg": svg}, format="png", ppi=254)
    ink = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)[:240, : 160 * count] < 170
    accepted, proposed = ink.reshape(2, 120, count, 160).transpose(0, 2, 1, 3)
    # Hatches are compared by their spectra, in which it does not matter where the lines start.
    spectra = np.abs(np.fft.fft2(accepted[:, 28:92, 28:132]))
    for one, other in combinations(spectra if shape.area else accepted.astype(float), 2):
        assert np.linalg.norm(one - other) > 0.2 * np.linalg.norm(one)
    assert ((accepted & ~proposed).sum(axis=(1, 2)) > 15).all()


def test_the_dxf_has_hatches_notes_and_layouts_at_true_scale(crowded):
    few = Register(replace(crowded.survey, defects=crowded.survey.defects[:260]))
    write_dxf(few, [*few.survey.surfaces.values()], path := few.survey.folder / "elevations.dxf")
    drawing = ezdxf.readfile(path)
    audit, model = drawing.audit(), drawing.modelspace()
    assert not audit.errors and not audit.fixes
    tagged = [one for one in model if one.has_xdata("FIELDKIT")]
    assert sorted(one.get_xdata("FIELDKIT")[0].value for one in tagged) == sorted(
        d.defect_id for d in few.defects
    )
    assert [one.dxf.location.vec2 for one in model.query("POINT[layer=='CRAMP-PROPOSED']")] == [(2, 2)]
    assert model.query("*[layer=='OPEN_JOINT-PROPOSED-SYMBOL']") and model.query("*[layer=='LEGEND']")
    hatches = model.query("HATCH[layer ? 'PEELING-.*-HATCH']")
    assert len(hatches) == 130 and {line.angle for one in hatches for line in one.pattern.lines} == {135}
    assert {one.dxf.text for one in model.query("TEXT[layer=='NUMBER']")} == {
        str(d.number) for d in few.defects
    }
    [note] = model.query("MTEXT[layer=='NOTE']")
    assert note.plain_text(fast=False) == f"No. 1000: {CODES}\nsecond line" and 0 < note.dxf.width < 2

    assert len(few.drawings.sheets) > 1
    for sheet, name in zip(few.drawings.sheets, drawing.layout_names_in_taborder()[1:], strict=True):
        layout = drawing.layouts.get(name)
        [viewport] = layout.query("VIEWPORT[layer=='VIEWPORT']")
        texts = {one.plain_text(fast=False): one.dxf.insert for one in layout.query("MTEXT")}
        assert {*PARTICULARS.values(), sheet.number, f"Scale 1:{sheet.view.scale} on A4"} <= texts.keys()
        assert 1000 * viewport.dxf.view_height / viewport.dxf.height == pytest.approx(sheet.view.scale)
        for mark, label in sheet.numbered:
            seen = viewport.get_transformation_matrix().transform(mark.geometry.centroid.coords[0])
            assert seen.distance(texts[label.text]) < 31
