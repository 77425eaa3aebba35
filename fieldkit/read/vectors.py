"""This module reads the lines and polygons that the user drew in a GIS."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError
from shapely import Geometry
from shapely.errors import GEOSException

from fieldkit.core.arrays import Array
from fieldkit.core.crs import SHEET_NAME, SiteFrame, reproject_xy
from fieldkit.core.errors import InputError
from fieldkit.read.systems import MAX_COORDINATE

# GDAL also reads formats that name other files or servers, which a drawing has no need to.
VECTOR_SUFFIXES = (".gpkg", ".geojson", ".json", ".shp", ".kml", ".dxf")
# pyogrio raises UnboundLocalError when a coordinate system is not UTF-8.
_READ_ERRORS = (ProjError, GEOSException, ValueError, UnboundLocalError)


@dataclass(frozen=True)
class VectorLayer:
    path: Path | str  # or, for what was not drawn in a file, a name for messages
    crs: CRS | None
    parts: list[Geometry]
    labels: tuple[str, ...] = ()  # each part's value in the column that was asked for

    @property
    def on_sheet(self) -> bool:
        return self.crs is not None and self.crs.is_engineering and self.crs.name.startswith(SHEET_NAME)

    def in_site(self, frame: SiteFrame) -> list[Geometry]:
        """Return the parts in site coordinates. A layer with no CRS is taken to be in the site's."""
        source, target = self.crs, frame.crs
        if self.on_sheet:
            raise InputError(f"{self.path} is drawn on the elevation sheet. Draw it on the plan instead.")
        if source is None or source.is_engineering:
            return self.parts
        if target is None:
            raise InputError(f"{self.path} is in {source.name}, but the survey has no position on a map.")
        try:
            parts = list(shapely.transform(self.parts, lambda xy: reproject_xy(xy, source, target)))
        except GEOSException as error:
            raise InputError(f"{self.path}: {source.name} cannot be taken to {target.name}.") from error
        if not _has_valid_coordinates(parts):
            raise InputError(f"{self.path}: its coordinates lie outside {source.name}. Check its system.")
        return parts


def _has_valid_coordinates(shapes: Array | list[Geometry]) -> bool:
    return bool((np.abs(shapely.get_coordinates(shapes)) < MAX_COORDINATE).all())


def _parts(parts: Array, kind: str) -> list[Geometry]:
    if kind == "Polygon":  # CAD has only closed lines
        parts = np.append(parts, shapely.get_parts(shapely.polygonize(parts[shapely.is_ring(parts)])))
    return [part for part in parts if part.geom_type == kind]


def _labels(path: Path, shapes: Array, columns: dict[str, Array], column: str | None) -> tuple[str, ...]:
    if not column:
        return ()
    if (values := {name.lower(): cells for name, cells in columns.items()}.get(column)) is None:
        raise InputError(f"{path} has no column '{column}'. Add it, and fill it in for each line.")
    lines = (_parts(shapely.get_parts(shapely.get_parts(shape)), "LineString") for shape in shapes)
    return tuple(str(value or "") for value, parts in zip(values, lines, strict=True) for _ in parts)


def read_vector_layers(path: Path, kind: str, column: str | None = None) -> list[VectorLayer]:
    """Return each layer's parts of one ``kind``: "Polygon" or "LineString". ``column`` labels lines."""
    # pyogrio loads geopandas, which takes a second that most runs need not spend.
    import pyogrio.raw
    from pyogrio.errors import DataLayerError, DataSourceError

    if not path.is_file() or path.suffix.lower() not in VECTOR_SUFFIXES:
        raise InputError(f"{path}: give an existing GeoPackage, GeoJSON, Shapefile, KML or DXF file.")
    drawings = []
    # pyogrio takes these signs for those of an archive or a URL, but passes GDAL's own paths on untouched.
    source = f"/vsisubfile/0,{path}" if set("!;") & set(str(path)) else path
    try:
        for layer, geometry_type in pyogrio.list_layers(source):
            if geometry_type:
                meta, _, wkb, cells = pyogrio.raw.read(
                    source, layer=layer, columns=None if column else [], force_2d=True
                )
                if not _has_valid_coordinates(shapes := shapely.from_wkb(wkb, on_invalid="ignore")):
                    raise InputError(f"{path}: a corner lies at an impossible place. Draw that shape again.")
                # Repairing an outline that crosses itself can nest its parts in a collection.
                repaired = shapely.make_valid(shapes)
                if parts := _parts(shapely.get_parts(shapely.get_parts(repaired)), kind):
                    crs = CRS(meta["crs"]) if meta["crs"] else None
                    # GeoJSON that names no system is read as degrees, whatever its numbers.
                    in_metres = crs and crs.is_geographic and np.abs(shapely.total_bounds(parts)).max() > 360
                    labels = _labels(path, repaired, dict(zip(meta["fields"], cells, strict=True)), column)
                    drawings.append(VectorLayer(path, None if in_metres else crs, parts, labels))
    except (DataSourceError, DataLayerError, *_READ_ERRORS) as error:
        raise InputError(f"{path} cannot be read as a GIS file. Save it again from QGIS.") from error
    if not drawings:
        raise InputError(f"{path} holds no {'polygon' if kind == 'Polygon' else 'line'}.")
    return drawings
