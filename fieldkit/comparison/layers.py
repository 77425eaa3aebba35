"""This module writes ``comparison.gpkg``, in the later survey's coordinates."""

from pathlib import Path
from typing import Any

import shapely

from fieldkit.comparison.changes import Change, Comparison, mean_width
from fieldkit.comparison.report import TAGS
from fieldkit.export.qgis.styles import write_category_style
from fieldkit.store.entries import as_multipart
from fieldkit.store.geopackage import Columns, Table, open_geopackage
from fieldkit.store.schema import EDITABLE, JUDGEMENTS
from fieldkit.survey.defect import layer_name

_CHANGE_COLUMNS: Columns = {
    "no": "MEDIUMINT", "change": "TEXT", "reason": "TEXT", "class": "TEXT", "status": "TEXT",
    "surface": "TEXT", "defect_id": "TEXT", "later_id": "TEXT", "earlier_ids": "TEXT", "note": "TEXT",
    "later_number": "MEDIUMINT", "earlier_numbers": "TEXT", **dict.fromkeys(JUDGEMENTS, "TEXT"),
    "earlier_length_m": "REAL", "later_length_m": "REAL", "earlier_area_m2": "REAL", "later_area_m2": "REAL",
    "earlier_width_mm": "REAL", "later_width_mm": "REAL",
    "growth_m": "REAL", "growth_uncertainty_m": "REAL", "growth_m2": "REAL", "growth_uncertainty_m2": "REAL",
    "widening_mm": "REAL", "widening_uncertainty_mm": "REAL",
}  # fmt: skip
_LINK_COLUMNS = {"surface": "TEXT", "earlier_surface": "TEXT", "tiles": "MEDIUMINT", "error_mm": "REAL"}
_LEGEND = {kind.value: (tag.text, tag.colour) for kind, tag in TAGS.items()}


def write_layers(comparison: Comparison, path: Path) -> None:
    frame, to_later = comparison.later.frame, comparison.registration.fit.inverse()
    with open_geopackage(path, write=True) as database:
        database.start()

        def layer(name: str, geometry_type: str, crs_wkt: str) -> Table:
            write_category_style(database, name, geometry_type, "change", _LEGEND)
            return database.ensure(name, _CHANGE_COLUMNS, geometry_type, crs_wkt)

        points = layer("changes", "POINT Z", frame.wkt)
        outlines = {one.name: layer(one.name, one.geometry_type, one.crs_wkt(frame)) for one in EDITABLE}
        for change in comparison.changes:
            cells, point = _cells(change), change.defect.point_site
            if not change.later:
                point = shapely.transform(point, to_later.apply, include_z=True)
            points.insert(cells, point)
            if change.surface:
                sheet, shape = comparison.later.surfaces[change.surface].sheet, change.defect.shape
                outlines[layer_name(sheet, shape)].insert(cells, as_multipart(change.geometry_layer, shape))
        for table in (points, *outlines.values()):
            table.finish()
        link_table = database.ensure("registration", _LINK_COLUMNS)
        for link in comparison.links:
            error_mm = round(1000 * link.error, 1) if frame.scaled else None
            values = link.here.id, link.there.id, link.patches, error_mm
            link_table.insert(dict(zip(_LINK_COLUMNS, values, strict=True)))


def _cells(change: Change) -> dict[str, Any]:
    defect = change.defect
    cells: dict[str, Any] = {
        "no": defect.number,
        "change": change.kind.value,
        "reason": change.reason,
        "class": defect.class_name,
        "status": change.status,
        "surface": change.surface,
        "defect_id": defect.defect_id,
        "later_id": change.later and change.later.defect_id,
        "earlier_ids": ", ".join(old.defect_id for old in change.earlier) or None,
        "later_number": change.later and change.later.number,
        "earlier_numbers": ", ".join(str(old.number) for old in change.earlier if old.number) or None,
        **{name: getattr(defect, name) for name in ("note", *JUDGEMENTS)},
    }
    for when, records in change.records.items():
        for size in ("length_m", "area_m2"):
            cells[f"{when}_{size}"] = sum(getattr(record, size) or 0 for record in records) or None
        cells[f"{when}_width_mm"] = (mean_width(records) or [None])[0]
    unit = "m" if defect.is_line else "m2"
    cells[f"growth_{unit}"], cells[f"growth_uncertainty_{unit}"] = change.growth or (None, None)
    cells["widening_mm"], cells["widening_uncertainty_mm"] = change.widening_mm or (None, None)
    return {name: round(cell, 5) if isinstance(cell, float) else cell for name, cell in cells.items()}
