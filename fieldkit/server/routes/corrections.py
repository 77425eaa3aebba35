"""These requests store the corrections that put a survey right. Their module loads the whole pipeline."""

from dataclasses import asdict
from typing import Annotated

from flask import Blueprint, abort
from pydantic import BaseModel, Field, FiniteFloat

from fieldkit.server.describing import Json
from fieldkit.server.pixels import to_layer, to_pixels
from fieldkit.server.routes.common import Body, Pixel, begin_edit, current_session, reply_saved
from fieldkit.survey.correction import CorrectionKind

routes = Blueprint("corrections", __name__)


class _Place(BaseModel):
    surface: str
    xy: tuple[Pixel, Pixel]


class _Correction(Body):
    kind: CorrectionKind
    places: Annotated[list[_Place], Field(min_length=1, max_length=1000)]
    lengths_m: list[FiniteFloat]


class _Removal(Body):
    id: int


@routes.get("/corrections")
def list_all() -> Json:
    from fieldkit.assist import corrections

    session = current_session()
    stored = [asdict(one) for one in corrections.list_corrections(session.out)]
    for one in stored:
        on = session.survey.surfaces.get(one["surface"])
        one["points"] = to_pixels(one["points"], on).tolist() if on else []
    offered = corrections.offered_corrections(session.survey)
    return {"corrections": stored, "offered": offered, "needs_redo": corrections.needs_redo(session.out)}


@routes.post("/corrections/add")
def add() -> Json:
    from fieldkit.assist import corrections

    body, session = _Correction.read(), begin_edit()
    places = [
        (place.surface, to_layer([place.xy], session.surface(place.surface, body.frame))[0].tolist())
        for place in body.places
    ]
    out, surface, points = session.out, places[0][0], [xy for _, xy in places]
    match body.kind, places, body.lengths_m:
        case "distance", [first, second], [metres]:
            corrections.add_distance(out, first, second, metres)
        case "up", [lower, upper], []:
            corrections.add_up(out, lower, upper)
        case "wall", _, []:
            corrections.add_wall(out, places)
        case "drop", _, []:
            corrections.drop_surface(out, surface)
        case "exclude", _, []:
            corrections.leave_out(out, surface, points)
        case "corners", _, [width_m, height_m]:
            corrections.set_corners(out, surface, points, width_m, height_m)
        case _:
            abort(422, f"The correction '{body.kind}' has the wrong number of points or lengths.")
    return reply_saved()


@routes.post("/corrections/remove")
def remove() -> Json:
    from fieldkit.assist.corrections import remove_correction

    remove_correction(begin_edit().out, _Removal.read().id)
    return reply_saved()
