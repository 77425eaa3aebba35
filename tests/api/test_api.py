import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyogrio
import pytest
from PIL import Image
from review.made_site import ORIGIN, Editor, Run, line

import fieldkit
from fieldkit.survey.record import RunRecord


def test_importing_the_package_loads_no_heavy_library():
    script = "import fieldkit, sys; print(fieldkit.__version__, {'numpy', 'geopandas'} & set(sys.modules))"
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert re.fullmatch(r"\d+\.\d+\.\d+ set\(\)\n", printed)


def test_geopandas_is_imported_only_for_a_table():
    script = "import fieldkit, sys; fieldkit.inspect, fieldkit.compare; sys.exit('geopandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_every_public_name_is_listed_and_no_other_is_made_up():
    assert all(callable(getattr(fieldkit, name)) and name in dir(fieldkit) for name in fieldkit.__all__)
    assert not hasattr(fieldkit, "survey_of")


def test_options_take_paths_and_profiles_as_text():
    options = fieldkit.Options(profile="quick", gcp="gcp_list.txt", area="area.gpkg", drop=["wall-02"])
    assert (options.gcp, options.area, options.cloud) == (Path("gcp_list.txt"), Path("area.gpkg"), "auto")
    assert options.profile == fieldkit.pipeline.load_profile("quick") and options.drop == ("wall-02",)


def test_options_are_read_as_the_command_line_reads_them():
    options = fieldkit.Options(geoid="45.2", cloud="none", crs=32633)
    assert (options.geoid, options.cloud, options.crs) == (45.2, None, 32633)
    assert fieldkit.Options(geoid="egm96.tif").geoid == Path("egm96.tif")


def test_a_crs_that_was_given_as_a_number_opens_again(tmp_path):
    assert Run().into(tmp_path / "out", crs=32644).record.settings.crs == 32644


@pytest.mark.parametrize(
    "wrong", [{"until": "report"}, {"drop": "wall-01"}, {"area": 3}, {"workers": -1}, {"gsd_mm": "fine"}]
)
def test_a_wrong_option_is_refused_by_name(wrong):
    with pytest.raises(fieldkit.InputError, match=f"The option {next(iter(wrong))} cannot be"):
        fieldkit.Options(**wrong)


def test_the_table_of_defects_is_the_layer_with_the_edits_measured(tmp_path):
    Run().into(out := tmp_path / "out")
    table, layer = (
        fieldkit.open_survey(str(out)).to_geodataframe(),
        pyogrio.read_dataframe(out / "inspection.gpkg", "defects"),
    )
    table, layer = (one.set_index("defect_id").sort_index() for one in (table, layer))
    assert table.crs.to_epsg() == 32644 and table.geom_equals_exact(layer.geometry, 1e-6).all()
    assert np.array_equal(table.area_m2, layer.area_m2, equal_nan=True) and table.counted.all()

    gis = Editor(out)
    gis.change(rejected := gis.id("south", (3, 1.7)), status="rejected")
    gis.sql("ALTER TABLE elevation_cracks ADD COLUMN reason TEXT")
    gis.draw("elevation_cracks", line((2, 100.5), (2, 101.25)), defect_id="mine", reason="settlement")
    table = fieldkit.open_survey(out).to_geodataframe(outlines=True).set_index("defect_id")
    assert list(table.index[~table.counted]) == [rejected]
    assert (table.length_m["mine"], table.reason["mine"]) == (0.75, "settlement")
    ends = table.loc[["mine"]].get_coordinates(include_z=True).iloc[[0, -1]] - ORIGIN
    assert np.allclose(ends, [(2, 0, 0.5), (2, 0, 1.25)])


def test_a_survey_with_no_defects_gives_an_empty_table_of_the_same_columns(tmp_path):
    table = Run(found=()).into(tmp_path / "out").to_geodataframe()
    assert table.empty and table.length_m.dtype == float and table.crs.to_epsg() == 32644


def test_the_typed_record_is_the_whole_of_run_json(tmp_path):
    Run(until="deliver").into(out := tmp_path / "out")
    written = json.loads((out / "run.json").read_bytes())
    record = RunRecord(**written)
    assert json.loads(json.dumps(record.to_json())) == written and record == fieldkit.open_survey(out).record
    parts = [record, *record.surfaces, *(one.frame for one in record.surfaces), *record.previews.values()]
    assert record.previews and not any(part.model_extra for part in parts)


def test_warnings_reach_the_record_however_logging_is_set_up(tmp_path, caplog):
    picture = tmp_path / "wall.png"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8)).save(picture)
    with caplog.at_level("ERROR", "fieldkit"):
        survey = fieldkit.inspect(str(picture), str(tmp_path / "out"), fieldkit.Options(until="ortho"))
    assert not caplog.records and any("has no scale" in warning for warning in survey.record.warnings)
