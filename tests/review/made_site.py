"""A small site of exactly known shape, put through ``inspect`` without photos or a network.

A south wall 6 m long meets an east wall 3 m long, behind a sloping yard. Places on each face are given in
metres from its bottom left corner, whatever coordinates a run gives it.
"""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from unittest.mock import patch

import cv2
import numpy as np
import shapely
from pyproj import CRS
from scipy.spatial.transform import Rotation

from fieldkit import pipeline
from fieldkit.align.alignment import Accuracy
from fieldkit.core.boxes import Box
from fieldkit.core.camera import Camera, Lens
from fieldkit.core.classes import Label
from fieldkit.core.crs import SiteFrame
from fieldkit.core.findings import Finding, Width
from fieldkit.core.raster import Grid
from fieldkit.core.shapes import Plane
from fieldkit.core.surface import Surface
from fieldkit.detect.area_head import AreaHead
from fieldkit.pipeline.results import RunResult, SurfaceResult
from fieldkit.review import read_results
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.schema import EDITABLE
from fieldkit.surfaces.form import WallForm
from fieldkit.surfaces.relief import flat_relief
from fieldkit.survey.photo import SurveyPhoto
from fieldkit.survey.record import SubjectRecord
from fieldkit.write.raster import write_cog, write_grid

ORIGIN = np.array([400_000.0, 1_400_000, 100])
RISE = 0.75  # of the yard, eastwards: 4 m on the map is 5 m on the ground
# The corner, the two directions, and the size of each face.
FACES = {
    "south": ((0, 0, 0), (1, 0, 0), (0, 0, 1), (6, 2)),
    "east": ((6, 0, 0), (0, 1, 0), (0, 0, 1), (3, 2)),
    "yard": ((0, -4, -5), (1, 0, RISE), (0, 1, 0), (5, 3)),
}
CRACK = ("south", Label.CRACK, shapely.MultiLineString([[(1, 0.4), (1, 1.6)]]))
CABLE = ("south", Label.CRACK, shapely.MultiLineString([[(2.5, 1.7), (3.5, 1.7)]]))
PEEL = ("south", Label.PEELING, shapely.MultiPolygon([shapely.box(4, 0.5, 5, 1)]))
STAIN = ("east", Label.STAIN, shapely.MultiPolygon([shapely.box(1, 0.5, 1.5, 1.5)]))
MOSS = ("yard", Label.VEGETATION, shapely.MultiPolygon([shapely.box(1, 1, 1.8, 2)]))
FOUND = (CRACK, CABLE, PEEL, STAIN, MOSS)
PAINTED_MM, HOLLOW_M = 30, 0.04  # CRACK is on the wall, and PEEL is a hollow
_TEXEL = 0.005


@cache
def _texture(face, seed, crack_mm):
    size = np.divide(FACES[face][3], _TEXEL).astype(int)
    rng = np.random.default_rng([seed, len(face), size[0]])
    grain = sum(cv2.resize(rng.normal(size=size[::-1] // step), size) for step in (6, 20))
    grey = 170 + 9 * grain
    if face == "south":
        half = round(crack_mm / 2000 / _TEXEL)
        grey[80:320, 200 - half : 200 + half] = 40
    return grey.clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class Run:
    found: tuple = FOUND
    walls: tuple = (("south", 0, 6), ("east", 0, 3))
    yard: bool = True
    yard_as_roof: bool = False
    pixel: float = 0.01
    turn_deg: float = 0  # these three are what new control does to the site
    shift: tuple = (0, 0, 0)
    scale: float = 1
    epsg: int = 32644
    photos: str = "DJI"
    seed: int = 0
    crack_mm: int = PAINTED_MM
    profile: str = "facade"
    until: str = "detect"
    titles: tuple = ()  # as pairs of a face and its title
    subject: SubjectRecord | None = None

    def into(self, out, encoder=None, **options):
        source = out.with_name("site.laz")
        source.write_text(f"{self.photos} {self.seed}", encoding="utf-8")  # which imagery it is
        (model := out.with_name("run.txt")).write_text(repr(self), encoding="utf-8")  # so that it runs again
        profile = pipeline.load_profile(self.profile)
        options = pipeline.Options(profile=profile, until=self.until, workers=1, model=model, **options)
        with (
            patch("fieldkit.pipeline.stages.survey_cloud", self._survey),
            patch("fieldkit.pipeline.inputs._files_of", lambda path: [path]),
            patch("fieldkit.pipeline.stages.DetectionModels") as models,
        ):
            models().hashes, models().encoder, models().head = {}, encoder, encoder and AreaHead()
            return pipeline.inspect(source, out, options)

    def local(self, xyz_true):
        return self.scale * Rotation.from_euler("z", self.turn_deg, degrees=True).apply(xyz_true) + self.shift

    def on_face(self, face, uv):
        corner, along, up, _ = FACES[face]
        return self.local(corner + np.reshape(uv, (-1, 2)) @ np.array([along, up]))

    def _survey(self, _path, job):
        frame, lens = SiteFrame(CRS.from_epsg(self.epsg), ORIGIN), Lens(40, 30, 30, 30, 20, 15)
        centres = self.local([(0, -5, 1), (3, -6, 2), (8, -4, 1), (10, 2, 2)])
        cameras = [
            Camera(f"{self.photos}_{i}.JPG", job.draft / "gone", lens, np.eye(3), c)
            for i, c in enumerate(centres)
        ]
        faces, left = {}, 0
        for number, (face, start, end) in enumerate(self.walls, 1):
            corner, right = self.on_face(face, [(start, 0), (end, 0)])
            shape = Plane.facing(np.cross(right - corner, (0, 0, 1)), corner)
            offset, size = np.array([left, corner[2] + ORIGIN[2]]), self.scale * np.array([end - start, 2])
            grid = Grid.covering(*offset, *(offset + size), self.pixel)
            faces[id(shape)] = face, Surface(f"wall-{number:02d}", "wall", shape, offset, grid)
            left += np.ceil(size[0]) + 2
        if self.yard_as_roof:
            corners = self.on_face("yard", [(0, 0), (5, 0), (0, 3), (5, 3)])
            shape = Plane.facing(np.cross(*(corners[1:3] - corners[0])), corners[0])
            uv = shape.to_uvw(corners)[:, :2]
            offset = (left, 0) - uv.min(axis=0)
            grid = Grid.covering(left, 0, *(uv.max(axis=0) + offset), 2 * self.pixel)
            faces[id(shape)] = "yard", Surface("roof-01", "roof", shape, offset, grid)
        elif self.yard:
            corners = self.on_face("yard", [(0, 0), (5, 0), (0, 3), (5, 3)])[:, :2] + ORIGIN[:2]
            shape = Plane(np.array([0, 0, -ORIGIN[2]]), np.eye(3))
            grid = Grid.covering(*corners.min(axis=0), *corners.max(axis=0), 2 * self.pixel)
            faces[id(shape)] = "yard", Surface("plan", "plan", shape, ORIGIN[:2], grid)
        found = [(surface, self._relief(face, surface)) for face, surface in faces.values()]
        found = job.scope.apply(job.history.restore_places(found, frame, cameras), frame)
        surfaces = [self._drawn(faces[id(s.shape)][0], s, relief, frame, job) for s, relief in found]
        photos = [SurveyPhoto.aligned(camera, ORIGIN) for camera in cameras]
        return RunResult(
            frame, Accuracy("made by hand", "made by hand"), surfaces, photos, subject=self.subject
        )

    def _uv(self, face, surface, grid):
        """Where on the face each pixel lies."""
        marks = self._layer(face, surface, np.array([(0, 0), (1, 0), (0, 1)]))
        return (grid.centres() - marks[0]) @ np.linalg.inv(marks[1:] - marks[0])

    def _layer(self, face, surface, uv):
        return surface.shape.to_uvw(self.on_face(face, uv))[:, :2] + surface.offset

    def _relief(self, face, surface):
        grid = surface.grid.coarser(2)
        relief = flat_relief(grid, np.ones(grid.shape, bool))
        if surface.kind != "plan":
            return relief
        heights = self.on_face(face, self._uv(face, surface, grid))[:, 2] + ORIGIN[2]
        return replace(relief, w=heights.reshape(grid.shape).astype(np.float32))

    def _drawn(self, face, surface, relief, frame, job):
        grid, crs_wkt = surface.grid, surface.crs_wkt(frame)
        where = (self._uv(face, surface, grid) / _TEXEL - 0.5).astype(np.float32)
        sharp = cv2.GaussianBlur(
            _texture(face, self.seed, self.crack_mm), (0, 0), 0.5 * grid.pixel / self.scale / _TEXEL
        )
        grey = cv2.remap(sharp, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        blocks = [(Box(0, 0, *grid.shape), cv2.cvtColor(grey, cv2.COLOR_GRAY2RGBA))]
        write_cog(job.raster(surface, "ortho"), grid.shape, grid.transform, crs_wkt, blocks)
        write_grid(job.raster(surface, "relief"), relief.grid, crs_wkt, relief.w)
        findings = []
        for label, shape in (one[1:] for one in self.found if one[0] == face):
            whole = shapely.transform(shape, lambda uv: grid.to_colrow(self._layer(face, surface, uv)))
            if part := shapely.clip_by_rect(whole, -0.5, -0.5, grid.shape[1] - 0.5, grid.shape[0] - 0.5):
                width = (
                    Width(*np.array([30, 32, 2]) / 1000 / grid.pixel, True) if label == Label.CRACK else None
                )
                findings.append(Finding(label, type(shape)(list(shapely.get_parts(part))), 0.8, width, 2))
        uv = self._uv(face, surface, relief.grid)
        hollow = (HOLLOW_M * shapely.contains_xy(PEEL[2], uv[..., 0], uv[..., 1]) * (face == "south")).astype(
            np.float32
        )
        form = None if face == "yard" else WallForm(relief.grid, hollow < 0, hollow)
        checked = {"title": dict(self.titles).get(face), "disagreement_px": 1.25 if form else None}
        return SurfaceResult(surface, relief, relief.own & (uv[..., 1] > 0.2), findings, form, **checked)


def at(results, face, uv, run=None):
    """The one defect that passes within 3 cm of a place on the building, or None."""
    near = all_at(results, face, uv, run)
    assert len(near) <= 1, [defect.defect_id for defect in near]
    return near[0] if near else None


def all_at(results, face, uv, run=None):
    xyz_site, near = (run or Run()).on_face(face, uv) + ORIGIN, []
    for defect in (defect for defect in results.defects if defect.surface):
        xy, off = results.surfaces[defect.surface].to_layer(xyz_site)
        if abs(off[0]) < 0.03 and defect.geometry_layer.distance(shapely.Point(xy[0])) < 0.03:
            near.append(defect)
    return near


class Editor:
    """Changes the layers row by row, as a GIS does. On the first run, the sheet's y is 100 + height."""

    def __init__(self, out):
        self.out, self.path, self.first = out, out / "inspection.gpkg", read_results(out)

    def id(self, face, uv):
        return at(self.first, face, uv).defect_id

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            return connection.execute(statement, values).fetchall()

    def rows(self, layer):
        with open_geopackage(self.path, write=False) as database:
            return database.table(layer).rows()

    def row(self, name):
        layers = [layer.name for layer in EDITABLE]
        [found] = [
            (layer, row) for layer in layers for row in self.rows(layer) if row.cells["defect_id"] == name
        ]
        return found

    def change(self, name, geometry=None, **cells):
        layer, row = self.row(name)
        with open_geopackage(self.path, write=True) as database:
            database.table(layer).update(row.fid, cells)
            if geometry:
                database.table(layer).reshape(row.fid, geometry)

    def delete(self, name):
        self.sql(f"DELETE FROM {self.row(name)[0]} WHERE defect_id = ?", name)

    def draw(self, layer, geometry, **cells):
        with open_geopackage(self.path, write=True) as database:
            database.table(layer).insert(cells, geometry)


def line(*points):
    return shapely.MultiLineString([points])


def box(*bounds):
    return shapely.MultiPolygon([shapely.box(*bounds)])


def by_id(results):
    return {defect.defect_id: defect for defect in results.defects}


def report(out, profile=None):
    """Without the documents, which have their own tests."""
    with patch("fieldkit.pipeline.outputs.write_reports"):
        return pipeline.report(out, profile)
