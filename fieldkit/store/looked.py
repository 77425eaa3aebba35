"""Two layers record which parts of each surface have been on the review page's map, in detail."""

import shapely
from shapely import Geometry

from fieldkit.store.entries import as_multipart
from fieldkit.store.geopackage import Database, Row
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

_COLUMNS = {"surface": "TEXT", "orthophoto": "TEXT"}  # What was seen on other imagery does not count.


def looked_layer(sheet: str) -> str:
    return f"fieldkit_looked_{sheet}"


def read_looked(database: Database, survey: Survey) -> dict[str, Geometry]:
    """Return what has been looked at on each surface, in layer coordinates."""
    tables = filter(None, (database.table(looked_layer(sheet)) for sheet in ("plan", "elevation")))
    rows = [row for table in tables for row in table.rows()]
    return {name: _unite(rows, survey, on) for name, on in survey.surfaces.items()}


def add_looked(database: Database, survey: Survey, on: SurveySurface, area_layer: Geometry) -> None:
    """Add to a surface's one row, which takes the place of any for its earlier orthophotos."""
    table = database.ensure(
        looked_layer(on.sheet), _COLUMNS, "MULTIPOLYGON", on.surface.crs_wkt(survey.frame)
    )
    rows = [row for row in table.rows() if row.cells["surface"] == on.id]
    looked = (_unite(rows, survey, on) | area_layer).simplify(0)
    table.delete_among([row.fid for row in rows])
    table.insert(_cells(survey, on), as_multipart(looked, "area"))
    table.finish()


def _cells(survey: Survey, on: SurveySurface) -> dict[str, str | None]:
    return {"surface": on.id, "orthophoto": survey.record.files.get(f"surfaces/{on.id}/ortho.tif")}


def _unite(rows: list[Row], survey: Survey, on: SurveySurface) -> Geometry:
    own = _cells(survey, on).items()
    return shapely.union_all([shapely.make_valid(row.geometry) for row in rows if own <= row.cells.items()])
