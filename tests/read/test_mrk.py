from dataclasses import replace

import pytest
from read.made_photos import photo

from fieldkit.core.errors import InputError
from fieldkit.read.mrk import apply_mrk


def write_mrk(path, *rows):
    path.parent.mkdir(exist_ok=True)
    lines = [
        f"{index}\t300000.5\t[2300]\t    20,N\t   -30,E\t   190,V\t{latitude},Lat\t-7.5,Lon\t120.5,Ellh\t"
        f"0.012, 0.010, 0.025\t{flag},Q\r\n"
        for index, latitude, flag in rows
    ]
    path.write_bytes("".join(lines).encode())
    return path


def test_a_real_file_places_photos_by_number_at_the_sensor(data, caplog):
    names = ["DJI_20260912100445_0001_V.JPG", "DJI_0002.JPG", "100_0005_0003.JPG"]
    first, second, third = apply_mrk(
        [photo(n, 26.7455, 58.404) for n in names], [data / "exports/dji-mrk/sample.MRK"]
    )
    at = first.position
    # The row's position is already compensated: adding its 58, -118, 149 mm would be an error.
    assert (at.x, at.y, at.height_m) == (26.74558232, 58.40406298, 126.645)
    assert (at.horizontal_m, at.vertical_m, first.rtk) == (0.003714, 0.006364, "fixed")
    assert third.position.height_m == 126.662
    assert (second.position.x, second.position.height_m) == (26.7455, None)  # its height has another datum
    assert "DJI_0002.JPG" in caplog.text


def test_numbers_that_repeat_go_by_folder_and_else_by_place(tmp_path):
    files = [
        write_mrk(tmp_path / f / "t.MRK", (1, latitude, 50))
        for f, latitude in (("a", -45.0), ("b", -45.0001))
    ]
    in_folder = replace(photo("b/DJI_0001.JPG", -7.5, -45.0), path=tmp_path / "b/DJI_0001.JPG")
    placed = apply_mrk([in_folder, photo("DJI_0001.JPG", -7.5, -45.00002), photo("x/DJI_0001.JPG")], files)
    assert [p.position and p.position.y for p in placed] == [-45.0001, -45.0, None]


def test_another_flights_file_and_rows_with_no_fix_change_nothing(tmp_path):
    photos = [photo(f"DJI_000{index}.JPG", -7.5, 45.0) for index in (1, 2, 3)]
    assert (
        apply_mrk(photos, [write_mrk(tmp_path / "t.MRK", (1, 45.1, 50), (2, 45.0, 16), (3, 0, 0))]) == photos
    )


def test_a_float_solution_is_trusted_to_decimetres_and_a_cut_off_row_is_named(tmp_path, caplog):
    path = write_mrk(tmp_path / "t.MRK", (1, 45.0, 34), (2, 45.0, 50))
    path.write_bytes(path.read_bytes()[:-30])
    [placed] = apply_mrk([photo("DJI_0001.JPG")], [path])
    assert (placed.rtk, placed.position.horizontal_m) == ("float", 0.3)
    assert "line 2" in caplog.text


@pytest.mark.parametrize("length", [0, 25])
def test_the_file_of_a_flight_that_was_broken_off_does_not_stop_the_others(tmp_path, length):
    broken, whole = (write_mrk(tmp_path / name, (1, 45.0, 50)) for name in ("a.MRK", "b.MRK"))
    broken.write_bytes(broken.read_bytes()[:length])
    assert apply_mrk([photo("DJI_0001.JPG")], [broken, whole])[0].position.y == 45.0


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "t.MRK").write_text("1 2 3")
    with pytest.raises(InputError, match="not a DJI MRK"):
        apply_mrk([photo("DJI_0001.JPG")], [tmp_path / "t.MRK"])
