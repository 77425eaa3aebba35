"""This module reads OpenDroneMap's reconstruction.json, or its shots.geojson with cameras.json."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from pyproj import CRS, Transformer

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Lens
from fieldkit.core.crs import WGS84, choose_crs, reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.read.poses.export import Export, Shot, nearest_rotation
from fieldkit.read.poses.lenses import LensError, fit_lens
from fieldkit.read.poses.parsing import export_crs, read_json, read_start, read_text, reading, to_floats
from fieldkit.read.systems import east_north_up, utm_zones

SOURCE = "OpenDroneMap"
_TOPOCENTRIC = "reconstruction.topocentric.json"
_CLOUDS = ("odm_georeferencing/odm_georeferenced_model.laz", "odm_georeferencing/odm_georeferenced_model.las")


def is_reconstruction(path: Path) -> bool:
    is_named = path.name.lower() in ("reconstruction.json", _TOPOCENTRIC)
    return is_named and any(key in read_start(path) for key in ('"cameras"', '"shots"', '"points"'))


def is_shots(path: Path) -> bool:
    return path.name.lower().endswith("shots.geojson") and '"rotation"' in read_start(path)


def project_folder(path: Path) -> Path:
    folder = path.absolute().parent
    return folder.parent if folder.name in ("opensfm", "odm_report") else folder


def read_reconstruction(path: Path) -> Export:
    parts = sorted(read_json(path), key=lambda part: -len(part["shots"]))
    reference = parts[0].get("reference_lla", {})
    lonlat_height = to_floats([reference.get(key, 0) for key in ("longitude", "latitude", "altitude")], 3)
    if not lonlat_height.any():
        # With no GPS, each part has a frame of its own.
        return Export(SOURCE, _shots(parts[0]), scaled=False, upright=False)
    shots = list({shot.name: shot for part in reversed(parts) for shot in _shots(part)}.values())
    if grid := _find_grid(path, lonlat_height):
        crs, offset = grid
        shots = [replace(shot, centre=shot.centre + offset) for shot in shots]
        if (matrix := _alignment_matrix(path)) is not None:
            shots = [_rotate_shot(replace(s, centre=matrix[:3] @ [*s.centre, 1]), matrix) for s in shots]
        return _add_cloud_and_dsm(Export(SOURCE, shots, crs), path)
    if _alignment_matrix(path) is not None:
        raise InputError(
            f"{path}: these cameras are from before the project was aligned to another survey. "
            "Give --poses its opensfm/reconstruction.json or odm_report/shots.geojson."
        )
    origin = np.array(Transformer.from_crs(4979, 4978, always_xy=True).transform(*lonlat_height))
    axes = east_north_up(lonlat_height[None])[0]
    shots = [replace(s, rotation=s.rotation @ axes, centre=origin + s.centre @ axes) for s in shots]
    points = [point["coordinates"] for point in parts[0].get("points", {}).values()]
    scene = origin + to_floats(np.median(points, axis=0), 3) @ axes if points else None
    return _add_cloud_and_dsm(Export(SOURCE, shots, WGS84, geocentric=True, scene=scene), path)


def _alignment_matrix(path: Path) -> Array | None:
    """Return what ``--align`` did to the cloud and the DSM. It leaves the reconstruction as it was."""
    file = project_folder(path) / "odm_georeferencing" / "alignment_matrix.json"
    if not file.is_file():
        return None
    with reading(file):
        return to_floats(np.ravel(read_json(file)), 16).reshape(4, 4)


def _rotate_shot(shot: Shot, matrix: Array) -> Shot:
    return replace(shot, rotation=shot.rotation @ nearest_rotation(matrix[:3, :3]).T)


def _shots(part: dict[str, Any]) -> list[Shot]:
    used = {shot["camera"] for shot in part["shots"].values()}
    lenses = {key: _lens(part["cameras"][key]) for key in used}
    shots = []
    for name, shot in part["shots"].items():
        rotation = scipy.spatial.transform.Rotation.from_rotvec(to_floats(shot["rotation"], 3)).as_matrix()
        lens = lenses[shot["camera"]]
        shots.append(Shot(name, lens, rotation, -to_floats(shot["translation"], 3) @ rotation))
    return shots


def _find_grid(path: Path, lonlat_height: Array) -> tuple[CRS, Array] | None:
    """Return the map grid and offset that the reconstruction is in, or None if it is east-north-up.

    OpenSfM solves about its reference point. OpenDroneMap then rewrites the file along the grid, and says
    so nowhere in it; but it puts that point on a whole metre of the grid, which chance does not.
    """
    if path.name.lower() == _TOPOCENTRIC or path.with_name("geocoords_transformation.txt").exists():
        return None
    if stated := _stated_grid(project_folder(path)):
        return stated
    crs = choose_crs(lonlat_height[0], lonlat_height[1], WGS84, None)
    offset = to_floats(reproject_xy(lonlat_height[None, :2], WGS84, crs)[0], 2)
    if np.abs(offset - offset.round()).max() < 0.002 or path.with_name(_TOPOCENTRIC).exists():
        return crs, np.array([*offset, lonlat_height[2]])
    return None


def _stated_grid(project: Path) -> tuple[CRS, Array] | None:
    for name in ("coords.txt", "odm_georeferencing_model_geo.txt"):
        if (file := project / "odm_georeferencing" / name).is_file():
            with reading(file):
                system, offset = read_text(file).strip().splitlines()[:2]
                return export_crs(system), np.array([*to_floats(offset, 2), 0])
    return None


def read_shots(path: Path) -> Export:
    project = project_folder(path)
    file = next((f for f in (path.with_name("cameras.json"), project / "cameras.json") if f.is_file()), None)
    if file is None:
        raise InputError(f"{path}: it holds no calibration. Put the project's cameras.json in {project}.")
    with reading(file):
        lenses = {key.removeprefix("v2 "): _lens(camera) for key, camera in read_json(file).items()}
    features = read_json(path)["features"]
    # An aligned project's centres are right, but each rotation vector has been multiplied by the matrix.
    matrix = np.eye(4) if (aligned := _alignment_matrix(path)) is None else aligned
    shots = [
        Shot(
            str(shot["filename"]),
            _find_lens(shot, lenses),
            scipy.spatial.transform.Rotation.from_rotvec(
                np.linalg.solve(matrix[:3, :3].T, to_floats(shot["rotation"], 3))
            ).as_matrix(),
            to_floats(shot["translation"], 3),  # the centre here, unlike in reconstruction.json
        )
        for shot in (feature["properties"] for feature in features)
    ]
    shots = [_rotate_shot(shot, matrix) for shot in shots]
    lonlat = to_floats(features[0]["geometry"]["coordinates"][:2], 2)
    stated = _stated_grid(project)
    crs = stated[0] if stated else _find_utm_zone(lonlat, shots[0].centre[:2])
    if crs is None:
        return Export(SOURCE, shots, scaled=False, upright=False)
    return _add_cloud_and_dsm(Export(SOURCE, shots, crs), path)


def _find_utm_zone(lonlat: Array, xy: Array) -> CRS | None:
    """Return the UTM zone in which a shot's two positions agree. With no GPS, there is none."""
    for crs in (*utm_zones(lonlat[0], 1), *utm_zones(lonlat[0], -1)):  # a flight may cross the equator
        if np.abs(reproject_xy(lonlat[None], WGS84, crs) - xy).max() < 1:
            return crs
    return None


def _find_lens(shot: dict[str, Any], lenses: dict[str, Lens]) -> Lens:
    """Find a shot's lens. Older reports name no camera, and give only its size and focal length."""
    if lens := lenses.get(shot.get("camera", "").removeprefix("v2 ")):
        return lens
    alike = [lens for lens in lenses.values() if (lens.width, lens.height) == (shot["width"], shot["height"])]
    if not alike:
        raise LensError(f"cameras.json has no camera for {shot['filename']}. Use the one from this project")
    return min(alike, key=lambda lens: abs(lens.fx / max(lens.width, lens.height) - shot["focal"]))


def _add_cloud_and_dsm(export: Export, path: Path) -> Export:
    project = project_folder(path)
    cloud = next((project / name for name in _CLOUDS if (project / name).is_file()), None)
    dsm = project / "odm_dem" / "dsm.tif"
    return replace(export, cloud=cloud, dsm=dsm if dsm.is_file() else None)


def _lens(camera: dict[str, Any]) -> Lens:
    """Convert a camera. OpenSfM measures from the middle of the picture, in units of its longer side."""
    kind = camera.get("projection_type", "perspective")
    if kind not in ("perspective", "brown", "radial", "simple_radial", "fisheye", "fisheye_opencv", "dual"):
        raise LensError(f"a {kind} camera is not supported. Process it with --camera-lens brown or fisheye")
    width, height = int(camera["width"]), int(camera["height"])
    focal = camera["focal_x"] if "focal_x" in camera else camera["focal"]
    sizes = [focal, camera.get("focal_y", focal), camera.get("c_x", 0), camera.get("c_y", 0)]
    fx, fy, cx, cy = to_floats(sizes, 4) * max(width, height)
    k1, k2, p1, p2, k3, k4 = to_floats(
        [camera.get(key, 0) for key in ("k1", "k2", "p1", "p2", "k3", "k4")], 6
    )
    pinhole = Lens(width, height, fx, fy, (width - 1) / 2 + cx, (height - 1) / 2 + cy)
    lens = replace(pinhole, distortion=(k1, k2, p1, p2, k3), k4=k4, fisheye=kind.startswith("fisheye"))
    if kind != "dual":
        return lens

    def project(rays: Array) -> Array:
        angle, share = np.arccos(rays[:, 2:]), float(camera["transition"])
        xy = rays[:, :2] / np.sin(angle) * (share * np.tan(angle) + (1 - share) * angle)
        return np.column_stack(lens.project(np.column_stack([xy, np.ones(len(xy))])))

    return fit_lens(pinhole, project)
