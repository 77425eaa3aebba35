"""This module turns a classified cloud into surfaces, each with its relief."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy import ndimage

from fieldkit.core.arrays import Array
from fieldkit.core.errors import InputError
from fieldkit.core.masks import close_disk, fill_gaps
from fieldkit.core.progress import step
from fieldkit.core.raster import Grid, resample
from fieldkit.core.shapes import Plane
from fieldkit.core.surface import Surface
from fieldkit.core.tasks import run_tasks
from fieldkit.surfaces.elevation import build_elevation_relief, match_elevation
from fieldkit.surfaces.faces import elevation_bounds, find_faces, importance, in_bounds, is_worth_drawing
from fieldkit.surfaces.gridding import (
    FrontLayer,
    ProjectedPoints,
    build_elevation_layer,
    build_plan_relief,
    relief_grid,
)
from fieldkit.surfaces.growing import Face, OrientedSurfels
from fieldkit.surfaces.refine import cell_px
from fieldkit.surfaces.relief import Relief
from fieldkit.surfaces.scope import Scope
from fieldkit.surfaces.settings import SurfaceSettings
from fieldkit.surfaces.sheet import SurfaceAndRelief, crop_to_extent, lay_out_sheet
from fieldkit.surfaces.site import Site
from fieldkit.surfaces.sky import Sky, find_sky

MAX_SIDE_PX = 100_000
_PLAN, _NO_OWNER, _UNDRAWN = -1, -2, -3
_MIN_FACING = np.cos(np.radians(55))
_EDGE_ON, _SQUARE = 0.35, 0.9  # cosines
_MIN_WING = 0.05  # of a face: so large a body is a part of it, even if the cloud does not join the two
_IVY_M = 0.3  # a plant that stands no further than this from a wall is drawn on it


def find_surfaces(
    site: Site, settings: SurfaceSettings, scope: Scope, workers: int | None = None
) -> list[SurfaceAndRelief]:
    """Return the surfaces in order of importance. The elevations lie in that order on their sheet."""
    settings = settings if site.frame.scaled else settings.without_scale()
    with step("Finding surfaces"):
        faces, useless = find_faces(site, settings, scope)
        boxes = [elevation_bounds(face, site, settings) for face in faces]
        owner = _assign_owners(faces, boxes, useless, site.oriented)
        owner[site.leaves | (site.plants & (owner == _PLAN))] = _NO_OWNER
    found, weights, numbers = [], [], Counter[str]()
    for face, (surface, relief) in zip(
        faces, _build_elevations(faces, boxes, owner, site, settings, workers), strict=True
    ):
        if relief.own.any():
            numbers[face.kind] += 1
            found.append(crop_to_extent(replace(surface, id=f"{face.kind}-{numbers[face.kind]:02d}"), relief))
            weights.append(importance(face, site))
    found = lay_out_sheet(found)
    datum = Plane(np.array([0, 0, -site.frame.origin[2]]), np.eye(3))  # so the plan's ``w`` is the height
    plan = Face("plan", datum, np.flatnonzero((owner == _PLAN) & site.observed.subject))
    if len(plan.members) >= 100 and (not found or is_worth_drawing(plan, site)):
        own_weight = importance(plan, site)
        found.insert(sum(weight > own_weight for weight in weights), _build_plan(plan, site, owner, settings))
    return found


def _build_elevations(
    faces: list[Face],
    boxes: list[Array],
    owner: Array,
    site: Site,
    settings: SurfaceSettings,
    workers: int | None,
) -> list[SurfaceAndRelief]:
    """Return a surface and a relief for each face. Each step is done for all, so that no core is idle."""
    if not faces:
        return []
    bodies = site.label_components(~site.floor & ~site.leaves)
    sky = find_sky(site.visibility, workers) if site.photographed else Sky(site.visibility, ())

    def project(index: int) -> tuple[Surface, FrontLayer]:
        face, box = faces[index], boxes[index]
        name = f"{face.kind}-{sum(one.kind == face.kind for one in faces[: index + 1]):02d}"
        offset = np.array([0, site.frame.origin[2] + face.shape.origin_local[2]])
        grid = _make_ortho_grid(box[:, :2] + offset, site.observed.pixel[face.members], settings, name)
        surface = Surface(name, face.kind, face.shape, offset, grid)
        uvw, cosine = site.oriented.project_onto(face.shape)
        # The wall round a corner is seen edge on, and marks where this one ends.
        own = (owner == index) | ((owner >= 0) & (np.abs(cosine) < _EDGE_ON))
        others = ((owner >= 0) | (owner == _UNDRAWN)) & ~own & (cosine >= _EDGE_ON)
        detached = _stands_free(face, uvw[:, 2], bodies)
        shown = in_bounds(uvw, box) & (cosine > -_EDGE_ON) & ~detached & ~site.floor
        layer = build_elevation_layer(*_project_points(surface, site, shown, own, others, site.leaf_points))
        if site.photographed:
            layer = layer.resample_to(relief_grid(grid, cell_px(site.visibility)))
        return surface, layer

    def outline(index: int) -> SurfaceAndRelief:
        surface, layer = layers[index]
        return surface, build_elevation_relief(surface, layer, *matches[index], site, sky)

    layers = list(run_tasks(project, range(len(faces)), "Projecting the cloud", workers))
    matches = [match_elevation(surface, layer, site, workers) for surface, layer in layers]
    return list(run_tasks(outline, range(len(faces)), "Tracing outlines", workers))


def _assign_owners(faces: list[Face], boxes: list[Array], useless: Array, surfels: OrientedSurfels) -> Array:
    """Return the one surface that counts each surfel: its own face, or else the one that it faces best."""
    facing = np.maximum(surfels.normal[:, 2], _MIN_FACING)
    owner = np.select([facing > _MIN_FACING, useless], [_PLAN, _UNDRAWN], _NO_OWNER)
    for index, (face, box) in enumerate(zip(faces, boxes, strict=True)):
        uvw, cosine = surfels.project_onto(face.shape)
        better = in_bounds(uvw, box) & (cosine > facing)
        owner[better], facing[better] = index, cosine[better]
    for index, face in enumerate(faces):
        # Carving goes to the face that it joins, but a surfel on a corner to the side that it looks to.
        firm = (surfels.project_onto(face.shape, face.members)[1] > _SQUARE) | (owner[face.members] < 0)
        owner[face.members[firm]] = index
    return owner


def _stands_free(face: Face, w: Array, bodies: Array) -> Array:
    """Return the surfels before a wall that are not joined to it. They hide it, but are no part of it."""
    joined = np.bincount(bodies[face.members], w[face.members] < _IVY_M, len(bodies)) > 0
    joined |= np.bincount(bodies[face.members], minlength=len(bodies)) > _MIN_WING * len(face.members)
    return ~joined[bodies] & (w > _IVY_M)


def _build_plan(face: Face, site: Site, owner: Array, settings: SurfaceSettings) -> SurfaceAndRelief:
    origin, subject = site.frame.origin, site.observed.subject
    corners = np.quantile(site.surfels.xyz_local[subject, :2].astype(float), (0.001, 0.999), axis=0)
    grid = _make_ortho_grid(corners + origin[:2], site.observed.pixel[face.members], settings, "plan")
    surface = Surface("plan", "plan", face.shape, origin[:2], grid)
    # A courtyard may lie too far below the roofs to be the subject, but it has its own height.
    coarse = grid.coarser(math.ceil(site.bridge / 8 / grid.pixel))
    cells, shown = coarse.cells(site.surfels.xyz_local[:, :2] + origin[:2])
    occupied = np.bincount(cells, subject[shown], math.prod(coarse.shape)).reshape(coarse.shape) > 0
    shown[shown.copy()] = ndimage.binary_fill_holes(close_disk(occupied, 8)).ravel()[cells]
    grid, points, noise = _project_points(surface, site, shown, owner == _PLAN, owner >= 0, site.plant_points)
    relief = build_plan_relief(grid, points, noise, site.bridge)
    if site.dsm:
        grid, known = site.dsm[0], np.isfinite(site.dsm[1])
        masks = {name: resample(mask, relief.grid, grid) & known for name, mask in relief.masks.items()}
        heights = fill_gaps(site.dsm[1], known)
        relief = Relief(grid, heights, heights, **masks)
    return surface, relief


def _make_ortho_grid(bounds_layer: Array, achieved: Array, settings: SurfaceSettings, name: str) -> Grid:
    pixel = float(f"{np.median(achieved) * settings.pixel_scale:.2g}")
    left, bottom = (np.floor(bounds_layer[0] / pixel) * pixel).tolist()
    right, top = (np.ceil(bounds_layer[1] / pixel) * pixel).tolist()
    grid = Grid.covering(left, bottom, right, top, pixel)
    if max(grid.shape) > MAX_SIDE_PX:
        raise InputError(
            f"The orthophoto of {name} would be {max(grid.shape):,} px across, and the limit is "
            f"{MAX_SIDE_PX:,}. Split the survey, or raise surfaces.pixel_scale in the profile."
        )
    return grid


def _project_points(
    surface: Surface, site: Site, shown: Array, own: Array, others: Array, plants: Array
) -> tuple[Grid, ProjectedPoints, float]:
    """Return a grid, the points to put on it, and their noise. All masks but ``plants`` pick surfels."""
    surfels, pixel = site.surfels, surface.grid.pixel
    # The cells are large enough to hold a point each.
    grid = relief_grid(surface.grid, max(2, round(site.point_spacing / pixel)))
    noise = max(float(np.median(surfels.roughness * surfels.radius)), 0.5 * pixel)
    kept = shown[surfels.of_point] & site.inlier_points
    uvw, surfel = surface.shape.to_uvw(site.cloud.xyz_local[kept]), surfels.of_point[kept]
    xy_layer, w = uvw[:, :2] + surface.offset, uvw[:, 2]
    return grid, ProjectedPoints(xy_layer, w, own[surfel], others[surfel], plants[kept]), noise
