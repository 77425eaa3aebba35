"""This module stores each layer's style in the GeoPackage, where QGIS finds it for a layer dragged in."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element

from fieldkit.export.qgis.forms import defect_form, surface_form
from fieldkit.export.qgis.symbols import category_renderer, symbology
from fieldkit.export.qgis.xml import VERSION, node, serialise
from fieldkit.store.geopackage import Database
from fieldkit.store.schema import DEFECT_COLUMNS, DERIVED, LAYERS, SURFACE_LAYERS, Layer
from fieldkit.survey.catalogue import Catalogue

OwnColumns: TypeAlias = Mapping[str, Sequence[str]]  # those that people added, by layer

_NAME = "fieldkit"
_COLUMNS = {
    "f_table_catalog": "TEXT(256)", "f_table_schema": "TEXT(256)", "f_table_name": "TEXT(256)",
    "f_geometry_column": "TEXT(256)", "styleName": "TEXT(30)", "styleQML": "TEXT", "styleSLD": "TEXT",
    "useAsDefault": "BOOLEAN", "description": "TEXT", "owner": "TEXT(30)", "ui": "TEXT(30)",
    "update_time": "DATETIME",
}  # fmt: skip


def style_element(
    tag: str, layer: Layer, catalogue: Catalogue, own: Sequence[str], **attributes: object
) -> Element:
    """Return the root of a style, or a layer of a project, which hold the same elements."""
    root = node(tag, *symbology(layer, catalogue), **attributes)
    if layer.columns is DEFECT_COLUMNS:
        root.extend(defect_form(layer, catalogue, own))
    elif layer.name in SURFACE_LAYERS:
        root.extend(surface_form(layer, own))
    root.set("readOnly", str(int(layer in DERIVED and layer.name not in SURFACE_LAYERS)))
    root.set("labelsEnabled", str(int(root.find("labeling") is not None)))
    return root


def read_own_columns(database: Database) -> OwnColumns:
    tables = ((layer, database.table(layer.name)) for layer in LAYERS.values())
    return {
        layer.name: [name for name in (table.columns if table else ()) if name not in layer.columns]
        for layer, table in tables
    }


def write_styles(database: Database, catalogue: Catalogue, own: OwnColumns) -> None:
    for layer in LAYERS.values():
        style = style_element("qgis", layer, catalogue, own[layer.name], version=VERSION)
        _save_style(database, layer.name, style)


def write_category_style(
    database: Database,
    layer_name: str,
    geometry_type: str,
    column: str,
    categories: Mapping[str, tuple[str, str]],
) -> None:
    """Style another file's layer. ``categories`` gives each value of ``column`` a label and a colour."""
    _save_style(
        database,
        layer_name,
        node("qgis", category_renderer(geometry_type, column, categories), version=VERSION),
    )


def _save_style(database: Database, layer_name: str, style: Element) -> None:
    """Store a style. One that a person saved stays, and stays the default if they made it so."""
    table, qml = database.ensure("layer_styles", _COLUMNS), serialise(style)
    cells = {"styleQML": qml, "description": _signature(qml)}
    rows = [row for row in table.rows() if row.cells["f_table_name"] == layer_name]
    if ours := next((row for row in rows if row.cells["styleName"] == _NAME), None):
        if ours.cells["description"] == _signature(str(ours.cells["styleQML"])):
            table.update(ours.fid, cells)
        return
    cells |= dict.fromkeys(("f_table_catalog", "f_table_schema", "styleSLD"), "")
    cells |= {"f_table_name": layer_name, "f_geometry_column": "geom", "styleName": _NAME}
    table.insert({**cells, "useAsDefault": not any(row.cells["useAsDefault"] for row in rows)})


def _signature(qml: str) -> str:
    return f"Written by fieldkit ({hashlib.sha256(qml.encode()).hexdigest()[:12]})"
