"""These tests read ``model.glb`` of a made wall and tower back, validate it, and click on it in a browser."""

import json
import os
import shutil
import struct
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from report.made_survey import AWKWARD, ORIGIN, crack, painted, patch, survey, wall

from fieldkit.core.boxes import Box
from fieldkit.core.cache import Cache, caching
from fieldkit.core.shapes import Round
from fieldkit.export.deliverables import write_reports
from fieldkit.export.model3d import meshes
from fieldkit.export.model3d.building import build_model
from fieldkit.export.model3d.triangulation import triangulate_grid
from fieldkit.export.register import Register
from fieldkit.write.raster import write_cog, write_grid

PORCH_M = 0.8  # The right quarter of the wall stands out by this much.
RADIUS_M = 1.5
SPALL = patch("spall", 2, 1.2, 0.5, number=7)
DEFECTS = [
    SPALL,
    crack(AWKWARD, (0.5, 0.3), (0.7, 1.5), number=3),
    crack("over the step", (2.6, 0.3), (3.4, 0.3), number=4),
    patch("in the gap", 1.2, 2.2, 0.1, number=5),
    replace(
        SPALL,
        defect_id="bolt",
        number=9,
        layer="elevation_points",
        geometry_layer=shapely.MultiPoint([(3.5, 2)]),
    ),
    patch("on the tower", 7, 1, 0.8, surface="tower-01", number=8),
    crack("rejected", (1, 2), (1, 0.5), status="rejected"),
]
VALIDATE = """
require("gltf-validator").validateBytes(fs.readFileSync(0)).then((r) => console.log(JSON.stringify(r.issues)))
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The wall faces south. No photo saw its top from 1 to 1.4 m along."""
    folder, rgb = tmp_path_factory.mktemp("model"), painted([SPALL])
    front = wall(folder, rgb)
    rgba = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
    rgba[:100, 250:350] = 0
    write_cog(
        front.raster("ortho"),
        front.grid.shape,
        front.grid.transform,
        None,
        [(Box(0, 0, *rgb.shape[:2]), rgba)],
    )
    cells = front.coverage[0]
    write_grid(front.folder / "relief.tif", cells, None, np.float32(PORCH_M * (cells.centres()[..., 0] > 3)))
    tower = wall(folder, painted([], (3, 2)), "tower-01", left=6)
    shape = Round(ORIGIN + np.array([-4, 0, 0]), tower.surface.shape.axes, RADIUS_M, 0, True)
    tower = replace(tower, surface=replace(tower.surface, kind="tower", shape=shape))
    write_reports(made := survey(folder, [front, tower], DEFECTS), folder)
    return made


@pytest.fixture(scope="module")
def parts(made):
    """Each node's triangles as east, north and height above the wall's foot, by surface or defect id."""
    glb = (made.folder / "model.glb").read_bytes()
    end = 20 + struct.unpack_from("<I", glb, 12)[0]
    root, parts = json.loads(glb[20:end]), {}

    def view(index):
        start = end + 8 + root["bufferViews"][index]["byteOffset"]
        return glb[start : start + root["bufferViews"][index]["byteLength"]]

    def values(index):
        one = root["accessors"][index]
        kind = {5123: "<u2", 5125: "<u4", 5126: "<f4"}[one["componentType"]]
        return np.frombuffer(view(one["bufferView"]), kind).reshape(one["count"], -1)

    for node in (node for node in root["nodes"] if "mesh" in node):
        [primitive] = root["meshes"][node["mesh"]]["primitives"]
        attributes, triangles = primitive["attributes"], values(primitive["indices"]).reshape(-1, 3)
        x, y, z = values(attributes["POSITION"]).T
        xyz = np.column_stack([x, -z, y]) + root["asset"]["extras"]["origin"] - ORIGIN
        part = node | {"corners": xyz[triangles]}
        if "TEXCOORD_0" in attributes:
            jpeg = view(root["images"][primitive["material"]]["bufferView"])
            part |= {"uv": values(attributes["TEXCOORD_0"])[triangles], "jpeg": jpeg}
        parts[node["extras"].get("defect_id") or node["extras"]["surface"]] = part
    return parts


def normals(corners):
    """Each is as long as its triangle is large."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def test_the_khronos_validator_finds_no_fault(made):
    # Node looks for modules in node_modules of its working folder.
    installed = shutil.which("node") and Path(sys.prefix, "node_modules/gltf-validator").is_dir()
    if not installed:
        reason = "run: npm install --no-save --prefix .venv gltf-validator"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    glb = (made.folder / "model.glb").read_bytes()
    done = subprocess.run(
        ["node", "-e", VALIDATE], input=glb, capture_output=True, cwd=sys.prefix, check=True
    )
    assert [
        one for one in json.loads(done.stdout)["messages"] if one["code"] != "IMAGE_NPOT_DIMENSIONS"
    ] == []


def test_the_wall_is_true_to_size_with_no_skirt_and_nothing_where_nothing_was_seen(parts):
    corners = parts["wall-01"]["corners"]
    assert set(corners[..., 1].round(4).ravel()) == {0, -PORCH_M}
    facing = normals(corners)
    assert np.abs(facing[:, [0, 2]]).max() < 1e-6 and (facing[:, 1] < 0).all()
    outline = shapely.union_all(shapely.polygons(corners[..., [0, 2]].round(4)))
    assert outline.area == pytest.approx(4 * 2.4 - 0.4 * 0.4, rel=0.02) and not outline.interiors
    assert not outline.intersects(shapely.box(1.01, 2.01, 1.39, 2.4))


def test_the_orthophoto_lies_the_right_way_round(parts):
    corners, uv = parts["wall-01"]["corners"], parts["wall-01"]["uv"]
    assert uv == pytest.approx(np.dstack([corners[..., 0] / 4, 1 - corners[..., 2] / 2.4]), abs=1e-4)
    grey = cv2.imdecode(np.frombuffer(parts["wall-01"]["jpeg"], np.uint8), cv2.IMREAD_GRAYSCALE)
    assert np.abs(grey[100:] - painted([SPALL])[100:, :, 0].astype(int)).mean() < 3


def test_the_tower_is_round_and_its_defect_lies_just_outside_it(parts):
    tower, decal = (parts[name]["corners"] for name in ("tower-01", "on the tower"))
    radii = [np.hypot(xyz[..., 0] + 4, xyz[..., 1]) for xyz in (tower.mean(axis=1), decal)]
    assert radii[0] == pytest.approx(RADIUS_M - 0.003, abs=0.003)
    assert radii[1] == pytest.approx(RADIUS_M + 0.002, abs=0.003)
    assert np.linalg.norm(normals(decal), axis=1).sum() == pytest.approx(0.8**2, rel=0.01)


def test_every_counted_defect_is_a_named_object_on_its_damage(parts):
    assert parts.keys() == {"wall-01", "tower-01"} | {one.defect_id for one in DEFECTS[:-1]}
    assert parts["spall"]["name"] == "7 Peeling and spalling (spall)"
    corners = parts["spall"]["corners"].reshape(-1, 3)
    assert [*corners.min(axis=0), *corners.max(axis=0)] == pytest.approx(
        [1.75, -0.004, 0.95, 2.25, -0.004, 1.45], abs=1e-3
    )
    assert set(parts["over the step"]["corners"][..., 1].round(2).ravel()) == {0, -PORCH_M}
    assert parts["bolt"]["corners"].mean(axis=(0, 1)) == pytest.approx([3.5, -PORCH_M, 2], abs=0.02)


def test_an_edit_does_not_mesh_the_surfaces_again(made, monkeypatch):
    with caching(Cache(made.out, made.out)):
        first = build_model(Register(made))
        monkeypatch.setattr(meshes, "triangulate_grid", None)
        assert build_model(Register(replace(made, defects=DEFECTS[:1]))).glb != first.glb


@given(st.integers(2, 140), st.integers(2, 140), st.integers(0, 3000), st.integers(0, 99))
def test_any_relief_is_covered_once_with_no_crack(rows, columns, max_points, seed):
    row, column = np.mgrid[:rows, :columns]
    height = 9 * cv2.GaussianBlur(np.random.default_rng(seed).normal(size=row.shape), (0, 0), 3)
    xyz = np.dstack([column, -row, height]).astype(np.float32)
    triangles = triangulate_grid(xyz, 0.1, max_points)
    areas = normals(xyz.reshape(-1, 3)[triangles])[:, 2]
    assert areas.min() > 0 and areas.sum() == (rows - 1) * (columns - 1)
    edges = Counter(
        frozenset(pair) for one in triangles.tolist() for pair in zip(one, one[1:] + one[:1], strict=True)
    )
    open_ends = np.array([sorted(edge) for edge, uses in edges.items() if uses == 1])
    lengths = np.hypot(*np.diff(np.divmod(open_ends, columns), axis=2)[..., 0])
    assert lengths.sum() == 2 * (rows + columns - 2)


def test_a_click_on_the_damage_opens_its_card_and_the_wheel_scrolls_the_page(browser, made):
    browser.set_offline(True)
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.set_viewport_size({"width": 700, "height": 500})
    page.goto((made.folder / "report.html").as_uri())
    canvas = page.locator("#model canvas")
    canvas.scroll_into_view_if_needed()
    page.wait_for_selector("#model[data-state=ready]")
    page.select_option("#model select", index=1)

    def look():
        shot = np.frombuffer(canvas.screenshot(), np.uint8)
        return cv2.imdecode(shot, cv2.IMREAD_COLOR_RGB).astype(int)

    marked = look()
    page.uncheck("#model [name=defects]")
    bare = look()
    page.check("#model [name=defects]")
    is_orange = (marked[..., 0] - marked[..., 2] > 40) & (marked[..., 1] - marked[..., 2] > 25)
    is_spall = cv2.erode(is_orange.astype(np.uint8), np.ones((25, 25))) > 0
    assert bare[is_spall].mean() < 125  # The spall is painted with a grey of 100, on plaster of 170.
    rows, columns = np.nonzero(is_spall)
    canvas.click(position={"x": columns.mean(), "y": rows.mean()})
    assert "spall" in page.locator("#card").inner_text().split()
    page.keyboard.press("Escape")

    canvas.hover()
    before = page.evaluate("scrollY")
    page.mouse.wheel(0, 80)
    page.wait_for_function(f"() => scrollY > {before}")
    assert not errors
