"""This package holds the 2D viewer that the review page, the marking page and the HTML report share."""

from importlib.resources import files


def read_viewer_script() -> str:
    """Return the viewer's ES module, to serve or to put at the top of an inline module script."""
    return files(__name__).joinpath("viewer.js").read_text(encoding="utf-8")
