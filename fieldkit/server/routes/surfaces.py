"""These requests store the surveyor's judgement of a surface, and what has been looked at on it."""

from typing import Annotated, Literal

from flask import Blueprint
from pydantic import Field

from fieldkit.review.editor import BusyError, VersionedSurface
from fieldkit.server.describing import Json
from fieldkit.server.looking import choose_next_view
from fieldkit.server.pixels import to_pixels, view_to_layer
from fieldkit.server.routes.common import (
    BoxPx,
    FieldEdit,
    OnSurface,
    begin_edit,
    current_session,
    reply_saved,
)

routes = Blueprint("surfaces", __name__)

_Side = Annotated[float, Field(ge=1, le=1e7)]


class _Mark(FieldEdit):
    surface: str
    name: Literal["title", "reviewed", "grade", "comment"]


class _Look(OnSurface):
    view: BoxPx


class _Screen(OnSurface):
    size: tuple[_Side, _Side]  # in the orthophoto's pixels


@routes.post("/surfaces/mark")
def mark() -> Json:
    body, session = _Mark.read(), begin_edit()
    on = session.surface(body.surface)
    body.require_unchanged(getattr(on, body.name), f"The {body.name} of {on.id}")
    session.editor.mark_surface(on.id, VersionedSurface.of(on).version, {body.name: body.value})
    return reply_saved()


@routes.post("/looked")
def record_look() -> Json:
    body, session = _Look.read(), current_session()
    if session.has_running_job:
        raise BusyError
    session.looked_at.add(session.survey, body.on, view_to_layer(body.view, body.on))
    return {}


@routes.post("/unlooked")
def find_unlooked() -> Json:
    on, session = (body := _Screen.read()).on, current_session()
    unlooked, _ = session.looked_at.remaining(session.survey, on)
    centre = choose_next_view(unlooked, on.grid.bounds, [side * on.grid.pixel for side in body.size])
    return {"centre": centre and to_pixels([centre], on)[0].tolist()}
