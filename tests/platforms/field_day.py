"""A surveyor's day with whichever Python runs this: doctor, a small flight, an edit and a report. Synthetic.

python field_day.py CARD WORK

It needs only an installed fieldkit, so that it can run on the Windows wheels and on the lowest versions.
CARD gets four photos of the demo's south wall, unless it has them already. WORK is an empty folder.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import laspy
import numpy as np
import openpyxl
import pyogrio.raw
import shapely

from fieldkit.synth.site import load_scene, render_flight, truth

TRUTH = truth(load_scene())
NOTE = "விரிசல் 寺"


def fieldkit(*arguments, status=0):
    """Returns what it printed. Like a user's script, it leaves the pipe in the system's own encoding."""
    command = [sys.executable, "-P", "-m", "fieldkit", *map(str, arguments)]  # -P ignores a checkout here.
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    assert done.returncode == status, f"{arguments[0]}: status {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr * bool(status)


def rows(out, layer):
    meta, _, wkb, columns = pyogrio.raw.read(out / "inspection.gpkg", layer=layer)
    names = [*meta["fields"], "geometry"]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, shapely.from_wkb(wkb), strict=True)]


def fly(card, work):
    render_flight(load_scene(), work / "whole flight")
    [wall] = [wall for wall in TRUTH.walls if wall.name == "south"]
    card.mkdir(parents=True)
    for camera in sorted(TRUTH.cameras[:16], key=lambda camera: camera.rotation[2] @ wall.normal_site)[:4]:
        shutil.copy(work / "whole flight" / camera.name, card)


def check_doctor(work):
    report = json.loads(fieldkit("doctor", work, "--json"))
    passed = {check["topic"] for check in report["checks"] if check["status"] == "ok"}
    assert passed >= {"Libraries", "Compiler", "Coordinates", "PDF", "Model segmenter"}, report


def check_survey(out):
    """Returns the row of the south wall's longest crack."""
    true_centres = {camera.name: camera.centre_site for camera in TRUTH.cameras}
    used = [row for row in rows(out, "photos") if row["used"]]
    off_m = max(np.linalg.norm(row["geometry"].coords[0] - true_centres[row["name"]]) for row in used)
    assert len(used) == 4 and off_m < 0.05, (len(used), off_m)

    true = max((one for one in TRUTH.defects if one.wall == "south"), key=lambda one: one.length_m or 0)
    middle = np.concatenate(true.lines_site).mean(axis=0)
    cracks = [row for row in rows(out, "defects") if row["class"] == "crack"]
    crack = min(cracks, key=lambda row: np.linalg.norm(row["geometry"].coords[0] - middle))
    print(
        f"Cameras within {off_m:.3f} m. A crack of {true.length_m:.2f} m measures {crack['length_m']:.2f} m."
    )
    assert abs(crack["length_m"] / true.length_m - 1) < 0.15
    assert (out / crack["crop"]).is_file()
    return crack


def check_edit(out, crack):
    """The GeoPackage stays open, as QGIS leaves it."""
    with closing(sqlite3.connect(out / "inspection.gpkg")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        with database:
            update = "UPDATE elevation_cracks SET status = 'accepted', note = ? WHERE defect_id = ?"
            database.execute(update, (NOTE, crack["defect_id"]))
        earlier_pdf = (out / "report.pdf").read_bytes()
        fieldkit("report", out)
    [accepted] = [row for row in rows(out, "defects") if row["status"] == "accepted"]
    assert (accepted["defect_id"], accepted["note"]) == (crack["defect_id"], NOTE)
    assert abs(accepted["length_m"] - crack["length_m"]) < 0.001
    assert NOTE in (out / "report.html").read_text("utf-8")
    assert any(NOTE in row for sheet in openpyxl.load_workbook(out / "defects.xlsx") for row in sheet.values)
    assert (out / "report.pdf").read_bytes() != earlier_pdf


def check_open_report(out):
    """Windows will not replace a file that a viewer has open."""
    earlier = (out / "run.json").read_bytes()
    with (out / "report.pdf").open("rb"):
        said = fieldkit("report", out, status=1)
    assert "report.pdf" in said and "Traceback" not in said, said
    assert (out / "run.json").read_bytes() == earlier


def check_ground(folder):
    """A shed of 2 m stands on level ground."""
    xyz = np.random.default_rng(0).random((6000, 3)) * (20, 20, 0.02)
    is_roof = (np.abs(xyz[:, :2] - 10) < 2).all(axis=1)
    xyz[is_roof, 2] += 2
    np.savetxt(folder / "yard.xyz", xyz)
    fieldkit("ground", folder / "yard.xyz", "-o", folder / "yard.laz", "--dtm", folder / "dtm.tif")
    assert np.mean((np.array(laspy.read(folder / "yard.laz").classification) == 2) != is_roof) > 0.99


def main(card, work):
    site = work / "கோயில் ஆய்வு"
    (temporary := site / "தற்காலிகம்").mkdir(parents=True)
    os.environ.update(
        dict.fromkeys(("TEMP", "TMP", "TMPDIR"), str(temporary)), FIELDKIT_CACHE=str(site / "cache")
    )
    if not card.exists():
        fly(card, work)
    check_doctor(site)
    flight, out = shutil.copytree(card, site / "படங்கள்"), site / "முடிவுகள்"
    fieldkit("inspect", flight, "-o", out)
    check_edit(out, check_survey(out))
    if os.name == "nt":
        check_open_report(out)
    check_ground(site)
    print(f"The field day passed on {sys.platform}, with Python {sys.version.split()[0]}.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
