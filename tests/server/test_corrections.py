"""A surveyor puts a survey right by clicking, and the page runs what must be redone."""

import math

import numpy as np
import pytest
from assist.made_photo import (
    CRACK,
    RECTANGLE,
    SIZE,
    crack_length_m,
    in_photo,
    on_surface,
    options,
    write_wall_photo,
)
from playwright.sync_api import expect

import fieldkit
from fieldkit.assist.corrections import list_corrections
from fieldkit.review import read_results


def test_four_corners_square_up_a_photo(sit_down, tmp_path):
    survey = fieldkit.inspect(write_wall_photo(tmp_path / "wall.jpg"), out := tmp_path / "out", options())
    her = sit_down(out)
    her.tab("Put right")
    her.look_at(on := survey.surfaces["wall-01"])
    expect(her.button("Add a wall")).to_be_hidden()

    her.button("A taped distance").click()
    her.click(*on_surface(on, in_photo(RECTANGLE[:2])))
    her.type(1.2)
    her.sees("#corrections", "taped as 1.2 m")
    her.button("The four corners").click()
    her.click(*on_surface(on, in_photo(RECTANGLE)))
    her.type(*SIZE)
    her.sees("#corrections", "squared up")
    her.button("Redo the survey").click()
    her.sees("#job", "Redoing the survey")
    expect(her.page.locator("#notices")).to_contain_text("has been redone", timeout=240_000)
    her.sees("#corrections", "Applied")
    expect(her.button("Redo the survey")).to_be_hidden()
    assert crack_length_m(read_results(out)) == pytest.approx(CRACK.length_m, rel=0.1)
    expect(her.page.locator("#map .bar")).to_be_visible()


def test_corrections_of_a_site_are_stored_where_they_were_clicked(sit_down, out):
    surfaces = read_results(out).surfaces
    her = sit_down(out)
    her.tab("Put right")
    her.look_at(surfaces["wall-01"])
    her.button("Which way is up").click()
    her.click(*(plumb := [(2, 100.4), (2.1, 101.8)]))
    her.sees("#corrections", "which way is up")
    her.press("x")
    her.click((4, 100.3), (5.5, 100.3), (5.5, 101.5))
    her.press("Enter")
    her.sees("#corrections", "An area of wall-01")
    her.look_at(plan := surfaces["plan"])
    her.press("a")
    foot = plan.grid.to_xy(np.array([(20, 30), (200, 30)]))
    her.click(*foot)
    her.press("Enter")
    her.sees("#corrections", "A wall is added")
    her.look_at(surfaces["wall-02"])
    her.button("Drop this surface").click()
    her.sees("#corrections", "wall-02 is left out")

    up, exclude, wall, drop = list_corrections(out)
    assert np.allclose(up.points, plumb, atol=0.02) and np.allclose(wall.points, foot, rtol=0, atol=0.03)
    assert min(math.dist(xy, (5.5, 101.5)) for xy in exclude.points) < 0.02
    her.button(f"Remove: {drop.description}").click()
    expect(her.page.locator("#corrections li")).to_have_count(3)
    assert [one.kind for one in list_corrections(out)] == ["up", "exclude", "wall"]
