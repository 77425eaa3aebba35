"""This module assembles the web application, and turns fieldkit's errors into answers."""

import logging
from functools import partial
from http import HTTPStatus
from pathlib import Path

from flask import Flask, Response, render_template, request, send_from_directory
from flask.typing import ResponseReturnValue
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from fieldkit.core.errors import FieldkitError
from fieldkit.core.settings import describe_faults
from fieldkit.review.editor import BusyError, ConflictError
from fieldkit.review.inputs import MAX_PHOTO_BYTES
from fieldkit.server.guard import add_safety_headers, refuse_strangers
from fieldkit.server.routes import BLUEPRINTS
from fieldkit.server.session import Session
from fieldkit.viewer import read_viewer_script

MAX_REQUEST_BYTES = 2 * MAX_PHOTO_BYTES  # A close-up comes as base64.

_PAGE = Path(__file__).with_name("page")
# Python would look these up in the Windows registry, where a script may be listed as plain text.
_TYPES = {"js": "text/javascript", "css": "text/css"}
_LOCKED = "The survey is locked while a job runs, or while another program such as QGIS is saving."


def create_app(session: Session, key: str) -> Flask:
    """Return the application. The page is at ``/?key=KEY``, and all else is below ``/KEY/``."""
    app = Flask(__name__, static_folder=None, template_folder=_PAGE)
    app.extensions["session"] = session
    app.before_request(partial(refuse_strangers, key))
    app.before_request(lambda: session.editor.act_as(request.headers.get("Fieldkit-Tab", "")))
    app.after_request(add_safety_headers)
    app.register_error_handler(Exception, _describe_error)
    app.add_url_rule("/", "page", lambda: render_template("index.html", key=key))
    app.add_url_rule(f"/{key}/waiting", "waiting", lambda: render_template("waiting.html"))
    app.add_url_rule(f"/{key}/page/<name>.<any(js, css):kind>", "asset", _send_asset)
    for blueprint in BLUEPRINTS:
        app.register_blueprint(blueprint, url_prefix=f"/{key}")
    return app


def _send_asset(name: str, kind: str) -> Response:
    if (name, kind) == ("viewer", "js"):
        return Response(read_viewer_script(), mimetype=_TYPES[kind])
    return send_from_directory(_PAGE, f"{name}.{kind}", mimetype=_TYPES[kind])


def _describe_error(error: Exception) -> ResponseReturnValue:
    match error:
        case HTTPException():
            return {"error": error.description}, error.code or HTTPStatus.BAD_REQUEST
        case BusyError():
            return {"error": _LOCKED}, HTTPStatus.LOCKED
        case ConflictError():
            return {"error": str(error)}, HTTPStatus.CONFLICT
        case ValidationError():
            return {"error": f"{describe_faults(error)}."}, HTTPStatus.UNPROCESSABLE_ENTITY
        case FieldkitError() | OSError():
            return {"error": str(error)}, HTTPStatus.UNPROCESSABLE_ENTITY
    logging.getLogger("waitress").error("The review page's request failed.", exc_info=error)
    return {
        "error": f"fieldkit failed: {error!r}. Its terminal shows where."
    }, HTTPStatus.INTERNAL_SERVER_ERROR
