"""These tests use the HTML report in a real browser."""

import re

import cv2
import numpy as np
import pytest
from PIL import Image
from report.made_survey import AWKWARD, crack, painted, patch, survey, wall
from report.test_documents import poppler

from fieldkit.export.register import Register
from fieldkit.export.report.build import printed_document, screen_document
from fieldkit.export.report.html import write_html

DEFECTS = [
    crack(
        "C-1", (0.5, 2), (0.5, 1), status="accepted", note=AWKWARD, own={"<i>": "<img src=x>"}, crop="c.jpg"
    ),
    patch("P-1", 2.5, 1.2, 0.5),
    crack("C-2", (6.5, 1.5), (6.5, 0.5), surface="wall-02", width_mm=20, severity="high"),
]
CRACK_COLOUR, PHOTO_COLOUR = (0xE3, 0x12, 0x0B), (0, 200, 0)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder, rgb = tmp_path_factory.mktemp("survey"), painted(DEFECTS[:2])
    rgb[540:560, 100:850] = (0, 0, 255)  # a staff 3 m long
    walls = [wall(folder, rgb), wall(folder, painted([], (1, 2)), "wall-02", left=6)]
    Image.new("RGB", (400, 300), PHOTO_COLOUR).save(folder / "c.jpg")
    many = [
        patch(f"S-{n}", 6.1 + n % 2 * 0.8, 0.1 + n / 24, 0.02, "stain", surface="wall-02") for n in range(40)
    ]
    results = survey(folder, walls, DEFECTS + many, title="</title><script>alert(1)</script>", cards=2)
    alone = tmp_path_factory.mktemp("sent") / "report.html"
    write_html(screen_document(register := Register(results), printed_document(register), None), alone)
    return alone.as_uri()


def where(page, colour, selector="#window"):
    """Return the centre and height of what has this colour in a window, in pixels of the page."""
    window = page.locator(selector)
    shot = cv2.imdecode(np.frombuffer(window.screenshot(), np.uint8), cv2.IMREAD_COLOR_RGB).astype(int)
    rows, columns = np.nonzero(np.abs(shot - colour).max(2) < 70)
    box = window.bounding_box()
    return (columns.mean() + box["x"], rows.mean() + box["y"], np.ptp(rows)) if len(rows) else None


def test_a_client_explores_the_page_offline(browser, address):
    requests, faults = [], []
    browser.on("request", lambda request: requests.append(request.url))
    browser.on("weberror", lambda error: faults.append(error.error))
    # A blocked request would show here. Drawing 3D with no GPU gives warnings.
    browser.on("console", lambda message: message.type == "error" and faults.append(message.text))
    browser.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page = browser.new_page()
    page.goto(address)
    assert page.title() == "</title><script>alert(1)</script>"

    page.select_option("[name=Class]", "Crack")
    assert page.locator("#list small").all_text_contents() == ["Elevation (wall-01)", "Elevation (wall-02)"]
    page.select_option("[name=Status]", "Accepted")  # The only one is on the other wall, which comes up.
    x, y, metre_px = where(page, CRACK_COLOUR)
    bar = page.locator("#window .bar")
    assert bar.text_content() == "500 mm" and bar.bounding_box()["width"] == pytest.approx(
        metre_px / 2, abs=2
    )
    page.mouse.click(x + 4, y)
    facts = page.locator("#card dd").all_text_contents()
    assert {"Accepted", "1.00 m", "8.0 ± 1.5 mm", AWKWARD, "<img src=x>"} <= set(facts)
    small_px = where(page, PHOTO_COLOUR, "#card img")[2]
    page.click("#card img")
    assert where(page, PHOTO_COLOUR, "#enlarged")[2] > 2 * small_px
    page.click("#enlarged button")

    x, y, _ = where(page, CRACK_COLOUR)
    whole = page.get_attribute(".view", "viewBox")
    page.mouse.move(x, y)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.keyboard.up("Control")
    page.wait_for_function("box => document.querySelector('.view').getAttribute('viewBox') != box", arg=whole)
    scrolled, zoomed = page.evaluate("scrollY"), page.get_attribute(".view", "viewBox")
    page.mouse.wheel(0, 200)
    page.wait_for_function("before => scrollY > before + 100", arg=scrolled)
    assert page.get_attribute(".view", "viewBox") == zoomed

    page.locator(".card button").first.click()  # the most serious, which the filters hide
    assert "wall-02" in page.input_value("#drawing") and "C-2" in page.text_content("#card")
    assert where(page, CRACK_COLOUR, "#card img")  # It has no photo, so its place on the drawing stands in.
    page.click("#close")
    page.click("tr[data-card='2'] button")
    assert "P-1" in page.text_content("#card")
    page.fill("#search", "1")
    page.keyboard.press("Enter")
    assert "C-1" in page.text_content("#card")
    assert [url for url in requests if not url.startswith("data:")] == [address] and not faults


def test_the_page_fits_a_phone_and_prints_whole_and_to_scale(browser, address, tmp_path):
    page = browser.new_page()
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(address)
    edges = page.locator("td, .card").evaluate_all("all => all.map(one => one.getBoundingClientRect().right)")
    assert max(edges) <= 360 and page.evaluate("document.documentElement.scrollWidth") == 360

    page.select_option("[name=Class]", "Crack")
    page.pdf(path=(printed := tmp_path / "printed.pdf"), prefer_css_page_size=True)
    pages = poppler("pdftotext", "-layout", printed, "-").decode().split("\f")[:-1]
    assert len(re.findall(r"\d+ +\d\S*/[A-Z]+\d+ +Stain", "".join(pages))) == 40 and all(
        map(str.strip, pages)
    )
    sheets = [(number, text) for number, text in enumerate(pages, 1) if re.search(r"1:\d+", text)]
    assert "wall-01" in sheets[0][1] and "wall-02" in sheets[1][1]
    number, scale = sheets[0][0], int(re.search(r"1:(\d+)", sheets[0][1])[1])
    ppm = poppler("pdftoppm", "-f", number, "-l", number, "-r", 127, printed)  # 5 pixels a mm
    rgb = cv2.imdecode(np.frombuffer(ppm, np.uint8), cv2.IMREAD_COLOR_RGB).astype(int)
    columns = np.flatnonzero((rgb[..., 2] - rgb[..., 0] > 110).any(axis=0))
    assert len(columns) / 5 == pytest.approx(3000 / scale, abs=0.6)
