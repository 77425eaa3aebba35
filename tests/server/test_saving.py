"""What the page calls saved is saved, whatever else has the file, and a conflict is never silent."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing

from playwright.sync_api import expect
from review.made_site import Run, at

from fieldkit.review import read_results

PEEL = ("south", (4.5, 0.75))


def test_a_decision_survives_a_killed_server_and_a_later_inspect(sit_down, out):
    command = [sys.executable, "-m", "fieldkit", "review", str(out), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?key=[\w-]{32}", address)
            her = sit_down(address)
            her.card("Peeling").click()
            her.press("r")
            expect(her.page.locator("#saved")).to_have_text("Saved")
        finally:
            server.kill()
    her.card("Stain").click()
    her.press("a")
    her.sees("#saved", "Not saved")
    her.sees("#notices", "fieldkit review has stopped")
    expect(her.card("Stain, proposed")).to_be_visible()

    Run().into(out)
    assert [one.class_name for one in read_results(out).defects if one.status != "proposed"] == ["peeling"]
    assert at(read_results(out), *PEEL).status == "rejected"


def test_two_tabs_follow_each_other_and_show_a_conflict(sit_down, out):
    her = sit_down(out)
    him = sit_down(her.address)
    her.card("Stain").click()
    her.press("a")
    expect(him.card("Stain, accepted")).to_be_visible()
    him.press("u")
    him.sees("body", "Nothing to undo")
    her.page.reload()
    her.wait_until_open()
    her.press("u")
    expect(him.card("Stain, proposed")).to_be_visible()

    for one in (her, him):
        one.card("Peeling").click()
    him.page.clock.install()
    him.page.clock.pause_at(4e9)  # He types on without a pause, so his note is not yet sent.
    him.field("Note").fill("his")
    her.field("Note").fill("hers")
    her.press("Enter")
    her.saved(out)
    him.press("Enter")
    him.sees("#notices", "changed elsewhere")
    him.sees("#saved", "Not saved")
    assert at(read_results(out), *PEEL).note == "hers"
    expect(him.field("Note")).to_have_value("hers")
    him.page.clock.resume()
    him.button("Use mine").click()
    assert at(him.saved(out), *PEEL).note == "his"
    expect(her.field("Note")).to_have_value("his")


def test_qgis_may_hold_the_file_and_edit_it(sit_down, out, gis, monkeypatch):
    monkeypatch.setattr("fieldkit.store.geopackage._WAIT_S", 0.2)
    with closing(sqlite3.connect(gis.path, isolation_level=None)) as qgis:
        qgis.execute("PRAGMA journal_mode = WAL")
        her = sit_down(out)
        qgis.execute("BEGIN IMMEDIATE")
        qgis.execute("UPDATE elevation_areas SET status = 'rejected' WHERE class = 'peeling'")
        for title in ("Stain", "Peeling"):
            her.card(title).click()
            her.press("a")
        her.sees("#saved", "2 changes not saved yet")
        qgis.execute("COMMIT")
        her.sees("#notices", "changed elsewhere")
        expect(her.card("Peeling and spalling, rejected")).to_be_visible()
        rows = qgis.execute("SELECT class, status FROM elevation_areas").fetchall()
        assert sorted(rows) == [("peeling", "rejected"), ("stain", "accepted")]


def test_a_refused_decision_is_not_hidden_by_the_next(sit_down, out):
    her = sit_down(out)
    full = {"status": 422, "json": {"error": "The disk is full."}}
    her.page.route("**/defects/change*", lambda route: route.fulfill(**full), times=1)
    for title in ("Peeling", "Stain"):
        her.card(title).click()
        with her.page.expect_response("**/defects/change*"):
            her.press("r")
    her.sees("#saved", "Not saved")
    her.sees("#notices", f"No. {at(read_results(out), *PEEL).number}. The disk is full.")
    her.button("Try again").click()
    assert at(her.saved(out), *PEEL).status == "rejected"
