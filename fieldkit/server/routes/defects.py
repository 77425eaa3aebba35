"""These requests list, order and edit the defects."""

from collections.abc import Callable
from typing import Annotated, Any

from flask import Blueprint
from pydantic import Base64Bytes, Field
from shapely import Geometry, LineString

from fieldkit.core.arrays import Array
from fieldkit.review.editor import BusyError, Changes, SurveyEditor
from fieldkit.server.describing import Json
from fieldkit.server.gestures import apply_lasso, pull_outline
from fieldkit.server.ordering import Order, order_defects
from fieldkit.server.pixels import decode_outline, to_layer
from fieldkit.server.routes.common import (
    Body,
    OnSurface,
    PointsPx,
    begin_edit,
    current_session,
    describe_changes,
    reply_saved,
)
from fieldkit.survey.defect import DefectShape
from fieldkit.survey.surface import SurveySurface

routes = Blueprint("defects", __name__)


class _Ordering(Body):
    ids: list[str]
    sort: Order
    like: str | None = None


class _OfDefects(Body):
    versions: Annotated[dict[str, str], Field(min_length=1)]  # by id, as the tab showed them

    @property
    def first(self) -> tuple[str, str]:
        return next(iter(self.versions.items()))


class _Change(_OfDefects):
    changes: dict[str, Any]


class _Attachment(_OfDefects):
    picture: Base64Bytes


class _Gesture(_OfDefects):
    points: Annotated[PointsPx, Field(min_length=2)]
    radius: Annotated[float, Field(gt=0, le=1e6)] = 1  # in pixels

    def locate(self) -> tuple[Geometry, Array, SurveySurface]:
        """Return the defect's outline and the points in layer coordinates, with the surface."""
        defect = (session := begin_edit()).defect(self.first[0])
        on = session.surface(str(defect.surface), self.frame)
        return defect.geometry_layer, to_layer(self.points, on), on


class _Drawing(OnSurface):
    wkb: Base64Bytes
    class_name: str


class _NewClass(Body):
    title: str
    shape: DefectShape
    repair: str = ""


def _editor() -> SurveyEditor:
    """Return the editor, unless a job would keep the edit waiting."""
    if (session := current_session()).has_running_job:
        raise BusyError
    return session.editor


def _reply(body: _OfDefects, changes: Changes) -> Json:
    return reply_saved([*body.versions, *changes.created], created=changes.created)


@routes.get("/changes")
def list_changes() -> Json:
    return describe_changes()


@routes.post("/order")
def order() -> Json:
    body = _Ordering.read()
    return {"groups": order_defects(current_session(), body.ids, body.sort, body.like)}


@routes.post("/defects/change")
def change() -> Json:
    body = _Change.read()
    return _reply(body, _editor().update(body.versions, body.changes))


@routes.post("/defects/delete")
def delete() -> Json:
    body = _OfDefects.read()
    return _reply(body, _editor().delete(body.versions))


@routes.post("/defects/merge")
def merge() -> Json:
    body = _OfDefects.read()
    return _reply(body, _editor().merge(body.versions))


@routes.post("/defects/attach")
def attach() -> Json:
    body = _Attachment.read()
    return _reply(body, _editor().attach_photo(*body.first, body.picture))


@routes.post("/defects/split")
def split() -> Json:
    _, xy_layer, _ = (body := _Gesture.read()).locate()
    return _reply(body, _editor().split(*body.first, LineString(xy_layer)))


@routes.post("/defects/lasso")
def lasso() -> Json:
    outline, xy_layer, _ = (body := _Gesture.read()).locate()
    return _reply(body, _editor().reshape(*body.first, apply_lasso(outline, xy_layer)))


@routes.post("/defects/pull")
def pull() -> Json:
    outline, xy_layer, on = (body := _Gesture.read()).locate()
    pulled = pull_outline(outline, xy_layer[0], xy_layer[-1], body.radius * on.grid.pixel)
    return _reply(body, _editor().reshape(*body.first, pulled))


@routes.post("/defects/draw")
def draw() -> Json:
    body, editor = _Drawing.read(), begin_edit().editor
    outline = decode_outline(body.wkb, body.on)
    created = editor.draw(body.surface, outline, body.class_name).created
    return reply_saved(created, created=created)


@routes.post("/classes")
def add_class() -> Json:
    body = _NewClass.read()
    return reply_saved(name=_editor().add_class(body.title, body.shape, repair=body.repair or None))


@routes.post("/undo")
def undo() -> Json:
    editor = begin_edit().editor
    label = editor.undo_label
    return (
        _travel(editor, editor.undo, f"Undone: {label}.")
        if label
        else reply_saved(message="Nothing to undo.")
    )


@routes.post("/redo")
def redo() -> Json:
    editor = begin_edit().editor
    label = editor.redo_label
    return (
        _travel(editor, editor.redo, f"Redone: {label}.")
        if label
        else reply_saved(message="Nothing to redo.")
    )


def _travel(editor: SurveyEditor, move: Callable[[], Changes], message: str) -> Json:
    """Undo or redo, and name the defects that it changed, which leaves out those that only overlap them."""
    before = {one.defect.defect_id: one.version for one in editor.defects()}
    changed = [one for one in move().defects if one.version != before.get(one.defect.defect_id)]
    return reply_saved((one.defect.defect_id for one in changed), message=message)
