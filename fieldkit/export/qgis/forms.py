"""This module defines the review forms. QGIS lays them out, so that people's own columns appear too."""

from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element

from fieldkit.export.qgis.xml import data_defined, node, options
from fieldkit.store.schema import JUDGED, MARKED, SEVERITIES, STATUSES, TYPED, Layer
from fieldkit.survey.catalogue import Catalogue

_NULL = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"  # how a drop-down of QGIS spells it
_FOLDER = "file_path(layer_property(@layer, 'path'))"
_ACTION = "{6f1c8a52-3b0e-4f6d-9a57-0c5d2e7b9f41}"
_OPEN_URL = 5
_TITLES = {
    "defect_id": "Defect", "flag": "To check", "crop": "Photo", "photo": "Source photo",
    "length_m": "Length (m)", "width_mm": "Width (mm)", "max_width_mm": "Maximum width (mm)",
    "width_uncertainty_mm": "Width ± (mm)", "width_bound_mm": "No wider than (mm)", "area_m2": "Area (m²)",
    "depth_mm": "Depth (mm)", "volume_m3": "Volume (m³)", "views": "Confirming photos",
    "by_hand": "Entered by the surveyor", "ornament_share": "Share on ornament",
}  # fmt: skip
_ONLY_FOR = {
    "line": ("length_m", "width_mm", "max_width_mm", "width_uncertainty_mm", "width_bound_mm", "width_band"),
    "area": ("area_m2", "depth_mm", "volume_m3"),
}


def defect_form(layer: Layer, catalogue: Catalogue) -> Iterator[Element]:
    shape = layer.shape
    unused = [name for kind, names in _ONLY_FOR.items() if shape not in (None, kind) for name in names]
    widgets = _widgets(shape, catalogue)
    widgets.update((name, ("Hidden", {})) for name in ("fid", *unused))
    fields = (_field(name, *widgets.get(name, ("TextEdit", {}))) for name in ("fid", *layer.columns))
    yield node("fieldConfiguration", *fields)
    titles = {name: _TITLES.get(name) or name.replace("_", " ").capitalize() for name in layer.columns}
    yield node("aliases", *(node("alias", field=name, name=title) for name, title in titles.items()))
    defaults = {"status": "'accepted'"} | ({"class": "'crack'"} if shape == "line" else {})
    yield node("defaults", *(node("default", field=name, expression=text) for name, text in defaults.items()))
    editable = (*JUDGED, *TYPED, "flag", "by_hand") if shape else ()
    yield node("editable", *(node("field", name=name, editable=name in editable) for name in layer.columns))
    yield node("editorlayout", "generatedlayout")
    yield node("previewExpression", "concat(defect_id, ' ', class, ' (', status, ')')")
    scopes = (node("actionScope", id=scope) for scope in ("Canvas", "Feature"))
    action = node(
        "actionsetting", *scopes, id=_ACTION, type=_OPEN_URL, name="Open the photo",
        shortTitle="Open the photo", action=f"[% {_FOLDER} || '/' || crop %]",
    )  # fmt: skip
    yield node("attributeactions", node("defaultAction", key="Canvas", value=_ACTION), action)


def surface_form(layer: Layer) -> Iterator[Element]:
    """Yield the form in which a surface is renamed and marked as reviewed."""
    widgets = {"fid": "Hidden", "frame": "Hidden", "reviewed": "CheckBox"}
    fields = (_field(name, widgets.get(name, "TextEdit"), {}) for name in ("fid", *layer.columns))
    yield node("fieldConfiguration", *fields)
    yield node("editable", *(node("field", name=name, editable=name in MARKED) for name in layer.columns))
    yield node("editorlayout", "generatedlayout")
    yield node("previewExpression", "concat(title, ' (', id, ')')")


def _widgets(shape: str | None, catalogue: Catalogue) -> dict[str, tuple[str, dict[str, Any]]]:
    classes = {kind.title: name for name, kind in catalogue.classes.items() if shape in (None, kind.shape)}
    repairs = {f"{code}: {repair.title} ({repair.unit})": code for code, repair in catalogue.repairs.items()}
    picture = {
        "DocumentViewer": 1, "DocumentViewerWidth": 380, "DocumentViewerHeight": 0, "FileWidget": True,
        "FileWidgetButton": bool(shape), "UseLink": True, "RelativeStorage": 2,
        "PropertyCollection": data_defined({"propertyRootPath": _FOLDER}),
    }  # fmt: skip
    return {
        "class": _drop_down(classes),
        "status": _drop_down({status.capitalize(): status for status in STATUSES}),
        "severity": _drop_down(
            {"Automatic, from its size": _NULL} | {name.capitalize(): name for name in SEVERITIES}
        ),
        "repair": _drop_down({"Automatic, from its class": _NULL} | repairs),
        "crop": ("ExternalResource", picture),
    }


def _drop_down(values: Mapping[str, str]) -> tuple[str, dict[str, Any]]:
    return "ValueMap", {"map": [{title: value} for title, value in values.items()]}


def _field(name: str, widget: str, settings: Mapping[str, Any]) -> Element:
    return node("field", node("editWidget", node("config", options(settings)), type=widget), name=name)
