"""Exports written here, for the cases that no public file covers."""

import json
from pathlib import Path

import numpy as np
import pytest
from pyproj import CRS, Transformer
from read.made_exports import chunk, colmap, write
from scipy.spatial.transform import Rotation

from fieldkit.core.crs import WGS84
from fieldkit.core.errors import InputError
from fieldkit.read.photos import Photo, Position
from fieldkit.read.poses import find_poses, read_poses, read_without_photos

UTM32 = CRS.from_epsg(32632)
HEADING = "# PhotoID, X, Y, Z, Omega, Phi, Kappa"
# Three cameras 40 m apart, looking north along the grid.
ROWS = [(f"p{n}", 400000.5 + 40 * n, 5200000.25, 310, 90, 0, 0) for n in range(3)]


def photo(name, size=(4000, 3000), position=None):
    return Photo(Path("flight", name), name, *size, "", None, position, (0, -1, 0), None, None)


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def calibration(folder, name="lens", projection="frame", **terms):
    values = {"projection": projection, "width": 4000, "height": 3000, "f": 3000} | terms
    inner = "".join(f"<{key}>{value}</{key}>" for key, value in values.items())
    return write(folder / f"{name}.xml", f"<calibration>{inner}</calibration>")


def table(folder, rows=ROWS):
    calibration(folder)
    return write(folder / "cameras.txt", "\n".join([HEADING, *("\t".join(map(str, row)) for row in rows)]))


def named(folder, *names):
    return table(folder, [(name, n, 0, 0, 90, 0, 0) for n, name in enumerate(names)])


def pixel(poses, xyz_site, index=0):
    return np.array(poses.cameras[index].project(np.array(xyz_site, float) - poses.frame.origin))


def sidecar(path, centre="0 0 0", model="brown4t2", terms="0.1 0 0 0.5 0.01 0", extra=""):
    text = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:xcr="http://www.capturingreality.com/ns/xcr/1.1#">
        <d xcr:Coordinates="absolute" xcr:DistortionModel="{model}" xcr:FocalLength35mm="27" {extra}
        xcr:Position="{centre}" xcr:PrincipalPointV="0.01" xcr:DistortionCoeficients="{terms}">
        <xcr:Rotation>1 0 0 0 1 0 0 0 1</xcr:Rotation></d></x:xmpmeta>"""
    return write(path, text)


def reconstruction(path, camera=None, **more):
    camera = camera or {"projection_type": "perspective", "focal": 0.75, "k1": 0, "k2": 0}
    shots = {"p0.JPG": {"camera": "c", "rotation": [0, 0, 0], "translation": [0, 0, 0]}}
    return write(
        path,
        json.dumps([{"cameras": {"c": camera | {"width": 4000, "height": 3000}}, "shots": shots} | more]),
    )


@pytest.mark.parametrize("binary", [True, False])
def test_colmaps_points_land_on_their_observations(tmp_path, binary):
    solved = colmap(tmp_path / "sparse/0", binary, cameras_per_rig=2)
    assert find_poses(files(tmp_path)) == [tmp_path / "sparse/0"]
    poses = read_poses(tmp_path, [photo(image.name, (1024, 768)) for image in solved.images.values()])
    assert (poses.frame.crs, poses.frame.scaled, poses.upright) == (None, False, False)
    for index, image in enumerate(solved.images.values()):
        seen = image.get_observation_points2D()
        found = pixel(poses, [solved.points3D[point.point3D_id].xyz for point in seen], index).T
        assert found == pytest.approx(np.array([point.xy for point in seen]) - 0.5, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("SIMPLE_PINHOLE", (900, 510, 380)),
        ("PINHOLE", (900, 905, 510, 380)),
        ("RADIAL", (900, 510, 380, -0.1, 0.03)),
        ("OPENCV", (900, 905, 510, 380, -0.1, 0.03, 0.002, -0.001)),
        ("FULL_OPENCV", (900, 905, 510, 380, -0.1, 0.03, 0.002, -0.001, 0.02, 0, 0, 0)),
        ("FULL_OPENCV", (900, 905, 510, 380, 0.4, 0.03, 0.002, -0.001, 0.02, 0.6, 0.1, 0.01)),
        ("SIMPLE_FISHEYE", (500, 510, 380)),
        ("FISHEYE", (500, 505, 510, 380)),
        ("SIMPLE_RADIAL_FISHEYE", (500, 510, 380, 0.05)),
        ("RADIAL_FISHEYE", (500, 510, 380, 0.05, -0.01)),
        ("OPENCV_FISHEYE", (500, 505, 510, 380, 0.05, -0.01, 0.004, -0.001)),
        ("THIN_PRISM_FISHEYE", (500, 505, 510, 380, 0.05, -0.01, 0.002, -0.001, 0.004, -0.001, 0, 0)),
        ("FOV", (600, 605, 510, 380, 0.8)),
        ("SIMPLE_DIVISION", (700, 510, 380, -0.15)),
        ("EUCM", (500, 505, 510, 380, 0.6, 1.1)),
    ],
)
def test_colmaps_lens_models_are_followed_across_the_frame(tmp_path, model, params):
    (camera,) = colmap(tmp_path, model=model, params=params).cameras.values()
    grid = np.mgrid[1:1023:12j, 1:767:12j].reshape(2, -1).T
    rays = np.column_stack([camera.cam_from_img(grid), np.ones(len(grid))])
    found = np.column_stack(read_without_photos(tmp_path).cameras[0].lens.project(rays))
    assert np.linalg.norm(found + 0.5 - grid, axis=1).max() < 0.25


def test_a_lens_that_cannot_be_followed_is_refused(tmp_path):
    colmap(tmp_path, model="THIN_PRISM_FISHEYE", params=(500, 505, 510, 380, 0, 0, 0, 0, 0, 0, 0.02, 0))
    with pytest.raises(InputError, match="can only be followed"):
        read_without_photos(tmp_path)


@pytest.mark.parametrize("part", ["cameras", "images", "points3D", "frames", "rigs"])
def test_a_binary_model_that_is_cut_off_is_refused(tmp_path, part):
    colmap(tmp_path)
    file = tmp_path / f"{part}.bin"
    file.write_bytes(file.read_bytes()[:-3])
    with pytest.raises(InputError, match=f"{part}.bin: damaged or cut off"):
        read_without_photos(tmp_path)


def test_an_unplaced_model_is_not_put_on_the_equator_by_crs(tmp_path):
    colmap(tmp_path)
    with pytest.raises(InputError, match="Leave out --crs"):
        read_without_photos(tmp_path, UTM32)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        # For x = 0.5 and y = 0.25, so that r squared is 0.3125, by the equations in Metashape's manual.
        ({"b1": 4, "b2": 8, "cx": 10, "cy": -20}, (1500 + 2 + 2 + 10, 750 - 20)),
        ({"k4": 1}, (1514.305, 757.153)),
        ({"p1": 0.01}, (1524.375, 757.5)),
        ({"p1": 0.001, "p3": 0.1}, (1502.514, 750.773)),
        ({"projection": "fisheye"}, (1367.776, 683.888)),
    ],
)
def test_metashapes_further_terms(tmp_path, terms, expected):
    path = table(tmp_path)
    calibration(tmp_path, **terms)
    found = read_without_photos(path).cameras[0].lens.project(np.array([0.5, 0.25, 1]))
    assert np.subtract(found, (1999.5, 1499.5)) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("terms", [{"f": 0}, {"cx": 9000}, {"k1": 1e30}])
def test_an_impossible_calibration_is_refused(tmp_path, terms):
    path = table(tmp_path)
    calibration(tmp_path, **terms)
    with pytest.raises(InputError, match="impossible"):
        read_without_photos(path)


def test_metashapes_additional_corrections_are_refused_unless_too_small_to_matter(tmp_path):
    path = table(tmp_path)
    calibration(tmp_path, corrections=f"<coeffs>{'0.01 ' * 96}</coeffs>")
    assert read_without_photos(path).cameras[0].lens.fx == 3000
    calibration(tmp_path, corrections=f"<coeffs>3 -3 {'0 ' * 94}</coeffs>")
    with pytest.raises(InputError, match=r"additional corrections of 3\.0 px"):
        read_without_photos(path)


@pytest.mark.parametrize("export", ["opensfm/reconstruction.json", "odm_report/shots.geojson"])
def test_cameras_follow_a_project_that_opendronemap_aligned_to_another_survey(tmp_path, export):
    centre, turn, looking = (
        np.array([401164, 5205984, 0]),
        Rotation.from_euler("z", 2, degrees=True),
        [3, 0, 0],
    )
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = turn.as_matrix(), centre + np.array([1.5, -2, 7]) - turn.apply(centre)
    write(tmp_path / "odm_georeferencing/coords.txt", "WGS84 UTM 32N\n401164 5205984\n")
    write(tmp_path / "odm_georeferencing/alignment_matrix.json", json.dumps(matrix.tolist()))
    shot = {"camera": "c", "rotation": looking, "translation": [0, 0, 0]}
    place = {"longitude": 7.7, "latitude": 47, "altitude": 0}
    reconstruction(tmp_path / "opensfm/reconstruction.json", reference_lla=place, shots={"p0.JPG": shot})
    write(tmp_path / "cameras.json", json.dumps({"c": {"focal": 0.75, "width": 4000, "height": 3000}}))
    shot = shot | {"filename": "p0.JPG", "rotation": (looking @ matrix[:3, :3]).tolist()}
    feature = {
        "properties": shot | {"translation": [401165.5, 5205982, 7]},
        "geometry": {"coordinates": [7.7, 47]},
    }
    write(tmp_path / "odm_report/shots.geojson", json.dumps({"features": [feature]}))
    poses = read_without_photos(tmp_path / export)
    point = np.array([10, 5, -50])
    x, y, z = Rotation.from_rotvec(looking).apply(point)
    expected = 1999.5 + 3000 * x / z, 1499.5 + 3000 * y / z
    assert pixel(poses, matrix[:3] @ [*(centre + point), 1]) == pytest.approx(expected, abs=0.01)


def test_a_chunk_that_was_never_referenced_has_no_scale(tmp_path):
    poses = read_poses(
        chunk(tmp_path, f"<reference>{WGS84.to_wkt()}</reference>"), [photo("p0.jpg"), photo("p1.jpg")]
    )
    assert (poses.frame.crs, poses.frame.scaled, poses.upright) == (None, False, False)
    assert poses.photos_without_pose == ["p1.jpg"]


def test_scale_bars_give_a_scale_but_no_vertical(tmp_path):
    poses = read_without_photos(
        chunk(tmp_path, "<transform><scale>2</scale></transform><scalebars><scalebar/></scalebars>")
    )
    assert (poses.frame.scaled, poses.upright) == (True, False)


@pytest.mark.parametrize(("system", "height_m"), [("EPSG:2056", 500), ("EPSG:2056+5728", 498.5)])
def test_a_chunk_is_geocentric_on_its_own_datum(tmp_path, system, height_m):
    """On WGS 84, these coordinates would be 150 m away."""
    lonlat = Transformer.from_crs(2056, 4150, always_xy=True).transform(2540000, 1181000)
    x, y, z = Transformer.from_pipeline("+proj=cart +ellps=bessel").transform(*lonlat, 500)
    placing = f"""<transform><translation>{x} {y} {z}</translation><scale>3</scale></transform>
        <reference>{CRS(system).to_wkt("WKT1_GDAL")}</reference>"""
    poses = read_without_photos(chunk(tmp_path, placing, '<reference x="0" y="0" z="498.5" enabled="true"/>'))
    assert poses.frame.crs.to_epsg() == 2056
    assert poses.cameras[0].centre + poses.frame.origin == pytest.approx(
        (2540000, 1181000, height_m), abs=1e-3
    )


@pytest.mark.parametrize(
    ("source", "site", "centre", "metres"),
    [(2263, None, (1000000, 200000, 300), 0.3048006), (32632, 32633, (720000, 5200000, 300), 1)],
)
def test_feet_and_another_zones_convergence_keep_the_view(tmp_path, source, site, centre, metres):
    path = table(tmp_path, [("p0", *centre, 80, 20, 5)])
    point = np.add(centre, (5, 30, 4))
    poses = read_without_photos(path, CRS(source), site and CRS(site))
    assert poses.frame.crs.to_epsg() == (site or 26918)
    xy = Transformer.from_crs(source, poses.frame.crs, always_xy=True).transform(*point[:2])
    assert pixel(poses, (*xy, point[2] * metres)) == pytest.approx(
        pixel(read_without_photos(path), point), abs=0.3
    )


def test_angles_beside_degrees_are_from_true_north(tmp_path):
    poses = read_without_photos(
        table(tmp_path, [(f"p{n}", 6.1 + n / 1e4, 47, 300, 90, 0, 0) for n in range(3)])
    )
    due_north = Transformer.from_crs(WGS84, UTM32, always_xy=True).transform(6.1, 47.0003)
    assert poses.frame.crs == UTM32
    assert pixel(poses, (*due_north, 300)) == pytest.approx((1999.5, 1499.5), abs=0.05)


def photos_with_gps():
    return [photo(f"{name}.jpg", position=Position(UTM32, x, y, z, "")) for name, x, y, z, *_ in ROWS]


def test_the_wrong_zone_is_caught_by_the_photos_gps(tmp_path):
    assert read_poses(table(tmp_path), photos_with_gps(), UTM32).frame.crs == UTM32
    with pytest.raises(InputError, match="km from the photos' own GPS"):
        read_poses(table(tmp_path), photos_with_gps(), CRS(32633))


def test_feet_are_not_passed_off_as_metres(tmp_path):
    in_feet = [(name, *np.divide(rest[:3], 0.3048), *rest[3:]) for name, *rest in ROWS]
    assert read_poses(table(tmp_path), photos_with_gps()).frame.scaled
    assert not read_poses(table(tmp_path, in_feet), photos_with_gps()).frame.scaled


def test_a_resized_photo_sees_the_same_things(tmp_path):
    poses = read_poses(table(tmp_path), [photo("p0.jpg", (1333, 1000))])
    assert pixel(poses, (400005.5, 5200010.25, 310)) == pytest.approx((1333 * 0.875 - 0.5, 499.5))


@pytest.mark.parametrize(("size", "cause"), [((3000, 4000), "turned"), ((4000, 2250), "cropped")])
def test_a_photo_of_another_shape_is_refused(tmp_path, size, cause):
    with pytest.raises(InputError, match=f"p0.jpg.*{cause}"):
        read_poses(table(tmp_path), [photo("p0.jpg", size)])


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeffChurch survey\n\n" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("\t", ","),
        lambda text: text.replace("\t", ", ").upper(),
        lambda text: text.replace("\t", "  "),
        lambda text: text.replace("\t", ";").replace(".", ",") + "\n;;;;;;",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, respell):
    path = table(tmp_path, [(f"wall {n} é", *row[1:]) for n, row in enumerate(ROWS)])
    write(path, respell(path.read_text(encoding="utf-8")))
    assert find_poses(files(tmp_path)) == [path]
    poses = read_poses(path, [photo("wall 1 e\u0301.jpg")])
    assert pixel(poses, (400045.5, 5200010.25, 311)) == pytest.approx((3499.5, 1199.5))


def test_columns_are_read_by_their_headings(tmp_path):
    path = table(tmp_path)
    write(path, "PhotoID;Y (m);X (m);Z (m);Kappa;Phi;Omega\np0;2;1;3;0;0;90")
    assert pixel(read_without_photos(path), (6, 12, 3)) == pytest.approx((3499.5, 1499.5))
    write(path, "PhotoID;X;Y;Z;Accuracy;Omega;Phi;Kappa\np0;1;2;3;0.02;90;0;0")
    with pytest.raises(InputError, match="line 1: another column"):
        read_without_photos(path)


def test_a_table_needs_a_calibration_and_takes_the_one_it_names(tmp_path):
    path = table(tmp_path, [(*ROWS[0], "lens"), (*ROWS[1], "tele")])
    with pytest.raises(InputError, match="which calibration goes with tele"):
        read_without_photos(path)
    calibration(tmp_path, "tele", f=9000)
    assert [camera.lens.fx for camera in read_without_photos(path).cameras] == [3000, 9000]
    for file in tmp_path.glob("*.xml"):
        file.unlink()
    with pytest.raises(InputError, match="no calibration"):
        read_without_photos(path)


def test_folders_tell_repeated_names_apart(tmp_path):
    path = named(tmp_path, r"D:\job\100MEDIA\A.JPG", "101MEDIA/A.JPG", "101MEDIA/B.JPG", "c.1")
    names = ["card/101media/a.jpg", "card/100MEDIA/A.JPG", "card/100MEDIA/B.JPG", "card/c.1.tif"]
    poses = read_poses(path, [photo(name) for name in names])
    assert {camera.name: camera.centre[0] for camera in poses.cameras} == {
        names[0]: 1,
        names[1]: 0,
        names[3]: 3,
    }
    assert (poses.photos_without_pose, poses.poses_without_photo) == ([names[2]], ["101MEDIA/B.JPG"])


@pytest.mark.parametrize(
    ("pose_names", "photo_names", "cause"),
    [
        (["a"], ["1/a.jpg", "2/a.jpg"], "may be"),
        (["a", "a"], ["a.jpg"], "two poses"),
        (["a"], ["b.jpg"], "none"),
    ],
)
def test_a_photo_is_never_guessed(tmp_path, pose_names, photo_names, cause):
    with pytest.raises(InputError, match=cause):
        read_poses(named(tmp_path, *pose_names), [photo(name) for name in photo_names])


def test_a_whole_opendronemap_project_is_one_source(tmp_path):
    place = {"reference_lla": {"longitude": 7.7, "latitude": 47, "altitude": 0}}
    for name in ("reconstruction", "reconstruction.topocentric", "undistorted/reconstruction"):
        reconstruction(tmp_path / f"opensfm/{name}.json", **place)
    reconstruction(tmp_path / "submodels/submodel_0000/opensfm/reconstruction.json")
    write(tmp_path / "odm_report/shots.geojson", '{"rotation": []}')
    write(tmp_path / "odm_georeferencing/coords.txt", "WGS84 UTM 32N\n401164 5205984\n")
    cloud = write(tmp_path / "odm_georeferencing/odm_georeferenced_model.laz", "")
    assert find_poses(files(tmp_path)) == [tmp_path / "opensfm/reconstruction.json"]
    poses = read_poses(tmp_path, [photo("opensfm/undistorted/images/p0.JPG.tif"), photo("images/p0.JPG")])
    assert (poses.frame.crs, poses.cloud, poses.cameras[0].name) == (UTM32, cloud, "images/p0.JPG")
    assert poses.cameras[0].centre + poses.frame.origin == pytest.approx((401164, 5205984, 0))


@pytest.mark.parametrize(
    ("kind", "radius"), [("perspective", 0.5), ("fisheye", 0.463648), ("dual", 0.25 * 0.5 + 0.75 * 0.463648)]
)
def test_opensfms_lens_models_in_a_project_without_gps(tmp_path, kind, radius):
    camera = {"projection_type": kind, "focal": 0.75, "k1": -0.1, "k2": 0, "transition": 0.25}
    poses = read_without_photos(reconstruction(tmp_path / "reconstruction.json", camera))
    assert not poses.frame.scaled
    assert pixel(poses, (1, 0, 2)) == pytest.approx(
        (1999.5 + 3000 * radius * (1 - 0.1 * radius**2), 1499.5), abs=0.05
    )


def test_realitycapture_measures_by_the_longer_side(tmp_path):
    sidecar(tmp_path / "images/p0.xmp")
    write(
        tmp_path / "images/edited.xmp", '<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:crs="c" crs:Rotation="0"/>'
    )
    assert find_poses(files(tmp_path)) == [tmp_path / "images"]
    poses = read_poses(tmp_path, [photo("images/p0.jpg", (3000, 4000))])
    x = 0.4 * (1 + 0.1 * 0.16 + 0.5 * 0.16**4) + 0.01 * 3 * 0.16
    assert pixel(poses, (4, 0, 10)) == pytest.approx((1499.5 + 3000 * x, 1999.5 + 40))


def test_realitycaptures_stray_component_is_left_out(tmp_path):
    for name, component in zip("abc", "122", strict=True):
        sidecar(tmp_path / f"{name}.xmp", extra=f'xcr:ComponentId="{component}"')
    assert read_poses(tmp_path, [photo(f"{name}.jpg") for name in "abc"]).photos_without_pose == ["a.jpg"]


def test_earth_centred_coordinates_are_recognised(tmp_path):
    centre = Transformer.from_crs(UTM32.to_3d(), 4978).transform(400000, 5200000, 310)
    poses = read_without_photos(sidecar(tmp_path / "a.xmp", " ".join(map(str, centre))), size=(4000, 3000))
    assert poses.frame.crs == UTM32
    assert poses.cameras[0].centre + poses.frame.origin == pytest.approx((400000, 5200000, 310), abs=1e-3)
    # It looks along the Earth's axis, which is as far above the horizon as the latitude.
    assert np.degrees(np.arcsin(poses.cameras[0].rotation[2, 2])) == pytest.approx(46.946, abs=0.01)


def test_realitycaptures_division_model_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match=r"division.*Brown"):
        read_without_photos(sidecar(tmp_path / "a.xmp", model="division"), size=(4000, 3000))


def test_what_is_not_an_export_is_refused(tmp_path):
    geo = write(tmp_path / "geo.txt", "EPSG:32632\np0.jpg 1 2 3 4 5 6")
    for path in (geo, tmp_path, tmp_path / "absent", calibration(tmp_path / "other")):
        with pytest.raises(InputError, match=path.name):
            read_poses(path, [photo("p0.jpg")])
