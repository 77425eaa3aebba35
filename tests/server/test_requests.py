"""The server answers only its own page, and gives out nothing but the survey."""

import http.client
import json
from urllib.parse import quote, urlsplit

import cv2
import numpy as np
import psutil
import pytest
import rasterio
from PIL import Image

from fieldkit.review import read_results
from fieldkit.store.transaction import FIRST_LOOK, open_draft


@pytest.fixture
def ask(serve, out):
    address = urlsplit(serve(out))

    def request(path, body=None, **headers):
        connection = http.client.HTTPConnection(address.netloc)
        text = body and json.dumps(body)
        path = path.replace("KEY", address.query.removeprefix("key="))
        connection.request(
            "POST" if body else "GET", path, text, {"Content-Type": "application/json"} | headers
        )
        reply = connection.getresponse()
        reply.data = reply.read()
        connection.close()
        return reply

    request.port = address.port
    return request


def accept_first(ask):
    first = json.loads(ask("/KEY/changes").data)["defects"][0]
    return {"versions": {first["id"]: first["version"]}, "changes": {"status": "accepted"}}


def test_it_listens_on_loopback_and_refuses_strangers(ask, out):
    listening = [one.laddr.ip for one in psutil.Process().net_connections() if one.laddr.port == ask.port]
    assert listening == ["127.0.0.1"]
    edit, own = accept_first(ask), f"http://127.0.0.1:{ask.port}"
    for path in ("/", "/?key=", "/?key=wrong", "/?key=%C3%A9", "/changes", "/x/changes", "/page/main.js"):
        assert ask(path).status == 403, path
    assert ask("/defects/change", edit).status == 403
    strangers = [{"Origin": origin} for origin in ("http://example.org", "null", "http://127.0.0.1:1")]
    for headers in (*strangers, {"Host": "example.org"}, {"Host": f"example.org:{ask.port}"}):
        assert ask("/?key=KEY", **headers).status == 403
        assert ask("/KEY/defects/change", edit, **headers).status == 403
    assert {one.status for one in read_results(out).defects} == {"proposed"}

    assert "default-src 'self'" in ask("/?key=KEY").headers["Content-Security-Policy"]
    assert ask("/KEY/defects/change", edit, Origin=own).status == 200
    assert ask("/KEY/defects/change", edit, Origin=own).status == 409


def test_nothing_outside_the_survey_is_served(ask, out, gis):
    Image.new("RGB", (8, 8)).save(secret := out.parent / "secret.jpg")
    (out.parent / "secret.html").write_text("secret")
    peel = gis.id("south", (4.5, 0.75))
    for crop in ("../secret.jpg", str(secret)):
        gis.change(peel, crop=crop)
        ask("/KEY/changes")
        assert ask(f"/KEY/crop.jpg?id={peel}").status == 404
    paths = [
        "/KEY/files/../secret.html", "/KEY/files/..%2Fsecret.html", "/KEY/files/..%5Csecret.html",
        "/KEY/files/inspection.gpkg", "/KEY/page/../app.py", "/KEY/page/..%2F..%2Fmark%2Fpage.js",
        "/KEY/surfaces/../ortho.jpg?box=0,0,8,8&step=1",
        f"/KEY/photo.jpg?id={peel}&photo={quote(str(secret))}",
    ]  # fmt: skip
    assert {ask(path).status for path in paths} == {404, 422}


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("surfaces/wall-01/ortho.jpg?box=0,0,99999,99999&step=1", None, "pixels a side"),
        ("tools/trace", {"surface": "wall-01", "points": [[1, float("nan")]]}, "points"),
        ("tools/shape", {"surface": "wall-01", "points": [[1, 1]], "frame": "old"}, "has been redone"),
        ("defects/draw", {"surface": "wall-01", "wkb": "AAAA", "class_name": "stain"}, "no outline"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(ask, path, body, cause):
    reply = ask(f"/KEY/{path}", body)
    assert reply.status == 422 and cause in json.loads(reply.data)["error"]


def test_a_field_that_was_changed_elsewhere_is_not_overwritten(ask, out):
    for path, field in (
        ("surfaces/mark", {"surface": "wall-01", "name": "comment"}),
        ("report", {"name": "client"}),
    ):
        assert ask(f"/KEY/{path}", field | {"value": "first", "was": None}).status == 200
        refusal = ask(f"/KEY/{path}", field | {"value": "second", "was": None})
        assert refusal.status == 409 and b"first" in refusal.data
    survey = read_results(out)
    assert survey.surfaces["wall-01"].comment == survey.authored["client"] == "first"


@pytest.mark.parametrize("step", [1, 4])
def test_a_window_shows_its_own_pixels_and_the_ground_beyond(ask, out, step):
    reply = ask(f"/KEY/surfaces/wall-01/ortho.jpg?box=-64,32,192,288&step={step}")
    shown = cv2.imdecode(np.frombuffer(reply.data, np.uint8), cv2.IMREAD_GRAYSCALE).astype(int)
    with rasterio.open(out / "surfaces/wall-01/ortho.tif") as source:
        wanted = np.full((256, 256), 226, np.uint8)
        wanted[:168, 64:] = source.read(1)[32:200, :192]
    wanted = cv2.resize(wanted, shown.shape, interpolation=cv2.INTER_AREA)
    assert np.abs(shown - wanted).mean() < 2 and np.abs(shown - wanted).max() < 40


def test_a_folder_that_is_no_survey_is_refused(fieldkit_here, tmp_path):
    done = fieldkit_here("review", tmp_path, "--no-browser")
    assert done.returncode == 2 and "has no inspection.gpkg" in done.stderr and not done.stdout


def test_the_first_look_is_served_only_while_its_job_runs(ask, out):
    with open_draft(out) as draft:
        (page := draft.folder.parent / FIRST_LOOK).parent.mkdir()
        page.write_text("coarse")
        assert ask("/KEY/jobs/first-look").data == b"coarse"
    assert ask("/KEY/jobs/first-look").status == 404
