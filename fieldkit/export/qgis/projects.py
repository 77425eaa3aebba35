"""This module writes ``site.qgz`` and ``elevations.qgz``, with relative paths so the folder can move."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from pyproj import CRS

from fieldkit.export.qgis.report_text import report_text_layer
from fieldkit.export.qgis.styles import OwnColumns, style_element
from fieldkit.export.qgis.xml import VERSION, node, serialise
from fieldkit.store.authored import REPORT_TEXT
from fieldkit.store.schema import GEOPACKAGE, LAYERS
from fieldkit.survey.defect import layer_shape
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

SITE, ELEVATIONS = "site.qgz", "elevations.qgz"
_GEOMETRIES = {"POINT": "Point", "LINESTRING": "Line", "POLYGON": "Polygon"}
_HILLSHADE = {"type": "hillshade", "band": 1, "azimuth": 315, "angle": 45, "zfactor": 1}
_RGBA = {"type": "multibandcolor", "redBand": 1, "greenBand": 2, "blueBand": 3, "alphaBand": 4}


def write_projects(survey: Survey, into: Path, own: OwnColumns | None = None) -> None:
    """Write both projects. The same survey always gives the same bytes."""
    for name, root in (
        (SITE, _site_project(survey, own or {})),
        (ELEVATIONS, _elevations_project(survey, own or {})),
    ):
        with zipfile.ZipFile(into / name, "w") as archive:
            entry = zipfile.ZipInfo(name.replace(".qgz", ".qgs"))
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, serialise(root), zipfile.ZIP_DEFLATED)


def _site_project(survey: Survey, own: OwnColumns) -> Element:
    project = _Project(survey, own, survey.frame.wkt, node("projectlayers"))
    plan = [surface for surface in survey.surfaces.values() if surface.sheet == "plan"]
    heights = [
        project.raster(f"{name}.tif", title, _HILLSHADE)
        for name, title in (("dsm", "Surface model (DSM)"), ("dtm", "Terrain model (DTM)"))
        if (survey.folder / f"{name}.tif").is_file()
    ]
    tree = [
        project.defects("plan", "Defects on the plan"),
        project.vector("defects", "All defects (read only)"),
        project.vector("defects_3d", "Outlines in 3D (read only)", shown=False),
        project.vector("photos", "Photos", shown=not survey.surfaces),
        project.vector("surfaces", "Surfaces"),
        project.vector("plan_unseen", "Not inspected"),
        *project.orthophoto_groups(plan),
        *[_group("Heights", heights, shown=False)] * bool(heights),
        project.report_text(),
    ]
    corners = [s.to_site(np.reshape(s.grid.bounds, (2, 2)))[:, :2] for s in survey.surfaces.values()]
    return project.to_xml("Site", tree, corners)


def _elevations_project(survey: Survey, own: OwnColumns) -> Element:
    project = _Project(survey, own, survey.frame.sheet_wkt, node("projectlayers"))
    walls = [surface for surface in survey.surfaces.values() if surface.sheet == "elevation"]
    tree = [
        project.defects("elevation", "Defects"),
        project.vector("elevation_surfaces", "Surfaces"),
        project.vector("elevation_unseen", "Not inspected"),
        *project.orthophoto_groups(walls),
        project.report_text(),
    ]
    return project.to_xml("Elevations", tree, [np.reshape(wall.grid.bounds, (2, 2)) for wall in walls])


@dataclass(frozen=True)
class _Project:
    """Each method that adds a layer returns its entry for the layer tree."""

    survey: Survey
    own: OwnColumns
    crs_wkt: str
    layers: Element

    def vector(self, name: str, title: str, *, shown: bool = True) -> Element:
        layer = LAYERS[name]
        geometry = _GEOMETRIES[layer.geometry_type.split()[0].removeprefix("MULTI")]
        own = self.own.get(name, ())
        element = style_element(
            "maplayer", layer, self.survey.catalogue, own, type="vector", geometry=geometry
        )
        return self._add(element, name, title, f"./{GEOPACKAGE}|layername={name}", "ogr", shown)

    def defects(self, sheet: str, title: str) -> Element:
        return _group(
            title, [self.vector(f"{sheet}_{kind.lower()}", kind) for kind in ("Points", "Cracks", "Areas")]
        )

    def report_text(self) -> Element:
        source = f"./{GEOPACKAGE}|layername={REPORT_TEXT}"
        return self._add(report_text_layer(), REPORT_TEXT, "Report text", source, "ogr", shown=False)

    def raster(self, path: str, title: str, rendering: Mapping[str, object]) -> Element:
        renderer = node("rasterrenderer", **rendering, opacity=1)
        methods = {f"zoomed{way}ResamplingMethod": "bilinear" for way in ("In", "Out")}
        smooth = node("resampling", enabled="true", **methods, maxOversampling=2)
        pipe = node("pipe", node("provider", smooth), renderer, node("resamplingStage", "provider"))
        layer = node("maplayer", pipe, type="raster")
        return self._add(layer, path.replace("/", "_"), title, f"./{path}", "gdal", shown=True)

    def orthophoto_groups(self, surfaces: list[SurveySurface]) -> list[Element]:
        groups = []
        # The plugin loads layers without their groups, so a preview's own name must say what it is.
        kinds = (
            ("restored", "Restoration previews", "{} restored (synthetic)"),
            ("ortho", "Orthophotos", "{}"),
        )
        for raster, title, name in kinds:
            entries = [
                self.raster(f"surfaces/{surface.id}/{raster}.tif", name.format(surface.id), _RGBA)
                for surface in surfaces
                if surface.raster(raster)
            ]
            groups += [_group(title, entries, shown=raster == "ortho")] * bool(entries)
        return groups

    def to_xml(self, title: str, tree: list[Element], corners: list[np.ndarray]) -> Element:
        xy = np.vstack(corners or [10 * np.eye(2)])
        margin = 0.04 * np.ptp(xy, axis=0).max()
        ends = (*(xy.min(axis=0) - margin), *(xy.max(axis=0) + margin))
        names = ("xmin", "ymin", "xmax", "ymax")
        extent = {name: f"{end:.3f}" for name, end in zip(names, ends, strict=True)}
        units = "meters" if self.survey.frame.scaled else "<unknown>"
        canvas = node(
            "mapcanvas", node("units", units), node("extent", *map(node, extent, extent.values())),
            node("rotation", "0"), node("destinationsrs", self._crs()), name="theMapCanvas",
        )  # fmt: skip
        properties = node(
            "properties",
            node("Paths", node("Absolute", "false", type="bool")),
            node("SpatialRefSys", node("ProjectionsEnabled", "1", type="int")),
            # With no ellipsoid, the measuring tool agrees with the report.
            node("Measure", node("Ellipsoid", "NONE", type="QString")),
        )
        view = node("ProjectViewSettings", node("DefaultViewExtent", self._crs(), **extent))
        crs, layer_tree = node("projectCrs", self._crs()), node("layer-tree-group", *tree)
        parts = (crs, layer_tree, canvas, self.layers, properties, view)
        return node("qgis", node("title", title), *parts, version=VERSION, projectname=title)

    def _add(self, layer: Element, name: str, title: str, source: str, provider: str, shown: bool) -> Element:
        layer_id = f"fieldkit_{name}"
        texts = {"id": layer_id, "datasource": source, "layername": title, "provider": provider}
        layer.extend([*(node(tag, text) for tag, text in texts.items()), node("srs", self._crs())])
        self.layers.append(layer)
        state = _tree_state(shown, expanded=bool(layer_shape(name)))
        return node("layer-tree-layer", id=layer_id, name=title, source=source, providerKey=provider, **state)

    def _crs(self) -> Element:
        crs = CRS.from_wkt(self.crs_wkt)
        code = None if crs.is_engineering else crs.to_epsg(100)
        texts = {"wkt": self.crs_wkt, "description": crs.name} | ({"authid": f"EPSG:{code}"} if code else {})
        return node("spatialrefsys", *map(node, texts, texts.values()), nativeFormat="Wkt")


def _group(title: str, entries: list[Element], *, shown: bool = True) -> Element:
    return node("layer-tree-group", *entries, name=title, **_tree_state(shown, title.startswith("Defects")))


def _tree_state(shown: bool, expanded: bool) -> dict[str, object]:
    return {"checked": "Qt::Checked" if shown else "Qt::Unchecked", "expanded": expanded}
