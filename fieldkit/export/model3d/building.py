"""This module assembles the model. Its axes are glTF's: X east, Y up and Z south, from a local origin."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fieldkit import __version__
from fieldkit.core.arrays import Array
from fieldkit.core.tasks import run_tasks
from fieldkit.export.model3d.decals import Decal, make_decals
from fieldkit.export.model3d.gltf import GltfBuilder
from fieldkit.export.model3d.meshes import SurfaceMesh, mesh_surface
from fieldkit.export.register import Register
from fieldkit.export.wording import coordinates
from fieldkit.survey.surface import SurveySurface

MODEL_FILE = "model.glb"
_SITE_TO_GLTF = np.array([(1, 0, 0), (0, 0, -1), (0, 1, 0)])
_OPACITY = {"area": 0.4, "line": 0.7, "point": 0.7}
_COLUMNS = ("defect_id", "class", "status", "surface", "severity", "urgency", "work", "length_m", "area_m2")


@dataclass(frozen=True)
class BuildingModel:
    glb: bytes
    origin_site: tuple[float, ...]


def build_model(register: Register) -> BuildingModel | None:
    """Return the model, or None if there is nothing to show. Loose pictures have no places in one."""
    surfaces = [] if register.survey.record.settings.close_ups else register.survey.surfaces.values()
    # By the root of its pixels, a large plan does not take all the detail from the walls.
    weights = {one: math.sqrt(math.prod(one.grid.shape)) for one in surfaces}
    shares = [(one, weight / sum(weights.values())) for one, weight in weights.items()]
    made = run_tasks(lambda pair: mesh_surface(*pair), shares, "Modelling the surfaces", register.workers)
    meshes = {one: mesh for mesh, one in zip(made, surfaces, strict=True) if mesh}
    return _Assembly(register, meshes).pack() if meshes else None


class _Assembly:
    def __init__(self, register: Register, meshes: Mapping[SurveySurface, SurfaceMesh]) -> None:
        self._register, self._meshes, self._file = register, meshes, GltfBuilder()
        self._tints: dict[tuple[str, str], int] = {}
        xyz_site = np.concatenate([mesh.xyz_site for mesh in meshes.values()])
        low, high = xyz_site.min(axis=0), xyz_site.max(axis=0)
        self._origin_site = np.append((low + high)[:2] / 2, low[2]).round() + 0.0

    def pack(self) -> BuildingModel:
        survey, on, meshes = self._register.survey, self._register.on, self._meshes.items()
        decals = (one for surface, mesh in meshes for one in make_decals(surface, mesh, on[surface.id]))
        groups = {
            "Surfaces": [self._add_surface(surface, mesh) for surface, mesh in meshes],
            "Defects": [self._add_defect(decal) for decal in decals],
        }
        roots = [self._file.add_node(name, children=nodes) for name, nodes in groups.items() if nodes]
        extras = {
            "origin": self._origin_site.tolist(),
            "crs": coordinates(survey),
            "units": "metres" if survey.frame.scaled else "arbitrary",
            "to_site": "easting = origin[0] + X, northing = origin[1] - Z, height = origin[2] + Y",
        }
        glb = self._file.pack(roots, f"fieldkit {__version__}", extras)
        return BuildingModel(glb, tuple(self._origin_site.tolist()))

    def _add_surface(self, surface: SurveySurface, mesh: SurfaceMesh) -> int:
        file = self._file
        name, material = (
            self._register.surface_title(surface.id),
            file.add_photo_material(surface.id, mesh.jpeg),
        )
        index = file.add_mesh(
            surface.id, self._to_gltf(mesh.xyz_site), mesh.triangles, material, mesh.texture_uv
        )
        middle_xy = (mesh.xy_layer.min(axis=0) + mesh.xy_layer.max(axis=0)) / 2
        facing = (surface.outward(middle_xy[None])[0] @ _SITE_TO_GLTF).round(4).tolist()
        extras = {"surface": surface.id, "kind": surface.surface.kind, "facing": facing}
        return file.add_node(name, mesh=index, extras=extras)

    def _add_defect(self, decal: Decal) -> int:
        register, defect, file = self._register, decal.defect, self._file
        number, title, cells = register.number(defect), register.class_title(defect), defect.cells()
        if (tint := (defect.class_name, defect.shape)) not in self._tints:
            self._tints[tint] = file.add_tint_material(
                title, register.class_colour(defect), _OPACITY[defect.shape]
            )
        name = f"{number} {title} ({defect.defect_id})"
        index = file.add_mesh(name, self._to_gltf(decal.xyz_site), decal.triangles, self._tints[tint])
        extras = {"number": number} | {
            column: cells[column] for column in _COLUMNS if cells[column] is not None
        }
        return file.add_node(name, mesh=index, extras=extras)

    def _to_gltf(self, xyz_site: Array) -> Array:
        return (xyz_site - self._origin_site) @ _SITE_TO_GLTF
