"""The tower scene shows what its truth says."""

import re
from importlib.resources import files

import cv2
import laspy
import numpy as np
import pytest
import shapely
from scipy.ndimage import map_coordinates

from fieldkit.core.errors import InputError
from fieldkit.synth.site import load_scene, render_flight, truth
from fieldkit.synth.site.tower import shaft_texture, tower_shaft

pytestmark = pytest.mark.slow

TOWER = (files("fieldkit.samples") / "tower.toml").read_text(encoding="utf-8")
STATIONS = {
    "east": 0,
    "north": 5,
    "north, slanting": 6,
    "west": 10,
    "tower": 14,
    "south": 17,
    "south, slanting": 19,
}
UP = np.array([0, 0, 1.0])


class Flight:
    """Seven of the photos at full size, and the cloud."""

    def __init__(self, folder):
        scene = load_scene("tower")
        stations = tuple(scene.flight.stations[index] for index in STATIONS.values())
        flight = scene.flight.model_copy(update={"stations": stations})
        detail = scene.detail.model_copy(update={"texel_mm": 4.5})
        scene = scene.model_copy(update={"flight": flight, "detail": detail})
        render_flight(scene, folder)
        self.site, self.xyz = truth(scene), laspy.read(folder / "cloud.laz").xyz
        self.walls = {wall.name: wall for wall in self.site.walls}
        self.cameras = dict(zip(STATIONS, self.site.cameras, strict=True))
        self.photos = {
            view: cv2.imdecode(np.fromfile(folder / camera.name, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
            for view, camera in self.cameras.items()
        }

    def light(self, view, xyz, channel=1):
        pixels = np.moveaxis(self.cameras[view].project(xyz), -1, 0)[::-1]
        return (map_coordinates(self.photos[view][..., channel], pixels, float, order=1) / 255) ** 2.2

    def to_uvw(self, wall, xyz):
        return (xyz - self.walls[wall].corners_site[0]) @ self.axes(wall).T

    def inside(self, wall, outline_site, inset_m=0.0):
        """A 1 cm grid of points on the wall, within an outline."""
        shape = shapely.Polygon(self.to_uvw(wall, outline_site)[:, :2]).buffer(-inset_m)
        uv = np.mgrid[0:7:0.01, 0:3.4:0.01].reshape(2, -1).T
        return self.walls[wall].corners_site[0] + uv[shapely.contains_xy(shape, uv)] @ self.axes(wall)[:2]

    def axes(self, wall):
        normal = self.walls[wall].normal_site
        return np.array([np.cross(UP, normal), UP, normal])


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    return Flight(tmp_path_factory.mktemp("tower"))


def test_each_chequer_is_centred_on_its_true_place(flight):
    other_views = {
        "south-2": "south, slanting",
        "tower-1": "west",
        "tower-2": "west",
        "tower-5": "south, slanting",
    }
    assert len(flight.site.targets) == 12
    for target in flight.site.targets:
        view = other_views.get(target.name, target.wall)
        expected = flight.cameras[view].project(target.xyz_site)
        light = (flight.photos[view][..., 1].astype(np.float32) / 255) ** 2.2
        start = np.float32([expected + 1.5])
        found = cv2.cornerSubPix(light, start, (5, 5), (-1, -1), (cv2.TERM_CRITERIA_COUNT, 30, 0))
        assert np.linalg.norm(found - expected) < 0.3, target.name
        right = np.cross(UP, target.normal_site)
        black, white = flight.light(view, target.xyz_site + 0.05 * np.array([UP - right, UP + right]))
        assert black < 0.1 * white


def test_the_cloud_lies_on_the_true_cylinder_and_cone(flight):
    tower = flight.site.tower
    radius_m, z = np.hypot(*(flight.xyz[:, :2] - tower.axis_site).T), flight.xyz[:, 2]
    off_m = radius_m[(z > tower.bottom_m + 0.05) & (z < tower.top_m - 0.05)] - tower.radius_m
    assert off_m.min() > -0.06  # the temple's corner ends at the tower's wall
    shaft = off_m[np.abs(off_m) < 0.015]
    assert len(shaft) * 0.02**2 > 0.8 * 2 * np.pi * tower.radius_m * (tower.top_m - tower.bottom_m)
    assert abs(shaft.mean()) < 0.0002
    roof = (z > tower.top_m + 0.02) & (radius_m < tower.eaves_radius_m)
    slope, apex_m = np.polyfit(radius_m[roof], z[roof], 1)
    assert (apex_m, apex_m + slope * tower.eaves_radius_m) == pytest.approx(
        (tower.apex_m, tower.top_m), abs=0.001
    )


def test_the_facets_are_within_a_millimetre_of_the_cylinder_and_the_texture_has_no_seam():
    scene = load_scene("tower")
    shaft = tower_shaft(scene)
    radii_m = np.hypot(*(shaft.wall_quads.mean(axis=1) - shaft.foot)[:, :2].T)
    assert radii_m == pytest.approx(scene.tower.radius_m, abs=0.001)
    texture = shaft_texture(scene, shaft)[..., 1]
    steps = np.abs(texture - np.roll(texture, 1, axis=1)).mean(axis=0)
    assert steps[0] < 1.3 * np.median(steps)


def test_the_crack_round_the_tower_is_dark_along_its_true_length(flight):
    (crack,) = (defect for defect in flight.site.defects if defect.wall == "tower")
    (line,) = crack.lines_site
    assert np.linalg.norm(np.diff(line, axis=0), axis=1).sum() == pytest.approx(crack.length_m, abs=0.001)
    assert np.mean(flight.light("tower", line) < 0.4 * flight.light("tower", line + 0.04 * UP)) > 0.95


def test_the_hollow_has_its_true_volume_in_the_cloud_and_is_dark_in_the_photo(flight):
    (hollow,) = flight.site.hollows
    uvw = flight.to_uvw("east", flight.xyz)
    near = np.linalg.norm(flight.xyz - hollow.centre_site, axis=1) < 0.4
    back = uvw[near & (uvw[:, 2] < 0.008 - hollow.depth_m)]
    mouth = (
        shapely.MultiPoint(back[:, :2]).buffer(0.04, cap_style="square").buffer(-0.035, join_style="mitre")
    )
    assert -np.median(back[:, 2]) * mouth.area == pytest.approx(hollow.volume_m3, rel=0.12)
    assert not shapely.contains_xy(mouth.buffer(-0.015), uvw[near & (np.abs(uvw[:, 2]) < 0.005), :2]).any()
    points = flight.inside("east", hollow.outline_site, 0.01)
    assert flight.light("east", points, 0).mean() < 0.4 * flight.light("east", points + 0.24 * UP, 0).mean()


def test_ivy_stands_off_the_wall_within_its_outline_and_its_runners_are_dark(flight):
    (ivy,) = flight.site.ivy
    outline, uvw = (
        shapely.Polygon(flight.to_uvw("east", ivy.outline_site)[:, :2]),
        flight.to_uvw("east", flight.xyz),
    )
    bay = shapely.contains_xy(shapely.box(0.3, 0.05, 1.95, 3.2), uvw[:, :2])
    proud = uvw[bay & (uvw[:, 2] > 0.018) & (uvw[:, 2] < 0.28)]
    assert len(proud) > 1000
    assert shapely.contains_xy(outline, proud[:, :2]).all()
    assert np.percentile(proud[:, 2], [2, 99.8]) == pytest.approx([0.03, 0.14], abs=0.01)
    runners = np.concatenate([stem[-10:-1] for stem in ivy.stems_site[:3]])
    beside = runners + 0.03 * flight.axes("east")[0]
    assert flight.light("east", runners, 0).mean() < 0.4 * flight.light("east", beside, 0).mean()


def test_the_bush_hides_its_patch_square_on_but_not_from_a_slant(flight):
    (patch,) = flight.site.hidden
    assert (patch.wall, patch.photo) == ("south", flight.cameras["south"].name)
    assert patch.area_m2 > 0.5

    def leafy(view, points):  # the plaster is redder than a leaf, and its target bluer
        red, green, blue = (flight.light(view, points, channel) for channel in range(3))
        return np.mean((red < 1.1 * green) & (blue < 0.6 * green))

    points = flight.inside("south", patch.outline_site, 0.01)
    assert leafy("south", points) > 0.85  # some leaves are flowers
    assert leafy("south, slanting", points) < 0.01
    for step_m in (-1, 1):
        assert leafy("south", points + step_m * flight.axes("south")[0]) < 0.02


def test_neighbours_differ_by_a_stop_on_an_even_wall_and_no_wall_clips(flight):
    uv = np.mgrid[2:5:0.005, 0.5:2.5:0.005].transpose(1, 2, 0)
    points = flight.walls["north"].corners_site[0] + uv @ flight.axes("north")[:2]
    dark, bright = (flight.light(view, points) for view in ("north", "north, slanting"))
    assert np.log2(bright.mean() / dark.mean()) == pytest.approx(1, abs=0.05)
    squares = cv2.resize(255 * bright ** (1 / 2.2), None, fx=0.05, fy=0.05, interpolation=cv2.INTER_AREA)
    assert max(np.abs(np.diff(squares, axis=axis)).mean() for axis in (0, 1)) < 0.5
    for wall, view in (("east", "east"), ("south", "south, slanting")):
        points = flight.inside(wall, flight.walls[wall].corners_site)
        assert flight.light(view, points, 0).max() < 1


def test_the_orbit_turns_gently_and_sees_each_target_closely():
    site = truth(load_scene("tower"))
    assert len(site.cameras) <= 26
    axes = np.array([camera.rotation[2] for camera in site.cameras[:22]])
    assert (axes * np.roll(axes, 1, axis=0)).sum(axis=1).min() > np.cos(np.radians(22))
    for target in site.targets:
        sizes_mm = []
        for camera in site.cameras:
            ray, pixel = target.xyz_site - camera.centre_site, camera.project(target.xyz_site)
            framed = ((pixel > 0) & (pixel < [camera.width_px, camera.height_px])).all()
            if framed and -ray @ target.normal_site > 0.6 * np.linalg.norm(ray):
                sizes_mm.append(1000 * ray @ camera.rotation[2] / camera.focal_px)
        assert len(sizes_mm) >= 3
        assert min(sizes_mm) < 5.8


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("[4.7, 0.9]", "[0.3, 0.9]", "tower.targets.2: runs off"),
        ("[4.7, 0.9]", "[4.2, 2.75]", "tower.cracks.0: touches targets.2"),
        ("[3.3, 2.35]", "[0.6, 2.35]", "walls.south.targets.0: runs off"),
        ("[4.1, 1.96]", "[4.1, 2.2]", "walls.east.hollows.0: its bricks must adjoin"),
        ("[[3.9, 2.7]]", "[[1.1, 1.0]]", "walls.east.targets.0: touches ivy.0"),
    ],
)
def test_a_mark_that_would_not_be_seen_as_its_truth_says_is_refused(tmp_path, right, wrong, cause):
    path = tmp_path / "keep.toml"
    path.write_text(TOWER.replace(right, wrong), encoding="utf-8")
    with pytest.raises(InputError, match=re.escape(cause)):
        load_scene(path)
