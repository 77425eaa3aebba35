"""These requests fetch pictures: of a surface's rasters, and of a defect in the photos."""

from io import BytesIO
from typing import Annotated
from urllib.parse import urlencode

from flask import Blueprint, Response, abort, request
from PIL import Image, ImageOps
from pydantic import BaseModel, BeforeValidator, Field

from fieldkit.assist.photo_folder import relocate_photos
from fieldkit.core.boxes import Box
from fieldkit.server.describing import Json
from fieldkit.server.layers import LAYERS, render_window
from fieldkit.server.routes.common import Body, current_session, describe_survey_once, reply_saved
from fieldkit.survey.defect import Defect

routes = Blueprint("pictures", __name__)

_MOST_PX = 1024  # a side of a window
_Edge = Annotated[int, Field(ge=-(2**24), le=2**24)]


class _Window(BaseModel):
    box: Annotated[tuple[_Edge, _Edge, _Edge, _Edge], BeforeValidator(lambda text: text.split(","))]
    step: Annotated[int, Field(ge=1, le=2**16)]


class _Relocation(Body):
    folder: str


@routes.get(f"/surfaces/<surface_id>/<any({', '.join(LAYERS)}):layer>.jpg")
def send_window(surface_id: str, layer: str) -> Response:
    session, window = current_session(), _Window.model_validate(request.args.to_dict())
    on, (left, top, right, bottom) = session.surface(surface_id), window.box
    box = Box(top, left, bottom, right)
    if not all(1 <= side // window.step <= _MOST_PX for side in box.shape):
        abort(422, f"A window has from 1 to {_MOST_PX} pixels a side.")
    path = session.own_file(on.raster(layer)) or abort(404)
    # The address names the raster's version, so the browser may keep the picture.
    headers = {"Cache-Control": "private, max-age=3600"}
    return Response(
        render_window(path, layer, on.grid, box, window.step), mimetype="image/jpeg", headers=headers
    )


@routes.get("/photos")
def list_photos() -> list[Json]:
    """List a defect's pictures: the surveyor's own first, and its stored crop if there is no other."""
    session = current_session()
    defect = session.defect(request.args["id"])
    photos = [
        {
            "name": view.photo,
            "caption": f"{view.photo}, {view.angle_deg:.0f}° off square",
            "url": "photo.jpg?"
            + urlencode({"id": defect.defect_id, "photo": view.photo, "of": _stamp(defect)}),
            "width": view.width,
            "height": view.height,
            "outline": view.outline,
            "pixel_m": view.pixel_mm and view.pixel_mm / 1000,
        }
        for view in session.photo_views.views(session.survey, defect)
    ]
    is_own = "crop" in defect.by_hand
    if (is_own or not photos) and (picture := _open_crop(defect)):
        name = "your close-up" if is_own else "the crop in the survey's folder"
        url = "crop.jpg?" + urlencode({"id": defect.defect_id, "of": defect.crop})
        size = {"width": picture.width, "height": picture.height}
        photos.insert(0, {"name": name, "caption": name, "url": url, "outline": [], **size})
    return photos


@routes.get("/photo.jpg")
def send_photo() -> Response:
    session = current_session()
    jpeg = session.photo_views.jpeg(session.survey, session.defect(request.args["id"]), request.args["photo"])
    return Response(jpeg, mimetype="image/jpeg")


@routes.get("/crop.jpg")
def send_crop() -> Response:
    picture = _open_crop(current_session().defect(request.args["id"])) or abort(404)
    picture.save(jpeg := BytesIO(), "JPEG", quality=92)
    return Response(jpeg.getvalue(), mimetype="image/jpeg")


@routes.post("/photos/relocate")
def relocate() -> Json:
    found = relocate_photos(current_session().survey, _Relocation.read().folder)
    describe_survey_once.cache_clear()
    return reply_saved(found=found)


def _stamp(defect: Defect) -> int:
    """Return a number that changes with the outline, so that a reshaped defect's views are fetched again."""
    return hash(defect.geometry_layer)


def _open_crop(defect: Defect) -> Image.Image | None:
    """Return a defect's stored picture upright, if it is one and lies in the survey's folder."""
    session = current_session()
    if not (path := session.own_file(session.survey.crop_file(defect))):
        return None
    try:
        with Image.open(path, formats=("JPEG", "PNG")) as picture:
            return ImageOps.exif_transpose(picture).convert("RGB")
    except (OSError, Image.DecompressionBombError):
        return None
