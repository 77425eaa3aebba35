"""This module defines the review forms. The few fields that a surveyor decides come first."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias
from xml.etree.ElementTree import Element

from fieldkit.export.qgis.xml import data_defined, node, options
from fieldkit.measure.condition import MEANINGS
from fieldkit.store.schema import CHOICES, JUDGED, MARKED, TYPED, Layer
from fieldkit.survey.catalogue import Catalogue
from fieldkit.survey.defect import POINT_DEFECT

Widgets: TypeAlias = dict[str, tuple[str, dict[str, Any]]]  # the type and the settings, by column

_NULL = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"  # how a drop-down of QGIS spells it
_FOLDER = "file_path(layer_property(@layer, 'path'))"
_ACTION = "{6f1c8a52-3b0e-4f6d-9a57-0c5d2e7b9f41}"
_OPEN_URL = 5
_TITLES = {
    "defect_id": "Identifier", "number": "No.", "flag": "To check", "crop": "Photo", "photo": "Source photo",
    "length_m": "Length (m)", "width_mm": "Width (mm)", "max_width_mm": "Maximum width (mm)",
    "width_uncertainty_mm": "Width ± (mm)", "width_bound_mm": "No wider than (mm)", "area_m2": "Area (m²)",
    "depth_mm": "Depth (mm)", "volume_m3": "Volume (m³)", "views": "Confirming photos",
    "by_hand": "Entered by the surveyor", "ornament_share": "Share on ornament",
}  # fmt: skip
_DECIDED = ("number", "class", "status", "urgency", "element", "cause", "action", "note", "work")
_SIZES = {
    "line": ("length_m", "width_mm", "max_width_mm", "width_uncertainty_mm", "width_bound_mm", "width_band"),
    "area": ("area_m2", "depth_mm", "volume_m3"),
}
_GRADED = ("severity", "repair", "quantity", "unit")
_EVIDENCE = ("defect_id", "surface", "origin", "confidence", "views", "photo", "ornament_share", "by_hand")
_USUAL_CLASSES = {"line": "crack", "point": POINT_DEFECT}


def defect_form(layer: Layer, catalogue: Catalogue, own: Sequence[str]) -> Iterator[Element]:
    """Yield a form whose first tab holds the decisions, and a person's ``own`` columns, beside the photo."""
    shape = layer.shape
    yield _configure(layer, _defect_widgets(shape, catalogue))
    titles = {name: _TITLES.get(name) or name.replace("_", " ").capitalize() for name in layer.columns}
    yield node("aliases", *(node("alias", field=name, name=title) for name, title in titles.items()))
    defaults = {"status": "accepted", "class": _USUAL_CLASSES.get(shape or "")}
    yield node("defaults", *(node("default", field=n, expression=f"'{v}'") for n, v in defaults.items() if v))
    editable = (*JUDGED, *TYPED, "flag", "by_hand") if shape else ()
    yield node("editable", *(node("field", name=name, editable=name in editable) for name in layer.columns))
    yield node("labelOnTop", *(node("field", name=name, labelOnTop=True) for name in ("crop", "flag")))
    sizes = [name for kind, names in _SIZES.items() if shape in (None, kind) for name in names]
    panels = (_container("", _fields(names), is_tab=False) for names in ((*_DECIDED, *own), ("crop", "flag")))
    yield from _tabs(
        _container("Decision", panels, columns=2),
        _container("Size and repair", _fields((*sizes, *_GRADED))),
        _container("Evidence", _fields(_EVIDENCE)),
    )
    yield node("previewExpression", "concat(number, ' ', class, ' (', status, ')')")
    scopes = (node("actionScope", id=scope) for scope in ("Canvas", "Feature"))
    action = node(
        "actionsetting", *scopes, id=_ACTION, type=_OPEN_URL, name="Open the photo",
        shortTitle="Open the photo", action=f"[% {_FOLDER} || '/' || crop %]",
    )  # fmt: skip
    yield node("attributeactions", node("defaultAction", key="Canvas", value=_ACTION), action)


def surface_form(layer: Layer, own: Sequence[str]) -> Iterator[Element]:
    """Yield the form in which a surface is named, graded and marked as reviewed."""
    grades = {f"{grade}: {meaning}": grade for grade, meaning in zip(CHOICES["grade"], MEANINGS, strict=True)}
    widgets: Widgets = {
        "reviewed": ("CheckBox", {}),
        "grade": _drop_down({"Not graded": _NULL} | grades),
    }
    yield _configure(layer, widgets)
    yield node("aliases", *(node("alias", field=name, name=name.capitalize()) for name in MARKED))
    yield node("editable", *(node("field", name=name, editable=name in MARKED) for name in layer.columns))
    measured = (name for name in layer.columns if name not in (*MARKED, "frame"))
    yield from _tabs(
        _container("Decision", _fields((*MARKED, *own))), _container("Survey", _fields(measured))
    )
    yield node("previewExpression", "concat(title, ' (', id, ')')")


def _defect_widgets(shape: str | None, catalogue: Catalogue) -> Widgets:
    classes = {kind.title: name for name, kind in catalogue.classes.items() if shape in (None, kind.shape)}
    repairs = {f"{code}: {repair.title} ({repair.unit})": code for code, repair in catalogue.repairs.items()}
    picture = {
        "DocumentViewer": 1, "DocumentViewerWidth": 300, "DocumentViewerHeight": 0, "FileWidget": True,
        "FileWidgetButton": bool(shape), "UseLink": True, "RelativeStorage": 2,
        "PropertyCollection": data_defined({"propertyRootPath": _FOLDER}),
    }  # fmt: skip
    completing = "UniqueValues", {"Editable": True}  # It offers what has been typed before.
    return {
        "class": _drop_down(classes),
        "status": _drop_down(_choices("status")),
        "urgency": _drop_down({"Not judged": _NULL} | _choices("urgency")),
        "work": _drop_down({"None yet": _NULL} | _choices("work")),
        "severity": _drop_down({"Automatic, from its size": _NULL} | _choices("severity")),
        "repair": _drop_down({"Automatic, from its class": _NULL} | repairs),
        "crop": ("ExternalResource", picture),
    } | dict.fromkeys(("element", "cause", "action"), completing)


def _choices(column: str) -> dict[str, str]:
    return {choice.capitalize(): choice for choice in CHOICES[column]}


def _drop_down(values: Mapping[str, str]) -> tuple[str, dict[str, Any]]:
    return "ValueMap", {"map": [{title: value} for title, value in values.items()]}


def _configure(layer: Layer, widgets: Widgets) -> Element:
    widgets = {"fid": ("Hidden", {})} | {name: widgets.get(name, ("TextEdit", {})) for name in layer.columns}
    fields = (
        node("field", node("editWidget", node("config", options(settings)), type=widget), name=name)
        for name, (widget, settings) in widgets.items()
    )
    return node("fieldConfiguration", *fields)


def _tabs(*tabs: Element) -> Iterator[Element]:
    yield node("editorlayout", "tablayout")
    yield node("attributeEditorForm", *tabs)


def _container(title: str, parts: Iterable[Element], *, columns: int = 1, is_tab: bool = True) -> Element:
    settings = {"groupBox": not is_tab, "showLabel": is_tab, "columnCount": columns}
    return node("attributeEditorContainer", *parts, name=title, **settings)


def _fields(names: Iterable[str]) -> list[Element]:
    return [node("attributeEditorField", name=name, showLabel=True) for name in names]
