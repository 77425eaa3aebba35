"""These requests start and stop the long jobs. The page hears of their progress with the changes."""

from flask import Blueprint, Response, abort

from fieldkit.assist.jobs import JobKind
from fieldkit.server.describing import Json
from fieldkit.server.routes.common import Body, current_session
from fieldkit.store.transaction import find_first_look

routes = Blueprint("jobs", __name__)


class _Start(Body):
    kind: JobKind
    surface: str | None = None  # whose preview is to be made again


@routes.post("/jobs/start")
def start() -> Json:
    body, session = _Start.read(), current_session()
    arguments = [session.surface(str(body.surface)).id] if body.kind == "remake_preview" else []
    session.jobs.start(body.kind, *arguments)
    session.jobs_started += 1
    return {"number": session.jobs_started}


@routes.get("/jobs/first-look")
def send_first_look() -> Response:
    if not (path := find_first_look(current_session().out)):
        abort(404, "The first look has gone, since the job has ended. The review shows the result.")
    policy = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return Response(path.read_bytes(), mimetype="text/html", headers={"Content-Security-Policy": policy})


@routes.post("/jobs/cancel")
def cancel() -> Json:
    current_session().jobs.cancel()
    return {}
