"""These tests use the projects, the styles and the plugin in a real QGIS."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import laspy
import numpy as np
import pytest
import shapely
from PIL import Image
from pytest import approx
from review.made_site import CRACK, PEEL, Editor, Run
from scipy.spatial import KDTree

from fieldkit import pipeline
from fieldkit.core.classes import Label
from fieldkit.export.qgis.projects import write_projects
from fieldkit.review import read_results
from fieldkit.synth.site import load_scene, truth

pytestmark = pytest.mark.slow

PYTHON = os.environ.get("QGIS_PYTHON", "/usr/bin/python3")
NOTE = "=1+1 <script> #import கோயில் 寺"
SHIFT = np.array([2.0, -3.0, 25.0])


@pytest.fixture
def qgis(tmp_path):
    probe = "import importlib.util as u; assert u.find_spec('qgis')"
    if not shutil.which(PYTHON) or subprocess.run([PYTHON, "-c", probe], check=False).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("QGIS is not installed (qgis, python3-qgis)")
    environment = os.environ | {
        "QT_QPA_PLATFORM": "offscreen",
        "QGIS_CUSTOM_CONFIG_PATH": str(tmp_path / "qgis"),
    }

    def start(*arguments):
        command = [PYTHON, Path(__file__).with_name("in_qgis.py"), *arguments]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)

    return start


def answer(process):
    return json.loads(process.communicate(b"\n")[0].splitlines()[-1])


@pytest.fixture
def moved(demo, tmp_path):
    return shutil.copytree(demo, tmp_path / "for the client #1 寺")


def test_the_projects_open_after_a_move_with_the_defects_on_the_damage(qgis, moved, tmp_path):
    wall = read_results(moved).surfaces["wall-01"]
    original = (moved / "site.qgz").read_bytes()
    write_projects(read_results(moved), moved)
    assert (moved / "site.qgz").read_bytes() == original
    seen = answer(qgis("look", moved, tmp_path))
    for name in ("site", "elevations"):
        assert len(seen[name]) >= 8
        assert all(layer["valid"] and layer["source"].startswith(str(moved)) for layer in seen[name])
        assert np.asarray(Image.open(tmp_path / f"{name}.png").convert("L")).std() > 10
    assert {layer["shown"] for layer in seen["elevations"] if "restored" in layer["source"]} == {False}
    assert "Peeling and spalling, high" in seen["legend"]
    assert seen["choices"]["status"] == ["proposed", "accepted", "rejected"]
    assert "peeling" in seen["choices"]["class"] and "crack" not in seen["choices"]["class"]
    assert Path(seen["click"]).is_relative_to(moved) and min(Image.open(seen["click"]).size) > 100

    marked, bare = (
        np.asarray(Image.open(tmp_path / f"{n}.png").convert("RGB"), int) for n in ("marked", "bare")
    )
    red = (np.abs(marked - (0xE3, 0x12, 0x0B)).max(axis=2) < 50) & (np.abs(marked - bare).max(axis=2) > 30)
    cracks = [np.vstack(one.lines_site) for one in truth(load_scene()).defects if one.label == Label.CRACK]
    xy_true, off = wall.to_layer(np.vstack(cracks))
    misses_m = KDTree(wall.grid.to_xy(np.argwhere(red)[:, ::-1])).query(xy_true[np.abs(off) < 0.05])[0]
    assert len(misses_m) > 20 and (misses_m < 0.03).mean() > 0.75


def test_edits_made_in_qgis_survive_report_and_new_control(qgis, demo, moved, tmp_path):
    first = read_results(moved)
    on_walls = [d for d in first.defects if d.surface.startswith("wall")]
    cracks = sorted((d for d in on_walls if d.is_line), key=lambda d: -d.length_m)
    patch = max((d for d in on_walls if not d.is_line), key=lambda d: d.area_m2)
    roles = dict(zip(("accept", "reject", "delete"), cracks, strict=False)) | {"split": patch}
    x, y = shapely.box(*first.surfaces["wall-01"].grid.bounds).centroid.coords[0]
    x += 0.6  # onto the plaster to the right of the tiles
    plan = {role: defect.defect_id for role, defect in roles.items()}
    plan |= {"note": NOTE, "draw": f"MultiLineString(({x} {y}, {x + 0.3} {y + 0.4}))"}
    open_in_qgis = qgis("edit", moved, json.dumps(plan))
    assert open_in_qgis.stdout.readline().strip() == b"{}"

    def check(results, shift):
        now = {defect.defect_id: defect for defect in results.defects}
        accepted, rejected = now[plan["accept"]], now[plan["reject"]]
        assert (accepted.status, accepted.note, accepted.by_hand) == ("accepted", NOTE, ())
        assert (rejected.status, rejected.surface) == ("rejected", roles["reject"].surface)
        for role in ("accept", "reject"):
            was = np.array(roles[role].point_site.coords[0])
            assert now[plan[role]].point_site.coords[0] == approx(was + shift, abs=0.03)
        halves = [defect for defect in now.values() if defect.own.get("cost") == 12.5]
        assert len(halves) > 1 and {half.class_name for half in halves} == {"stain"}
        assert sum(half.area_m2 for half in halves) == approx(patch.area_m2, rel=0.03)
        [drawn] = [defect for defect in now.values() if defect.origin == "drawn"]
        assert (drawn.status, drawn.length_m) == ("accepted", approx(0.5, abs=0.01))
        assert drawn.width_mm is None  # the dark border of the tiles beside it is no crack
        assert drawn.photo.startswith("DJI_") and (moved / drawn.crop).is_file()
        assert not any(defect.flag for defect in now.values())
        proposed = [d.outline_site for d in now.values() if d.is_line and d.status == "proposed"]
        tree = KDTree(shapely.get_coordinates(proposed, include_z=True))
        for role in ("accept", "reject", "delete"):
            gaps_m = tree.query(shapely.get_coordinates(roles[role].outline_site, include_z=True) + shift)[0]
            assert np.median(gaps_m) > 0.05

    check(pipeline.report(moved), 0)
    flight = shutil.copytree(demo / "flight", tmp_path / "flight")
    _survey_again(flight)
    quick = pipeline.Options(pipeline.load_profile("quick"), until="detect", overwrite=True)
    again = pipeline.inspect(flight, moved, quick)
    check(again, SHIFT)
    count = len(Editor(moved).rows("elevation_cracks"))
    assert answer(open_in_qgis) == {"cracks": count, "read": count}
    with closing(sqlite3.connect(moved / "inspection.gpkg")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_edits_that_qgis_saves_after_another_run_are_all_kept(qgis, tmp_path):
    Run().into(out := tmp_path / "out")
    editing = qgis("save_late", out)
    assert editing.stdout.readline().strip() == b"{}"
    Run(found=(CRACK, PEEL), pixel=0.0125).into(out)
    answer(editing)
    results = read_results(out)
    assert [(defect.note, defect.counted) for defect in results.defects] == [("seen", True)] * 5
    [point] = (defect for defect in results.defects if defect.shape == "point")
    assert (point.urgency, point.cause, point.element, point.work, point.flag) == (
        "urgent",
        "rust",
        None,
        None,
        None,
    )
    assert [(one.title, one.grade) for one in results.surfaces.values() if one.reviewed] == [("Porch", "CC2")]
    assert results.authored == {"summary": "Sound.\n\n- Repoint the porch."}


def _survey_again(flight):
    """Make ground control and a cloud that put the whole site ``SHIFT`` from where its GPS did."""
    true = truth(load_scene())
    cloud = laspy.read(flight / "cloud.laz")
    cloud.xyz = cloud.xyz + SHIFT
    cloud.write(flight / "cloud.laz")
    lines = [true.crs.to_string()]
    for wall in true.walls:
        for number, xyz in enumerate(wall.corners_site[[0, 2]]):
            for camera in true.cameras:
                column, row = camera.project(xyz)
                if 0 < column < camera.width_px - 1 and 0 < row < camera.height_px - 1:
                    lines.append(
                        " ".join(map(str, (*(xyz + SHIFT), column, row, camera.name, f"{wall.name}{number}")))
                    )
    (flight / "gcp_list.txt").write_text("\n".join(lines))


def test_the_plugin_runs_each_command_and_loads_the_result(qgis, fieldkit, tmp_path):
    photo, cloud, archive = tmp_path / "wall.png", tmp_path / "cloud.xyz", tmp_path / "plugin.zip"
    Image.new("RGB", (300, 200), "tan").save(photo)
    np.savetxt(cloud, np.random.default_rng(0).random((3000, 3)) * (10, 10, 0.02))
    assert fieldkit("qgis-plugin", "-o", archive).returncode == 0
    seen = answer(qgis("plugin", archive, photo, cloud, tmp_path))
    assert Path(seen["inspect"]["OUTPUT"], "report.pdf").is_file()
    assert seen["progress"] == 100 and any("wall-01" in line for line in seen["said"])
    assert ["Cracks", True] in seen["loaded"] and ["wall-01", True] in seen["loaded"]
    assert "has no inspection.gpkg" in seen["refused"]
    assert "Choose a folder" in seen["temporary"]
    assert "Save the edits" in seen["unsaved"]
    assert seen["lengths"] == [0.3]
    assert seen["loaded_again"] == [*seen["loaded"], ["wall-01 restored (synthetic)", True]]
    assert seen["open_before"] == seen["open_after"] == ["ortho.tif", "restored.tif"]
    assert (seen["open_meanwhile"], seen["opacity"]) == ([], 0.4)
    assert "dtm.tif is in the way" in seen["in_the_way"] and seen["overwritten"] == seen["ground"]
    assert seen["accepted_by"] == ["3.22.0", "4.2.0"]
    assert "OUTPUT" not in seen["cancelled"] and seen["left"] == seen["loaded_again"]
    assert read_results(Path(seen["inspect"]["OUTPUT"])).frame.scaled
    assert all(Path(path).is_file() for path in seen["ground"].values())
