"""A surveyor decides the proposals by key, in the gallery and one by one, and builds the report."""

import io
import shutil

import openpyxl
from PIL import Image
from playwright.sync_api import expect
from review.made_site import CRACK, Run, at, box

from fieldkit.core.classes import Label
from fieldkit.review import read_results

SCRIPT = '</textarea><script>document.title="run"</script><img src=x onerror="document.title=1"> கோயில்'


def statuses(survey):
    return [(one.class_name, one.status) for one in sorted(survey.defects, key=lambda one: one.number)]


def test_one_key_decides_and_one_undoes(sit_down, out):
    first = statuses(read_results(out))
    her = sit_down(out)
    her.field("Sort by").select_option("number")
    her.sees("#defect-title", "No. 1:")
    her.press("Enter", "a", "r")
    assert [status for _, status in statuses(her.saved(out))] == ["accepted", "rejected", *["proposed"] * 3]
    her.sees("#decided-text", "2 of 5 decided")

    her.press("u")
    her.sees("#defect-title", "No. 2:")
    assert statuses(her.saved(out))[1:] == first[1:]
    her.press("Shift+U")
    assert statuses(her.saved(out))[1][1] == "rejected"

    her.press("g")
    her.card("Peeling").click()
    her.press("1")  # A crack is a line, so this is refused.
    her.sees("#notices", "Crack is for lines")
    her.press("3")
    peel = at(her.saved(out), "south", (4.5, 0.75))
    assert (peel.class_name, peel.status) == ("brick_damage", "accepted")

    her.page.reload()
    her.wait_until_open()
    her.field("Status").select_option("rejected")
    expect(her.card("rejected")).to_have_count(1)


def test_the_sorts_and_a_group_decided_at_once(sit_down, tmp_path):
    patches = [("south", Label.STAIN, box(x, 0.5, x + 0.3, 0.8)) for x in (2, 3, 4)]
    Run(found=(*patches, ("south", Label.PEELING, box(4.5, 0.3, 5.8, 1.8)), CRACK), yard=False).into(
        out := tmp_path / "out"
    )
    her = sit_down(out)
    titles = her.page.locator(".card b")
    expect(titles).to_have_text(["Crack", "Peeling and spalling", *["Stain"] * 3])  # by severity

    her.card("Peeling").click()
    her.press("q")
    her.field("Sort by").select_option("likeness")
    group = her.page.get_by_role("group", name="Group of 3: Stain")
    expect(group).to_be_visible()
    her.press("r")
    group.get_by_role("button", name="Accept the undecided").click()
    group.get_by_role("button", name="Reject the undecided").click()  # None is left, so this does nothing.
    stains = [one.status for one in her.saved(out).defects if one.class_name == "stain"]
    assert sorted(stains) == ["accepted", "accepted", "rejected"]
    her.press("u")
    assert [one.status for one in her.saved(out).defects].count("proposed") == 4

    her.card("Stain, rejected").click()
    her.field("Status").select_option("")
    her.card("Stain, rejected").click()
    her.press("k")
    expect(titles.nth(1)).to_have_text("Stain")
    her.field("Sort by").select_option("doubt")
    expect(her.card("").last).to_contain_text("Rejected")


def test_the_judgement_reaches_the_report_and_stays_text(sit_down, out, browser):
    her = sit_down(out)
    her.card("Peeling").click()
    her.press("j")
    her.type("Parapet", "Frost", "Rake back and render")
    her.field("Urgency").select_option("urgent")
    her.press("n")
    her.type(SCRIPT)
    Image.new("RGB", (300, 200), "teal").save(close_up := io.BytesIO(), "PNG")
    file = {"name": "mine.png", "mimeType": "image/png", "buffer": close_up.getvalue()}
    her.field("Close-up").set_input_files(file)
    her.sees("#notices", "mine.png is attached")
    her.press("Enter")
    her.sees("#photo-caption", "your close-up")
    her.press("a", "m")
    her.field("Surface").select_option("wall-01")
    her.field("Name").fill("<b>Nave</b>")
    her.field("Grade").select_option("CC2")
    her.field("Comment").fill("Weathered throughout")
    her.page.get_by_label("Reviewed").check()

    survey = her.saved(out)
    peel, wall = at(survey, "south", (4.5, 0.75)), survey.surfaces["wall-01"]
    judgement = ("Parapet", "Frost", "Rake back and render", "urgent", SCRIPT, "accepted")
    assert (peel.element, peel.cause, peel.action, peel.urgency, peel.note, peel.status) == judgement
    assert (out / peel.crop).read_bytes() == close_up.getvalue()
    assert (wall.title, wall.grade, wall.comment) == ("<b>Nave</b>", "CC2", "Weathered throughout")
    assert wall.reviewed
    her.sees("#surface", "<b>Nave</b>")

    her.tab("Report")
    her.field("Client").fill("The parish")
    her.field("Summary").fill("The render is failing.")
    rate = her.field("Rate, R2 Renew plaster or render")
    rate.fill("lots")
    her.press("Enter")
    her.sees("#notices", "'lots' is not a number")
    rate.fill("240")
    her.press("Enter")
    her.sees("#total", "120.00")  # for half a square metre
    with browser.expect_page() as opened:
        her.button("Build and open the report").click()
    report = opened.value
    report.wait_for_url("**/files/report.html", timeout=240_000)
    for words in (*judgement[:3], SCRIPT, "<b>Nave</b>", "Weathered", "The parish", "is failing", "120.00"):
        expect(report.locator("body")).to_contain_text(words)
    assert (report.title(), her.page.title()) == ("Condition survey", "résultats 寺 – fieldkit review")  # noqa: RUF001

    her.page.bring_to_front()
    with her.page.expect_download() as download:
        her.page.get_by_role("link", name="defects.xlsx").click()
    workbook = openpyxl.load_workbook(io.BytesIO(download.value.path().read_bytes()))
    assert any("Parapet" in row for sheet in workbook for row in sheet.values)


def test_photos_that_have_moved_are_asked_for(sit_down, demo, tmp_path):
    out = shutil.copytree(demo, tmp_path / "out", ignore=shutil.ignore_patterns("flight"))
    her = sit_down(out)
    her.sees("#moved", "photos cannot be found")
    her.press("Enter")
    her.sees("#photo-caption", "the crop in the survey's folder")
    her.press("a")
    assert [one.status for one in her.saved(out).defects].count("accepted") == 1

    her.field("Folder of the photos").fill(str(tmp_path))
    her.press("Enter")
    her.sees("#notices", "does not hold this survey's photos")
    her.field("Folder of the photos").fill(str(demo / "flight"))
    her.press("Enter")
    expect(her.page.locator("#moved")).to_be_hidden()
    her.sees("#photo-caption", "off square")
    expect(her.page.locator("#strip button").nth(1)).to_be_visible()
    her.press("ArrowDown")
    her.sees("#photo-caption", "Photo 2 of")
    expect(her.page.locator("#photo-pane")).to_have_attribute("aria-busy", "false")
    expect(her.page.locator("#photo-absent")).to_be_empty()


def test_a_reload_comes_back_to_the_view_just_opened(sit_down, out):
    her = sit_down(out)
    her.press("i")
    her.page.wait_for_url("**/*view=single*")
    her.press("g")
    her.page.reload()
    her.wait_until_open()
    assert her.page.get_by_role("tab", selected=True).get_attribute("data-command") == "gallery"
