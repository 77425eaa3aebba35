"""These requests store the guides that steer a preview. Their module loads the whole pipeline."""

from flask import Blueprint

from fieldkit.server.describing import Json
from fieldkit.server.pixels import to_layer, to_pixels
from fieldkit.server.routes.common import Body, OnSurface, PointsPx, begin_edit, current_session, reply_saved

routes = Blueprint("guides", __name__)


class _Guide(OnSurface):
    kind: str
    points: PointsPx


class _Removal(Body):
    id: str


@routes.get("/guides")
def list_all() -> Json:
    from fieldkit.pipeline.guides import GUIDE_KINDS, list_guides

    survey = current_session().survey
    guides = [
        {"id": one.id, "kind": one.kind, "surface": on.id, "points": to_pixels(one.points, on).tolist()}
        for one in list_guides(survey)
        if (on := survey.surfaces.get(one.surface))
    ]
    return {"guides": guides, "hints": GUIDE_KINDS}


@routes.post("/guides/add")
def add() -> Json:
    from fieldkit.pipeline.guides import add_guide

    body, survey = _Guide.read(), begin_edit().survey_with_defects()
    add_guide(survey, body.surface, body.kind, to_layer(body.points, body.on).tolist())
    return reply_saved()


@routes.post("/guides/remove")
def remove() -> Json:
    from fieldkit.pipeline.guides import remove_guide

    remove_guide(begin_edit().survey, _Removal.read().id)
    return reply_saved()
