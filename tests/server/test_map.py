"""A surveyor completes the survey on the map. The south wall's foot is at 100 on the sheet."""

import shutil
from unittest.mock import patch

import pytest
import shapely
from playwright.sync_api import expect
from review import made_site
from review.made_site import CABLE, Run, all_at, at, report
from review.test_learn import DARK, PALE, painted_texture

from fieldkit.pipeline.guides import list_guides
from fieldkit.review import read_results


def south(*uv):
    return [(u, 100 + v) for u, v in uv]


def open_map(sit_down, out, width=1366):
    her = sit_down(out)
    her.page.set_viewport_size({"width": width, "height": 657})
    her.press("m")
    her.look_at(read_results(out).surfaces["wall-01"])
    return her


@pytest.fixture
def painted(tmp_path):
    """This site has dark and pale patches, and a crack, of which nothing was detected."""
    with patch.object(made_site, "_texture", painted_texture):
        Run(found=(CABLE,), yard=False).into(tmp_path / "painted")
    return tmp_path / "painted"


def test_what_was_missed_is_outlined_traced_and_dropped(sit_down, painted):
    her = open_map(sit_down, painted)
    her.press("o")
    her.drag(*south((1.6, 1.2), (2, 1.6)))
    her.click(*south((2.4, 1.3)), holding="Shift")
    her.press("5")
    her.sees("#defect-title", "Stain")
    stain, patch_there = at(her.saved(painted), "south", (1.8, 1.4)), shapely.box(1.5, 101.1, 2.1, 101.7)
    assert (stain.class_name, stain.status, stain.origin) == ("stain", "accepted", "drawn")
    assert (stain.geometry_layer ^ patch_there).area < 0.25 * patch_there.area

    her.press("t")
    her.click(*south((1.01, 0.42), (0.99, 1.58)))
    her.press("Enter")
    her.sees("#defect-title", "Crack")
    crack = at(her.saved(painted), "south", (1, 1))
    assert crack.length_m == pytest.approx(1.16, abs=0.06) and crack.width_mm == pytest.approx(30, abs=8)

    her.press("p")
    her.click(*south((4, 1.5)))
    her.sees("#defect-title", "Point")
    her.press("b")
    her.click(*south((3.6, 0.4), (4.6, 0.4), (4.6, 0.9), (5, 1.9)))
    her.press("Backspace")
    her.sees("#tool-result", "0.25 m²")
    her.press("Enter")
    her.sees("#defect-title", "Peeling")
    her.press("k")
    her.click(*south((5, 0.4), (5.8, 0.4)))
    her.press("8")
    her.sees("#defect-title", "Open joint")

    her.saved(painted)
    counted = {one.class_name: (one.quantity, one.unit) for one in report(painted).defects}
    assert counted["point_defect"] == (1, "each")
    assert counted["peeling"] == (pytest.approx(0.25, abs=0.01), "m2")
    assert counted["open_joint"] == (pytest.approx(0.8, abs=0.02), "m")


def test_reshape_split_merge_measure_and_delete(sit_down, out):
    her = open_map(sit_down, out)

    def areas_m2():
        return sorted(one.area_m2 for one in her.saved(out).defects if one.class_name == "peeling")

    her.click(*south((4.5, 0.75)))
    her.press("e")
    her.drag(*south((4.5, 1), (4.5, 1.4)))  # The top edge becomes a gable.
    assert areas_m2() == [pytest.approx(0.7, abs=0.02)]
    her.press("u")
    assert areas_m2() == [0.5]
    her.drag(*south((4.8, 0.75), (4.8, 0.5), (5.4, 0.5), (5.4, 1), (4.8, 1)))
    assert areas_m2() == [pytest.approx(0.7, abs=0.02)]
    her.drag(*south((3.8, 1.2), (4.2, 1.2), (4.2, 0.3), (3.8, 0.3)))
    assert areas_m2() == [pytest.approx(0.6, abs=0.02)]

    her.press("x")
    her.drag(*south((4.6, 1.2), (4.6, 0.3)))
    assert areas_m2() == pytest.approx([0.2, 0.4], abs=0.02)
    her.press("v")
    her.click(*south((4.4, 0.75)), holding="Shift")
    her.press("y")
    assert areas_m2() == [pytest.approx(0.6, abs=0.02)]

    her.press("l")
    her.click(*south((0.5, 0.5), (2.5, 0.5), (2.5, 1.5)))
    her.sees("#tool-result", "enclosing")
    length_m, _, _, area_m2, _ = her.page.text_content("#tool-result").split()
    assert (float(length_m), float(area_m2)) == pytest.approx((3, 1), abs=0.02)

    her.press("Escape", "Escape")
    her.click(*south((3, 1.7)))
    her.press("Delete")
    assert not all_at(her.saved(out), "south", (3, 1.7))


def test_what_was_not_inspected_is_hatched(sit_down, out):
    her = open_map(sit_down, out)
    expect(her.page.locator("#legend-unseen")).to_be_visible()

    def show(up):
        [(x, y)] = her.to_screen(south((3, up)))
        return her.page.screenshot(clip={"x": x, "y": y - 4, "width": 30, "height": 8})

    expect(her.page.locator("#map")).to_have_attribute("aria-busy", "false")
    foot, middle = show(0.1), show(1)  # The lowest 0.2 m were not searched.
    her.press("h")
    assert (show(0.1) == foot, show(1) == middle) == (False, True)


def test_the_walk_covers_the_wall_and_is_kept(sit_down, out):
    narrow = 700  # The whole wall is then too small to count as looked at.
    her = open_map(sit_down, out, narrow)
    her.press("z")
    seen = {"100% looked at closely"}
    for _ in range(50):
        expect(her.page.locator("#map")).to_have_attribute("aria-busy", "false")
        with her.page.expect_response("**/unlooked*") as answer:
            her.press("w")
        seen.add(her.page.text_content("#looked-text"))
        if not answer.value.json()["centre"]:
            break
        her.page.wait_for_timeout(100)
    her.sees("#notices", "You have looked at all of this surface")
    assert len(seen) > 1

    Run().into(out)
    again = open_map(sit_down, out, narrow)
    again.sees("#looked-text", "100%")
    again.press("s")
    expect(again.field("Surface")).not_to_have_value("wall-01")
    again.field("Layer").select_option("relief")
    expect(again.page.locator("#map")).to_have_attribute("aria-busy", "false")
    Run(seed=1).into(out)  # New imagery has not been looked at.
    expect(open_map(sit_down, out, narrow).page.locator("#looked-text")).to_have_text("0% looked at closely")


def test_more_are_found_of_a_class_that_was_just_made_up(sit_down, painted, encoder):
    her = open_map(sit_down, painted)
    her.press("b")
    her.page.get_by_text("New class").click()
    her.field("Repair").select_option("R5")
    her.field("Class name").fill("Black crust")
    her.press("Enter")
    expect(her.button("Black crust")).to_have_attribute("aria-pressed", "true")
    for _, (left, bottom, right, top) in DARK[:2]:
        her.click(*south((left, bottom), (right, bottom), (right, top), (left, top)))
        her.press("Enter")
        her.sees("#defect-title", "Black crust")
    her.button("Find more like these").click()
    her.sees("#job", "Finding more like these")
    her.button("Show them first").click(timeout=240_000)
    expect(her.card("Black crust, proposed").first).to_be_visible()
    survey = her.saved(painted)
    found = at(survey, "east", (2.3, 1.2))
    assert (found.class_name, found.repair) == ("black_crust", "R5")
    assert not all_at(survey, PALE[2][0], (0.5, 0.8))


def test_a_guide_is_drawn_on_the_preview(sit_down, demo, tmp_path):
    out = shutil.copytree(demo, tmp_path / "out", ignore=shutil.ignore_patterns("flight", "report.*"))
    survey = read_results(out)
    loss = min((one for one in survey.defects if one.class_name == "peeling"), key=lambda one: one.area_m2)
    her = sit_down(out)
    her.press("m")
    her.look_at(on := survey.surfaces[loss.surface])
    her.field("Layer").select_option("restored")
    her.sees("#synthetic", "Synthetic")
    x, y = loss.geometry_layer.centroid.coords[0]
    clear = on.inspected - shapely.union_all([one.geometry_layer for one in survey.defects]).buffer(0.3)
    source = shapely.shortest_line(clear.buffer(-0.2), shapely.Point(x, y)).coords[0]
    her.button("Copy from here").click()
    her.click(source, (x, y))
    her.sees("#guides", "Copy from here")
    [guide] = list_guides(survey)
    assert guide.kind == "copy" and guide.points[1] == pytest.approx((x, y), abs=0.03)

    before = on.raster("restored").read_bytes()
    her.button("Make the preview again").click()
    expect(her.page.locator("#notices")).to_contain_text("has been made again", timeout=240_000)
    assert on.raster("restored").read_bytes() != before
