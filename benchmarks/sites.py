"""Draw the orthophotos and the coverage of finished inspections on one sheet each, and measure them.

python benchmarks/sites.py SHEETS OUT [OUT ...] [--draw-only]

It reads the folders of any release, so two can be compared. Photos that a folder cannot find are taken from
the flight of that folder's name in FIELDKIT_DATA.

Disagreement is the shift between the two best photos of a spot. Bending is how far an edge that is straight
in a photo strays from a line once that photo is drawn on the relief. Both are in orthophoto pixels, over all
that the surface owns, searched or not.
"""

import json
import os
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import laspy
import numpy as np
import rasterio

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera
from fieldkit.core.raster import resample
from fieldkit.dense.cloud import Cloud
from fieldkit.dense.surfels import fit_surfels
from fieldkit.ortho.disagreement import measure_shifts_px
from fieldkit.ortho.views import score_view
from fieldkit.read.photos import decode_photo
from fieldkit.store.crops import photo_file
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.manifest import read_survey
from fieldkit.store.paths import Locations
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.surfaces.visibility import DiscOccluder, Visibility
from fieldkit.survey.record import SurfaceRecord
from fieldkit.survey.surface import Cover, SurveySurface

SHEET_PX = 1560
MIN_EDGE_PX = 50
STATIONS = 16  # along an edge
MIN_MEASURED = 0.3  # smaller surfaces, as a share of the largest, are only drawn
TINTS = {Cover.OTHERS: (60, 120, 255), Cover.UNSEEN: (255, 40, 40)}


def read_visibility(out: Path, record: dict) -> tuple[Visibility, Array]:
    """Return the cameras and what hides what, about an origin that float32 can hold."""
    with open_geopackage(out / GEOPACKAGE, write=False) as database:
        survey, _ = read_survey(database, out)
    locations, flight = (
        Locations(out, survey.record.id),
        Path(os.environ["FIELDKIT_DATA"], "flights", out.name),
    )
    cameras = [
        one.camera(photo_file(one, locations) or flight / one.name) for one in survey.photos if one.lens
    ]
    origin = np.mean([camera.centre for camera in cameras], axis=0)
    cameras = [replace(camera, centre=camera.centre - origin) for camera in cameras]
    cloud = Cloud((laspy.read(out / "cloud.laz").xyz - origin).astype(np.float32), None)
    pixel = min(entry["frame"]["pixel"] for entry in record["surfaces"])
    return Visibility(cameras, DiscOccluder(fit_surfels(cloud, 10 * pixel))), origin


def recentre_surface(origin: Array, out: Path, entry: dict) -> SurveySurface:
    frame = entry["frame"] | {"origin": (entry["frame"]["origin"] - origin).tolist()}
    return SurveySurface.from_record(out, SurfaceRecord(**entry | {"frame": frame}))


def bends_px(stored: SurveySurface, visibility: Visibility) -> list[float]:
    """Return the RMS distance from a line of each straight edge, from the photo that sees it best."""
    surface, (grid, w) = stored.surface, stored.relief
    coarse = surface.grid.coarser(8)
    xyz_coarse = surface.to_local(coarse.centres(), resample(w, grid, coarse), np.float32)
    outward = surface.shape.outward(coarse.centres() - surface.offset)
    scores = []
    for index in range(len(visibility.cameras)):
        score, good, _ = score_view(visibility.observe(index, xyz_coarse), outward, surface, 1)
        scores.append(score * good)
    best = np.where(np.max(scores, axis=0) > 0, np.argmax(scores, axis=0), -1)
    best[~resample(stored.coverage[1] >= Cover.UNSEEN, grid, coarse)] = -1
    bends = []
    for index in np.unique(best[best >= 0]):
        camera = visibility.cameras[index]
        ends = straight_edges(camera)
        shares = np.linspace(0, 1, STATIONS)[:, None]
        rays = (ends[:, :1] * (1 - shares) + ends[:, 1:] * shares) @ camera.rotation
        depths = camera.to_camera(xyz_coarse[best == index])[:, 2]
        xy_layer = cast(stored, camera, rays.reshape(-1, 3), 0.8 * depths.min(), 1.1 * depths.max())
        cells, inside = coarse.cells(np.nan_to_num(xy_layer, nan=-1e9))
        chosen = np.full(len(inside), -1)
        chosen[inside] = best.ravel()[cells]
        chosen = chosen.reshape(-1, STATIONS)
        points = xy_layer.reshape(-1, STATIONS, 2)[(chosen >= 0).all(1) & (chosen[:, STATIONS // 2] == index)]
        spread = np.linalg.svd(points - points.mean(1, keepdims=True), compute_uv=False)[:, 1]
        bends += (spread / np.sqrt(STATIONS) / surface.grid.pixel).tolist()
    return bends


@cache
def straight_edges(camera: Camera) -> Array:
    """Return the rays to both ends of each long straight edge in the photo."""
    grey = cv2.cvtColor(decode_photo(camera.path), cv2.COLOR_RGB2GRAY)
    ends = cv2.createLineSegmentDetector().detect(grey)[0].reshape(-1, 2, 2)
    ends = ends[np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) >= MIN_EDGE_PX]
    return camera.lens.rays(ends).reshape(-1, 2, 3)


def cast(stored: SurveySurface, camera: Camera, rays: Array, near: float, far: float) -> Array:
    """Return where each ray first meets the relief, in layer coordinates, or NaN."""
    low, high = np.full(len(rays), near), np.full(len(rays), far)
    for steps in (150, 12, 12):
        depths = np.linspace(low, high, steps, axis=1)
        xy_layer, ahead = stored.to_layer((camera.centre + rays[:, None] * depths[..., None]).reshape(-1, 3))
        first, each = (ahead.reshape(depths.shape) <= 0).argmax(1), np.arange(len(rays))
        low, high = depths[each, np.maximum(first - 1, 0)], depths[each, first]
    return np.where(first[:, None] > 0, xy_layer.reshape(len(rays), steps, 2)[each, first], np.nan)


def panel(stored: SurveySurface, scale: float) -> Array:
    """Return the orthophoto over its coverage: red is not inspected, and blue is another surface's."""
    size = tuple(max(round(n * stored.grid.pixel * scale), 1) for n in stored.grid.shape)
    with rasterio.open(stored.raster("ortho")) as source:
        rgba = np.moveaxis(
            source.read(out_shape=(4, *size), resampling=rasterio.enums.Resampling.average), 0, 2
        )
    plain = np.where(rgba[..., 3:] > 127, rgba[..., :3], 255).astype(np.uint8)
    cover, tinted = cv2.resize(stored.coverage[1], size[::-1], interpolation=cv2.INTER_NEAREST), plain.copy()
    for value, tint in TINTS.items():
        tinted[cover == value] = plain[cover == value] // 2 + np.array(tint) // 2
    both = np.pad(
        np.vstack([plain, tinted]), ((20, 8), (0, max(110 - size[1], 8)), (0, 0)), constant_values=255
    )
    label = f"{stored.id} {stored.title}"
    return cv2.putText(both, label, (0, 15), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)


def sheet(surfaces: list[SurveySurface]) -> Array:
    sizes = np.array([np.multiply(one.grid.shape, one.grid.pixel) for one in surfaces])
    walls = np.array([one.id != "plan" for one in surfaces])
    scale = np.sqrt(SHEET_PX**2 / 4 / max(sizes[walls].prod(1).sum(), 1e-9))
    scale = min(scale, (SHEET_PX - 8) / sizes[walls, 1].max(initial=1e-9))
    plan_scale = SHEET_PX / (4 if walls.any() else 2) / sizes.max(1)
    panels = [
        panel(one, scale if wall else own) for one, wall, own in zip(surfaces, walls, plan_scale, strict=True)
    ]
    page, left, top, bottom = np.full((8 * SHEET_PX, SHEET_PX + 1, 3), 255, np.uint8), 0, 0, 0
    for one in sorted(panels, key=len, reverse=True):
        if left + one.shape[1] > page.shape[1]:
            left, top = 0, bottom
        page[top : top + len(one), left : left + one.shape[1]] = one
        left, bottom = left + one.shape[1], max(bottom, top + len(one))
    return page[:bottom]


def main() -> None:
    measure = "--draw-only" not in sys.argv
    sheets, *outs = (Path(argument) for argument in sys.argv[1:] if argument != "--draw-only")
    sheets.mkdir(parents=True, exist_ok=True)
    print(
        "| Site | Surface | Size | Searched | Patches | Disagreement: median, 95% | Bending: median, mean |"
    )
    print("|---|---|---|---|---|---|---|")
    for out in outs:
        record = json.loads((out / "run.json").read_text(encoding="utf-8"))
        visibility, origin = read_visibility(out, record)
        surfaces = [recentre_surface(origin, out, entry) for entry in record["surfaces"]]
        cv2.imencode(".png", sheet(surfaces)[..., ::-1])[1].tofile(sheets / f"{out.name}.png")
        for one in surfaces:
            grid, cover = one.coverage
            own, size = cover >= Cover.UNSEEN, np.multiply(grid.shape, grid.pixel)
            searched = [
                (other.coverage[1] == Cover.INSPECTED).sum() * other.coverage[0].pixel ** 2
                for other in (one, *surfaces)
            ]
            measured = measure and searched[0] >= MIN_MEASURED * max(searched)
            shifts = measure_shifts_px(one.surface, *one.relief, own, visibility, 2000) if measured else []
            bends = bends_px(one, visibility) if measured and one.id != "plan" else []
            figures = [
                f"{size[1]:.1f} x {size[0]:.1f}",
                f"{np.mean(cover[own] == Cover.INSPECTED):.0%}",
                str(len(one.unseen)),
                f"{np.median(shifts):.2f}, {np.quantile(shifts, 0.95):.2f}" if len(shifts) else "",
                f"{np.median(bends):.3f}, {np.mean(bends):.3f}" if bends else "",
            ]
            print(f"| {out.name} | {one.id} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
