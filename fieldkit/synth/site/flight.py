"""This module renders the photos of a flight round the scene, and writes them as a drone's memory card."""

from fnmatch import fnmatch
from pathlib import Path

import cv2
import laspy
import numpy as np
import pyproj
from PIL import Image

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.core.files import scratch_beside
from fieldkit.core.tasks import run_tasks, worker_count
from fieldkit.synth.site import tags
from fieldkit.synth.site.cameras import GimbalPose, flight_poses, pixel_rays
from fieldkit.synth.site.ground_truth import true_cameras
from fieldkit.synth.site.model import WHITE, SiteModel, build_model
from fieldkit.synth.site.rasteriser import depth_planes, rasterise, sample_textures
from fieldkit.synth.site.scene import FlightSpec, Scene

NOISE_GREY_LEVELS = 1.6
JPEG_QUALITY = 92
CLOUD_NAME = "cloud.laz"
MOST_WORKERS = 4  # each holds a depth buffer four times the size of a photo


def _tone_curve() -> Array:
    """Map a texel to 8 bits, by gamma 2.2 with a shoulder that holds sunlit plaster below white."""
    light = np.arange(2**16) / WHITE
    light = np.where(light < 0.7, light, 0.7 + 0.3 * np.tanh((light - 0.7) / 0.3))
    return np.round(255 * light ** (1 / 2.2)).astype(np.uint8)


TONE_CURVE = _tone_curve()


class SimulatedCamera:
    """This camera computes once the rays and the vignetting that all photos of a flight share."""

    def __init__(self, flight: FlightSpec) -> None:
        self._focal_px = flight.focal_px
        self._rays = pixel_rays(flight)
        falloff = (1 + 0.22 * (self._rays**2).sum(axis=-1)) ** -2
        self._vignette = cv2.cvtColor(falloff, cv2.COLOR_GRAY2RGB)
        columns, rows = (4 * flight.focal_px * np.abs(self._rays).max(axis=(0, 1)) + 6).astype(int)
        self._pinhole_shape = (rows, columns)

    def expose(self, model: SiteModel, pose: GimbalPose, stops: float, rng: np.random.Generator) -> Array:
        """Render an 8-bit RGB photo that is ``stops`` brighter than a normal one."""
        light = cv2.GaussianBlur(self._view(model, pose), (3, 3), rng.uniform(0.38, 0.48))
        exposed: Array = cv2.multiply(light, self._vignette, scale=2**stops, dtype=cv2.CV_16U)
        picture = TONE_CURVE.take(exposed)
        noise = NOISE_GREY_LEVELS * rng.standard_normal(picture.shape[:2], np.float32)
        return cv2.add(picture, cv2.cvtColor(noise, cv2.COLOR_GRAY2RGB), dtype=cv2.CV_8U)

    def _view(self, model: SiteModel, pose: GimbalPose) -> Array:
        nearest, _ = rasterise(model.quads, pose, 2 * self._focal_px, self._pinhole_shape)
        planes = depth_planes(model.quads, pose)[:, None]
        at_centre = model.to_texture @ np.append(pose.centre, 1)
        to_texture = model.to_texture[..., :3] @ pose.rotation.T + at_centre[..., None] * planes
        warps = np.concatenate([to_texture, planes], axis=1)
        light = np.empty_like(self._vignette)
        sample_textures(self._rays, self._focal_px, nearest, warps, model.mips, model.texels, light)
        return light


def render_flight(scene: Scene, folder: Path, workers: int | None = None) -> None:
    """Write the photos and ``cloud.laz`` into ``folder``. The same scene gives the same bytes."""
    earlier = _earlier_render(folder)
    workers = min(worker_count(workers), MOST_WORKERS)
    model = build_model(scene, workers)
    camera, poses, cameras = SimulatedCamera(scene.flight), flight_poses(scene), true_cameras(scene)

    with scratch_beside(folder) as scratch:

        def take_photo(index: int) -> Path:
            rng = scene.random("photo", index)
            stops = scene.flight.exposure_range_stops * rng.uniform(-0.5, 0.5)
            stops -= scene.flight.exposure_step_stops * (index % 2)  # darker, so that nothing clips
            picture = Image.fromarray(camera.expose(model, poses[index], stops, rng))
            fix, path = tags.simulate_fix(scene, cameras[index]), scratch / cameras[index].name
            exif, xmp = tags.exif(scene, fix, index, stops), tags.xmp(scene, fix)
            picture.save(path, quality=JPEG_QUALITY, subsampling="4:2:2", exif=exif, xmp=xmp)
            return path

        drafts = list(run_tasks(take_photo, range(len(poses)), "Rendering photos", workers))
        drafts.append(_write_cloud(scene, model, scratch / CLOUD_NAME))
        folder.mkdir(exist_ok=True)
        for path in earlier:
            path.unlink()
        for draft in drafts:
            draft.replace(folder / draft.name)


def _earlier_render(folder: Path) -> list[Path]:
    """List the files that this flight replaces. A real card has the same names, so check our mark."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose another folder for the sample flight.")
    paths = [
        path
        for path in folder.glob("*")
        if fnmatch(path.name.lower(), "dji_*.jpg") or path.name.lower() == CLOUD_NAME
    ]
    for path in paths:
        with path.open("rb") as file:
            if tags.RENDERED_MARK.encode() not in file.read(1024):
                raise InputError(
                    f"{path} is not from the sample flight and would be lost. Choose another folder."
                )
    return paths


def _write_cloud(scene: Scene, model: SiteModel, path: Path) -> Path:
    header = laspy.LasHeader(version="1.4", point_format=7)
    header.add_crs(pyproj.CRS.from_epsg(scene.site.epsg))
    header.scales, header.offsets = np.full(3, 0.001), np.round(scene.site.origin)
    header.system_identifier = tags.RENDERED_MARK
    header.creation_date = scene.flight.start.date()
    cloud = laspy.LasData(header)
    noise = scene.random("cloud").normal(0, scene.detail.cloud_noise_m, model.points.shape)
    cloud.x, cloud.y, cloud.z = scene.site.to_site(model.points + noise).T
    cloud.red, cloud.green, cloud.blue = TONE_CURVE[model.point_texels].astype(np.uint16).T * 257
    cloud.write(path)
    return path
