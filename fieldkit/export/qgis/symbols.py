"""This module defines how each layer is drawn and labelled. Sizes are millimetres on the screen."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from xml.etree.ElementTree import Element

from fieldkit.export.qgis.xml import data_defined, node, options
from fieldkit.store.schema import DEFECT_COLUMNS, WITHDRAWN, Layer
from fieldkit.survey.catalogue import Catalogue

_INK, _GREY, _WHITE, _FLAG = "#22303c", "#8a939b", "#ffffff", "#ffe600"
_GRADES = (
    ("high", "severity = 'high'", 1.0),
    ("medium", "severity = 'medium'", 0.66),
    ("low or ungraded", "coalesce(severity, '') NOT IN ('high', 'medium')", 0.4),
)
_IS_ACTIVE = (
    "coalesce(lower(trim(status)), '') <> 'rejected' "
    f"AND NOT (coalesce(status, '') = 'proposed' AND coalesce(flag, '') LIKE '{WITHDRAWN}%')"
)
_DASHED_IF_PROPOSED = {"outlineStyle": "if(status = 'proposed', 'dash', 'solid')"}
_IS_OUTSTANDING = f"{_IS_ACTIVE} AND coalesce(work, '') <> 'repaired'"
_BESIDE = {"placement": 0, "dist": 2}  # and level, so that a 6 is not read as a 9
_NUMBER = (
    "concat(number, if(urgency IN ('immediate', 'urgent') AND coalesce(work, '') <> 'repaired', '!', ''))"
)
_NUMBER_SCALE = 200  # Numbers would crowd a smaller map.


class _Rule(NamedTuple):
    label: str
    condition: str
    symbol: Element


def symbology(layer: Layer, catalogue: Catalogue) -> Iterator[Element]:
    """Yield the layer's renderer, and its labels if it has any."""
    if layer.columns is DEFECT_COLUMNS:
        yield _renderer(_defect_rules(layer, catalogue))
        if not layer.geometry_type.endswith("Z"):
            beside = {} if layer.shape == "area" else _BESIDE
            yield _labels(f"if({_IS_ACTIVE}, {_NUMBER}, NULL)", 8, beside, _NUMBER_SCALE)
    elif layer.name.endswith("_unseen"):
        hatch = _symbol_layer("SimpleFill", color=_rgba(_INK, 150), style="b_diagonal", outline_style="no")
        yield _renderer(
            [_Rule("Not inspected: condition unknown", "", _symbol("fill", _fill(_WHITE, 70, 0), hatch))]
        )
    elif layer.name == "photos":
        rules = (("Used", "used", _INK), ("Not used", "NOT used", "#e3120b"))
        yield _renderer(_Rule(label, test, _marker(colour, 2.2, "triangle")) for label, test, colour in rules)
    elif layer.on_sheet:
        yield _renderer([_Rule("Surface", "", _symbol("fill", _fill(_GREY, 0, 0.2)))])
        corner = {
            "placement": 1, "quadOffset": 8, "yOffset": 1.5, "offsetUnits": "MM",
            "geometryGeneratorEnabled": True, "geometryGeneratorType": "PointGeometry",
            "geometryGenerator": "make_point(x_min($geometry), y_min($geometry))",
        }  # fmt: skip
        yield _labels(
            "concat(title, char(10), id, if(reviewed, ', reviewed', ', not reviewed'), ', ' || grade)",
            9,
            corner,
        )
    else:
        walls = _Rule(
            "Wall or tower", "kind IN ('wall', 'tower')", _symbol("fill", _fill("#00e5ff", 40, 0.7))
        )
        yield _renderer([walls, _Rule("Other", "ELSE", _symbol("fill", _fill(_WHITE, 0, 0.2)))])
        yield _labels("if(kind = 'plan', NULL, title)", 9, {"placement": 0, "dist": 2, "centroidWhole": True})


def category_renderer(geometry_type: str, column: str, categories: Mapping[str, tuple[str, str]]) -> Element:
    draw = _SYMBOLS[geometry_type.split()[0]]
    return _renderer(
        _Rule(label, f"{column} = '{key}'", draw(colour, 0.66)) for key, (label, colour) in categories.items()
    )


def _defect_rules(layer: Layer, catalogue: Catalogue) -> list[_Rule]:
    """Show class by colour and severity by line weight. A broken line is not yet accepted."""
    draw = _SYMBOLS[layer.geometry_type.split()[0]]
    shape = layer.shape
    classes = {name: kind for name, kind in catalogue.classes.items() if shape in (None, kind.shape)}
    known = ", ".join(f"'{name}'" for name in classes)
    return [
        _Rule("To check", f"{_IS_ACTIVE} AND flag <> ''", _halo(layer.geometry_type)),
        *(
            _Rule(
                f"{kind.title}, {grade}",
                f"{_IS_OUTSTANDING} AND class = '{name}' AND {test}",
                draw(kind.colour, mm),
            )
            for name, kind in classes.items()
            for grade, test, mm in _GRADES
        ),
        _Rule("Other", f"{_IS_OUTSTANDING} AND coalesce(class, '') NOT IN ({known})", draw(_INK, 0.5)),
        _Rule("Repaired", f"{_IS_ACTIVE} AND work = 'repaired'", draw(_WHITE, 0.4)),
        _Rule("Rejected", f"NOT ({_IS_ACTIVE})", draw(_GREY, 0.2)),
    ]


def _line(colour: str, weight_mm: float) -> Element:
    return _symbol("line", *_cased_line(colour, weight_mm))


def _area(colour: str, weight_mm: float) -> Element:
    return _symbol("fill", _fill(colour, round(40 + 60 * weight_mm), 0), *_cased_line(colour, weight_mm))


def _cased_line(colour: str, weight_mm: float) -> tuple[Element, Element]:
    """Draw a line on a white casing, so that it shows on a wall of its own colour."""
    return _pen(_rgba(_WHITE, 190), weight_mm + 0.45), _pen(_rgba(colour), weight_mm, _DASHED_IF_PROPOSED)


def _pen(rgba: str, weight_mm: float, expressions: dict[str, str] | None = None) -> Element:
    return _symbol_layer("SimpleLine", expressions, line_color=rgba, line_width=weight_mm, joinstyle="round")


def _point(colour: str, weight_mm: float) -> Element:
    return _marker(colour, 1.2 + 2.6 * weight_mm, "circle")


def _point_defect(colour: str, weight_mm: float) -> Element:
    return _marker(colour, 3 + 2 * weight_mm, "diamond")


_SYMBOLS = {"MULTILINESTRING": _line, "MULTIPOLYGON": _area, "POINT": _point, "MULTIPOINT": _point_defect}


def _halo(geometry_type: str) -> Element:
    if "POINT" in geometry_type:
        return _marker(_FLAG, 5.5, "circle")
    return _symbol("line" if "LINE" in geometry_type else "fill", _pen(_rgba(_FLAG, 200), 2.8))


def _marker(colour: str, size_mm: float, name: str) -> Element:
    edge = {"outline_color": _rgba(_WHITE), "outline_width": 0.3}
    marker = _symbol_layer("SimpleMarker", name=name, color=_rgba(colour), size=size_mm, **edge)
    return _symbol("marker", marker)


def _fill(colour: str, opacity: int, edge_mm: float) -> Element:
    style = "solid" if edge_mm else "no"
    edge = {"outline_color": _rgba(colour), "outline_width": edge_mm, "outline_style": style}
    return _symbol_layer("SimpleFill", color=_rgba(colour, opacity), joinstyle="round", **edge)


def _symbol_layer(kind: str, expressions: dict[str, str] | None = None, /, **settings: object) -> Element:
    per_feature = node("data_defined_properties", options(data_defined(expressions or {})))
    fixed = options({name: str(value) for name, value in settings.items()})
    return node("layer", fixed, per_feature, **{"class": kind, "enabled": 1, "pass": 0})


def _symbol(kind: str, *layers: Element) -> Element:
    return node("symbol", *layers, type=kind, alpha=1, clip_to_extent=1)


def _rgba(colour: str, opacity: int = 255) -> str:
    return ",".join(map(str, (*bytes.fromhex(colour[1:]), opacity)))


def _renderer(rules: Iterable[_Rule]) -> Element:
    tests, symbols = node("rules", key="root"), node("symbols")
    for key, rule in enumerate(rules):
        tests.append(node("rule", key=key, symbol=key, label=rule.label, filter=rule.condition))
        rule.symbol.set("name", str(key))
        symbols.append(rule.symbol)
    return node("renderer-v2", tests, symbols, type="RuleRenderer")


def _labels(expression: str, size_pt: float, placement: Mapping[str, object], from_scale: int = 0) -> Element:
    halo = node(
        "text-buffer",
        bufferDraw=1,
        bufferSize=0.8,
        bufferSizeUnits="MM",
        bufferColor=_rgba(_WHITE),
        bufferOpacity=0.9,
    )
    text = node(
        "text-style", halo, fieldName=expression, isExpression=1, fontFamily="Arial", fontSize=size_pt,
        fontSizeUnit="Point", fontWeight=63, textColor=_rgba(_INK), textOpacity=1,
    )  # fmt: skip
    shown = node(
        "rendering",
        drawLabels=1,
        scaleVisibility=bool(from_scale),
        scaleMin=0,
        scaleMax=from_scale,
        obstacle=0,
    )
    where = node("placement", distUnits="MM", priority=5, **placement)
    return node(
        "labeling", node("settings", text, node("text-format", multilineAlign=0), where, shown), type="simple"
    )
