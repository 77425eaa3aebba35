"""These requests turn clicks into a draft, or measure between them. None of them saves anything."""

from flask import Blueprint
from pydantic import Field
from shapely import Geometry

from fieldkit.server.describing import Json, describe_size
from fieldkit.server.gestures import draw_by_hand
from fieldkit.server.pixels import encode_outlines, to_layer, view_to_layer
from fieldkit.server.routes.common import BoxPx, OnSurface, PointsPx, current_session
from fieldkit.survey.defect import DefectShape
from fieldkit.survey.surface import SurveySurface

routes = Blueprint("tools", __name__)


class _Strokes(OnSurface):
    view: BoxPx
    inside: list[PointsPx] = Field(default_factory=list)
    outside: list[PointsPx] = Field(default_factory=list)
    class_name: str | None = None


class _Clicks(OnSurface):
    points: PointsPx
    shape: DefectShape = "line"


def _describe_draft(outline: Geometry | None, on: SurveySurface) -> Json:
    if not outline:
        return {}
    size = describe_size(outline, on, current_session().survey)
    return {"wkb": encode_outlines([outline], on)[0][0], "size": size}


@routes.post("/tools/load")
def load() -> Json:
    current_session().outliner.load()
    return {}


@routes.post("/tools/prepare")
def prepare() -> Json:
    on = (body := _Strokes.read()).on
    current_session().outliner.prepare(on, view_to_layer(body.view, on))
    return {}


@routes.post("/tools/outline")
def outline() -> Json:
    on = (body := _Strokes.read()).on
    inside, outside = ([to_layer(stroke, on) for stroke in side] for side in (body.inside, body.outside))
    area = current_session().outliner.outline(
        on, inside, outside, view_to_layer(body.view, on), body.class_name
    )
    return _describe_draft(area, on)


@routes.post("/tools/trace")
def trace() -> Json:
    from fieldkit.assist.tracing import trace_line

    on = (body := _Clicks.read()).on
    return _describe_draft(trace_line(on, to_layer(body.points, on)), on)


@routes.post("/tools/shape")
def shape() -> Json:
    on = (body := _Clicks.read()).on
    return _describe_draft(draw_by_hand(to_layer(body.points, on), body.shape), on)


@routes.post("/tools/measure")
def measure() -> Json:
    on = (body := _Clicks.read()).on
    line, area = (draw_by_hand(to_layer(body.points, on), shape) for shape in ("line", "area"))
    sizes = [describe_size(one, on, current_session().survey) for one in (line, area) if one]
    return {"size": ", enclosing ".join(sizes)}
