"""These requests store the surveyor's judgement of a surface, and what has been looked at on it."""

from typing import Annotated, Literal

import shapely
from flask import Blueprint
from pydantic import Field

from fieldkit.review.editor import BusyError, VersionedSurface
from fieldkit.server.describing import Json
from fieldkit.server.looking import choose_next_view
from fieldkit.server.pixels import encode_outlines, to_pixels, view_to_layer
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


@routes.get("/surfaces/<surface_id>/uninspected")
def outline_uninspected(surface_id: str) -> Json:
    """Outline what shows on a surface but was not searched there, as the report's drawings do."""
    on = current_session().surface(surface_id)
    patches = {"unseen": on.unseen, "others": on.others}
    rough = {name: shapely.simplify(parts, on.coverage[0].pixel) for name, parts in patches.items() if parts}
    return {name: encode_outlines([shapely.multipolygons(parts)], on)[0][0] for name, parts in rough.items()}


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
