"""This module keeps other people's programs and web pages away from the survey.

The key is in every address, and not in a cookie, because a browser sends a cookie to every port of a host.
"""

import secrets

from flask import Response, abort, request

_POLICY = "default-src 'self'; img-src 'self' data:; form-action 'none'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def refuse_strangers(key: str) -> None:
    """Refuse a request that lacks the key, names another host, or comes from another site's page."""
    host, port = request.headers.get("Host"), request.environ["SERVER_PORT"]
    if host not in (f"127.0.0.1:{port}", f"localhost:{port}"):
        abort(403, "This server answers only to its own address.")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        abort(403, "This server answers only to its own page.")
    given = request.args.get("key", "") if request.path == "/" else request.path.split("/")[1]
    if not secrets.compare_digest(given.encode(), key.encode()):
        abort(403, "The key is missing or out of date. Open the address that fieldkit review printed.")


def add_safety_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response
